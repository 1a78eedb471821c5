"""Sentences in, scored quads out: the grammar, the search and the reading that a format calls for."""

import logging
from collections.abc import Iterator, Sequence

from quadgen.decoding import reading
from quadgen.decoding.search import NEGLIGIBLE, Hypothesis, Job, search
from quadgen.decoding.t5 import T5
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.targets.spelling import Speller

logger = logging.getLogger(__name__)
Words = Sequence[str]


class Decoder:
    def __init__(self, model: T5, form: TargetFormat, speller: Speller) -> None:
        self._model, self._form, self._speller = model, form, speller
        self._grammar = Grammar(form, speller.word, speller.end)
        # A prompted model is decoded once for each order; any other picks its own.
        self._views = [(order,) for order in form.orders] if form.prompted else [form.orders]

    def decode(
        self, sentences: Sequence[Words], beams: int, min_shares: Sequence[float | None]
    ) -> list[list[reading.Scored]]:
        """For each of the thresholds, each sentence's quads. One search serves them all."""
        size = len(self._views)
        count = len(sentences) * size
        readings: list[list[reading.Scored]] = [[{}] * count for _ in min_shares]
        for number, hypotheses in self.hypotheses(sentences, beams):
            for views, min_share in zip(readings, min_shares, strict=True):
                views[number] = self._read(hypotheses, beams, min_share)
            if (found := len(readings[0][number])) >= hypotheses[0].state.max_quads:
                words = " ".join(sentences[number // size])
                logger.warning("Stopped at %d quads, more than there are words in: %s", found, words)
        return [[reading.by_vote(views[i : i + size]) for i in range(0, count, size)] for views in readings]

    def accepted_paths(self, sentences: Sequence[Words], beams: int) -> list[reading.Scored]:
        """For each sentence, every path that the search accepts, with its near repeats."""
        found, tokens = dict(self.hypotheses(sentences, beams)), self._grammar.verdict_tokens
        return [reading.accepted_paths(found[number], tokens) for number in range(len(sentences))]

    def hypotheses(self, sentences: Sequence[Words], beams: int) -> Iterator[tuple[int, list[Hypothesis]]]:
        form, speller = self._form, self._speller
        jobs = (
            Job(speller.sequence([*words, *form.prompt(orders[0])]), self._grammar.start(words, orders))
            for words in sentences
            for orders in self._views
        )
        # Paths are not rivals: an unlikely one may still be a true quad.
        return search(self._model, jobs, beams, negligible=0 if form.template.verdict else NEGLIGIBLE)

    def _read(self, hypotheses: list[Hypothesis], beams: int, min_share: float | None) -> reading.Scored:
        if self._form.template.verdict:
            return reading.by_paths(hypotheses, self._grammar.verdict_tokens, min_share)
        if beams == 1:
            return reading.by_own_tokens(hypotheses[0], self._grammar.closers)
        return reading.by_beam_share(hypotheses, min_share)
