from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from quadgen import QuadgenError
from tests.report.reviews import by_name, complaining, summarise

START = date(2024, 1, 1)


def year(count, **shares):
    """Reviews that grow in number through a year. A share is a function of the time, from 0 to 1."""
    chance = np.random.default_rng(0)
    return [
        complaining(
            [name for name, share in shares.items() if chance.random() < share(time)],
            day=START + timedelta(int(365 * time)),
        )
        for time in np.sqrt(chance.random(count))
    ]


def trends(reviews):
    summary = summarise(reviews, date="day")
    return {name: each.trend.name for name, each in by_name(summary, summary.histories).items() if each.trend}


def timeline(days):
    return summarise((complaining(["lid"], day=day) for day in days), date="day", source="out.jsonl").timeline


def test_planted_changes_are_found_and_a_steady_theme_grows_only_with_the_reviews():
    reviews = year(
        2500,
        ramp=lambda time: 0.02 + 0.15 * time,
        jump=lambda time: 0.15 if time > 0.85 else 0.03,
        fixed=lambda time: 0.2 if time < 0.6 else 0.04,
        steady=lambda time: 0.2,
    )
    assert trends(reviews) == {"ramp": "rising", "jump": "rising", "fixed": "falling"}


def test_a_theme_that_flared_up_and_died_down_is_not_rising():
    assert trends(year(2500, flare=lambda time: 0.5 if 0.5 < time < 0.7 else 0.03)).get("flare") != "rising"


def test_shuffled_dates_show_a_trend_for_at_most_one_theme_in_twenty():
    reviews = year(600, **{f"part{n}": lambda time, n=n: time * (n + 3) / 60 for n in range(20)})
    assert len(trends(reviews)) >= 5
    chance, found = np.random.default_rng(0), 0
    for _ in range(10):
        others = chance.permutation(len(reviews))
        found += len(
            trends(replace(r, fields=reviews[i].fields) for r, i in zip(reviews, others, strict=True))
        )
    assert found <= 10 * 20 / 20


def test_a_few_reviews_are_no_trend():
    reviews = [complaining(["lid"] * (n > 3), day=START + timedelta(60 * n)) for n in range(6)]
    assert trends(reviews) == {}


@pytest.mark.parametrize(
    ("days", "unit", "first", "count"),
    [
        (2, "week", "1 Jan 2024", 1),
        (70, "week", "1 Jan 2024", 10),
        (366, "month", "Jan 2024", 12),
        (1461, "quarter", "Q1 2024", 16),
    ],
)
def test_the_span_chooses_the_period(days, unit, first, count):
    found = timeline(START + timedelta(day) for day in range(days))
    assert (found.unit, found.periods[0].name, len(found.periods)) == (unit, first, count)
    assert sum(period.reviews for period in found.periods) == days


def test_dates_without_days_go_by_month_and_an_empty_month_keeps_its_place():
    found = timeline(["2024-01", "2024-03", "2024-03"])
    assert [(each.name, each.reviews) for each in found.periods] == [
        ("Jan 2024", 1),
        ("Feb 2024", 0),
        ("Mar 2024", 2),
    ]


def test_stray_and_missing_dates_are_counted_and_do_not_stretch_the_charts():
    found = timeline(
        [*(START + timedelta(day) for day in range(366)), "1970-01-01", "2042-01-01", "", "soon"]
    )
    assert (found.unit, len(found.periods), found.outside, found.undated) == ("month", 12, 2, 2)


def test_a_column_of_something_else_is_refused():
    with pytest.raises(QuadgenError, match=r"the column 'day' holds values such as '4'\. Give --date"):
        timeline([4, 4, 5])
