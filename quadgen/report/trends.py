"""Each theme's share of the reviews, period by period, and whether it has risen or fallen."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy import sparse

from quadgen.errors import QuadgenError
from quadgen.report.contrasts import Contrast, discoveries, p_values
from quadgen.report.dates import Dates
from quadgen.report.store import Coded, Indexes

MAX_PERIODS = 48
_MAX_DAYS = {"week": 26 * 7, "month": 3 * 365}
_MONTHS = {"month": 1, "quarter": 3}
_STRAY = 0.005  # the share of reviews at each end whose dates may be slips, and do not set the span
_RECENT = (2, 4, 8)  # the latest half, quarter and eighth of the periods are each compared with the rest


class Period(NamedTuple):
    start: date
    name: str
    reviews: int


class Trend(NamedTuple):
    since: Period
    contrast: Contrast

    @property
    def name(self) -> str:
        return "rising" if self.contrast.direction > 0 else "falling"


@dataclass(frozen=True, slots=True)
class History:
    counts: list[int]  # of reviews with the theme, for each period
    trend: Trend | None


class Timeline:
    def __init__(self, cells: Coded, where: str, order: str | None) -> None:
        counts = cells.counts()
        dates = Dates(counts, numbers=True)
        others = [(n, value) for value, n in counts.items() if value and value not in dates.readings]
        if sum(counts[value] for value in dates.readings) <= sum(n for n, _ in others):
            cause = f"holds values such as {max(others)[1]!r:.60}" if others else "is empty"
            raise QuadgenError(f"{where} {cause}. Give --date a column of dates, such as 2025-03-31.")
        days = dates.days(where, order)
        ordinals = cells.mapped({value: day.toordinal() for value, day in days.items()})
        dated = ordinals[ordinals > 0]
        first, last = (
            date.fromordinal(day) for day in np.quantile(dated, [_STRAY, 1 - _STRAY], method="nearest")
        )
        has_days = any(day.day > 1 for day in days.values())
        self.unit = next(
            (u for u, most in _MAX_DAYS.items() if (last - first).days <= most and (has_days or u != "week")),
            "quarter",
        )
        numbers = cells.mapped({value: self._number(day) for value, day in days.items()})
        shown = _widened(self._number(first), self._number(last), set(numbers.tolist()))[-MAX_PERIODS:]
        self._period_of = np.where(
            (numbers >= shown.start) & (numbers < shown.stop), numbers - shown.start, -1
        )
        self.periods = [
            self._period(*each) for each in zip(shown, self._counts(self._period_of, len(shown)), strict=True)
        ]
        self.undated = len(ordinals) - len(dated)
        self.outside = len(dated) - sum(period.reviews for period in self.periods)

    def of_themes(self, members: sparse.csc_array) -> list[History]:
        """`members` is [reviews, themes], with 1 where a review has a theme."""
        rows = np.split(members.indices, members.indptr[1:-1])[: members.shape[1]]
        series = [self._counts(self._period_of[own], len(self.periods)) for own in rows]
        totals = [period.reviews for period in self.periods]
        cuts = [len(totals) - max(1, round(len(totals) / part)) for part in _RECENT]
        contrasts = [
            [
                Contrast(sum(counts[cut:]), sum(totals[cut:]), sum(counts[:cut]), sum(totals[:cut]))
                for cut in cuts
            ]
            for counts in series
        ]
        p = p_values([each for own in contrasts for each in own]).reshape(-1, len(cuts))
        found = discoveries(np.minimum(1, p.min(axis=1) * len(set(cuts))))
        histories = []
        for counts, own, best, is_found in zip(series, contrasts, p.argmin(axis=1), found, strict=True):
            # The change must have lasted: a theme that flared up and died down is not rising.
            direction = own[best].direction
            has_lasted = all(later.direction == direction for later in own[best:2])
            has_lasted &= own[-1].direction != -direction
            trend = (
                Trend(self.periods[cuts[best]], own[best]) if is_found and direction and has_lasted else None
            )
            histories.append(History(counts, trend))
        return histories

    def _number(self, day: date) -> int:
        if self.unit == "week":
            return (day.toordinal() - 1) // 7  # day 1 was a Monday
        return (12 * day.year + day.month - 1) // _MONTHS[self.unit]

    def _period(self, number: int, reviews: int) -> Period:
        if self.unit == "week":
            start = date.fromordinal(7 * number + 1)
            return Period(start, f"{start.day} {start:%b %Y}", reviews)
        year, month = divmod(number * _MONTHS[self.unit], 12)
        start = date(year, month + 1, 1)
        return Period(
            start, f"{start:%b %Y}" if self.unit == "month" else f"Q{month // 3 + 1} {year}", reviews
        )

    @staticmethod
    def _counts(periods: Indexes, size: int) -> list[int]:
        return np.bincount(periods[periods >= 0], minlength=size).tolist()


def _widened(first: int, last: int, used: set[int]) -> range:
    """The periods from `first` to `last`, and their neighbours as long as those have reviews."""
    while first - 1 in used:
        first -= 1
    while last + 1 in used:
        last += 1
    return range(first, last + 1)
