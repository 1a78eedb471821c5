import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.formats import read_labelled
from quadgen.formats.annotation import label_studio

TEXT = "😀😀 The soup was\r\ncold, cold."
COLD = Quad(Span("soup", 7, 11), "food & <drink>", Span("was\r\ncold", 12, 21), "negative")
QUADS = [COLD, replace(COLD, opinion=None), Quad(None, "service", None, "neutral")]


@pytest.fixture
def exported(tmp_path):
    def export(reviews):
        label_studio.write(reviews, tmp_path / "tasks.json", tmp_path / "config.xml")
        return json.loads((tmp_path / "tasks.json").read_text(encoding="utf-8"))

    return export


@pytest.fixture
def imported(saved):
    return lambda tasks: read_labelled(saved("export.json", json.dumps(tasks)))


def region(name, control, label, start, words, end=None):
    value = {"start": start, "end": end or start + len(words), "text": words, "labels": [label]}
    return {"id": name, "type": "labels", "from_name": control, "to_name": "review", "value": value}


def task(*results):
    return {"id": 12, "data": {"text": TEXT}, "annotations": [{"result": list(results)}]}


@pytest.mark.parametrize(
    "quads",
    [
        QUADS,
        [replace(quad, category=None, elements=("aspect", "opinion", "sentiment")) for quad in QUADS],
        [Quad(COLD.aspect, "food", None, "bad", elements=("aspect", "category", "sentiment"))],
    ],
)
def test_labels_come_back_the_same(exported, imported, quads):
    reviews = [Review(TEXT, quads, 0, {"id": "007"}), Review("No opinion.", [], 1), Review("Later.", None, 2)]
    assert imported(exported(reviews)) == reviews


def test_the_config_offers_every_label_that_the_tasks_use(exported, tmp_path):
    (entry,) = exported([Review(TEXT, [*QUADS, replace(COLD, category="SERVICE")])])
    view = ElementTree.parse(tmp_path / "config.xml").getroot()
    offered = {(group.get("name"), label.get("value")) for group in view.iter("Labels") for label in group}
    regions = [each for each in entry["annotations"][0]["result"] if each["type"] == "labels"]
    assert {(each["from_name"], *each["value"]["labels"]) for each in regions} < offered
    assert view.find("Text").get("value")[1:] in entry["data"]


def test_predictions_are_labels_only_once_submitted(exported, imported):
    (entry,) = exported([Review(TEXT, [replace(COLD, confidence=0.4)])])
    result = entry["predictions"][0]["result"]
    unsubmitted = entry | {
        "annotations": [{"result": [], "was_cancelled": True}],
        "drafts": [{"result": result}],
    }
    submitted = entry | {
        "annotations": [{"result": result, "updated_at": "2025-02"}, {"result": [], "updated_at": "2025-01"}]
    }
    assert [review.quads for review in imported([unsubmitted, submitted])] == [None, [COLD]]


@pytest.mark.parametrize("shift", [0, 2], ids=["characters", "UTF-16 units"])
def test_offsets_are_checked_against_the_words(imported, shift):
    aspect = region("a", "category", "food", 6 + shift, " soup ")
    opinion = region("o", "sentiment", "negative", 23 + shift, "cold")
    (review,) = imported([task(opinion, aspect, {"type": "relation", "from_id": "o", "to_id": "a"})])
    assert review.quads == [Quad(Span("soup", 7, 11), "food", Span("cold", 23, 27), "negative")]


def test_choices_on_a_region_share_its_id(imported):
    aspect, opinion = region("a", "term", "Aspect", 7, "soup"), region("o", "term", "Opinion", 17, "cold")
    choices = [
        aspect | {"type": "choices", "from_name": name, "value": {"start": 7, "end": 11, "choices": [label]}}
        for name, label in [("category", "food"), ("sentiment", "negative")]
    ]
    (review,) = imported([task(*choices, aspect, opinion)])
    assert review.quads == [Quad(Span("soup", 7, 11), "food", Span("cold", 17, 21), "negative")]


@pytest.mark.parametrize(
    ("export", "cause"),
    [
        (task(region("a", "category", "food", 7, "soup")), r"task 12\): the region 'soup' is not linked"),
        (task() | {"data": {"text": "Edited.", "shown": TEXT}}, "no longer the review"),
        (task(region("a", "category", "food", 7, "bread")), "'bread' is not in the text"),
        (
            task(*(region(name, "category", "food", 7, "soup") for name in "ab")),
            "not an aspect and an opinion",
        ),
        (
            {"text": TEXT, "category": [], "sentiment": [], "annotator": 1, "annotation_id": 1},
            "short exports",
        ),
    ],
)
def test_unfinished_work_is_named(imported, export, cause):
    with pytest.raises(QuadgenError, match=cause):
        imported([export])
