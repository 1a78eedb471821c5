"""Categories by name: each quad gets the name whose vector lies nearest to its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor

from quadgen.models.options import OTHER, Category
from quadgen.quads import Quad, Review, Span, label_key, with_category
from quadgen.spans import with_offsets
from quadgen.text import View
from quadgen.topics import encoder
from quadgen.topics.encoder import Passage, PhraseEncoder

# The encoder was trained with this as the similarity of `other`, so a name must do better.
OTHER_SIMILARITY = 0.3


def categorize(reviews: Sequence[Review], categories: tuple[Category, ...]) -> list[Review]:
    """The reviews with new categories. Quads that differed only in their category become one."""
    passages = [passage(quad, review.text) for review in reviews for quad in review.quads or ()]
    names = iter(nearest(passages, categories, encoder.load()) if passages else ())

    def renamed(quads: list[Quad]) -> list[Quad]:
        unique: dict[object, Quad] = {}
        for quad in quads:
            named = replace(quad, category=next(names), elements=with_category(quad.elements))
            unique.setdefault((replace(named, confidence=None), quad.evidence), named)
        return list(unique.values())

    return [replace(review, quads=review.quads and renamed(review.quads)) for review in reviews]


def nearest(passages: Sequence[Passage], categories: tuple[Category, ...], model: PhraseEncoder) -> list[str]:
    scores = similarities(model.encode(passages), _vectors(categories, model), categories)
    return [categories[index].name for index in scores.argmax(dim=1).tolist()]


def similarities(quads: Tensor, names: Tensor, categories: Sequence[Category]) -> Tensor:
    """[quads, categories]"""
    is_other = torch.tensor([label_key(category.name) == OTHER for category in categories])
    return (quads @ names.T).masked_fill(is_other, OTHER_SIMILARITY)


def wording(category: Category) -> str:
    name = label_key(category.name).replace("_", " ")
    return f"{name}: {category.description}" if category.description else name


def passage(quad: Quad, text: str) -> Passage:
    """A quad in its sentence. Labels and older predictions have no evidence, so it is looked for."""
    spans, sentence = quad.spans, quad.evidence
    if sentence is None or any(span.start is None for span in (sentence, *spans)):
        view, sentences = _split(text)
        spans = [span for span in with_offsets(view, quad.aspect, quad.opinion) if span]
        holding = [s for s in sentences if any(_start(s) <= _start(span) < (s.end or 0) for span in spans)]
        start, end = (_start(holding[0]), holding[-1].end) if holding else (0, len(text))
        sentence = Span(text[start:end], start, end)
    shift = _start(sentence)
    return Passage(sentence.text, tuple(Span(s.text, _start(s) - shift, (s.end or 0) - shift) for s in spans))


@lru_cache(maxsize=1)
def _split(text: str) -> tuple[View, list[Span]]:
    view = View.of(text)
    return view, [view.span(run) for run in view.sentences()]


def _start(span: Span) -> int:
    return span.start or 0


@lru_cache(maxsize=8)
def _vectors(categories: tuple[Category, ...], model: PhraseEncoder) -> Tensor:
    return model.encode([wording(category) for category in categories])
