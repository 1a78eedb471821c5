"""Sentences in, scored quads out: the grammar, the search and the reading that a format calls for."""

import logging
from collections.abc import Iterator, Sequence

from quadgen.decoding import selection
from quadgen.decoding.search import NEGLIGIBLE, Hypothesis, Job, search
from quadgen.t5.inference import T5
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.tokenizer import WordTokenizer

logger = logging.getLogger(__name__)
Words = Sequence[str]


class Decoder:
    def __init__(self, model: T5, target_format: TargetFormat, tokenizer: WordTokenizer) -> None:
        self._model, self._format, self._tokenizer = model, target_format, tokenizer
        self._grammar = Grammar(target_format, tokenizer.word, tokenizer.end)
        # A prompted model is decoded once for each order; any other picks its own.
        self._views = (
            [(order,) for order in target_format.orders] if target_format.prompted else [target_format.orders]
        )

    def decode(
        self, sentences: Sequence[Words], beams: int, min_shares: Sequence[float | None]
    ) -> list[list[selection.Scored]]:
        """For each of the thresholds, each sentence's quads. One search serves them all."""
        size = len(self._views)
        count = len(sentences) * size
        readings: list[list[selection.Scored]] = [[{}] * count for _ in min_shares]
        for number, hypotheses in self.hypotheses(sentences, beams):
            for views, min_share in zip(readings, min_shares, strict=True):
                views[number] = self._read(hypotheses, beams, min_share)
            if (found := len(readings[0][number])) >= hypotheses[0].state.max_quads:
                words = " ".join(sentences[number // size])
                logger.warning("Stopped at %d quads, more than there are words in: %s", found, words)
        return [[selection.by_vote(views[i : i + size]) for i in range(0, count, size)] for views in readings]

    def accepted_paths(self, sentences: Sequence[Words], beams: int) -> list[selection.Scored]:
        """For each sentence, every path that the search accepts, with its near repeats."""
        found, tokens = dict(self.hypotheses(sentences, beams)), self._grammar.verdict_tokens
        return [selection.accepted_paths(found[number], tokens) for number in range(len(sentences))]

    def hypotheses(self, sentences: Sequence[Words], beams: int) -> Iterator[tuple[int, list[Hypothesis]]]:
        target_format, tokenizer = self._format, self._tokenizer
        jobs = (
            Job(
                tokenizer.sequence([*words, *target_format.prompt(orders[0])]),
                self._grammar.start(words, orders),
            )
            for words in sentences
            for orders in self._views
        )
        # Paths are not rivals: an unlikely one may still be a true quad.
        return search(
            self._model, jobs, beams, negligible=0 if target_format.template.verdict else NEGLIGIBLE
        )

    def _read(self, hypotheses: list[Hypothesis], beams: int, min_share: float | None) -> selection.Scored:
        if self._format.template.verdict:
            return selection.by_paths(hypotheses, self._grammar.verdict_tokens, min_share)
        if beams == 1:
            return selection.by_own_tokens(hypotheses[0], self._grammar.closers)
        return selection.by_beam_share(hypotheses, min_share)
