import json
from datetime import date
from decimal import Decimal

import pytest

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.formats import from_record, read_labelled, read_reviews, to_record

RECORD = {
    "row": 0,
    "text": "The soup was cold.",
    "fields": {"id": "007"},
    "quads": [
        {
            "aspect": {"text": "soup", "start": 4, "end": 8},
            "category": "food quality",
            "opinion": None,
            "sentiment": "negative",
            "confidence": 0.97,
        }
    ],
}


def test_a_record_and_its_review():
    review = from_record(RECORD)
    assert review.quads == [Quad(Span("soup", 4, 8), "food quality", None, "negative", 0.97)]
    assert json.dumps(to_record(review)) == json.dumps(RECORD)


def test_fields_become_valid_json():
    fields = {"day": date(2025, 1, 2), "price": Decimal("1.50"), "score": float("nan")}
    assert to_record(Review("", fields=fields))["fields"] == {
        "day": "2025-01-02",
        "price": "1.50",
        "score": None,
    }


@pytest.mark.parametrize(
    ("aspect", "span"),
    [
        ("soup", Span("soup")),
        ({"text": "The soup", "start": 4, "end": 8}, Span("The soup")),
        ({"text": "soup", "start": 4.0, "end": "8"}, Span("soup", 4, 8)),
        ("NULL", None),
        ("", None),
        ("None", Span("None")),
    ],
)
def test_spans_as_people_write_them(aspect, span):
    review = from_record({"text": "The soup? None left.", "quads": [{"aspect": aspect, "sentiment": "bad"}]})
    assert review.quads == [Quad(span, sentiment="bad", elements=("aspect", "sentiment"))]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a", "quads": [["a", "b", "c", "d"]]}', "not an object"),
        ('{"text": "a", "quads": [{"aspect": "a", "polarity": "good"}]}', "keys aspect, polarity"),
        ('{"text": "a", "quads": [{"aspect": {"start": 0}}]}', "has no text"),
        ('{"text": "a", "quads": "none"}', "Make it a list"),
        ('{"quads": []}', 'no "text"'),
        ('{"text": "a", "quads": [', "not valid JSON"),
        ("[" * 100_000, "deeply nested"),
        ("7", "not a record"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_named_by_its_line(saved, line, cause):
    with pytest.raises(QuadgenError, match=f"data.jsonl, line 3: .*{cause}"):
        read_labelled(saved("data.jsonl", f"{json.dumps(RECORD)}\n\n{line}"))


def test_predictions_can_be_predicted_again(saved):
    path = saved("old.jsonl", json.dumps(RECORD | {"row": 5}))
    assert list(read_reviews(path)) == [Review(RECORD["text"], None, 0, {"id": "007"})]
