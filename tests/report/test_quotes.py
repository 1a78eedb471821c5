from hypothesis import given
from hypothesis import strategies as st

from quadgen import Quad, Review, Span
from quadgen.report.quotes import excerpt, places


def quoted(text, aspect=None, opinion=None, evidence=None):
    [place] = places(Review(text, [Quad(aspect, "food", opinion, "negative", evidence=evidence)]))
    return excerpt(text, place)


def at(text, words):
    return Span(words, text.index(words), text.index(words) + len(words))


def marked(text, *spans, **evidence):
    return "".join(
        "[" * piece.is_aspect
        + "{" * piece.is_opinion
        + piece.text
        + "}" * piece.is_opinion
        + "]" * piece.is_aspect
        for piece in quoted(text, *spans, **evidence)
    )


def test_offsets_choose_the_occurrence_and_count_an_emoji_as_one():
    assert marked("😍 tea, tea, hot", Span("tea", 2, 5), Span("hot", 12, 15)) == "😍 [tea], tea, {hot}"


def test_words_without_offsets_are_found_whole_and_near_each_other():
    assert marked("Steak, tea, and hot tea", Span("tea"), Span("hot")) == "Steak, tea, and {hot} [tea]"
    assert marked("Steak was good", Span("tea"), Span("good")) == "Steak was {good}"


def test_a_quad_with_no_spans_is_quoted_by_its_evidence():
    text = "Lovely place, lovely people. Then I found a hair in my soup. We left."
    assert (
        marked(text, evidence=at(text, "Then I found a hair in my soup."))
        == "Then I found a hair in my soup."
    )


def test_without_evidence_it_is_quoted_only_from_a_review_of_one_sentence():
    assert marked("Lovely place. Then I found a hair in my soup.") == ""
    assert marked("I found a hair in my soup.") == "I found a hair in my soup."


def test_without_evidence_the_sentences_of_the_spans_are_quoted():
    text = "Lovely place. We had soup. It was cold. We left."
    assert marked(text, Span("soup"), Span("cold")) == "We had [soup]. It was {cold}."


def test_tags_and_entities_are_not_shown():
    text = "Fish &amp; chips<br /><br />were &quot;cold&quot; &amp;amp; <b>wet</b>"
    spans = at(text, "Fish &amp; chips"), at(text, "cold")
    assert marked(text, *spans, evidence=at(text, text)).strip() == '[Fish & chips] were "{cold}" & wet'


def test_spans_may_overlap():
    assert marked("A hot pot", Span("hot pot", 2, 9), Span("hot", 2, 5)) == "A [{hot}][ pot]"


def test_a_long_review_is_cut_between_words_and_keeps_both_spans():
    filler = "lorem " * 500
    text = f"{filler}soup {filler}cold {filler}"
    quote = marked(text, Span("soup"), Span("cold"), evidence=at(text, text))
    assert set(quote.split()) == {"…", "lorem", "[soup]", "{cold}"}
    assert quote.count("…") == 3
    assert len(quote) < 520


def test_a_quote_is_short_whatever_the_review():
    text = "x" * 50_000
    assert 0 < len(marked(text)) < 800
    assert len(marked(text, Span(text, 0, len(text)))) < 300


@given(st.text("xy.<", min_size=1, max_size=90), st.data())
def test_a_short_review_is_quoted_whole_with_exactly_its_spans_marked(text, data):
    def span():
        start = data.draw(st.integers(0, len(text) - 1))
        end = data.draw(st.integers(start + 1, len(text)))
        return Span(text[start:end], start, end)

    aspect, opinion = span(), span()
    pieces = quoted(text, aspect, opinion, at(text, text))
    assert "".join(piece.text for piece in pieces) == text
    assert "".join(piece.text for piece in pieces if piece.is_aspect) == aspect.text
    assert "".join(piece.text for piece in pieces if piece.is_opinion) == opinion.text
