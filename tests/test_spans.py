import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadgen.quads import Span
from quadgen.spans import closest, locate, with_offsets
from quadgen.text import View


def test_locating():
    view = View.of("Nice rice, nice Service")
    assert locate(view, Span("nice")) == [(3, 4)]
    assert locate(view, Span("NICE")) == [(0, 1), (3, 4)]
    assert locate(view, Span("ice")) == locate(view, Span(" ")) == []
    assert locate(View.of("good, good"), Span("good", 6, 10)) == [(2, 3)]


def test_repeated_words_take_the_nearest_occurrence():
    assert closest([(0, 1), (8, 9)], [(6, 7)]) == ((8, 9), (6, 7))
    assert closest([(0, 1), (8, 9)], []) == ((0, 1), None)


@pytest.mark.parametrize("span", [Span("'s place"), Span("'s place", 4, 12)])
def test_a_labelled_span_may_begin_with_half_a_contraction(span):
    assert locate(View.of("Her 's place was tidy"), span) == [(1, 3)]


@pytest.mark.parametrize("span", [Span("' t bright"), Span("' t bright", 7, 17), Span("n ' t bright")])
def test_a_span_that_begins_inside_a_negation_takes_all_of_it(span):
    assert locate(View.of("it isn ' t bright"), span) == [(2, 4)]


@given(*[st.tuples(st.sets(st.integers(0, 20), min_size=1), st.integers(1, 3))] * 2)
def test_the_nearest_pair_is_that_of_a_full_search(first, second):
    aspects, opinions = (
        [(start, start + size) for start in sorted(starts)] for starts, size in (first, second)
    )
    gaps = {(a, o): max(a[0] - o[1], o[0] - a[1]) for a in aspects for o in opinions}
    assert closest(aspects, opinions) == min(gaps, key=lambda pair: (gaps[pair] < 0, abs(gaps[pair])))


def test_placing_gives_offsets_to_spans_that_lack_them():
    view = View.of("Good tea. The soup wasn't good")
    assert with_offsets(view, Span("soup"), Span("n't good")) == (
        Span("soup", 14, 18),
        Span("wasn't good", 19, 30),
    )
    assert with_offsets(view, Span("rice"), None) == (None, None)
