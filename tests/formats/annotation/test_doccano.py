import json

import pytest

from quadgen import Quad, QuadgenError, Span
from quadgen.formats import read_labelled


@pytest.fixture
def imported(saved):
    def read(*entities, relation=None):
        marked = [
            {"id": number, "label": label, "start_offset": start, "end_offset": end}
            for number, (label, start, end) in enumerate(entities)
        ]
        relations = [{"from_id": 1, "to_id": 0, "type": relation}] if relation else []
        record = {"text": "Cold soup.", "entities": marked, "relations": relations}
        return read_labelled(saved("all.jsonl", json.dumps(record)))[0].quads

    return read


def test_a_triplet_with_its_sentiment_on_the_relation(imported):
    assert imported(("Aspect", 4, 9), ("Opinion", 0, 4), relation="NEG") == [
        Quad(Span("soup", 5, 9), None, Span("Cold", 0, 4), "NEG", elements=("aspect", "opinion", "sentiment"))
    ]


def test_a_row_with_nothing_marked_is_not_labelled(imported):
    assert imported() is None


@pytest.mark.parametrize(
    ("entities", "cause"),
    [
        ([("food", 5, 9)], "'soup' is not linked"),
        ([("food", 5, 9), ("bad", 0, 4)], "A quad needs"),
        ([("food", 5, 90), ("negative", 0, 4)], "characters 5 to 90"),
    ],
)
def test_what_is_not_a_quad_is_named(imported, entities, cause):
    with pytest.raises(QuadgenError, match=f"line 1: .*{cause}"):
        imported(*entities)
