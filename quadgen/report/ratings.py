"""What the reviews with each theme were rated, and what the theme costs with the others held equal."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from quadgen.errors import QuadgenError
from quadgen.report.store import Coded

MIN_RATED = 5  # reviews with a theme, and without it, for its effect to be estimated
_RATING = re.compile(r"(?:rated )?(\d{1,3}(?:[.,]\d+)?)(?: ?(?:/|out of|of) ?\d+)?(?: ?(?:stars?|★))?")
_STARS = re.compile("[★⭐]+☆*")
_SCALES = (5, 7, 10, 100)
_LOW, _HIGH = 0.4, 0.8  # of the top of the scale: 2 and 4 stars of 5


class Effect(NamedTuple):
    """The change in a review's rating that goes with a theme, and its 95% interval."""

    estimate: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, slots=True)
class Rated:
    """The ratings of some reviews. `low` and `high` count reviews."""

    reviews: int
    mean: float
    low: int
    high: int
    effect: Effect | None = None


class Ratings:
    def __init__(self, cells: Coded, where: str) -> None:
        counts = cells.counts()
        numbers = {value: number for value in counts if (number := _number(value)) is not None}
        _check(counts, numbers, where)
        self.stars = cells.mapped(numbers, np.nan)
        # A stray 99 for "unknown" is no rating, and does not set the scale.
        most = np.nanquantile(self.stars, 0.99, method="higher")
        is_thumbs = most == 1 and np.nanmin(self.stars) == 0
        self.top = 1 if is_thumbs else next((top for top in _SCALES if most <= top), most)
        self.stars[self.stars > self.top] = np.nan
        self.low, self.high = _LOW * self.top, _HIGH * self.top
        self._is_rated = ~np.isnan(self.stars)
        self.overall = _rated(self.stars[self._is_rated], self.low, self.high)

    def of_themes(self, members: sparse.csc_array) -> list[Rated | None]:
        """`members` is [reviews, themes], with 1 where a review has a theme."""
        members, stars = members[self._is_rated], self.stars[self._is_rated]
        rows = np.split(members.indices, members.indptr[1:-1])
        return [
            _rated(stars[own], self.low, self.high, effect) if len(own) else None
            for own, effect in zip(rows, effects(members, stars), strict=False)
        ]


def effects(members: sparse.csc_array, stars: NDArray[np.float64]) -> list[Effect | None]:
    """Least squares of the rating on all the themes at once."""
    design = sparse.hstack([members, np.ones((len(stars), 1))], format="csr")
    gram = (design.T @ design).toarray()
    inverse = np.linalg.pinv(gram, hermitian=True, rtol=1e-10)
    # This is 1 unless a theme only ever comes with certain others, and cannot be told from them.
    resolution = np.diag(inverse @ gram)
    freedom = len(stars) - round(resolution.sum())
    if freedom < MIN_RATED:
        return [None] * members.shape[1]
    estimates = inverse @ (design.T @ stars)
    squares = (stars - design @ estimates) ** 2
    # Ratings vary more among complaints than among praise, which the sandwich allows for. But it is too
    # sure of a small theme whose reviews happen to agree, so the wider of the two is used.
    sandwich = inverse @ (design.T @ design.multiply(squares[:, None])).toarray() @ inverse
    variances = np.maximum(np.diag(sandwich) * len(stars), np.diag(inverse) * squares.sum()) / freedom
    margins = stats.t.ppf(0.975, freedom) * np.sqrt(variances.clip(min=0))
    sizes = np.diag(gram)
    is_known = (resolution > 0.999) & (np.minimum(sizes, len(stars) - sizes) >= MIN_RATED)
    bounds = np.stack([estimates, estimates - margins, estimates + margins], axis=1).round(3) + 0.0
    return [Effect(*row) if known else None for row, known in zip(bounds.tolist(), is_known, strict=True)][
        :-1
    ]


def _rated(stars: NDArray[np.float64], low: float, high: float, effect: Effect | None = None) -> Rated:
    return Rated(
        len(stars), float(stars.mean()), int((stars <= low).sum()), int((stars >= high).sum()), effect
    )


def _number(value: str) -> float | None:
    if _STARS.fullmatch(stars := value.replace("\ufe0f", "")):
        return len(stars.rstrip("☆"))
    return float(match[1].replace(",", ".")) if (match := _RATING.fullmatch(value.lower())) else None


def _check(counts: Counter[str], numbers: dict[str, float], where: str) -> None:
    others = Counter({value: count for value, count in counts.items() if value and value not in numbers})
    if sum(counts[value] for value in numbers) <= others.total():
        cause = f"holds values such as {others.most_common(1)[0][0]!r:.60}" if others else "is empty"
        raise QuadgenError(f"{where} {cause}. Give --rating a column of numbers, such as 4 or 4/5.")
