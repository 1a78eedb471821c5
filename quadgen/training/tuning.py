"""What the dev set decides about a trained model: which quads to keep, and how far to trust them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from quadgen.calibration import Calibration
from quadgen.extractor import Extractor
from quadgen.model_folder import Settings
from quadgen.quads import Review
from quadgen.scoring import quad_key, score

_CALIBRATED_BEAMS = (1, 2, 4)
# Under a half, two rival readings of one opinion could both be kept.
_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Dev:
    gold: Sequence[Review]
    split: bool

    def predict(self, extractor: Extractor, beams: int) -> list[Review]:
        return extractor.predict(self.gold, beams=beams, split=self.split)

    def f1(self, predicted: Sequence[Review]) -> float:
        return score(self.gold, predicted).f1

    def tune(
        self, extractor: Callable[[Settings], Extractor], settings: Settings, *, by_share: bool
    ) -> tuple[Settings, float]:
        """The settings to save, and the dev F1 with them."""
        if by_share and settings.beams > 1:
            options = [settings.model_copy(update={"min_share": share}) for share in _SHARES]
            settings = max(options, key=lambda option: self.f1(self.predict(extractor(option), option.beams)))
        tuned = extractor(settings)
        by_beams = {beams: self.predict(tuned, beams) for beams in {*_CALIBRATED_BEAMS, settings.beams}}
        calibrations = {beams: self._calibration(by_beams[beams]) for beams in sorted(by_beams)}
        return settings.model_copy(update={"calibrations": calibrations}), self.f1(by_beams[settings.beams])

    def _calibration(self, predicted: Sequence[Review]) -> Calibration:
        raw, right = [], []
        for gold, found in zip(self.gold, predicted, strict=True):
            keys = {quad_key(quad, quad.elements) for quad in gold.quads or ()}
            raw += [quad.confidence or 0.0 for quad in found.quads or ()]
            right += [quad_key(quad, quad.elements) in keys for quad in found.quads or ()]
        return Calibration.fit(raw, right)
