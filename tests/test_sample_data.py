import csv
import json
import re

import pytest

from quadgen.resources import DATA

SAMPLE = DATA / "sample"


def labelled(split):
    return [json.loads(line) for line in (SAMPLE / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()]


def quads(split):
    return [quad for record in labelled(split) for quad in record["quads"]]


@pytest.mark.parametrize("split", ["train", "dev"])
def test_every_span_is_whole_words_of_its_text(split):
    for record in labelled(split):
        for quad in record["quads"]:
            for span in filter(None, (quad["aspect"], quad["opinion"])):
                assert re.search(rf"(?<![\w']){re.escape(span)}(?![\w'])", record["text"]), record


def test_no_review_occurs_twice():
    with (SAMPLE / "reviews.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["review"] for row in csv.DictReader(file)]
    texts += [record["text"] for record in labelled("train") + labelled("dev")]
    assert len({re.sub(r"\W", "", text.lower()) for text in texts}) == len(texts)


@pytest.mark.parametrize("split", ["train", "dev"])
def test_each_split_has_every_kind_of_case(split):
    assert {quad["category"] for quad in quads(split)} == {quad["category"] for quad in quads("train")}
    assert {quad["sentiment"] for quad in quads(split)} == {"positive", "neutral", "negative"}
    assert len({(quad["aspect"] is None, quad["opinion"] is None) for quad in quads(split)}) == 4
    assert {0, 1, 2} <= {len(record["quads"]) for record in labelled(split)}
