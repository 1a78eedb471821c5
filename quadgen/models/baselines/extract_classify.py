"""Extract-Classify (Cai et al. 2021): tag the terms, then give each aspect-opinion pair its labels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quadgen.decoding.selection import Scored
from quadgen.models.baselines.crf import Crf
from quadgen.models.baselines.encoder import Encoded, Encoder
from quadgen.models.baselines.layers import Words, in_passes, padded, real
from quadgen.models.baselines.system import Labelled, SentenceBaseline, Stage, Start, label_number
from quadgen.models.baselines.tagging import OUTSIDE, runs_of, tags_of, term, terms_of
from quadgen.models.folder import BaselineSettings
from quadgen.quads import ELEMENTS, SPAN_ELEMENTS, Schema
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run

# One CRF tags both kinds: O, an aspect's B and I, and then an opinion's.
_TAGS, _OPINION = 5, 2
_INVALID = 0  # the sentiments follow it
_SECOND_LR_FACTOR = 5e-5 / 2e-5


class Terms(NamedTuple):
    """A sentence's aspects and opinions. None is an implicit one."""

    words: Words
    aspects: Sequence[Run | None]
    opinions: Sequence[Run | None]

    @classmethod
    def labelled(cls, example: Labelled) -> "Terms":
        aspects, opinions = ({getattr(quad, kind): None for quad in example.quads} for kind in SPAN_ELEMENTS)
        return cls(example.words, list(aspects), list(opinions))

    def pairs(self) -> list[tuple[Run | None, Run | None]]:
        return list(product(self.aspects, self.opinions))


def _implicit_states(encoded: Encoded) -> tuple[Tensor, Tensor]:
    """The opening [CLS] stands for an implicit aspect, and the closing one for an implicit opinion."""
    return encoded.states[:, 0], encoded.states[range(len(encoded.edges)), [row[-1] for row in encoded.edges]]


class Extract(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.dropout, self.crf = encoder, nn.Dropout(0.1), Crf(_TAGS)
        self.tagger = nn.Linear(encoder.size, _TAGS)
        self.implicit = nn.ModuleList(nn.Linear(encoder.size, 1) for _ in SPAN_ELEMENTS)

    def forward(self, examples: Sequence[Labelled]) -> Tensor:
        emissions, mask, implicit = self._logits([example.words for example in examples])
        tags = padded([self._tags(example) for example in examples], OUTSIDE, mask.device)
        flags = [[float(None in some) for some in Terms.labelled(example)[1:]] for example in examples]
        flagging = F.binary_cross_entropy_with_logits(implicit, implicit.new_tensor(flags), reduction="sum")
        return flagging - self.crf(emissions, mask, tags).sum()

    def decode(self, sentences: list[Words]) -> list[Terms]:
        emissions, mask, implicit = self._logits(sentences)
        paths, flags = self.crf.likeliest(emissions, mask).tolist(), (implicit > 0).tolist()
        found = []
        for words, path, (implicit_aspect, implicit_opinion) in zip(sentences, paths, flags, strict=True):
            tags = path[: len(words)]
            aspects = runs_of([tag if tag <= _OPINION else OUTSIDE for tag in tags])
            opinions = runs_of([tag - _OPINION if tag > _OPINION else OUTSIDE for tag in tags])
            found.append(
                Terms(words, aspects + [None] * implicit_aspect, opinions + [None] * implicit_opinion)
            )
        return found

    def _logits(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor, Tensor]:
        encoded = self.encoder(sentences, closing_cls=True)
        heads = zip(self.implicit, _implicit_states(encoded), strict=True)
        implicit = torch.cat([head(self.dropout(states)) for head, states in heads], dim=1)
        emissions = self.tagger(self.dropout(encoded.words()))
        return emissions.float(), real(sentences, emissions.device), implicit.float()

    @staticmethod
    def _tags(example: Labelled) -> list[int]:
        aspects, opinions = (tags_of(terms_of(example, kind), len(example.words)) for kind in SPAN_ELEMENTS)
        return [
            aspect or (opinion and opinion + _OPINION)
            for aspect, opinion in zip(aspects, opinions, strict=True)
        ]


class Classify(nn.Module):
    """For each pair and each category, one softmax over "invalid" and the sentiments."""

    def __init__(self, encoder: Encoder, schema: Schema) -> None:
        super().__init__()
        self.encoder, self.dropout, self._schema = encoder, nn.Dropout(0.1), schema
        self._categories = schema.categories or (None,)
        self.output = nn.Linear(2 * encoder.size, len(self._categories) * (1 + len(schema.sentiments)))

    def forward(self, examples: Sequence[Labelled]) -> Tensor:
        sentences = [Terms.labelled(example) for example in examples]
        labels: list[list[int]] = []
        for terms, example in zip(sentences, examples, strict=True):
            grid = {pair: [_INVALID] * len(self._categories) for pair in terms.pairs()}
            for quad in example.quads:
                category = label_number(quad.category, self._schema.categories)
                sentiment = label_number(quad.sentiment, self._schema.sentiments)
                grid[quad.aspect, quad.opinion][category] = 1 + sentiment
            labels += grid.values()
        logits = self._logits(sentences)
        return F.cross_entropy(logits.float().mT, torch.tensor(labels, device=logits.device), reduction="sum")

    def decode(self, sentences: list[Terms]) -> list[Scored]:
        pairs = [(row, pair) for row, terms in enumerate(sentences) for pair in terms.pairs()]
        chances, labels = self._logits(sentences).softmax(dim=2).cpu().max(dim=2)
        found: list[Scored] = [{} for _ in sentences]
        for pair, category in (labels != _INVALID).nonzero().tolist():
            row, (aspect, opinion) = pairs[pair]
            sentiment = self._schema.sentiments[labels[pair, category] - 1]
            quad = IndexedQuad(aspect, self._categories[category], opinion, sentiment)
            found[row][quad] = float(chances[pair, category])
        return found

    def _logits(self, sentences: Sequence[Terms]) -> Tensor:
        """[pairs, categories, 1 + sentiments]"""
        encoded = self.encoder([terms.words for terms in sentences], closing_cls=True)
        rows = zip(sentences, encoded.states, encoded.edges, *_implicit_states(encoded), strict=True)
        joined: list[Tensor] = []
        for terms, states, edges, *implicit in rows:
            aspects, opinions = (
                [states[edges[run[0]] : edges[run[1]]].mean(dim=0) if run else unsaid for run in runs]
                for runs, unsaid in zip((terms.aspects, terms.opinions), implicit, strict=True)
            )
            joined += map(torch.cat, product(aspects, opinions))
        return self.output(self.dropout(torch.stack(joined))).unflatten(1, (len(self._categories), -1))


class ExtractClassify(SentenceBaseline):
    gives = ELEMENTS
    optional = ("category",)

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        self.extract, self.label = Extract(parts["terms"]), Classify(parts["pairs"], settings.schema)

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "ExtractClassify":
        return cls(settings, {name: Encoder.pretrained(start.base) for name in ("terms", "pairs")})

    def stages(self, start: Start) -> Iterator[Stage]:
        examples = start.examples()
        yield Stage("terms", self.extract, examples, self.predictor(self._terms), SPAN_ELEMENTS)
        self.label.encoder.load_state_dict(self.extract.encoder.state_dict())
        yield self.stage("pairs", self.label, [e for e in examples if e.quads], _SECOND_LR_FACTOR)

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        paired = [terms for terms in in_passes(self.extract.decode, sentences) if terms.pairs()]
        labelled = in_passes(self.label.decode, paired, lambda terms: len(terms.words))
        found = {terms.words: quads for terms, quads in zip(paired, labelled, strict=True)}
        return [found.get(words, {}) for words in sentences]

    def _terms(self, sentences: Sequence[Words]) -> list[Scored]:
        return [
            {
                term(kind, run): 1.0
                for kind, runs in zip(SPAN_ELEMENTS, both, strict=True)
                for run in runs
                if run
            }
            for _, *both in in_passes(self.extract.decode, sentences)
        ]
