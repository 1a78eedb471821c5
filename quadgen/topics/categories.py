"""Categories by name: each quad gets the name whose vector lies nearest to its own."""

import re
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
# On each side of a quad's spans. The rest of the sentence costs time, and does not choose names any better.
_CONTEXT_WORDS = 2
_CONTEXT = re.compile(rf"(?:\s*\S+){{0,{_CONTEXT_WORDS}}}")


def categorize(reviews: Sequence[Review], categories: tuple[Category, ...]) -> list[Review]:
    """The reviews with new categories. Quads that differed only in their category become one."""
    passages = [excerpt(passage(quad, review.text)) for review in reviews for quad in review.quads or ()]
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
    return Passage(sentence.text, _shifted(spans, _start(sentence)))


def excerpt(whole: Passage) -> Passage:
    """From a few words before the first span to a few after the last."""
    if not whole.spans:
        return whole
    start, end = min(map(_start, whole.spans)), max(span.end or 0 for span in whole.spans)
    start -= _context_length(whole.text[:start][::-1])
    end += _context_length(whole.text[end:])
    return Passage(whole.text[start:end], _shifted(whole.spans, start))


def _context_length(text: str) -> int:
    return found.end() if (found := _CONTEXT.match(text)) else 0


def _shifted(spans: Sequence[Span], start: int) -> tuple[Span, ...]:
    return tuple(Span(span.text, _start(span) - start, (span.end or 0) - start) for span in spans)


@lru_cache(maxsize=1)
def _split(text: str) -> tuple[View, list[Span]]:
    view = View.of(text)
    return view, [view.span(run) for run in view.sentences()]


def _start(span: Span) -> int:
    return span.start or 0


@lru_cache(maxsize=8)
def _vectors(categories: tuple[Category, ...], model: PhraseEncoder) -> Tensor:
    return model.encode([wording(category) for category in categories])
