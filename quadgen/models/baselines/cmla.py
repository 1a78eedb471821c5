"""CMLA (Wang et al. 2017): aspect and opinion terms, from two attentions that see each other's prototype."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from quadgen.decoding.selection import Scored
from quadgen.models.baselines.layers import Words, attend, in_passes, recur
from quadgen.models.baselines.system import Labelled, SentenceBaseline, Stage, Start
from quadgen.models.baselines.tagging import TAGS, tagged_terms, tagging_loss
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineSettings
from quadgen.quads import SPAN_ELEMENTS

_VECTORS, _SIZE, _SLICES, _LAYERS = 300, 50, 20, 2


class CoupledAttention(nn.Module):
    """One kind of term's half of a layer. The names are the paper's."""

    def __init__(self, size: int, slices: int) -> None:
        super().__init__()
        self.u = nn.Parameter(torch.empty(size).uniform_(-0.2, 0.2))
        self.G, self.D = (nn.Parameter(torch.empty(slices, size, size).uniform_(-0.2, 0.2)) for _ in range(2))
        self.gru = nn.GRU(2 * slices, 2 * slices)
        self.v = nn.Linear(2 * slices, 1, bias=False)
        self.V = nn.Linear(size, size, bias=False)

    def forward(self, h: Tensor, mask: Tensor, own: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's r, and the next prototype. A prototype is [sentences, size]."""
        slices = torch.cat(
            [torch.einsum("kde,se->sdk", *pair) for pair in ((self.G, own), (self.D, other))], 2
        )
        r = recur(self.gru, (h @ slices).tanh(), mask)
        return r, self.V(own).tanh() + attend(self.v(r)[..., 0], h, mask)


def coupled_layers(pair: Sequence[CoupledAttention], h: Tensor, mask: Tensor, layers: int) -> list[Tensor]:
    """The last layer's r for each of the two kinds. The layers share their weights."""
    prototypes = [kind.u.expand(len(h), -1) for kind in pair]
    for _ in range(layers):
        outputs = pair[0](h, mask, *prototypes), pair[1](h, mask, *reversed(prototypes))
        prototypes = [prototype for _, prototype in outputs]
    return [r for r, _ in outputs]


class Cmla(SentenceBaseline):
    gives = SPAN_ELEMENTS
    unlinked = True

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        self.vectors: WordVectors = parts["vectors"]
        self.dropout = nn.Dropout(0.5)
        # Both ways, or the first word of "wine list" would be tagged before the second is seen.
        self.gru = nn.GRU(self.vectors.size, _SIZE // 2, bidirectional=True)
        self.attentions: Any = nn.ModuleList(CoupledAttention(_SIZE, _SLICES) for _ in SPAN_ELEMENTS)
        self.taggers = nn.ModuleList(nn.Linear(2 * _SLICES, len(TAGS)) for _ in SPAN_ELEMENTS)

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "Cmla":
        sentences = (example.words for example in start.examples())
        return cls(settings, {"vectors": WordVectors.new(start.base, start.vectors, _VECTORS, sentences)})

    def stages(self, start: Start) -> Iterator[Stage]:
        yield self.stage("training", self, start.examples())

    def forward(self, examples: Sequence[Labelled]) -> Tensor:
        aspects, opinions = self._logits([example.words for example in examples])
        return tagging_loss(aspects, examples, "aspect") + tagging_loss(opinions, examples, "opinion")

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        return in_passes(self._decode, sentences)

    def _decode(self, sentences: list[Words]) -> list[Scored]:
        return [
            tagged_terms(aspects[: len(words)], "aspect") | tagged_terms(opinions[: len(words)], "opinion")
            for words, aspects, opinions in zip(sentences, *self._logits(sentences), strict=True)
        ]

    def _logits(self, sentences: Sequence[Words]) -> list[Tensor]:
        vectors, mask = self.vectors(sentences)
        both = coupled_layers(self.attentions, recur(self.gru, self.dropout(vectors), mask), mask, _LAYERS)
        return [tagger(r) for tagger, r in zip(self.taggers, both, strict=True)]
