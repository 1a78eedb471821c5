"""OTE-MTL (Zhang et al. 2020): tag aspects and opinions, and link their last words with a sentiment."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quadgen.decoding.selection import Scored
from quadgen.models.baselines.layers import IGNORED, Words, in_passes, recur
from quadgen.models.baselines.system import Labelled, SentenceBaseline, Stage, Start, label_number
from quadgen.models.baselines.tagging import INSIDE, OUTSIDE, TAGS, tagging_loss
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineSettings
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run

_VECTORS, _HIDDEN, _PROJECTED = 300, 300, 100
_L2 = 1e-5
_NO_LINK = 0  # the sentiments follow it


class Biaffine(nn.Module):
    """Scores the aspect word i and the opinion word j for the label k as `(W_k a_i + b_k) . o_j`."""

    def __init__(self, size: int, labels: int) -> None:
        super().__init__()
        self.affine = nn.Linear(size, labels * size)

    def forward(self, aspects: Tensor, opinions: Tensor) -> Tensor:
        """Two of [sentences, words, size] give [sentences, i, j, k]."""
        by_label = self.affine(aspects).unflatten(2, (-1, opinions.shape[2]))
        return torch.einsum("sikd,sjd->sijk", by_label, opinions)


def term_ending_at(last: int, tags: Sequence[int]) -> Run:
    """Walk left to the first tag that is not I. An O there is not part of the term."""
    first = last
    while first > 0 and tags[first] == INSIDE and tags[first - 1] != OUTSIDE:
        first -= 1
    return first, last + 1


def triplets(
    links: Tensor, aspect_tags: Sequence[int], opinion_tags: Sequence[int], sentiments: Sequence[str]
) -> Scored:
    """One sentence's, from the probabilities of its links, [i, j, k]."""
    chances, labels = links.max(dim=2)
    return {
        IndexedQuad(
            aspect=term_ending_at(i, aspect_tags),
            opinion=term_ending_at(j, opinion_tags),
            sentiment=sentiments[int(labels[i, j]) - 1],
        ): float(chances[i, j])
        for i, j in (labels != _NO_LINK).nonzero().tolist()
    }


class OteMtl(SentenceBaseline):
    gives = ("aspect", "opinion", "sentiment")

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        self.vectors: WordVectors = parts["vectors"]
        self.dropout = nn.Dropout(0.5)
        self.lstm = nn.LSTM(self.vectors.size, _HIDDEN, bidirectional=True)
        self.projections = nn.Linear(2 * _HIDDEN, 4 * _PROJECTED)
        self.aspect_tagger, self.opinion_tagger = (nn.Linear(_PROJECTED, len(TAGS)) for _ in range(2))
        self.biaffine = Biaffine(_PROJECTED, 1 + len(settings.schema.sentiments))

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "OteMtl":
        sentences = (example.words for example in start.examples())
        return cls(settings, {"vectors": WordVectors.new(start.base, start.vectors, _VECTORS, sentences)})

    def stages(self, start: Start) -> Iterator[Stage]:
        yield self.stage("training", self, start.examples())

    def forward(self, examples: Sequence[Labelled]) -> Tensor:
        aspects, opinions, links = self._logits([example.words for example in examples])
        labels = torch.full(links.shape[:3], IGNORED)
        for grid, (words, quads) in zip(labels, examples, strict=True):
            grid[: len(words), : len(words)] = _NO_LINK
            for quad in quads:
                if quad.aspect and quad.opinion:
                    number = label_number(quad.sentiment, self.settings.schema.sentiments)
                    grid[quad.aspect[1] - 1, quad.opinion[1] - 1] = 1 + number
        linking = F.cross_entropy(
            links.flatten(0, 2).float(), labels.flatten().to(links.device), reduction="sum"
        )
        squares = sum(weight.square().sum() for weight in self.parameters() if weight.requires_grad)
        tagging = tagging_loss(aspects, examples, "aspect") + tagging_loss(opinions, examples, "opinion")
        return tagging + linking + len(examples) * _L2 * squares

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        return in_passes(self._decode, sentences)

    def _decode(self, sentences: list[Words]) -> list[Scored]:
        aspects, opinions, links = self._logits(sentences)
        links, sentiments = links.softmax(dim=3).cpu(), self.settings.schema.sentiments
        aspect_tags, opinion_tags = aspects.argmax(dim=2).tolist(), opinions.argmax(dim=2).tolist()
        return [
            triplets(links[row, :length, :length], aspect_tags[row], opinion_tags[row], sentiments)
            for row, length in enumerate(map(len, sentences))
        ]

    def _logits(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor, Tensor]:
        vectors, mask = self.vectors(sentences)
        states = recur(self.lstm, self.dropout(vectors), mask)
        aspects, opinions, *linked = self.projections(states).relu().chunk(4, dim=2)
        return self.aspect_tagger(aspects), self.opinion_tagger(opinions), self.biaffine(*linked)
