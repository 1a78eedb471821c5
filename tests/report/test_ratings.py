import numpy as np
import pytest
from scipy import sparse

from quadgen import QuadgenError
from quadgen.report.ratings import effects
from tests.report.reviews import by_name, complaining, summarise


def rated(reviews):
    summary = summarise(reviews, rating="stars", source="out.jsonl")
    return by_name(summary, summary.rated)


def test_a_planted_cost_is_found_and_a_theme_that_only_keeps_its_company_costs_nothing():
    chance, reviews = np.random.default_rng(0), []
    for _ in range(1500):
        has_wifi = chance.random() < 0.2
        has_box = chance.random() < (0.7 if has_wifi else 0.05)
        stars = 4 - 2 * has_wifi + chance.choice([-1, 0, 1])
        reviews.append(complaining(["wifi"] * has_wifi + ["box"] * has_box, stars=stars))
    themes = rated(reviews)
    wifi, box = themes["wifi"].effect, themes["box"].effect
    assert wifi.low < -2 < wifi.high < wifi.low + 0.4
    assert themes["box"].mean < 2.7
    assert wifi.is_clear and not box.is_clear


def test_intervals_hold_the_true_effect_nineteen_times_in_twenty():
    chance, hits = np.random.default_rng(0), []
    for _ in range(60):
        members = chance.random((300, 6)) < [0.03, 0.05, 0.1, 0.1, 0.2, 0.3]
        truth = np.linspace(-1, 0, 6)
        stars = 4 + members @ truth + chance.normal(size=300) * (0.5 + members.any(axis=1))
        found = effects(sparse.csc_array(members.astype(float)), stars)
        hits += [each.low <= true <= each.high for each, true in zip(found, truth, strict=True) if each]
    assert len(hits) > 340
    assert 0.92 < np.mean(hits) < 0.985


def test_no_effect_is_given_for_a_rare_theme_or_for_two_that_always_come_together():
    reviews = [complaining(["lid", "hinge"], stars=1 + n % 2) for n in range(10)]
    reviews += [complaining(["cord"], stars=2)] * 4 + [complaining(["plug"], stars=3)] * 5
    themes = rated(reviews + [complaining([], stars=5)] * 20)
    assert {name: theme.effect and theme.effect.estimate for name, theme in themes.items()} == {
        "lid": None,
        "hinge": None,
        "cord": None,
        "plug": -2,
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, "2.0", "3/5", "4 stars", "5.0 out of 5 stars"], (5, 3, 2, 2)),
        (["★☆☆☆☆", "⭐️⭐️⭐️⭐️", "2,5", None, "", "n/a", -1], (3, 2.5, 1, 1)),
        ([2, 4, 7, 9], (4, 5.5, 2, 1)),
        ([0, 1, 1, 1], (4, 0.75, 1, 3)),
        ([1, 1], (2, 1, 2, 0)),
        ([4] * 200 + [99], (200, 4, 0, 200)),
    ],
)
def test_ratings_as_exports_write_them(values, expected):
    lid = rated(complaining(["lid"], stars=value) for value in values)["lid"]
    assert (lid.reviews, lid.mean, lid.low, lid.high) == expected


def test_a_theme_that_nobody_rated():
    assert rated([complaining(["lid"], stars=""), complaining(["cord"], stars=2)])["lid"] is None


@pytest.mark.parametrize(
    ("value", "cause"), [("Kettle", "holds values such as 'Kettle'"), (None, "is empty")]
)
def test_a_column_of_something_else_is_refused(value, cause):
    with pytest.raises(QuadgenError, match=f"out.jsonl: the column 'stars' {cause}. Give --rating"):
        rated([complaining(["lid"], stars=value)])
