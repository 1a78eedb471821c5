"""Whether a theme is commoner in some reviews than in the others, by more than chance would give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_LEVEL = 0.05
_MIN_REVIEWS = 3  # with the theme, where it is commoner: one person may write twice
_MIN_RATIO = 1.25  # in a large file, a difference too small to matter would still pass the test


class Contrast(NamedTuple):
    """Reviews with a theme and reviews in all: in a period or a group, and outside it."""

    hits: int
    total: int
    other_hits: int
    other_total: int

    @property
    def direction(self) -> int:
        """1 if the theme's share is markedly higher here, -1 if it is markedly lower, and else 0."""
        here, there = self.hits * self.other_total, self.other_hits * self.total
        return (here > _MIN_RATIO * there) - (there > _MIN_RATIO * here)


def p_values(contrasts: list[Contrast]) -> NDArray[np.float64]:
    """Fisher's exact test, as twice the smaller tail."""
    hits, total, other_hits, other_total = np.array(contrasts, dtype=np.int64).reshape(-1, 4).T
    draws = stats.hypergeom(total + other_total, hits + other_hits, total)
    p = np.minimum(1, 2 * np.minimum(draws.cdf(hits), draws.sf(hits - 1)))
    commoner = np.where(hits * other_total > other_hits * total, hits, other_hits)
    return np.where(commoner >= _MIN_REVIEWS, p, 1.0)


def discoveries(p: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of many tests to believe, so that on average at most one in twenty of those is chance."""
    return stats.false_discovery_control(p) <= _LEVEL if len(p) else np.zeros(0, dtype=bool)
