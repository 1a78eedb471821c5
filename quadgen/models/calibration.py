"""From a decoder's raw score to the chance that a quad is right: Platt scaling, fitted on dev data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_EDGE = 1e-4
# The slope and intercept that trained models usually get, and the standard deviation of each. A dev set of
# twenty reviews would otherwise give almost any line. With hundreds, these hardly matter.
_USUAL, _DEVIATIONS = np.array([0.3, 0.0]), np.array([0.2, 0.5])


class Calibration(NamedTuple):
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, raw: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.slope * _logit(raw) + self.intercept) / 2)

    @classmethod
    def fit(cls, raw: Sequence[float], right: Sequence[bool]) -> "Calibration":
        hits, misses = sum(right), len(right) - sum(right)
        # Platt's softened labels keep a small dev set from claiming certainty.
        targets = np.where(right, (hits + 1) / (hits + 2), 1 / (misses + 2))
        features = np.array([[_logit(score), 1.0] for score in raw]).reshape(-1, 2)
        ridge = np.diag(_DEVIATIONS**-2)
        weights = np.zeros(2)
        for _ in range(25):
            p = 0.5 + 0.5 * np.tanh(features @ weights / 2)
            curvature = (features.T * (p * (1 - p))) @ features + ridge
            weights -= np.linalg.solve(curvature, features.T @ (p - targets) + ridge @ (weights - _USUAL))
        if weights[0] <= 0:  # the raw scores told nothing: every quad gets the base rate
            return cls(0.0, _logit((hits + 1) / (hits + misses + 2)))
        return cls(*weights.tolist())


def _logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))
