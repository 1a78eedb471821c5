from types import SimpleNamespace

import pytest

from quadgen.matching import Basis
from quadgen.models.folder import Settings
from quadgen.quads import Quad, Review, Schema, Span
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Template
from quadgen.training.tuning import Dev, calibrations

DEV = Dev([Review("text", [Quad(category="right"), Quad(category="also right")])], split=True)


def giving(right, also_right, wrong):
    """Makes a model that gives three quads these shares."""
    shares = {"right": right, "also right": also_right, "wrong": wrong}

    def above(least):
        return [
            Review("text", [Quad(category=n, confidence=s) for n, s in shares.items() if s > (least or 0)])
        ]

    return lambda settings: SimpleNamespace(
        settings=settings,
        predict=lambda *_, **__: above(settings.min_share),
        predict_at=lambda thresholds, *_, **__: list(map(above, thresholds)),
    )


def settings_for(template):
    return Settings(targets=TargetFormat.fit(Template.load(template), Schema()), beams=4)


def test_the_share_with_the_best_dev_f1_is_chosen():
    model, settings = giving(0.95, 0.75, 0.65), settings_for("compact")
    tuned, f1 = DEV.tune(model, settings, by_share=True)
    assert (tuned.min_share, f1, list(tuned.calibrations)) == (0.7, 100, [1, 2, 4])
    assert DEV.tune(model, settings, by_share=False)[1] == 80


@pytest.mark.parametrize(("shares", "threshold"), [((0.45, 0.25, 0.15), 0.2), ((0.9, 0.8, 0.01), 0.5)])
def test_paths_get_a_lower_threshold_only_if_it_scores_better(shares, threshold):
    model, settings = giving(*shares), settings_for("path")
    tuned, f1 = DEV.tune(model, settings, by_share=False)
    assert (tuned.min_share, f1) == DEV.best_share(model(settings)) == (threshold, 100)


def test_each_sentiment_is_calibrated_to_its_own_rate_of_loose_matches():
    def review(sentiment, opinion):
        return Review("text", [Quad(None, "food", Span(opinion), sentiment, 0.6)])

    rates = {"positive": 900, "negative": 400}
    gold = [
        review(name, "very hot" if n < rate else "tiny") for name, rate in rates.items() for n in range(1000)
    ]
    predicted = [review(name, "hot") for name in rates for _ in range(1000)]
    fitted = calibrations(gold, {1: predicted}, Basis.of(gold, predicted))
    settings = settings_for("compact").model_copy(update=fitted)
    found = [settings.calibration(1, name)(0.6) for name in (*rates, "neutral")]
    assert found == pytest.approx([0.9, 0.4, 0.65], abs=0.02)
