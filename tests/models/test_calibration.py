import pytest

from quadgen.models.calibration import Calibration


def test_overconfident_scores_are_brought_to_their_hit_rates():
    fitted = Calibration.fit(
        [0.9] * 5000 + [0.5] * 5000, [i < 3000 for i in range(5000)] + [i < 1000 for i in range(5000)]
    )
    assert (fitted(0.9), fitted(0.5)) == pytest.approx((0.6, 0.2), abs=0.01)


def test_little_or_useless_evidence_claims_little():
    assert Calibration.fit([], [])(0.99) == pytest.approx(0.8, abs=0.01)
    assert Calibration.fit([1.0] * 3, [True] * 3)(1.0) < 0.9
    backwards = Calibration.fit([0.1, 0.9] * 20, [True, False] * 20)
    assert backwards(0.1) == backwards(0.9) == pytest.approx(0.5)


def test_a_lucky_handful_does_not_make_every_quad_sure():
    assert Calibration.fit([0.5] * 8, [True] * 8)(0.5) < 0.65
