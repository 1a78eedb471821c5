from math import log

import pytest

from quadgen.decoding import selection
from quadgen.decoding.search import Choice, Hypothesis
from quadgen.targets.grammar import ParsedQuad, State
from quadgen.targets.sentences import IndexedQuad

A, B, C = (IndexedQuad((i, i + 1), "food", (9, 10), "positive") for i in (0, 2, 4))


def found(quad, end=0, **more):
    spans = {name: [run] if (run := getattr(quad, name)) else [] for name in ("aspect", "opinion")}
    return ParsedQuad(quad._asdict() | spans | more, end)


def hypothesis(probability, quads, *choices):
    return Hypothesis(State([], None, 9, quads=tuple(quads)), log(probability), choices, None)


def choice(position, taken, **chances):
    return Choice(position, list(chances), [log(p) for p in chances.values()], list(chances).index(taken))


def test_a_quad_owns_the_choice_to_stop_and_the_next_one_the_choice_to_go_on():
    greedy = hypothesis(
        0.1,
        [found(A, end=3), found(B, end=7)],
        choice(0, "x", x=0.9, y=0.1),
        choice(3, "separator", separator=0.6, end=0.2, longer=0.2),
        choice(5, "x", x=0.5, y=0.5),
    )
    assert selection.by_own_tokens(greedy, {"separator", "end"}) == pytest.approx(
        {A: 0.9 * 0.8, B: 0.75 * 0.5}
    )


def test_beam_share():
    beams = [hypothesis(0.4, map(found, [A, B])), hypothesis(0.3, map(found, [A, C])), hypothesis(0.1, [])]
    assert selection.by_beam_share(beams) == pytest.approx({A: 7 / 8, B: 4 / 8})


@pytest.mark.parametrize(("min_share", "kept"), [(0.5, [A, C]), (0.7, [A]), (0.95, [A])])
def test_quads_are_kept_by_their_share_and_the_strongest_always(min_share, kept):
    contents = [(0.4, [B, A]), (0.3, [A, C]), (0.2, [A, C]), (0.1, [C])]
    beams = [hypothesis(probability, map(found, quads)) for probability, quads in contents]
    assert list(selection.by_beam_share(beams, min_share)) == kept


def test_an_opinion_is_not_lost_for_doubt_about_its_category():
    rivals = [B._replace(category=name) for name in ("ambience", "location", "facilities")]
    beams = [hypothesis(p, map(found, [A, quad])) for p, quad in zip((0.4, 0.35, 0.25), rivals, strict=True)]
    assert selection.by_beam_share(beams, 0.5) == pytest.approx({A: 1, rivals[0]: 0.4})


@pytest.mark.parametrize(("silence", "kept"), [(0.45, []), (0.36, [A])])
def test_no_opinion_needs_a_large_share_even_as_the_best_beam(silence, kept):
    contents = [(silence, []), (0.7 - silence, [B, A]), (0.15, [C]), (0.15, [A])]
    beams = [hypothesis(probability, map(found, quads)) for probability, quads in contents]
    assert list(selection.by_beam_share(beams, 0.7)) == kept


def test_votes():
    assert selection.by_vote([{A: 1.0, B: 0.9}, {A: 0.6}, {C: 0.9}, {}]) == pytest.approx({A: 0.4})
    assert list(selection.by_vote([{A: 0.5}, {B: 0.9}, {C: 0.9}])) == [A]


VERDICTS = ("keep", "drop")


def path(probability, quad, verdict, **chances):
    return hypothesis(probability, [found(quad, verdict=verdict)], choice(5, verdict, **chances))


@pytest.mark.parametrize(
    ("min_share", "kept"),
    [(None, {A: 0.75}), (0.3, {A: 0.75}), (0.15, {A: 0.75, B: 0.2}), (0.05, {A: 0.75, B: 0.2, C: 0.1})],
)
def test_the_first_verdict_stands_unless_the_threshold_is_lower(min_share, kept):
    paths = [
        path(0.3, A, "keep", keep=0.75, drop=0.25),
        path(0.2, B, "drop", keep=0.2, drop=0.8),
        path(0.1, A, "drop", keep=0.75, drop=0.25),
        path(0.09, C, "drop", keep=0.1, drop=0.9),
        path(0.05, B, "keep", keep=0.2, drop=0.8),
    ]
    assert selection.by_paths(paths, VERDICTS, min_share) == pytest.approx(kept)
    assert selection.by_paths([hypothesis(0.5, []), *paths], VERDICTS, min_share) == {}


def test_of_two_overlapping_paths_the_likelier_to_be_kept_stays():
    longer = A._replace(aspect=(0, 2))
    paths = [path(0.4, A, "drop", keep=0.2, drop=0.8), path(0.3, longer, "drop", keep=0.4, drop=0.6)]
    assert selection.by_paths(paths, VERDICTS, 0.1) == pytest.approx({longer: 0.4})  # 0.2 against 0.1


def test_going_on_with_a_span_is_no_verdict():
    paths = [path(0.1, A, "drop", word=0.8, drop=0.15, keep=0.05)]
    assert selection.accepted_paths(paths, VERDICTS, 0.1) == pytest.approx({A: 0.25})


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"aspect": (0, 2)}, False),
        ({"opinion": (8, 10)}, False),
        ({"sentiment": "negative"}, False),
        ({"aspect": (0, 2), "category": "drinks"}, True),
        ({"aspect": (0, 2), "opinion": (8, 10)}, True),
        ({"aspect": (1, 2)}, True),
        ({"aspect": None}, True),
    ],
)
def test_overlap(change, is_kept):
    other = A._replace(**change)
    assert list(selection.without_overlaps({A: 0.6, other: 0.9})) == ([A, other] if is_kept else [A])
