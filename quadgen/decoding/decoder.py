"""Sentences in, scored quads out: the grammar, the search and the selection that a format calls for."""

import logging
from collections.abc import Iterator, Sequence

from quadgen.decoding import selection
from quadgen.decoding.batching import run_searches
from quadgen.decoding.search import NBest, Search, beam_search, greedy_search, path_search
from quadgen.t5.engine import Engine, Past
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.tokenizer import WordTokenizer

logger = logging.getLogger(__name__)
Words = Sequence[str]

# No quad begins after this many tokens of a target, which bounds the memory that one sentence can take.
MAX_TARGET_TOKENS = 2048


class Decoder:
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
    ) -> list[list[selection.Scored]]:
        """For each of the thresholds, each sentence's quads. One search serves them all."""
        size = len(self._views)
        count = len(sentences) * size
        readings: list[list[selection.Scored]] = [[{}] * count for _ in min_shares]
        for number, n_bests in self._search(sentences, beams):
            for views, min_share in zip(readings, min_shares, strict=True):
                views[number] = self._select(n_bests, beams, min_share)
            words, quads = sentences[number // size], n_bests[-1][0].quads
            if self._grammar.limits(words).are_reached(quads):
                logger.warning("Stopped at the limit, after %d quads, in: %s", len(quads), " ".join(words))
        return [[selection.by_vote(views[i : i + size]) for i in range(0, count, size)] for views in readings]

    def accepted_paths(self, sentences: Sequence[Words], beams: int) -> list[selection.Scored]:
        """For each sentence, every path that the search accepts, with its near repeats."""
        found, tokens = dict(self._search(sentences, beams)), self._grammar.verdict_tokens
        return [selection.accepted_paths(found[number][0], tokens) for number in range(len(sentences))]

    def _search(self, sentences: Sequence[Words], beams: int) -> Iterator[tuple[int, list[NBest]]]:
        """Each sentence is numbered once for each view."""
        sources = [
            self._tokenizer.sequence([*words, *prompt]) for words in sentences for prompt in self._prompts
        ]
        token = self._engine.start_token

        def start(number: int, past: Past) -> Search:
            sentence, view = divmod(number, len(self._views))
            state = self._grammar.start(sentences[sentence], self._views[view])
            if self._format.template.verdict:
                return path_search(state, past, token, beams)
            return greedy_search(state, past, token) if beams == 1 else beam_search(state, past, token, beams)

        return run_searches(self._engine, sources, start, beams)

    def _select(self, n_bests: list[NBest], beams: int, min_share: float | None) -> selection.Scored:
        if self._format.template.verdict:
            return selection.by_paths(n_bests[0], self._grammar.verdict_tokens, min_share)
        if beams == 1:
            return selection.by_own_tokens(n_bests[0][0], self._grammar.closers)
        return selection.by_beam_share(n_bests, min_share)
