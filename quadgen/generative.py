"""A T5 with its template: reviews in, quads out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import torch

from quadgen.adapter import Adapter, tokenizer_source
from quadgen.decoding.decoder import Decoder
from quadgen.decoding.layers import Precision
from quadgen.decoding.reading import Scored
from quadgen.decoding.t5 import T5
from quadgen.decoding.weights import Weights
from quadgen.model_folder import Settings
from quadgen.quads import Quad, Review
from quadgen.scoring import quad_key
from quadgen.targets.readable import Readable, in_sentences, readable
from quadgen.targets.spelling import MAX_SOURCE_TOKENS, Speller
from quadgen.text import View


class Generative:
    def __init__(self, model: T5, speller: Speller, settings: Settings) -> None:
        self._model, self._speller, self.settings = model, speller, settings

    @classmethod
    def load(cls, folder: Path, settings: Settings, precision: Precision, device: torch.device) -> Self:
        return cls(T5(_weights(folder), precision, device), Speller.load(tokenizer_source(folder)), settings)

    def predict(
        self, reviews: Sequence[Review], *, split: bool, beams: int | None = None, domain: str | None = None
    ) -> list[Review]:
        return self.predict_at([self.settings.min_share], reviews, split=split, beams=beams, domain=domain)[0]

    def predict_at(
        self,
        min_shares: Sequence[float | None],
        reviews: Sequence[Review],
        *,
        split: bool,
        beams: int | None = None,
        domain: str | None = None,
    ) -> list[list[Review]]:
        """The predictions at each of these thresholds, in place of the model's own."""
        beams = beams or self.settings.beams
        form, calibrated = self.settings.narrowed(domain), self.settings.calibration(beams)
        read = [
            readable(
                review,
                self._speller,
                in_sentences if split and not review.whole else self._whole,
                sees_emoji=form.sees_emoji,
            )
            for review in reviews
        ]
        distinct = {tuple(form.source(view)): None for views, _ in read for view in views}
        # The longest go first, so that no long straggler is left to finish alone.
        sentences = sorted(distinct, key=len, reverse=True)
        readings = Decoder(self._model, form, self._speller).decode(sentences, beams, min_shares)

        def quads(decoded: dict[tuple[str, ...], Scored], view: View) -> list[Quad]:
            unique: dict[object, Quad] = {}
            for placed, raw in decoded[tuple(form.source(view))].items():
                quad = form.quad(placed, view, round(calibrated(raw), 4))
                unique.setdefault(quad_key(quad, quad.elements), quad)
            return list(unique.values())

        finders = (partial(quads, dict(zip(sentences, reading, strict=True))) for reading in readings)
        return [
            [pieces.result(review, find) for review, pieces in zip(reviews, read, strict=True)]
            for find in finders
        ]

    def _whole(self, view: View) -> Readable:
        if len(self._speller.words(view.words)) > MAX_SOURCE_TOKENS:
            return Readable([], f"longer than {MAX_SOURCE_TOKENS:,} tokens and not to be split")
        return Readable([view])


def _weights(folder: Path) -> Weights:
    adapter = Adapter.find(folder)
    if adapter is None:
        return Weights.read(folder)
    if any((base := adapter.base_folder()).glob("model*.safetensors")):
        return Weights.read(base).adapted(adapter)
    from quadgen.pretrained import load_model  # slow to import, but it reads any base

    return Weights.of(load_model(folder))
