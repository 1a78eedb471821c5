import json
from dataclasses import replace

import pytest

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.formats import read_labelled, read_reviews, write_reviews

TEXT = "the fish soup was n't hot ."
SOUP = Quad(Span("fish soup", 4, 13), "FOOD#QUALITY", Span("n't hot", 18, 25), "negative")
IMPLICIT = Quad(None, "SERVICE#GENERAL", None, "neutral")
TRIPLET = Quad(SOUP.aspect, None, SOUP.opinion, "negative", elements=("aspect", "opinion", "sentiment"))
MEMD = {
    "aspect": {"from": 1, "to": 3},
    "category": "FOOD#QUALITY",
    "opinion": {"from": 4, "to": 6},
    "sentiment": "NEG",
}


@pytest.mark.parametrize(
    ("content", "quads"),
    [
        (f"{TEXT}\t1,3 FOOD#QUALITY 0 4,6\t-1,-1 SERVICE#GENERAL 1 -1,-1\n", [SOUP, IMPLICIT]),
        (f"{TEXT}####[([1, 2], [4, 5], 'NEG')]\n", [TRIPLET]),
        (json.dumps([{"raw_words": TEXT, "quadruples": [MEMD]}], indent=2), [SOUP]),
        (
            f"{TEXT}####[['NULL', 'a b', 'conflict', 'warm']]\r\n",
            [Quad(None, "a b", Span("warm"), "conflict")],
        ),
        (f"{TEXT}####[]", []),
        (f"{TEXT}####[([1, 2], [4, 5], 'NEG')]####home\n", [TRIPLET]),
        (f"{TEXT}####[([-1], [4, 5], 'NEG')]####home\n", [replace(TRIPLET, aspect=None)]),
        (
            f"{TEXT}####[['FOOD#QUALITY', '4,13', '18,25', '0'], ['SERVICE#GENERAL', '-1,-1', '-1,-1', '1']]",
            [SOUP, IMPLICIT],
        ),
        (f"{TEXT}####[['NULL', 'SERVICE#GENERAL', 'neutral', 'NULL', 'indirect']]", [IMPLICIT]),
        (f'"{TEXT}"\t"1,3 FOOD#QUALITY 0 4,6"\t\n', [SOUP]),
        (
            json.dumps({"raw_words": TEXT, "quadruples": [MEMD | {"aspect": {"from": 1.0, "to": "3"}}]}),
            [SOUP],
        ),
        (f"{TEXT}" + "\t-1,-1 A 2 3,3" * 2, [Quad(None, "A", Span("", 14, 14), "positive")] * 2),
    ],
)
@pytest.mark.parametrize("name", ["data.txt", "data.tsv"])
def test_the_content_tells_the_format_and_untidy_gold_is_kept(saved, name, content, quads):
    path = saved(name, content)
    (review,) = read_labelled(path)
    assert (review.text, review.quads, review.whole) == (TEXT, quads, True)
    assert [(each.text, each.quads, each.whole) for each in read_reviews(path)] == [(TEXT, None, True)]


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("a####[]", "a####[['A#b', '0,9', '0,1', '2']]", "not in a text of 1"),
        ("a####[]", "a####[['A#b', '0,1', '0,1', '7']]", "0, 1 or 2"),
        ("a####[]", "no labels here", "no ####"),
        ("a####[]", "a####[print('x')]", "not a well-formed list"),
        ("a####[]", "a####[['a', 'b']]", "four or five strings"),
        ("a b\t0,1 X 2 1,2", "a b 0,1 X 2 1,2", "no tab"),
        ("a b####[([0], [1], 'POS')]", "a b####[([0], [7], 'POS')]", "not in a sentence of 2 words"),
        ("a b\t0,1 X 2 1,2", "a b\t0,1 X 5 1,2", "malformed"),
    ],
)
def test_a_damaged_first_line_is_named(saved, good, bad, cause):
    with pytest.raises(QuadgenError, match=f"data.txt, line 2: .*{cause}"):
        read_labelled(saved("data.txt", f"\n{bad}\n{good}\n{good}\n"))


def test_typed_text_is_split_where_a_span_meets_punctuation(tmp_path):
    quad = Quad(Span("soup"), "food quality", Span("cold"), "Negative")
    write_reviews([Review("Cold day.\nThe (soup) was cold.", [quad])], tmp_path / "out.tsv", "acos")
    assert (tmp_path / "out.tsv").read_text() == "Cold day. The ( soup ) was cold .\t4,5 FOOD#QUALITY 0 7,8\n"


@pytest.mark.parametrize(
    ("to", "quads", "cause"),
    [
        ("asqp", None, "not labelled"),
        ("asqp", [TRIPLET], "quads of aspect, opinion, sentiment"),
        ("aste", [SOUP], "quads of aspect, category"),
        ("aste", [Quad(None, None, SOUP.opinion, "negative", elements=TRIPLET.elements)], "implicit"),
        ("acos", [Quad(None, "a", None, "conflict")], "the sentiment 'conflict'"),
        ("memd", [Quad(Span("bread"), "a", None, "positive")], "'bread' is not in the review"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, to, quads, cause):
    with pytest.raises(QuadgenError, match=f"in.jsonl, line 4: .*{cause}"):
        write_reviews([Review(TEXT, quads, origin="in.jsonl, line 4")], tmp_path / "out", to)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "reviews", "quads"),
    [
        ("asqp/rest15/test.txt", 537, 795),
        ("acos/restaurant/train.tsv", 1530, 2484),
        ("aste/14lap/train.txt", 906, 1460),
        ("memd/clothing/train.json", 1674, 2445),
    ],
)
def test_published_files_read_whole_and_write_back(shared_data, tmp_path, name, reviews, quads):
    read = read_labelled(shared_data / name)
    assert (len(read), sum(len(review.quads) for review in read)) == (reviews, quads)
    for to in (name.partition("/")[0], "csv"):
        write_reviews(read, tmp_path / f"again.{to}", to)
        assert read_labelled(tmp_path / f"again.{to}") == read


@pytest.mark.parametrize("code", ["NEG", "neg", " Neg "])
def test_a_memd_sentiment_may_be_in_any_case(tmp_path, code):
    spans = {"aspect": {"from": 1, "to": 2}, "opinion": {"from": 0, "to": 1}}
    record = {"raw_words": "cold soup", "quadruples": [spans | {"category": "food", "sentiment": code}]}
    (tmp_path / "labels.json").write_text(json.dumps([record]))
    assert read_labelled(tmp_path / "labels.json")[0].quads[0].sentiment == "negative"
