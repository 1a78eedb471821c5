"""A model folder as an object: reviews in, quads out."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.folder import BaselineSettings, Settings
from quadgen.models.generative import Generative
from quadgen.models.options import Categories, PredictOptions, category_list
from quadgen.models.system import System
from quadgen.quads import Pair, Quad, Review, Schema
from quadgen.t5.devices import resolve_device
from quadgen.t5.layers import Precision, fastest_precision, has_int8
from quadgen.topics.categories import categorize

Label = TypeVar("Label", Quad, Pair)


class Extractor:
    def __init__(self, system: System, folder: Path, precision: Precision) -> None:
        self._system, self._folder, self.precision = system, folder, precision

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | Path = hub.BUILT_IN,
        *,
        device: str | None = None,
        precision: Precision | Literal["auto"] = "auto",
    ) -> Self:
        """Load a model folder, a Hub model or the built-in one, on the fastest device and precision."""
        place = resolve_device(device)
        chosen = fastest_precision(place) if precision == "auto" else precision
        if chosen not in get_args(Precision) or (chosen == "int8" and not has_int8(place)):
            raise QuadgenError(f"There is no {chosen} on this {place.type}. Use auto, fp32 or bf16.")
        folder = model_folder.resolve(name_or_folder)
        settings = model_folder.read_settings(folder)
        if not isinstance(settings, BaselineSettings):
            return cls(Generative.load(folder, settings, chosen, place), folder, chosen)
        if precision not in ("auto", "fp32"):
            raise QuadgenError(f"{settings.system} predicts in fp32, not {precision}. Use auto.")
        from quadgen.models.baselines import storage

        return cls(storage.load(folder, settings).to(place), folder, "fp32")

    def save_pretrained(self, folder: str | Path) -> None:
        """Copy the model, at full precision and with its present settings, to a folder that holds none."""
        target = Path(folder)
        if present := model_folder.model_files(target):
            raise QuadgenError(f"{present[0]} exists already. Save to a new folder.")
        target.mkdir(parents=True, exist_ok=True)
        for path in reversed(model_folder.model_files(self._folder)):
            if path.name == model_folder.SETTINGS_FILE:
                self.settings.write(target)
            else:
                shutil.copyfile(path, target / path.name)

    @property
    def settings(self) -> Settings | BaselineSettings:
        return self._system.settings

    @settings.setter
    def settings(self, settings: Any) -> None:
        self._system.settings = settings

    @property
    def schema(self) -> Schema:
        return self.settings.schema

    def predict(
        self,
        reviews: Iterable[str | Review],
        *,
        beams: int | None = None,
        split: bool = True,
        min_confidence: float = 0.0,
        domain: str | None = None,
        categories: Categories | None = None,
    ) -> list[Review]:
        """One result for each review, in order. A review that could not be read says why in `skipped`."""
        named = None if categories is None else category_list(categories)
        options = PredictOptions(beams, split, min_confidence, domain, named)
        self.settings.check(options)
        results = [
            replace(r, quads=_confident(r.quads, min_confidence), pairs=_confident(r.pairs, min_confidence))
            for r in self._system.analyse(_as_reviews(reviews), options)
        ]
        by_name = self.settings.categories_by_name(options)
        return categorize(results, by_name) if by_name else results

    def predict_frame(self, frame: Any, text_column: str, **options: Any) -> Any:
        """A pandas or polars frame of the same kind, with a row for each quad. `options` are `predict`'s."""
        from quadgen.formats.tables import frames

        if not self.schema.has_quads:
            raise QuadgenError("A frame cannot hold unlinked terms or pairs of clauses. Use predict.")
        return frames.with_quads(frame, self.predict(frames.texts_of(frame, text_column), **options))

    def classify(self, reviews: Sequence[Review], *, split: bool = True) -> list[Review]:
        """For an `lcfs` model: the sentiment of each aspect that the reviews' quads name, in their order."""
        return self._system.classify(reviews, split=split)


def _confident(labels: list[Label] | None, least: float) -> list[Label] | None:
    return labels and [label for label in labels if (label.confidence or 0.0) >= least]


def _as_reviews(reviews: Iterable[str | Review]) -> list[Review]:
    # Going through a frame or a dict gives its names, which would be analysed in place of the reviews.
    if hasattr(reviews, "columns") or isinstance(reviews, Mapping):
        raise QuadgenError(
            f"predict takes a list of reviews, not a {type(reviews).__name__}. Give it one column, "
            'or use predict_frame(frame, text_column="review").'
        )
    if isinstance(reviews, str | bytes) or not isinstance(reviews, Iterable):
        raise QuadgenError("predict takes a list of reviews. Put a single one in a list: predict([text]).")
    return [_as_review(review, row) for row, review in enumerate(reviews)]


def _as_review(review: str | Review, row: int) -> Review:
    if isinstance(review, str):
        return Review(review, row=row)
    if not isinstance(review, Review):
        raise QuadgenError(f'Review {row} is {review!r}, not text. Give "" for a missing review.')
    return review
