"""A T5 with its template: reviews in, quads out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import torch

from quadgen.decoding.decoder import Decoder
from quadgen.decoding.selection import Scored
from quadgen.matching import quad_key
from quadgen.models.adapter import Adapter, load_tokenizer
from quadgen.models.folder import Settings
from quadgen.models.options import PredictOptions
from quadgen.models.system import Segments, System, in_sentences, segment
from quadgen.quads import Quad, Review
from quadgen.t5.inference import T5
from quadgen.t5.layers import Precision
from quadgen.t5.weights import Weights, read_updates
from quadgen.targets.format import TargetFormat
from quadgen.targets.tokenizer import MAX_SOURCE_TOKENS, WordTokenizer
from quadgen.text import View


class Generative(System):
    def __init__(self, model: T5, tokenizer: WordTokenizer, settings: Settings) -> None:
        self._model, self._tokenizer, self.settings = model, tokenizer, settings
        # Building a grammar would cost a service more than decoding its one review.
        self._decoder: tuple[TargetFormat, Decoder] | None = None

    @classmethod
    def load(cls, folder: Path, settings: Settings, precision: Precision, device: torch.device) -> Self:
        return cls(T5(read_weights(folder), precision, device), load_tokenizer(folder), settings)

    def analyse(self, reviews: Sequence[Review], options: PredictOptions) -> list[Review]:
        return self.predict(reviews, split=options.split, beams=options.beams, domain=options.domain)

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
        target_format = self.settings.narrowed(domain)
        read = [
            segment(
                review,
                self._tokenizer,
                in_sentences if split and not review.whole else self._whole,
                languages=self.settings.languages,
                sees_emoji=target_format.sees_emoji,
            )
            for review in reviews
        ]
        distinct = {tuple(target_format.source(view)): None for views, _ in read for view in views}
        # The longest go first, so that no long straggler is left to finish alone.
        sentences = sorted(distinct, key=len, reverse=True)
        if self._decoder is None or self._decoder[0] != target_format:
            self._decoder = target_format, Decoder(self._model, target_format, self._tokenizer)
        readings = self._decoder[1].decode(sentences, beams, min_shares)

        def quads(decoded: dict[tuple[str, ...], Scored], view: View) -> list[Quad]:
            unique: dict[object, Quad] = {}
            for placed, raw in decoded[tuple(target_format.source(view))].items():
                if placed.opinion and self.settings.complete_negations:
                    placed = placed._replace(opinion=view.with_negated(placed.opinion))
                confidence = self.settings.calibration(beams, placed.sentiment)(raw)
                quad = target_format.quad(placed, view, round(confidence, 4))
                unique.setdefault(quad_key(quad, quad.elements), quad)
            return list(unique.values())

        finders = (partial(quads, dict(zip(sentences, reading, strict=True))) for reading in readings)
        return [
            [pieces.result(review, find) for review, pieces in zip(reviews, read, strict=True)]
            for find in finders
        ]

    def _whole(self, view: View) -> Segments:
        if len(self._tokenizer.words(view.words)) > MAX_SOURCE_TOKENS:
            return Segments([], f"longer than {MAX_SOURCE_TOKENS:,} tokens and not to be split")
        return Segments([view])


def read_weights(folder: Path) -> Weights:
    adapter = Adapter.find(folder)
    if adapter is None:
        return Weights.read(folder)
    if any((base := adapter.base_folder()).glob("model*.safetensors")):
        weights = Weights.read(base)
        adapter.check_base(weights.digest)
        return replace(weights, updates=read_updates(adapter.weights_file, adapter.scale))
    from quadgen.models.pretrained import load_model  # slow to import, but it reads any base

    return Weights.of(load_model(folder))
