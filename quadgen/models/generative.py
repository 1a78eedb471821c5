"""A T5 with its template: reviews in, quads out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Self

import torch

from quadgen.decoding import search, selection
from quadgen.decoding.search import NBest, Searching
from quadgen.decoding.selection import Scored
from quadgen.decoding.tidying import tidied
from quadgen.matching import quad_key
from quadgen.models.adapter import Adapter, load_tokenizer
from quadgen.models.folder import Settings
from quadgen.models.options import PredictOptions
from quadgen.models.system import System
from quadgen.quads import Quad, Review
from quadgen.t5.engine import Engine, Past
from quadgen.t5.inference import T5
from quadgen.t5.layers import Precision
from quadgen.t5.weights import Weights, read_updates
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.sentences import IndexedQuad
from quadgen.targets.tokenizer import MAX_SOURCE_TOKENS, WordTokenizer
from quadgen.text import Segments, View, in_sentences, segment

logger = logging.getLogger(__name__)
Words = Sequence[str]
# A search's lists, and for a model with a judge the log-odds that each of their quads is right.
Judged = tuple[list[NBest], dict[IndexedQuad, float]]

# No quad begins after this many tokens of a target, which bounds the memory that one sentence can take.
MAX_TARGET_TOKENS = 2048


class Generative(System):
    def __init__(self, model: Engine, tokenizer: WordTokenizer, settings: Settings) -> None:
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
        read = [segments(review, self._tokenizer, self.settings, split=split) for review in reviews]
        distinct = {tuple(target_format.source(view)): None for views, _ in read for view in views}
        # The longest go first, so that no long straggler is left to finish alone.
        sentences = sorted(distinct, key=len, reverse=True)
        if self._decoder is None or self._decoder[0] != target_format:
            self._decoder = target_format, Decoder(self._model, target_format, self._tokenizer)
        readings = self._decoder[1].decode(sentences, beams, min_shares)

        def quads(decoded: dict[tuple[str, ...], Scored], view: View) -> list[Quad]:
            unique: dict[object, Quad] = {}
            words = target_format.source(view)
            for placed, raw in decoded[tuple(words)].items():
                if self.settings.tidy_spans:
                    placed = tidied(placed, words, target_format.template.implicit.opinion)
                confidence = self.settings.calibration(beams, placed.sentiment)(raw)
                quad = target_format.quad(placed, view, round(confidence, 4))
                unique.setdefault(quad_key(quad, quad.elements), quad)
            return list(unique.values())

        finders = (partial(quads, dict(zip(sentences, reading, strict=True))) for reading in readings)
        return [
            [pieces.result(review, find) for review, pieces in zip(reviews, read, strict=True)]
            for find in finders
        ]


def segments(review: Review, tokenizer: WordTokenizer, settings: Settings, *, split: bool) -> Segments:
    """What a model reads of a review."""

    def whole(view: View) -> Segments:
        if len(tokenizer.words(view.words)) > MAX_SOURCE_TOKENS:
            return Segments([], f"longer than {MAX_SOURCE_TOKENS:,} tokens and not to be split")
        return Segments([view])

    pieces = in_sentences if split and not review.whole else whole
    return segment(
        review,
        tokenizer.can_read,
        pieces,
        languages=settings.languages,
        sees_emoji=settings.targets.sees_emoji,
    )


class Decoder:
    """Sentences in, scored quads out, by the search and the selection that a format calls for."""

    def __init__(self, model: Engine, target_format: TargetFormat, tokenizer: WordTokenizer) -> None:
        self._engine, self._format, self._tokenizer = model, target_format, tokenizer
        self._grammar = Grammar(target_format, tokenizer.word, tokenizer.end, MAX_TARGET_TOKENS)
        # A prompted model is decoded once for each order; any other picks its own.
        self._views = (
            [(order,) for order in target_format.orders] if target_format.prompted else [target_format.orders]
        )
        self._prompts = [target_format.prompt(orders[0]) for orders in self._views]

    def decode(
        self, sentences: Sequence[Words], beams: int, min_shares: Sequence[float | None]
    ) -> list[list[Scored]]:
        """For each of the thresholds, each sentence's quads. One search serves them all."""
        size = len(self._views)
        count = len(sentences) * size
        readings: list[list[Scored]] = [[{}] * count for _ in min_shares]
        for number, (n_bests, log_odds) in self._search(sentences, beams):
            for views, min_share in zip(readings, min_shares, strict=True):
                views[number] = self._select(n_bests, log_odds, beams, min_share)
            words, quads = sentences[number // size], n_bests[-1][0].quads
            if self._grammar.limits(words).are_reached(quads):
                logger.warning("Stopped at the limit, after %d quads, in: %s", len(quads), " ".join(words))
        return [[selection.by_vote(views[i : i + size]) for i in range(0, count, size)] for views in readings]

    def candidates(self, sentences: Sequence[Words], beams: int) -> list[list[IndexedQuad]]:
        """For each sentence, every quad that any beam writes."""
        found: list[list[NBest]] = [[] for _ in sentences]
        for number, (n_bests, _) in sorted(self._search(sentences, beams), key=itemgetter(0)):
            found[number // len(self._views)] += n_bests
        return list(map(search.candidates, found))

    def _search(self, sentences: Sequence[Words], beams: int) -> Iterator[tuple[int, Judged]]:
        """Each sentence is numbered once for each view."""
        sources = [
            self._tokenizer.sequence([*words, *prompt]) for words in sentences for prompt in self._prompts
        ]
        token = self._engine.start_token

        def start(number: int, past: Past) -> Searching[Judged]:
            sentence, view = divmod(number, len(self._views))
            words = list(sentences[sentence])
            state = self._grammar.start(words, self._views[view])
            if self._format.template.verdict:
                return (yield from search.path_search(state, past, token, beams)), {}
            if beams == 1:
                return (yield from search.greedy_search(state, past, token)), {}
            n_bests = yield from search.beam_search(state, past, token, beams)
            if not self._format.judge:
                return n_bests, {}

            def question(quad: IndexedQuad) -> list[int]:
                return [token, *self._tokenizer.words(self._format.question(quad, words))]

            log_odds = yield from search.verdicts(n_bests, past, question, self._grammar.verdict_tokens)
            return n_bests, log_odds

        return search.run_searches(self._engine, sources, start, beams)

    def _select(self, n_bests: list[NBest], log_odds: Scored, beams: int, min_share: float | None) -> Scored:
        if self._format.template.verdict:
            return selection.by_paths(n_bests[0], self._grammar.verdict_tokens, min_share)
        if beams == 1:
            return selection.by_own_tokens(n_bests[0][0], self._grammar.closers)
        weight = self._format.judge.weight if self._format.judge else 0.0
        return selection.by_beam_share(n_bests, min_share, {quad: weight * x for quad, x in log_odds.items()})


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
