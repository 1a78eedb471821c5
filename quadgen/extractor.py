"""A model folder as an object: reviews in, quads out."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, get_args

import torch

from quadgen import hub, model_folder
from quadgen.adapter import Adapter, tokenizer_source
from quadgen.decoding.decoder import Decoder
from quadgen.decoding.layers import Precision, fastest_precision, has_int8
from quadgen.decoding.t5 import T5
from quadgen.decoding.weights import Weights
from quadgen.errors import QuadgenError
from quadgen.model_folder import Settings
from quadgen.quads import Quad, Review, Schema
from quadgen.scoring import quad_key
from quadgen.targets.spelling import MAX_SOURCE_TOKENS, Speller
from quadgen.text import MAX_REVIEW_CHARS, View


class Extractor:
    def __init__(self, model: T5, speller: Speller, settings: Settings, folder: Path | None = None) -> None:
        self.settings = settings
        self._model, self._speller, self._folder = model, speller, folder

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | Path = hub.BUILT_IN,
        *,
        device: str | None = None,
        precision: Precision | Literal["auto"] = "auto",
    ) -> Self:
        """Load a model folder, a Hub model or the built-in one, on the fastest device and precision."""
        place = _device(device)
        if precision == "auto":
            precision = fastest_precision(place)
        if precision not in get_args(Precision) or (precision == "int8" and not has_int8(place)):
            raise QuadgenError(f"There is no {precision} on this {place.type}. Use auto, fp32 or bf16.")
        folder = model_folder.resolve(name_or_folder)
        settings = Settings.read(folder)
        model = T5(_weights(folder), precision, place)
        return cls(model, Speller.load(tokenizer_source(folder)), settings, folder)

    def save_pretrained(self, folder: str | Path) -> None:
        """Copy the model, at full precision, to a folder that holds none."""
        target = Path(folder)
        if self._folder is None:
            raise QuadgenError("Only an extractor that came from `from_pretrained` can be saved.")
        if present := model_folder.model_files(target):
            raise QuadgenError(f"{present[0]} exists already. Save to a new folder.")
        target.mkdir(parents=True, exist_ok=True)
        for path in reversed(model_folder.model_files(self._folder)):
            shutil.copyfile(path, target / path.name)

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
    ) -> list[Review]:
        """One result for each review, in order. A review that could not be read says why in `skipped`."""
        if isinstance(reviews, str):
            raise QuadgenError(
                "predict takes a list of reviews. Put a single one in a list: predict([text])."
            )
        beams = self.settings.beams if beams is None else beams
        if beams < 1:
            raise QuadgenError(f"beams must be at least 1, not {beams}.")
        form, calibrated = self.settings.narrowed(domain), self.settings.calibration(beams)
        decoder = Decoder(self._model, form, self._speller, self.settings.min_share)
        inputs = [_as_review(review, row) for row, review in enumerate(reviews)]
        read = [self._sentences(review, split) for review in inputs]
        distinct = {tuple(form.source(view)): None for views, _ in read for view in views}
        # The longest go first, so that no long straggler is left to finish alone.
        sentences = sorted(distinct, key=len, reverse=True)
        decoded = dict(zip(sentences, decoder.decode(sentences, beams), strict=True))

        def quads(view: View) -> list[Quad]:
            unique: dict[object, Quad] = {}
            for placed, raw in decoded[tuple(form.source(view))].items():
                quad = form.quad(placed, view, round(calibrated(raw), 4))
                unique.setdefault(quad_key(quad, quad.elements), quad)
            return [quad for quad in unique.values() if (quad.confidence or 0.0) >= min_confidence]

        return [
            replace(
                review, quads=None if skipped else [q for view in views for q in quads(view)], skipped=skipped
            )
            for review, (views, skipped) in zip(inputs, read, strict=True)
        ]

    def _sentences(self, review: Review, split: bool) -> tuple[list[View], str | None]:
        """The sentences to decode, or why there are none."""
        if len(review.text) > MAX_REVIEW_CHARS:
            return [], f"longer than {MAX_REVIEW_CHARS:,} characters"
        view = View.of(review.text)
        if not self._speller.can_read(view.words):
            return [], "in a script that the model cannot read"
        if split and not review.whole:
            views = [view.part(run) for run in view.sentences()]
        elif len(self._speller.words(view.words)) > MAX_SOURCE_TOKENS:
            return [], f"longer than {MAX_SOURCE_TOKENS:,} tokens and not to be split"
        else:
            views = [view]
        # Given nothing that it can read, a model would invent a quad.
        readable = [v for v in views if any(map(str.isalnum, v.words)) and self._speller.can_read(v.words)]
        if not self.settings.targets.sees_emoji:
            readable = [sentence.without_emoji() for sentence in readable]
        return readable, "no words that the model can read" if view.words and not readable else None


def _weights(folder: Path) -> Weights:
    adapter = Adapter.find(folder)
    if adapter is None:
        return Weights.read(folder)
    if any((base := adapter.base_folder()).glob("model*.safetensors")):
        return Weights.read(base).adapted(adapter)
    from quadgen.pretrained import load_model  # slow to import, but it reads any base

    return Weights.of(load_model(folder))


def _as_review(review: str | Review, row: int) -> Review:
    if isinstance(review, str):
        return Review(review, row=row)
    if not isinstance(review, Review):
        raise QuadgenError(f'Review {row} is {review!r}, not text. Give "" for a missing review.')
    return review


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name not in {"cpu", *(["cuda"] * torch.cuda.is_available())} | {
        f"cuda:{index}" for index in range(torch.cuda.device_count())
    }:
        raise QuadgenError(f"There is no device {name} here. Use cpu or, with a GPU, cuda.")
    return torch.device(name)
