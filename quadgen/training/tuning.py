"""What the dev set decides about a trained model: which quads to keep, and how far to trust them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from quadgen.matching import Basis
from quadgen.models.calibration import Calibration
from quadgen.models.folder import Settings
from quadgen.models.generative import Generative
from quadgen.quads import SPAN_ELEMENTS, Review
from quadgen.scoring import score

_CALIBRATED_BEAMS = (1, 2, 4)
# A rarer sentiment takes the calibration of all quads together.
_MIN_QUADS_TO_FIT = 50
# Under a half, two rival readings of one opinion could both be kept.
_BEAM_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9)
# A half is the paper's, and wins a tie. A briefly trained model may reject too many paths at it.
_VERDICT_SHARES = (0.5, 0.4, 0.3, 0.2, 0.1)


@dataclass(frozen=True)
class Dev:
    gold: Sequence[Review]
    split: bool

    def predict(self, system: Generative, beams: int) -> list[Review]:
        return system.predict(self.gold, beams=beams, split=self.split)

    def f1(self, predicted: Sequence[Review]) -> float:
        return score(self.gold, predicted).f1

    def best_share(self, system: Generative, *, by_share: bool = False) -> tuple[float | None, float]:
        """The threshold with the best F1, if the model reads its beams by one, and that F1."""
        shares: Sequence[float | None] = _thresholds(system.settings, by_share) or [None]
        scores = map(self.f1, system.predict_at(shares, self.gold, split=self.split))
        return max(zip(shares, scores, strict=True), key=itemgetter(1))

    def tune(
        self, system: Callable[[Settings], Generative], settings: Settings, *, by_share: bool
    ) -> tuple[Settings, float]:
        """The settings to save, and the dev F1 with them."""
        if _thresholds(settings, by_share):
            share, _ = self.best_share(system(settings), by_share=by_share)
            settings = settings.model_copy(update={"min_share": share})
        tuned = system(settings)
        by_beams = {beams: self.predict(tuned, beams) for beams in {*_CALIBRATED_BEAMS, settings.beams}}
        basis = Basis.of(self.gold, by_beams[settings.beams])
        fitted = calibrations(self.gold, by_beams, basis)
        return settings.model_copy(update=fitted), self.f1(by_beams[settings.beams])


def _thresholds(settings: Settings, by_share: bool) -> Sequence[float]:
    if settings.targets.template.verdict:
        return _VERDICT_SHARES
    return _BEAM_SHARES if by_share and settings.beams > 1 else ()


def calibrations(
    gold: Sequence[Review], by_beams: Mapping[int, Sequence[Review]], basis: Basis
) -> dict[str, Any]:
    """The settings that hold a generative model's calibration: over all quads, and for each sentiment."""
    pooled, by_sentiment = {}, {}
    for beams, predicted in sorted(by_beams.items()):
        counts = Counter(quad.sentiment for review in predicted for quad in review.quads or ())
        common = sorted(name for name, count in counts.items() if name and count >= _MIN_QUADS_TO_FIT)
        pooled[beams] = calibration(gold, predicted, basis)
        by_sentiment[beams] = {name: calibration(gold, predicted, basis, name) for name in common}
    return {"calibrations": pooled, "sentiment_calibrations": by_sentiment}


def calibration(
    gold: Sequence[Review], predicted: Sequence[Review], basis: Basis, sentiment: str | None = None
) -> Calibration:
    """To the chance of a loose match, fitted to predictions whose confidence is still the raw score."""
    # Clauses that share a word are not thereby the same clause.
    basis = basis.loosened() if set(basis.elements) & set(SPAN_ELEMENTS) else basis
    scored = [
        (label.confidence or 0.0, is_right)
        for truth, found in zip(gold, predicted, strict=True)
        for label, is_right in zip(
            found.labels or (), basis.hits(truth.labels or (), found.labels or ()), strict=True
        )
        if sentiment is None or getattr(label, "sentiment", None) == sentiment
    ]
    return Calibration.fit([raw for raw, _ in scored], [is_right for _, is_right in scored])
