import pytest

from quadgen.formats import read_labelled
from quadgen.quads import Quad, Review, Span
from quadgen.spans import locate
from quadgen.text import View, letters
from recipes.builtin import corpus, labelled, raw, sentences


def converted(text, *labels, name="phones/english"):
    quads = [Quad(a and Span(a), "any", o and Span(o), "negative") for a, o in labels]
    return [
        (review.text, [(q.aspect and q.aspect.text, q.opinion.text) for q in review.quads])
        for review in labelled.converted(Review(text, quads), name)
    ]


def test_an_opinion_gains_its_negation_and_loses_its_lead_in():
    assert converted("The case isn't very sturdy", ("case", "sturdy"))[0][1] == [
        ("case", "isn't very sturdy")
    ]
    assert converted("I think they are flimsy", ("they", "they are flimsy"))[0][1] == [(None, "flimsy")]


def test_an_aspect_in_another_sentence_becomes_implicit():
    found = converted("I got the case. It cracked.", ("case", "cracked"))
    assert found == [("I got the case.", []), ("It cracked.", [(None, "cracked")])]


def test_a_sentence_whose_opinion_has_no_words_is_left_out():
    found = converted("The case fell off. Ugly too.", ("case", None), (None, "Ugly"))
    assert found == [("Ugly too.", [(None, "Ugly")])]


def test_written_labels_are_in_their_sentences_and_apart_from_the_check_set():
    written = sentences.written()
    assert len(written) > 3000
    assert len(sentences.check_set()) == 300
    assert not {letters(review.text) for review in written} & sentences.checked()
    spans = [(review.text, span) for review in written for quad in review.quads for span in quad.spans]
    assert sum(not locate(View.of(text), span) for text, span in spans) < len(spans) / 200


@pytest.mark.parametrize(("expected", "kept"), [("negative", False), ("positive", True), (None, True)])
def test_labels_that_contradict_the_stars_are_rejected(expected, kept):
    assert raw.agrees(Review("Nice", [Quad(sentiment="positive")], fields={"expected": expected})) == kept


def test_no_scored_sentence_is_trained_on(shared_data, monkeypatch):
    monkeypatch.setenv("QUADGEN_DATA", str(shared_data))
    scored = read_labelled("acos/laptop/test")
    monkeypatch.setattr(labelled, "_scored_texts", lambda: [review.text for review in scored])
    labelled.benchmark_sentences.cache_clear()
    usable = labelled.sentences("memd/laptop")
    kept = {letters(review.text) for review in corpus.unseen(usable)}
    labelled.benchmark_sentences.cache_clear()
    assert 1000 < len(kept) < len(usable) - 100
    assert not kept & {letters(review.text) for review in scored}
