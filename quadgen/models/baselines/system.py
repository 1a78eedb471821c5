"""What a baseline is to the trainer and to the extractor."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import torch
from torch import nn

from quadgen.decoding.selection import Scored
from quadgen.errors import QuadgenError
from quadgen.models.baselines.layers import Words
from quadgen.models.folder import BaselineSettings
from quadgen.models.options import PredictOptions
from quadgen.models.system import System
from quadgen.quads import Element, Quad, Review, Schema, label_key
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import Segments, View, in_sentences, segment

# Two such sentences, at a token a word, fit an encoder's 512 positions.
MAX_WORDS = 250

Finder = Callable[[Sequence[Words]], list[Scored]]


class Start(NamedTuple):
    """What an untrained system is made from."""

    base: str
    vectors: str | None
    aspect_model: str | None
    reviews: Sequence[Review]
    sentences: Sequence[Sentence]
    split: bool
    lowercase: bool

    def examples(self) -> list["Labelled"]:
        for sentence in self.sentences:
            if len(sentence.view.words) > MAX_WORDS:
                raise QuadgenError(
                    f"{sentence.origin}: over {MAX_WORDS} words that cannot be split (a quad has no span "
                    "or reaches across them, or splitting is off). Make it several reviews."
                )
        return [Labelled(words_of(s.view, self.lowercase), s.quads) for s in self.sentences]


class Labelled(NamedTuple):
    words: Words
    quads: list[IndexedQuad]


@dataclass(frozen=True)
class Stage:
    """One phase of training."""

    name: str
    model: nn.Module  # called with some examples, it gives the sum of their losses
    examples: Sequence[Any]  # each has `words`, by whose number they are batched
    # What chooses the epoch: predictions for the dev reviews, scored on these elements.
    predict: Callable[..., list[Review]]
    elements: tuple[Element, ...]
    lr_factor: float = 1.0


class Baseline(nn.Module, System):
    gives: ClassVar[tuple[Element, ...]]
    optional: ClassVar[tuple[Element, ...]] = ()  # given only if the training data has them
    unlinked: ClassVar[bool] = False

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__()
        self.settings, self.parts = settings, dict(parts)

    @classmethod
    @abstractmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "Baseline": ...

    @abstractmethod
    def stages(self, start: Start) -> Iterator[Stage]:
        """Each is asked for once the one before it is trained."""

    @abstractmethod
    def predict(self, reviews: Sequence[Review], *, split: bool) -> list[Review]: ...

    def analyse(self, reviews: Sequence[Review], options: PredictOptions) -> list[Review]:
        return self.predict(reviews, split=options.split)

    @classmethod
    def schema(cls, name: str, data: Schema) -> Schema:
        """What the system will give, if trained on this data."""
        missing = [element for element in cls.gives if element not in (*data.elements, *cls.optional)]
        if missing:
            raise QuadgenError(
                f"{name} learns {', '.join(cls.gives)}, but the training data has no {' or '.join(missing)}. "
                f"It has {', '.join(data.elements)}."
            )
        return Schema(
            tuple(element for element in cls.gives if element in data.elements),
            data.categories if "category" in cls.gives else (),
            data.sentiments if "sentiment" in cls.gives else (),
            cls.unlinked,
        )

    @property
    def tokenizer(self) -> WordTokenizer:
        return next(iter(self.parts.values())).tokenizer

    def confidence(self, raw: float) -> float:
        return round(self.settings.calibration(raw), 4)


class SentenceBaseline(Baseline):
    """A system that reads one sentence at a time, and gives quads or parts of them."""

    @abstractmethod
    def find(self, sentences: Sequence[Words]) -> list[Scored]: ...

    def predict(self, reviews: Sequence[Review], *, split: bool) -> list[Review]:
        return self._predict_with(self.find, reviews, split=split)

    def stage(self, name: str, model: nn.Module, examples: Sequence[Any], lr_factor: float = 1.0) -> Stage:
        """The last one, after which the whole system can predict."""
        return Stage(name, model, examples, self.predict, self.settings.schema.elements, lr_factor)

    def predictor(self, find: Finder) -> Callable[..., list[Review]]:
        return partial(self._predict_with, find)

    def read(self, review: Review, split: bool) -> Segments:
        pieces = in_sentences if split and not review.whole else _whole
        return segment(review, self.tokenizer.can_read, pieces, languages=self.settings.languages)

    @torch.no_grad()
    def _predict_with(self, find: Finder, reviews: Sequence[Review], *, split: bool) -> list[Review]:
        read, lowercase = [self.read(review, split) for review in reviews], self.settings.lowercase
        sentences = list({words_of(view, lowercase): None for views, _ in read for view in views})
        found = dict(zip(sentences, find(sentences), strict=True))

        def quads(view: View) -> list[Quad]:
            return [self._quad(placed, view, raw) for placed, raw in found[words_of(view, lowercase)].items()]

        return [pieces.result(review, quads) for review, pieces in zip(reviews, read, strict=True)]

    def _quad(self, placed: IndexedQuad, view: View, raw: float) -> Quad:
        aspect, opinion = (run and view.span(run) for run in (placed.aspect, placed.opinion))
        # With no sentiment it is a tagger's term, whose other span is absent and not implicit.
        term: Element = "aspect" if aspect else "opinion"
        elements = self.settings.schema.elements if placed.sentiment else (term,)
        return Quad(aspect, placed.category, opinion, placed.sentiment, self.confidence(raw), elements)


def words_of(view: View, lowercase: bool) -> Words:
    return tuple(map(str.lower, view.words) if lowercase else view.words)


def label_number(label: str | None, labels: Sequence[str]) -> int:
    return [*map(label_key, labels)].index(label_key(label)) if label else 0


def _whole(view: View) -> Segments:
    if len(view.words) > MAX_WORDS:
        return Segments([], f"longer than {MAX_WORDS} words and not to be split")
    return Segments([view])
