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
    def __init__(
        self, model: T5, form: TargetFormat, speller: Speller, min_share: float | None = None
    ) -> None:
        self._model, self._form, self._speller, self._min_share = model, form, speller, min_share
        self._grammar = Grammar(form, speller.word, speller.end)
        # A prompted model is decoded once for each order; any other picks its own.
        self._views = [(order,) for order in form.orders] if form.prompted else [form.orders]

    def decode(self, sentences: Sequence[Words], beams: int) -> list[reading.Scored]:
        views: list[reading.Scored] = [{}] * (len(sentences) * len(self._views))
        for number, hypotheses in self.hypotheses(sentences, beams):
            views[number] = self._read(hypotheses, beams)
            if len(views[number]) >= hypotheses[0].state.max_quads:
                words = " ".join(sentences[number // len(self._views)])
                logger.warning(
                    "Stopped at %d quads, more than there are words in: %s", len(views[number]), words
                )
        size = len(self._views)
        return [reading.by_vote(views[first : first + size]) for first in range(0, len(views), size)]

    def hypotheses(self, sentences: Sequence[Words], beams: int) -> Iterator[tuple[int, list[Hypothesis]]]:
        form, speller = self._form, self._speller
        jobs = (
            Job(speller.sequence([*words, *form.prompt(orders[0])]), self._grammar.start(words, orders))
            for words in sentences
            for orders in self._views
        )
        # Paths are not rivals: an unlikely one may still be a true quad.
        return search(self._model, jobs, beams, negligible=0 if form.template.verdict else NEGLIGIBLE)

    def _read(self, hypotheses: list[Hypothesis], beams: int) -> reading.Scored:
        if self._form.template.verdict:
            return reading.by_paths(hypotheses)
        if beams == 1:
            return reading.by_own_tokens(hypotheses[0], self._grammar.closers)
        return reading.by_beam_share(hypotheses, self._min_share)
