from math import log

import pytest

from quadgen.decoding import selection
from quadgen.decoding.search import Choice, Hypothesis
from quadgen.targets.grammar import ParsedQuad
from quadgen.targets.sentences import IndexedQuad

A, B, C = (IndexedQuad((i, i + 1), "food", (9, 10), "positive") for i in (0, 2, 4))


def found(quad, end=0, **more):
    spans = {name: [run] if (run := getattr(quad, name)) else [] for name in ("aspect", "opinion")}
    return ParsedQuad(quad._asdict() | spans | more, end)


def hypothesis(probability, quads, *choices):
    return Hypothesis(tuple(quads), log(probability), choices)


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


def n_bests(*lists):
    """From each list's (probability, next quad), where None stops. The first of each is the chosen one."""
    result, before = [], []
    for end, rivals in enumerate(lists, 1):
        result.append([hypothesis(p, before + ([found(quad, end)] if quad else [])) for p, quad in rivals])
        before = list(result[-1][0].quads)
    return result


def elsewhere(number):
    return IndexedQuad((20 + number, 21 + number), "food", (30 + number, 31 + number), "positive")


def test_a_share_is_of_the_quads_own_list():
    beams = n_bests([(0.3, A), (0.1, None)], [(0.4, B), (0.3, C), (0.1, None)])
    assert selection.by_beam_share(beams) == pytest.approx({A: 3 / 4, B: 4 / 8})


@pytest.mark.parametrize(("min_share", "kept"), [(None, "ABC"), (0.5, "AC"), (0.9, "AC"), (0.3, "ABC")])
def test_a_quad_that_most_beams_do_not_give_needs_the_threshold(min_share, kept):
    beams = n_bests([(1, A)], [(0.4, B), (0.28, elsewhere(0)), (0.32, None)], [(0.6, C), (0.25, None)])
    assert list(selection.by_beam_share(beams, min_share)) == [
        {"A": A, "B": B, "C": C}[name] for name in kept
    ]


@pytest.mark.parametrize("min_share", [0.5, 0.9])
@pytest.mark.parametrize("change", [{"category": "ambience"}, {"opinion": (12, 13)}, {"aspect": None}])
def test_an_opinion_is_not_lost_for_doubt_about_its_form(change, min_share):
    beams = n_bests([(1, A)], [(0.4, B), (0.35, B._replace(**change)), (0.25, None)])
    assert selection.by_beam_share(beams, min_share) == pytest.approx({A: 1, B: 0.4})


@pytest.mark.parametrize(("min_share", "count"), [(0.5, 2), (0.8, 1)])
def test_a_second_label_for_the_same_spans_needs_the_threshold(min_share, count):
    beams = n_bests([(1, A)], [(0.7, A._replace(category="price")), (0.3, None)])
    assert len(selection.by_beam_share(beams, min_share)) == count


def test_the_strongest_quad_stays_unless_no_opinion_was_chosen():
    others = [(0.3, elsewhere(0)), (0.3, elsewhere(1))]
    assert list(selection.by_beam_share(n_bests([(0.35, A), *others], [(0.4, B), *others]), 0.7)) == [B]
    assert selection.by_beam_share(n_bests([(0.45, None), (0.4, A)]), 0.3) == {}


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


def test_a_verdict_cannot_save_a_negligible_path():
    paths = [path(p, quad, "keep", keep=0.9, drop=0.1) for p, quad in ((0.8, A), (0.02, B), (0.01, C))]
    assert list(selection.by_paths(paths, VERDICTS)) == [A, B]


def test_an_aspect_with_no_opinion_words_may_have_two_categories():
    quads = dict.fromkeys((A._replace(opinion=None, category=name) for name in ("food", "price")), 0.9)
    assert selection.without_overlaps(quads) == quads


def test_overlapping_aspects_with_no_opinion_words_are_rivals_within_a_category():
    short, long, implicit = (A._replace(opinion=None, aspect=run) for run in ((0, 1), (0, 2), None))
    assert list(selection.without_overlaps(dict.fromkeys((short, long, implicit), 0.9))) == [short, implicit]


def test_going_on_with_a_span_is_no_verdict():
    paths = [path(0.1, A, "drop", word=0.8, drop=0.15, keep=0.05)]
    assert selection.accepted_paths(paths, VERDICTS, 0.1) == pytest.approx({A: 0.25})


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"aspect": (0, 2)}, False),
        ({"opinion": (8, 10)}, False),
        ({"sentiment": "negative"}, False),
        ({"category": "drinks"}, False),
        ({"aspect": (0, 2), "category": "drinks"}, False),
        ({"aspect": (0, 2), "opinion": (8, 10)}, False),
        ({"aspect": None}, False),
        ({"aspect": None, "opinion": (7, 8)}, True),
        ({"aspect": (1, 2)}, True),
        ({"opinion": (7, 8)}, True),
        ({"opinion": None}, True),
    ],
)
def test_overlap(change, is_kept):
    other = A._replace(**change)
    assert list(selection.without_overlaps({A: 0.6, other: 0.9})) == ([A, other] if is_kept else [A])


def test_a_verdict_multiplies_a_quads_odds():
    beams = n_bests([(0.6, A), (0.2, None)])
    assert selection.by_beam_share(beams, None, {A: log(3)}) == pytest.approx({A: 0.9})


def test_a_verdict_brings_in_a_lower_beams_quad():
    beams = n_bests([(0.6, A), (0.3, B)], [(1, elsewhere(0))])
    log_odds = {A: log(1 / 6), B: log(3), elsewhere(0): 0.0}
    assert selection.by_beam_share(beams, 0.5, log_odds) == pytest.approx({B: 0.9, elsewhere(0): 1})


def test_a_verdict_prunes_a_quad_that_the_search_chose():
    beams = n_bests([(1, A)], [(0.8, elsewhere(0)), (0.2, None)])
    assert list(selection.by_beam_share(beams, 0.5, {A: 0.0, elsewhere(0): 0.0})) == [A, elsewhere(0)]
    assert list(selection.by_beam_share(beams, 0.5, {A: 0.0, elsewhere(0): log(0.1)})) == [A]
