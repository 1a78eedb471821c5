from itertools import chain, islice, repeat

from hypothesis import given
from hypothesis import strategies as st

from quadgen import Review
from quadgen.batch.chunks import FIRST_CHUNK, FULL_CHUNK, Pace, rounds

SENTENCE = Review("x" * 90)


def sizes(reviews, workers):
    return [[len(chunk) for chunk in chunks] for chunks in rounds(reviews, workers)]


@given(st.lists(st.integers(0, 300) | st.integers(0, 200_000)), st.integers(1, 5))
def test_every_review_comes_once_and_in_order(lengths, workers):
    reviews = [Review("x" * length, row=row) for row, length in enumerate(lengths)]
    groups = list(rounds(reviews, workers))
    assert list(chain.from_iterable(chain.from_iterable(groups))) == reviews
    assert all(0 < len(chunks) <= workers and all(chunks) for chunks in groups)


def test_a_tiny_input_is_one_chunk():
    assert sizes([SENTENCE] * 30, 16) == [[30]]


def test_a_smallish_input_starts_small_and_is_shared_evenly():
    first = FIRST_CHUNK // 100
    assert sizes([SENTENCE] * (first + 600), 3) == [[first], [200, 200, 200]]


def test_endless_empty_reviews_come_in_bounded_chunks():
    for chunks in islice(rounds(repeat(Review("")), 2), 3):
        assert all(len(chunk) < FULL_CHUNK for chunk in chunks)


def test_chunks_follow_the_pace_within_bounds():
    pace = Pace()
    groups = islice(rounds(repeat(SENTENCE), 1, pace), 1, None)
    counts = []
    for seconds in (2, 0, 1000):  # for a hundred sentences
        pace.record([SENTENCE] * 100, seconds)
        counts.append(len(next(groups)[0]))
    assert counts == [185, FULL_CHUNK // 100, 30]
