import json
import shutil

import pandas
import polars
import pytest

from quadgen import Extractor, QuadgenError
from quadgen.formats import read_labelled
from quadgen.formats.tables.columns import RENAMED
from quadgen.scoring import score
from quadgen.text import MAX_REVIEW_CHARS
from tests import tiny

AWKWARD = ["The jalapeño {poppers} 😍 weren't </s> bad.Really &amp; truly<br>it is is NULL", "x", "a\ud83d b"]


@pytest.fixture(scope="module")
def extractor(tiny_model):
    return Extractor.from_pretrained(tiny_model)


@pytest.mark.parametrize("template", tiny.TEMPLATES)
@pytest.mark.parametrize("beams", [1, 3])
def test_random_weights_give_only_valid_quads(tmp_path, template, beams):
    texts = AWKWARD + [review.text for review in read_labelled(tiny.DEV)[:10]]
    for seed in range(10):  # some random models say "no opinion" to everything
        extractor = Extractor.from_pretrained(tiny.save_untrained(tmp_path / str(seed), template, seed=seed))
        reviews = extractor.predict(texts, beams=beams)
        if quads := [(review.text, quad) for review in reviews for quad in review.quads]:
            break
    assert quads
    for text, quad in quads:
        assert all(span.text and span.text == text[span.start : span.end] for span in quad.spans)
        assert quad.category in extractor.schema.categories
        assert quad.sentiment in extractor.schema.sentiments
        assert 0 <= quad.confidence <= 1


def test_a_tiny_model_learns_the_sample(extractor):
    gold = read_labelled(tiny.TRAIN)
    assert score(gold, extractor.predict(gold)).f1 > 80


def test_typing_does_not_matter(extractor):
    typed, split = extractor.predict(["The fish wasn't fresh (again).", "The fish was n't fresh ( again ) ."])
    assert typed.quads
    for a, b in zip(typed.quads, split.quads, strict=True):
        assert (a.category, a.sentiment, a.confidence) == (b.category, b.sentiment, b.confidence)
        assert all(
            "".join(y.text.split()) in "".join(x.text.split()) for x, y in zip(a.spans, b.spans, strict=True)
        )


def test_emoji_change_nothing(extractor):
    plain, adorned = extractor.predict(
        ["The soup was cold but cheap", "😍 The soup was cold🥶 but cheap 👍🏽"]
    )
    assert plain.quads
    assert [(q.category, q.confidence) for q in plain.quads] == [
        (q.category, q.confidence) for q in adorned.quads
    ]


def test_a_long_review_keeps_its_end(extractor):
    last = next(r for r in extractor.predict(read_labelled(tiny.TRAIN)) if r.quads and r.quads[-1].aspect)
    opening = "We came on a Tuesday. " * 500
    [review] = extractor.predict([opening + last.text])
    assert review.quads[-1].aspect.start == len(opening) + last.quads[-1].aspect.start


def test_every_review_gets_a_result(extractor):
    texts = ["", "这家餐厅很好吃", "👍", "a " * MAX_REVIEW_CHARS, "Cold soup.", "Cold soup."]
    reviews = extractor.predict(texts)
    assert [(review.row, review.text) for review in reviews] == list(enumerate(texts))
    assert (reviews[0].quads, reviews[0].skipped) == ([], None)
    for review, cause in zip(reviews[1:4], ["script", "no words", "100,000 characters"], strict=True):
        assert review.quads is None
        assert cause in review.skipped
    assert reviews[4].quads == reviews[5].quads is not None
    assert "not to be split" in extractor.predict(["soup " * 2000], split=False)[0].skipped


def test_min_confidence(extractor):
    dev = read_labelled(tiny.DEV)
    quads = [quad for review in extractor.predict(dev) for quad in review.quads]
    middle = sorted(quad.confidence for quad in quads)[len(quads) // 2]
    kept = [quad for review in extractor.predict(dev, min_confidence=middle) for quad in review.quads]
    assert kept == [quad for quad in quads if quad.confidence >= middle] != quads


def test_save_and_load(extractor, tmp_path):
    extractor.save_pretrained(tmp_path / "copy")
    assert Extractor.from_pretrained(tmp_path / "copy").predict(AWKWARD) == extractor.predict(AWKWARD)
    with pytest.raises(QuadgenError, match="exists already"):
        extractor.save_pretrained(tmp_path / "copy")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("quadgen.json", None, "not a finished quadgen model"),
        ("quadgen.json", "{", "damaged"),
        pytest.param("quadgen.json", "[" * 100_000, "damaged", id="deep"),
        ("quadgen.json", json.dumps({"format_version": 99}), "newer quadgen"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("model.safetensors", "cut short", "damaged"),
    ],
)
def test_a_broken_folder_names_the_cause(random_model, tmp_path, name, content, cause):
    folder = shutil.copytree(random_model, tmp_path / "model")
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(QuadgenError, match=cause):
        Extractor.from_pretrained(folder)


@pytest.mark.parametrize("reviews", ["One review", [None], [float("nan")]])
def test_what_is_not_a_list_of_reviews_is_refused(extractor, reviews):
    with pytest.raises(QuadgenError):
        extractor.predict(reviews)


def test_a_domain_narrows_the_categories(tiny_model):
    extractor = Extractor.from_pretrained(tiny_model)
    texts, labels = [review.text for review in read_labelled(tiny.TRAIN)[:30]], extractor.schema.categories
    extractor.settings = extractor.settings.model_copy(update={"domains": {"hotel": labels[:2]}})

    def categories(domain):
        return {quad.category for review in extractor.predict(texts, domain=domain) for quad in review.quads}

    assert set() < categories("Hotels") <= set(labels[:2])
    assert len(categories(None)) > 2


def test_every_quad_has_its_sentence_as_evidence(extractor):
    parts = [
        r.text for r in extractor.predict(read_labelled(tiny.TRAIN)) if r.quads and r.text.count(".") == 1
    ]
    [review] = extractor.predict([" ".join(parts[:2])])
    assert list(dict.fromkeys(quad.evidence.text for quad in review.quads)) == parts[:2]
    assert all(review.text[q.evidence.start : q.evidence.end] == q.evidence.text for q in review.quads)


def test_only_a_model_that_recorded_its_language_skips_others(tiny_model):
    extractor, texts = Extractor.from_pretrained(tiny_model), ["El camarero fue muy grosero.", "Cold soup."]
    assert [bool(review.skipped) for review in extractor.predict(texts)] == [True, False]
    extractor.settings = extractor.settings.model_copy(update={"languages": ()})
    assert [review.skipped for review in extractor.predict(texts)] == [None, None]


def test_changed_settings_are_saved(random_model, tmp_path):
    extractor = Extractor.from_pretrained(random_model)
    extractor.settings = extractor.settings.model_copy(update={"beams": 7})
    extractor.save_pretrained(tmp_path)
    assert Extractor.from_pretrained(tmp_path).settings.beams == 7


@pytest.mark.parametrize(
    "reviews", [pandas.DataFrame({"review": ["Cold soup."]}), {"review": ["Cold soup."]}]
)
def test_column_names_are_never_analysed(extractor, reviews):
    with pytest.raises(QuadgenError, match="predict_frame"):
        extractor.predict(reviews)


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_frame_gives_a_frame_with_a_row_for_each_quad(extractor, library):
    two = next(review for review in extractor.predict(read_labelled(tiny.TRAIN)) if len(review.quads) == 2)
    frame = library.DataFrame({"review": [None, two.text], "category": ["mine", "too"]})
    table = extractor.predict_frame(frame, text_column="review")
    assert type(table) is type(frame)
    assert list(table["row"]) == [0, 1, 1]
    assert list(table["sentiment"]) == ["none", *(quad.sentiment for quad in two.quads)]
    assert list(table[RENAMED + "category"]) == ["mine", "too", "too"]
    assert len(extractor.predict_frame(frame.head(0), "review")) == 0
    with pytest.raises(QuadgenError, match="'review', 'category'"):
        extractor.predict_frame(frame, "text")


def test_a_frame_keeps_its_index_and_types(extractor):
    frame = pandas.DataFrame({"review": [float("nan"), pandas.NA], "id": [2**60 + 1, 3]}, index=["b", "b"])
    table = extractor.predict_frame(frame, "review")
    assert (list(table.index), list(table["id"])) == (["b", "b"], [2**60 + 1, 3])
