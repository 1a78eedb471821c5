"""What the extractor asks of a model, whether a T5 or a baseline."""

from collections.abc import Sequence
from typing import Any, Protocol

from quadgen.errors import QuadgenError
from quadgen.models.options import PredictOptions
from quadgen.quads import Review


class System(Protocol):
    settings: Any

    def analyse(self, reviews: Sequence[Review], options: PredictOptions) -> list[Review]: ...

    def classify(self, reviews: Sequence[Review], *, split: bool) -> list[Review]:
        raise QuadgenError("Only an lcfs model takes given aspects. This one finds its own.")
