import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadgen import Pair, Quad, QuadgenError, Review, Span
from quadgen.matching import Basis, quad_key
from quadgen.quads import ELEMENTS
from quadgen.scoring import Counts, paired_bootstrap, score, sentiment_counts

TRIPLET = ("aspect", "opinion", "sentiment")


def quad(aspect="soup", category="food quality", opinion="cold", sentiment="negative"):
    return Quad(aspect and Span(aspect), category, opinion and Span(opinion), sentiment)


def records(*quad_lists):
    return [Review(f"review {number}", quads) for number, quads in enumerate(quad_lists)]


def test_a_published_run_gets_its_known_score(shared_data):
    run = json.loads((shared_data / "peer-predictions/rest15_paraphrase_t5base.json").read_text())

    def read(rows):
        rows = [[[None if value == "NULL" else value for value in q] for q in row] for row in rows]
        return records(*([quad(a, c, o, s) for c, a, s, o in row] for row in rows))

    scores = score(read(run["all_labels"]), read(run["all_preds"]))
    assert (scores.hits, scores.predicted, scores.gold) == (374, 824, 795)
    assert round(scores.f1, 2) == 46.20


def test_scores_are_micro_averaged_over_sets():
    gold = records([quad(), quad("bread"), quad("bread")], [quad("tea")], [])
    predicted = records([quad(), quad()], [quad("bread")], [quad("tea"), quad()])
    scores = score(gold, predicted)
    assert (scores.hits, scores.predicted, scores.gold) == (1, 4, 3)
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((25, 100 / 3, 200 / 7))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (quad(opinion="was n't hot"), quad(opinion="wasn't hot"), True),
        (quad(category="FOOD#QUALITY"), quad(category="food quality"), True),
        (quad(sentiment="Negative"), quad(sentiment="negative"), True),
        (quad(), replace(quad(), aspect=Span("soup", 4, 8), confidence=0.3), True),
        (quad("caf\u00e9"), quad("cafe\u0301"), True),
        (quad("Soup"), quad("soup"), False),
        (quad("it"), quad(None), False),
        (quad("NULL"), quad(None), False),
        (quad("cold", opinion="soup"), quad(), False),
    ],
)
def test_which_quads_are_the_same(one, other, same):
    assert (quad_key(one, ELEMENTS) == quad_key(other, ELEMENTS)) is same


def test_breakdowns():
    gold = records([quad(), quad(None, opinion="slow"), quad("tea", opinion=None)])
    predicted = records([quad(), quad("staff", opinion="slow"), quad("tea", "drinks", None)])
    scores = score(gold, predicted)
    assert scores.by_element == {
        "aspect": Counts(2, 3, 3),
        "category": Counts(1, 2, 1),
        "opinion": Counts(3, 3, 3),
        "sentiment": Counts(1, 1, 1),
    }
    assert scores.by_explicitness == {
        "explicit aspect, explicit opinion": Counts(1, 2, 1),
        "explicit aspect, implicit opinion": Counts(0, 1, 1),
        "implicit aspect, explicit opinion": Counts(0, 0, 1),
        "implicit aspect, implicit opinion": Counts(0, 0, 0),
    }
    as_json = json.loads(json.dumps(scores.to_dict()))
    assert as_json["f1"] == pytest.approx(100 / 3)
    assert as_json["by_element"]["category"]["precision"] == 50


quads = st.builds(quad, st.sampled_from(["soup", "tea", None]), opinion=st.sampled_from(["cold", None]))


@given(st.lists(st.tuples(st.lists(quads), st.lists(quads)), min_size=1))
def test_explicitness_divides_the_whole_and_swapping_sides_swaps_the_rates(pairs):
    gold, predicted = (records(*side) for side in zip(*pairs, strict=True))
    scores = score(gold, predicted)
    for count in ("hits", "predicted", "gold"):
        assert sum(getattr(part, count) for part in scores.by_explicitness.values()) == getattr(scores, count)
    assert score(predicted, gold).recall == scores.precision


def test_only_the_elements_of_the_gold_are_scored():
    gold = records([replace(quad(category=None), elements=TRIPLET)])
    scores = score(gold, records([quad(), quad(category="drinks")]))
    assert scores.f1 == 100
    assert scores.signature.startswith("elements:AOS|")
    assert score(records([]), gold).predicted == 1


def test_unlabelled_gold_is_left_out_and_a_skipped_prediction_has_no_quads():
    predicted = records([quad()], [quad()], None)
    predicted[2] = replace(predicted[2], skipped="too long")
    scores = score(records([quad()], None, [quad()]), predicted)
    assert (scores.precision, scores.recall) == (100, 50)
    assert (scores.records, scores.unlabelled, scores.skipped) == (2, 1, 1)


@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        (records([], []), records([]), "gold has 2 records and the predictions have 1"),
        (records([]), [Review("other", [], origin="out.jsonl, line 1")], "out.jsonl, line 1: 'other'"),
        (records([quad()]), records([replace(quad(), elements=TRIPLET)]), "predicted quad has no category"),
        (records(None), records([]), "no labelled record"),
        ([], [], "no labelled record"),
        (records([quad()]), records(None), "quadgen predict"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(gold, predicted, message):
    with pytest.raises(QuadgenError, match=message):
        score(gold, predicted)


def right_on(right, total=200):
    return records(*([quad() if number in right else quad("tea")] for number in range(total)))


def test_bootstrap_finds_a_real_gap_with_the_interval_of_a_binomial():
    gold, baseline, candidate = right_on(range(200)), right_on(range(100)), right_on(range(140))
    result = paired_bootstrap(gold, baseline, candidate)
    assert (result.baseline, result.candidate, result.difference) == (50, 70, 20)
    margin = 196 * (0.2 * 0.8 / 200) ** 0.5
    assert result.interval == pytest.approx((20 - margin, 20 + margin), abs=1)
    assert result.p_value == 1 / 1001
    assert result == paired_bootstrap(gold, baseline, candidate)
    assert paired_bootstrap(gold, candidate, baseline).difference == -20


def test_bootstrap_sees_no_gap_in_noise():
    gold, baseline = right_on(range(200)), right_on(range(100))
    same = paired_bootstrap(gold, baseline, baseline)
    assert (same.interval, same.p_value) == ((0, 0), 1)
    noise = paired_bootstrap(gold, baseline, right_on(range(50, 152)))
    assert noise.interval[0] < 0 < noise.interval[1]
    assert noise.p_value > 0.5


def test_repeating_a_run_adds_no_certainty():
    gold, baseline, candidate = right_on(range(200)), right_on(range(100)), right_on(range(50, 160))
    pooled = paired_bootstrap(gold * 3, baseline * 3, candidate * 3, runs=3)
    assert pooled == paired_bootstrap(gold, baseline, candidate)
    with pytest.raises(QuadgenError, match="same records 2 times"):
        paired_bootstrap(gold, baseline, candidate, runs=2)


def term(kind, words):
    return Quad(**{kind: Span(words)}, elements=(kind,))


def test_a_taggers_terms_are_scored_one_by_one():
    gold = records([quad(), quad(opinion="thin"), quad(None, opinion="slow")])
    both = records([term("aspect", "soup"), term("aspect", "cold"), term("opinion", "slow")])
    scores = score(gold, both)
    assert (scores.hits, scores.predicted, scores.gold) == (2, 3, 4)
    assert scores.by_element == {"aspect": Counts(1, 2, 1), "opinion": Counts(1, 1, 3)}
    assert score(gold, records([term("aspect", "soup")])).signature.startswith("elements:A,terms|")
    assert paired_bootstrap(gold, both, gold).candidate == 100


def test_an_absent_element_is_not_an_implicit_one():
    gold, elements = records([quad(opinion=None)]), ("aspect", "category", "sentiment")
    predicted = records([replace(quad(opinion=None), elements=elements)])
    with pytest.raises(QuadgenError, match="--elements aspect,category,sentiment"):
        score(gold, predicted)
    assert score(gold, predicted, Basis.of(gold, predicted, only=elements)).f1 == 100
    with pytest.raises(QuadgenError, match="The gold has no opinion"):
        Basis.of(predicted, gold, only=["opinion"])


def test_pairs_of_clauses():
    def document(*pairs):
        return [Review("a, b, c", pairs=[Pair(Span(emotion), Span(cause)) for emotion, cause in pairs])]

    scores = score(document("ab", "ac"), document("ab", "ba"))
    assert (scores.f1, scores.by_element) == (50, {"emotion": Counts(1, 2, 1), "cause": Counts(1, 2, 2)})
    with pytest.raises(QuadgenError, match="predicted quad has no emotion or cause"):
        score(document("ab"), [Review("a, b, c", [quad()])])


def test_each_mention_of_a_given_aspect_counts():
    gold = records([quad(), quad(), quad(sentiment="positive")], None)
    classified = records([quad(), quad(sentiment="positive"), quad(sentiment=None)], None)
    assert sentiment_counts(gold, classified) == {"negative": Counts(1, 1, 2), "positive": Counts(0, 1, 1)}


def loose_hits(gold, predicted):
    def review(labels):
        return [Review("text", [Quad(a and Span(a), c, o and Span(o), s) for a, c, o, s in labels])]

    gold, predicted = review(gold), review(predicted)
    return score(gold, predicted, Basis.of(gold, predicted).loosened()).hits


@pytest.mark.parametrize(
    ("predicted", "hits"),
    [
        (("Battery", "another category", "fast", "negative"), 1),
        (("the screen", "battery", "drains too fast", "negative"), 0),
        (("the battery life", "battery", "drains too fast", "positive"), 0),
        ((None, "battery", "drains too fast", "negative"), 0),
        (("the battery life", "battery", None, "negative"), 0),
    ],
)
def test_a_loose_match_shares_a_real_word_in_each_span_and_the_sentiment(predicted, hits):
    assert loose_hits([("the battery life", "battery", "drains too fast", "negative")], [predicted]) == hits


def test_loose_matches_are_one_to_one_and_as_many_as_can_be():
    both, cold, salty = ((None, "food", words, "negative") for words in ("cold, salty", "cold", "salty"))
    assert loose_hits([both], [cold, salty]) == 1
    assert loose_hits([cold, salty], [both, (None, "food", "ice cold", "negative")]) == 2
