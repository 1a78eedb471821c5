from hypothesis import given
from hypothesis import strategies as st

from quadgen import Span
from quadgen.report.quotes import excerpt


def marked(text, aspect=None, opinion=None):
    return "".join(
        "[" * piece.is_aspect
        + "{" * piece.is_opinion
        + piece.text
        + "}" * piece.is_opinion
        + "]" * piece.is_aspect
        for piece in excerpt(text, aspect, opinion)
    )


def test_offsets_choose_the_occurrence_and_count_an_emoji_as_one():
    assert marked("😍 tea, tea, hot", Span("tea", 2, 5), Span("hot", 12, 15)) == "😍 [tea], tea, {hot}"


def test_words_without_offsets_are_found_whole_and_near_each_other():
    assert marked("Steak, tea, and hot tea", Span("tea"), Span("hot")) == "Steak, tea, and {hot} [tea]"
    assert marked("Steak was good", Span("tea"), Span("good")) == "Steak was {good}"


def test_spans_may_overlap():
    assert marked("A hot pot", Span("hot pot", 2, 9), Span("hot", 2, 5)) == "A [{hot}][ pot]"


def test_a_long_review_is_cut_between_words_and_keeps_both_spans():
    filler = "lorem " * 500
    quote = marked(f"{filler}soup {filler}cold {filler}", Span("soup"), Span("cold"))
    assert set(quote.split()) == {"…", "lorem", "[soup]", "{cold}"}
    assert quote.count("…") == 3
    assert len(quote) < 400


def test_a_quote_is_short_whatever_the_review():
    text = "x" * 50_000
    assert len(marked(text)) < 300
    assert len(marked(text, Span(text, 0, len(text)))) < 300


@given(st.text("ab <", min_size=1, max_size=90), st.data())
def test_a_short_review_is_quoted_whole_with_exactly_its_spans_marked(text, data):
    def span():
        start = data.draw(st.integers(0, len(text) - 1))
        end = data.draw(st.integers(start + 1, len(text)))
        return Span(text[start:end], start, end)

    aspect, opinion = span(), span()
    pieces = excerpt(text, aspect, opinion)
    assert "".join(piece.text for piece in pieces) == text
    assert "".join(piece.text for piece in pieces if piece.is_aspect) == aspect.text
    assert "".join(piece.text for piece in pieces if piece.is_opinion) == opinion.text
