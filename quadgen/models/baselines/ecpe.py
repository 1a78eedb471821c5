"""ECPE (Xia and Ding 2019): label a document's emotion and cause clauses, then filter their pairs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from quadgen.errors import QuadgenError
from quadgen.models.baselines.clauses import clauses_of, with_known_words
from quadgen.models.baselines.layers import IGNORED, Words, attend, in_passes, padded, real, recur
from quadgen.models.baselines.system import Baseline, Stage, Start, words_of
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineSettings
from quadgen.quads import PAIR_ELEMENTS, Pair, Review, Span
from quadgen.text import Segments, View, segment

logger = logging.getLogger(__name__)

_VECTORS, _HIDDEN, _EMBEDDED = 200, 100, 50
_CLAUSE = 2 * _HIDDEN
_MAX_DISTANCE = 10  # clauses further apart share one embedding
_MAX_CLAUSES = 500
_EMOTION, _CAUSE = range(2)
Link = tuple[int, int]  # an emotion clause and a cause clause


class Document(NamedTuple):
    words: list[Words]  # by clause
    links: set[Link]


class Candidates(NamedTuple):
    """A document for the filter."""

    words: list[Words]
    vectors: Tensor  # [clauses, size]
    candidates: list[Link]
    links: set[Link]


class ClauseLabeller(nn.Module):
    def __init__(self, vectors: WordVectors, variant: str | None) -> None:
        super().__init__()
        self.vectors, self.dropout = vectors, nn.Dropout(0.2)
        self.word_lstm = nn.LSTM(vectors.size, _HIDDEN, bidirectional=True)
        self.word_scores = nn.Sequential(
            nn.Linear(_CLAUSE, _CLAUSE), nn.Tanh(), nn.Linear(_CLAUSE, 1, bias=False)
        )
        self._order = (_CAUSE, _EMOTION) if variant == "inter-ce" else (_EMOTION, _CAUSE)
        # Inter-EC and Inter-CE show the second branch what the first has predicted.
        self.embed = None if variant == "indep" else nn.Linear(2, _EMBEDDED, bias=False)
        sizes = _CLAUSE, _CLAUSE + (_EMBEDDED if self.embed else 0)
        self.lstms: Any = nn.ModuleList(nn.LSTM(size, _HIDDEN, bidirectional=True) for size in sizes)
        self.outputs = nn.ModuleList(nn.Linear(_CLAUSE, 2) for _ in sizes)

    def forward(self, examples: Sequence[Document]) -> Tensor:
        logits = self.logits([document.words for document in examples])[0]
        labels = [
            [int(any(link[kind] == clause for link in links)) for clause in range(len(words))]
            for kind in (_EMOTION, _CAUSE)
            for words, links in examples
        ]
        return F.cross_entropy(
            logits.flatten(0, 1).float().mT, padded(labels, IGNORED, logits.device), reduction="sum"
        )

    def logits(self, documents: Sequence[list[Words]]) -> tuple[Tensor, Tensor]:
        """[emotion and cause, documents, clauses, no and yes], and the clause vectors."""
        words, mask = self.vectors([clause for document in documents for clause in document])
        states = recur(self.word_lstm, self.dropout(words), mask)
        scores = states.new_zeros(mask.shape).index_put((mask,), self.word_scores(states[mask])[:, 0])
        by_document = attend(scores, states, mask).split([len(document) for document in documents])
        clauses, mask = pad_sequence(list(by_document), batch_first=True), real(documents, mask.device)
        first = self.outputs[0](recur(self.lstms[0], clauses, mask))
        seen = torch.cat([clauses, self.embed(first.softmax(dim=2))], dim=2) if self.embed else clauses
        both = first, self.outputs[1](recur(self.lstms[1], seen, mask))
        return torch.stack([both[branch] for branch in self._order]), clauses


class PairFilter(nn.Module):
    """Logistic regression on two clause vectors and an embedding of how far the cause is from the emotion."""

    def __init__(self, clause_size: int, distance_size: int) -> None:
        super().__init__()
        self.distances = nn.Embedding(2 * _MAX_DISTANCE + 1, distance_size)
        self.regression = nn.Linear(2 * clause_size + distance_size, 1)

    def forward(self, examples: Sequence[Candidates]) -> Tensor:
        logits = torch.cat([self.logits(document) for document in examples]).float()
        labels = [float(link in document.links) for document in examples for link in document.candidates]
        return F.binary_cross_entropy_with_logits(logits, logits.new_tensor(labels), reduction="sum")

    def logits(self, document: Candidates) -> Tensor:
        vectors = document.vectors
        emotions, causes = torch.tensor(document.candidates, device=vectors.device).long().view(-1, 2).T
        distances = self.distances((causes - emotions).clamp(-_MAX_DISTANCE, _MAX_DISTANCE) + _MAX_DISTANCE)
        return self.regression(torch.cat([vectors[emotions], vectors[causes], distances], dim=1))[:, 0]

    def kept(self, document: Candidates) -> dict[Link, float]:
        chances = zip(document.candidates, self.logits(document).sigmoid().tolist(), strict=True)
        return {link: chance for link, chance in chances if chance > 0.5}


class Ecpe(Baseline):
    gives = PAIR_ELEMENTS

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        self.labeller = ClauseLabeller(parts["vectors"], settings.variant)
        self.filter = PairFilter(_CLAUSE, _EMBEDDED)

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "Ecpe":
        # A view takes Chinese as characters. If the text is segmented, spaces give its words.
        texts = ((*review.text.split(), *View.of(review.text).words) for review in start.reviews)
        return cls(settings, {"vectors": WordVectors.new(start.base, start.vectors, _VECTORS, texts)})

    def stages(self, start: Start) -> Iterator[Stage]:
        documents = self._documents(start)
        yield Stage("clauses", self.labeller, documents, partial(self.predict, filtered=False), self.gives)
        examples, labelled = [], self._label([document.words for document in documents])
        for document, (vectors, chances) in zip(documents, labelled, strict=True):
            for emotion, cause in document.links:
                chances[_EMOTION, emotion] = chances[_CAUSE, cause] = 1.0
            examples.append(Candidates(document.words, vectors, _candidates(chances), document.links))
        yield Stage("pairs", self.filter, [e for e in examples if e.candidates], self.predict, self.gives)

    @torch.no_grad()
    def predict(self, reviews: Sequence[Review], *, split: bool, filtered: bool = True) -> list[Review]:
        read = [self._read(review, split) for review in reviews]
        labelled = iter(self._label([[*map(self._words, clauses)] for clauses, _ in read if clauses]))

        def pairs(clauses: list[View]) -> Iterator[Pair]:
            vectors, chances = next(labelled)
            document = Candidates([], vectors, _candidates(chances), set())
            kept = self.filter.kept(document) if filtered else dict.fromkeys(document.candidates, 1.0)
            for (emotion, cause), chance in kept.items():
                raw = chance * float(chances[_EMOTION, emotion] * chances[_CAUSE, cause])
                yield Pair(_span(clauses[emotion]), _span(clauses[cause]), self.confidence(raw))

        return [
            replace(
                r, quads=None, pairs=None if skipped else [*pairs(views)] if views else [], skipped=skipped
            )
            for r, (views, skipped) in zip(reviews, read, strict=True)
        ]

    @torch.no_grad()
    def _label(self, documents: Sequence[list[Words]]) -> list[tuple[Tensor, Tensor]]:
        """Each document's clause vectors, and their chances of being an emotion and a cause: [2, clauses]."""

        def work(some: list[list[Words]]) -> list[tuple[Tensor, Tensor]]:
            logits, vectors = self.labeller.logits(some)
            chances = logits.softmax(dim=3)[..., 1].cpu()
            return [(vectors[row, : len(d)], chances[:, row, : len(d)]) for row, d in enumerate(some)]

        return in_passes(work, documents)

    def _read(self, review: Review, split: bool) -> Segments:
        def pieces(whole: View) -> Segments:
            clauses = clauses_of(whole, at_marks=split and not review.whole)
            if len(clauses) > _MAX_CLAUSES:
                return Segments([], f"longer than {_MAX_CLAUSES} clauses")
            return Segments(clauses)

        return segment(
            review, self.tokenizer.can_read, pieces, languages=self.settings.languages, view_of=self._view
        )

    def _view(self, text: str) -> View:
        return with_known_words(View.of(text), self.labeller.vectors.knows)

    def _words(self, clause: View) -> Words:
        return words_of(clause, self.settings.lowercase)

    def _documents(self, start: Start) -> list[Document]:
        documents, lost = [], []
        for review in start.reviews:
            clauses = self._read(review, start.split).views
            found = [(_number(p.emotion, clauses), _number(p.cause, clauses)) for p in review.pairs or ()]
            links = {
                (emotion, cause) for emotion, cause in found if emotion is not None and cause is not None
            }
            if any(None in link for link in found):
                lost.append(review.origin)
            elif clauses and review.pairs is not None:
                documents.append(Document([*map(self._words, clauses)], links))
        if lost:
            logger.warning(
                "Left out %d documents with an emotion or a cause that is not one whole clause which the "
                "model can read. The first is %s.",
                len(lost),
                lost[0],
            )
        if not any(document.links for document in documents):
            raise QuadgenError(
                "No pair is left to learn from. Label whole clauses, in the language of the word vectors."
            )
        return documents


def _candidates(chances: Tensor) -> list[Link]:
    emotions, causes = ((row > 0.5).nonzero()[:, 0].tolist() for row in chances)
    return list(product(emotions, causes))


def _span(clause: View) -> Span:
    return clause.span((0, len(clause.words)))


def _number(span: Span, clauses: Sequence[View]) -> int | None:
    """Which clause this is: the one at its offsets, or else the first with its words."""
    letters = "".join(View.of(span.text).without_emoji().words)
    same = [number for number, clause in enumerate(clauses) if "".join(clause.words) == letters]
    return min(same, key=lambda number: abs(clauses[number].starts[0] - (span.start or 0)), default=None)
