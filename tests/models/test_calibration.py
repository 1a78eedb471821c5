import pytest

from quadgen.models.calibration import Calibration


def test_overconfident_scores_are_brought_to_their_hit_rates():
    fitted = Calibration.fit(
        [0.9] * 1000 + [0.5] * 1000, [i < 600 for i in range(1000)] + [i < 200 for i in range(1000)]
    )
    assert (fitted(0.9), fitted(0.5)) == pytest.approx((0.6, 0.2), abs=0.01)


def test_little_or_useless_evidence_claims_little():
    assert Calibration.fit([], [])(0.99) == pytest.approx(0.5)
    assert Calibration.fit([1.0] * 3, [True] * 3)(1.0) == pytest.approx(0.8, abs=0.02)
    backwards = Calibration.fit([0.1, 0.9] * 20, [True, False] * 20)
    assert backwards(0.1) == backwards(0.9) == pytest.approx(0.5)
