import pytest

from quadgen import Pair, QuadgenError, Span
from quadgen.formats import read_labelled, read_reviews, write_reviews

CORPUS = """5 2
 (2,1), (2, 2)
1,null,null,雨 停 了
2,happiness,高兴,很 高兴
9 1
 (1,1)
1,sadness,sad,sad, as it rained
"""


@pytest.mark.parametrize("content", [CORPUS, "\ufeffMy corpus\n" + CORPUS.replace("\n", "\r\n\r\n")])
def test_a_document_has_a_clause_on_each_line(saved, content):
    first, second = read_labelled(saved("corpus.txt", content))
    rain, glad = Span("雨 停 了", 0, 5), Span("很 高兴", 6, 10)
    assert (first.text, first.quads, first.fields) == ("雨 停 了\n很 高兴", None, {"id": "5"})
    assert first.pairs == [Pair(glad, rain), Pair(glad, glad)]
    assert second.pairs[0].cause.text == "sad, as it rained"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(2,1)", "(3,1)", "line 2: a pair names a clause that is not there"),
        ("(2,1)", "(0,1)", "They count from 1"),
        ("5 2", "5 3", "line 5: '9 1' is not a clause"),
        ("9 1", "9 2", "line 5: the file ends before"),
        ("5 2", "five 2", "line 2: .* is not an id"),
    ],
)
def test_a_damaged_corpus_is_refused(saved, old, new, message):
    with pytest.raises(QuadgenError, match=message):
        read_labelled(saved("corpus.txt", CORPUS.replace(old, new)))


def test_pairs_are_kept_by_json_and_refused_by_what_would_lose_them(saved, tmp_path):
    documents = read_labelled(saved("corpus.txt", CORPUS))
    write_reviews(documents, tmp_path / "pairs.jsonl")
    assert read_labelled(tmp_path / "pairs.jsonl") == documents
    assert [(r.labels, r.fields) for r in read_reviews(tmp_path / "pairs.jsonl")][1] == (None, {"id": "9"})
    for name, to in (("a.csv", None), ("a.txt", "asqp")):
        with pytest.raises(QuadgenError, match="only JSON holds pairs"):
            write_reviews(documents, tmp_path / name, to)


@pytest.mark.parametrize("value", ["[]", "[1, 2]", '[{"size": 9}]', "2"])
def test_a_users_own_column_of_that_name_passes_through(saved, value):
    [review] = read_reviews(saved("shoes.jsonl", f'{{"text": "They fit.", "pairs": {value}}}'))
    assert list(review.fields) == ["pairs"]


def test_the_published_corpus(shared_data):
    documents = read_labelled(shared_data / "ecpe/all_data_pair.txt")
    assert (len(documents), sum(len(document.pairs) for document in documents)) == (1945, 2167)
