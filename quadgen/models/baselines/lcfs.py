"""LCFS (Phan and Ogunbona 2020): an aspect's sentiment, with a focus on the words syntactically near it.

A model holds a CSAE too, which finds the aspects in raw text.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quadgen.decoding.selection import Scored
from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub, syntax
from quadgen.models.baselines import storage
from quadgen.models.baselines.csae import AspectTagger, Parsed, parsed
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.layers import Words, in_passes, padded
from quadgen.models.baselines.system import SentenceBaseline, Stage, Start, label_number, words_of
from quadgen.models.folder import BaselineSettings
from quadgen.quads import Quad, Review
from quadgen.spans import locate
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run, View

_ASPECTS_LR_FACTOR = 3e-5 / 2e-5


def syntactic_distances(heads: Sequence[int], aspect: Run) -> list[int]:
    """SRD: the edges of the tree between each word and the aspect's nearest word."""
    distances = dict.fromkeys(range(*aspect), 0)
    reached = set(distances)
    while reached:
        step = max(distances.values()) + 1
        above = {heads[word] for word in reached}
        below = {word for word, head in enumerate(heads) if head in reached}
        reached = (above | below) - distances.keys()
        distances |= dict.fromkeys(reached, step)
    return [distances.get(word, len(heads)) for word in range(len(heads))]


def focus(distances: Sequence[int], threshold: int, variant: str) -> list[float]:
    """What each word's local state is multiplied by. CDM masks the far words, and CDW weights them."""
    return [
        1.0 if srd <= threshold else 0.0 if variant == "cdm" else 1 - (srd - threshold) / len(distances)
        for srd in distances
    ]


class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, settings: BaselineSettings) -> None:
        super().__init__()
        self.encoder, self.dropout, self._settings = encoder, nn.Dropout(0.1), settings
        size, heads = encoder.size, encoder.model.config.num_attention_heads
        self.join = nn.Linear(2 * size, size)
        self.attention = nn.MultiheadAttention(size, heads, batch_first=True)
        self.output = nn.Linear(size, len(settings.schema.sentiments))

    def forward(self, examples: Sequence[Parsed]) -> Tensor:
        logits, sentiments = self._logits(examples), self._settings.schema.sentiments
        labels = [label_number(quad.sentiment, sentiments) for e in examples for quad in e.quads]
        return F.cross_entropy(logits.float(), torch.tensor(labels, device=logits.device), reduction="sum")

    def label(self, sentences: Sequence[Parsed]) -> list[list[tuple[str, float]]]:
        """The sentiment of each quad's aspect, and its probability."""
        asked = [sentence for sentence in sentences if sentence.quads]
        answers = iter(in_passes(self._decode, asked, lambda s: len(s.words), lambda s: len(s.quads)))
        return [next(answers) if sentence.quads else [] for sentence in sentences]

    def _decode(self, sentences: list[Parsed]) -> list[list[tuple[str, float]]]:
        chances, labels = (x.tolist() for x in self._logits(sentences).softmax(dim=1).max(dim=1))
        answers = zip((self._settings.schema.sentiments[label] for label in labels), chances, strict=True)
        return [[next(answers) for _ in sentence.quads] for sentence in sentences]

    def _logits(self, sentences: Sequence[Parsed]) -> Tensor:
        """[aspects, sentiments]. A sentence's aspects share its local pass."""
        aspects = [(row, q.aspect) for row, s in enumerate(sentences) for q in s.quads if q.aspect]
        rows = [row for row, _ in aspects]
        local = self.encoder([sentence.words for sentence in sentences])
        whole = self.encoder(
            [sentences[row].words for row in rows],
            [sentences[row].words[slice(*run)] for row, run in aspects],
        )
        weights = [self._token_weights(sentences[row], run, local.edges[row]) for row, run in aspects]
        focused = local.states[rows] * padded(weights, 0.0, local.mask.device)[..., None]
        focused = F.pad(focused, (0, 0, 0, whole.states.shape[1] - focused.shape[1]))
        joined = self.join(self.dropout(torch.cat([focused, whole.states], dim=2)))
        # Only the first position is classified, so only it needs to attend.
        first, _ = self.attention(joined[:, :1], joined, joined, ~whole.mask, need_weights=False)
        return self.output(first[:, 0].tanh())

    def _token_weights(self, sentence: Parsed, aspect: Run, edges: list[int]) -> list[float]:
        distances = syntactic_distances(sentence.tree.heads, aspect)
        by_word = focus(distances, self._settings.focus_distance or 0, self._settings.variant or "")
        return [1.0, *(w for n, w in enumerate(by_word) for _ in range(edges[n], edges[n + 1])), 1.0]


class Lcfs(SentenceBaseline):
    gives = ("aspect", "sentiment")

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        syntax.parser()  # a missing spaCy is reported before any work
        self.tagger = AspectTagger(parts["aspects"], parts["dependencies"])
        self.classifier = Classifier(parts["sentiments"], settings)
        self._tagger_is_trained = False

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "Lcfs":
        source, encoder = start.aspect_model or start.base, Encoder.pretrained(start.base)
        if not (hub.folder(source, [model_folder.SETTINGS_FILE]) / model_folder.SETTINGS_FILE).is_file():
            return cls(settings, AspectTagger.new_parts(source, start) | {"sentiments": encoder})
        stored = model_folder.read_settings(folder := model_folder.resolve(source))
        if not isinstance(stored, BaselineSettings) or stored.system not in ("csae", "lcfs"):
            raise QuadgenError(f"{source} is not a csae model. Give one, or an encoder to train one from.")
        if stored.lowercase != settings.lowercase:
            raise QuadgenError(
                f"{source} and this model must read text alike. Train on the same data, or set "
                f"lowercase = {str(stored.lowercase).lower()} in the recipe."
            )
        trained: Any = storage.load(folder, stored)
        system = cls(settings, trained.parts | {"sentiments": encoder})
        system.tagger, system._tagger_is_trained = trained.tagger, True
        return system

    def stages(self, start: Start) -> Iterator[Stage]:
        examples = parsed(start)
        if not self._tagger_is_trained:
            predict = self.predictor(self.tagger.find)
            yield Stage("aspects", self.tagger, examples, predict, ("aspect",), _ASPECTS_LR_FACTOR)
        explicit = (e._replace(quads=[quad for quad in e.quads if quad.aspect]) for e in examples)
        examples = [example for example in explicit if example.quads]
        yield Stage("sentiments", self.classifier, examples, self.classify, self.gives)

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        found, trees = self.tagger.find(sentences), syntax.parse(sentences)
        asked = [
            Parsed(words, list(terms), trees[words]) for words, terms in zip(sentences, found, strict=True)
        ]
        return [
            {
                term._replace(sentiment=sentiment): terms[term] * chance
                for term, (sentiment, chance) in zip(terms, answers, strict=True)
            }
            for terms, answers in zip(found, self.classifier.label(asked), strict=True)
        ]

    @torch.no_grad()
    def classify(self, reviews: Sequence[Review], *, split: bool) -> list[Review]:
        """A quad for each given one. Its sentiment is None if its aspect is not words that the model read."""
        given = [
            (quad, *self._place(quad, views))
            for review in reviews
            for views in [self.read(review, split).views]
            for quad in review.quads or ()
        ]
        aspects: dict[Words, list[IndexedQuad]] = {}
        for _, words, run in given:
            if run:
                aspects.setdefault(words, []).append(IndexedQuad(run))
        trees = syntax.parse(list(aspects))
        labels = self.classifier.label([Parsed(words, runs, trees[words]) for words, runs in aspects.items()])
        answers = dict(zip(aspects, map(iter, labels), strict=True))

        def answer(quad: Quad, words: Words, run: Run | None) -> Quad:
            sentiment, chance = next(answers[words]) if run else (None, None)
            return Quad(quad.aspect, sentiment=sentiment, confidence=chance, elements=self.gives)

        quads = starmap(answer, given)
        return [replace(r, quads=r.quads and [next(quads) for _ in r.quads]) for r in reviews]

    def _place(self, quad: Quad, views: Sequence[View]) -> tuple[Words, Run | None]:
        """The sentence and the words of a quad's aspect: at its offsets, or else where it first occurs."""
        places = [(view, run) for view in views if quad.aspect for run in locate(view, quad.aspect)]
        start = quad.aspect and quad.aspect.start
        places.sort(key=lambda place: place[0].starts[place[1][0]] != start)
        return (words_of(places[0][0], self.settings.lowercase), places[0][1]) if places else ((), None)
