import datasets
import pytest

from quadgen import Quad, QuadgenError, Span
from quadgen.formats import read_labelled

QUAD = {"aspect": "soup", "category": "food", "opinion": None, "sentiment": "negative"}
EXPECTED = [Quad(Span("soup"), "food", None, "negative")]


def records(text):
    return datasets.Dataset.from_list([{"sentence": text, "quads": [QUAD]}])


def test_a_dataset_of_records():
    (review,) = read_labelled(records("Cold soup.").with_format("numpy"))
    assert (review.text, review.quads, review.origin) == ("Cold soup.", EXPECTED, "the dataset, row 1")


def test_a_dataset_of_one_row_a_quad_with_class_labels():
    dataset = datasets.Dataset.from_list([{"text": "Cold soup.", **QUAD, "sentiment": 1}])
    dataset = dataset.cast_column("sentiment", datasets.ClassLabel(names=["positive", "negative"]))
    assert read_labelled(dataset)[0].quads == EXPECTED


@pytest.mark.parametrize("source", [7, {"text": "Cold soup."}, [{"text": "Cold soup."}], iter([])])
def test_any_other_object_is_refused_by_its_kind(source):
    with pytest.raises(
        QuadgenError, match=r"Cannot read reviews from an object of type (int|dict|list_iterator)"
    ):
        read_labelled(source)


def test_a_hub_name_and_its_splits(monkeypatch):
    hub = {"someone/quads": datasets.DatasetDict(train=records("A soup."), validation=records("B soup."))}
    monkeypatch.setattr(datasets, "load_dataset", hub.__getitem__)
    assert read_labelled("someone/quads")[0].text == "A soup."
    assert read_labelled("someone/quads", split="dev")[0].text == "B soup."
    assert read_labelled("someone/quads/validation")[0].text == "B soup."
    with pytest.raises(QuadgenError, match=r'no split "test".*train, validation'):
        read_labelled("someone/quads", split="test")
    with pytest.raises(QuadgenError, match="could not be loaded from the Hugging Face Hub"):
        read_labelled("someone/else")


@pytest.mark.parametrize("name", ["train", "labels/train.jsonl", "mine/train", "./a/b", "/a/b"])
def test_a_mistyped_path_is_not_sent_to_the_hub(monkeypatch, tmp_path, name):
    monkeypatch.delattr(datasets, "load_dataset")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    with pytest.raises(QuadgenError, match="no such file"):
        read_labelled(name)
