from types import SimpleNamespace

from quadgen.model_folder import Settings
from quadgen.quads import Quad, Review, Schema
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Template
from quadgen.training.tuning import Dev


def test_the_share_with_the_best_dev_f1_is_chosen():
    shares = {"right": 0.95, "also right": 0.75, "wrong": 0.65}

    def extractor(settings):
        quads = [
            Quad(category=name, confidence=share)
            for name, share in shares.items()
            if share > (settings.min_share or 0)
        ]
        return SimpleNamespace(predict=lambda *_, **__: [Review("text", quads)])

    dev = Dev([Review("text", [Quad(category="right"), Quad(category="also right")])], split=True)
    settings = Settings(targets=TargetFormat.fit(Template.load("compact"), Schema()), beams=4)
    tuned, f1 = dev.tune(extractor, settings, by_share=True)
    assert (tuned.min_share, f1, list(tuned.calibrations)) == (0.7, 100, [1, 2, 4])
    assert dev.tune(extractor, settings, by_share=False)[1] == 80
