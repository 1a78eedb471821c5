"""When a predicted label counts as a gold one: exactly, or loosely."""

import unicodedata
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from quadgen.errors import QuadgenError
from quadgen.quads import (
    PAIR_ELEMENTS,
    SPAN_ELEMENTS,
    Element,
    Pair,
    Quad,
    Review,
    Schema,
    Span,
    label_key,
    listed_terms,
)
from quadgen.text import View, is_word

# Sharing one of these does not make two spans alike.
_FUNCTION_WORDS = frozenset(
    """a an the this that these those my your his her its our their i it we you they
    of to in on at for with by from as and or but very so really
    is are was were be been am 's 're 'm 've has have had do does did""".split()  # noqa: SIM905
)

Labels = Sequence[Quad | Pair]


@dataclass(frozen=True)
class Basis:
    """What is compared: these elements together or, for `terms`, each explicit span by itself."""

    elements: tuple[Element, ...]
    terms: bool = False
    loose: bool = False

    @classmethod
    def of(
        cls,
        gold: Sequence[Review],
        *systems: Sequence[Review],
        only: Sequence[Element] = (),
        terms: bool = False,
    ) -> Self:
        """The gold's elements, or `only` some. If a system lists terms, all are compared on its terms."""
        # Gold in which no review holds an opinion suits any task.
        has = Schema.of_any(gold if any(review.labels for review in gold) else systems[-1])
        if extra := [element for element in only if element not in has.elements]:
            raise QuadgenError(f"The gold has no {extra[0]}. It has {', '.join(has.elements)}.")
        elements = tuple(element for element in has.elements if element in only or not only)
        listed = [own for own in map(listed_terms, systems) if own]
        shared = (e for e in elements if e in SPAN_ELEMENTS and (only or all(e in own for own in listed)))
        if (terms or has.unlinked or (listed and len(has.elements) > 1)) and (kinds := tuple(shared)):
            return cls(kinds, terms=True)
        return cls(elements)

    def keys(self, labels: Labels) -> set[Hashable]:
        if not self.terms:
            return {quad_key(label, self.elements) for label in labels}
        spans = ((element, getattr(label, element)) for label in labels for element in self.elements)
        return {(element, _element_key(span)) for element, span in spans if span}

    def loosened(self) -> Self:
        """Spans need only share a word, and the category is left out."""
        elements = tuple(element for element in self.elements if element != "category")
        if not elements:
            raise QuadgenError("A loose match leaves out the category, so there is nothing to compare.")
        return replace(self, elements=elements, loose=True)

    def hits(self, gold: Labels, predicted: Labels) -> list[bool]:
        """For each predicted label, whether it is right. A loose match takes each gold label once."""
        matched = self.matched(gold, predicted)
        return [self.keys([label]) <= matched for label in predicted]

    def matched(self, gold: Labels, predicted: Labels) -> set[Hashable]:
        """The keys of the predicted labels that are right."""
        if not self.loose:
            return self.keys(gold) & self.keys(predicted)
        from scipy.optimize import linear_sum_assignment

        truths, guesses = self._words(gold), self._words(predicted)
        agree = np.array(
            [
                all(a & b for a, b in zip(g, t, strict=True))
                for g in guesses.values()
                for t in truths.values()
            ],
            bool,
        ).reshape(len(guesses), len(truths))
        keys = list(guesses)
        pairs = zip(*linear_sum_assignment(agree, maximize=True), strict=True)
        return {keys[guess] for guess, truth in pairs if agree[guess, truth]}

    def _words(self, labels: Labels) -> dict[Hashable, list[Set[Any]]]:
        """By key, what each element must share with its match."""
        if self.terms:
            spans = ((element, getattr(label, element)) for label in labels for element in self.elements)
            return {(e, _element_key(span)): [{e}, _shareable(span)] for e, span in spans if span}
        return {
            quad_key(label, self.elements): [_shareable(getattr(label, e)) for e in self.elements]
            for label in labels
        }

    @property
    def code(self) -> str:
        if self.elements[0] in PAIR_ELEMENTS:
            return ",".join(self.elements)
        return "".join(element[0] for element in self.elements).upper() + ",terms" * self.terms

    def __str__(self) -> str:
        return f"{' and '.join(self.elements)} terms" if self.terms else ", ".join(self.elements)


def quad_key(quad: Quad | Pair, elements: Sequence[Element]) -> Hashable:
    """What two quads share if they count as the same. Offsets and confidence play no part."""
    return tuple(_element_key(getattr(quad, element)) for element in elements)


def _element_key(value: Span | str | None) -> str | None:
    if value is None:
        return None
    return unspaced(value.text) if isinstance(value, Span) else label_key(value)


def _shareable(value: Span | str | None) -> Set[Any]:
    return _content_words(value.text) if isinstance(value, Span) else {_element_key(value)}


@lru_cache(maxsize=65_536)
def _content_words(text: str) -> frozenset[str]:
    words = frozenset(View.of(text.casefold()).words)
    return frozenset(filter(is_word, words)) - _FUNCTION_WORDS or words


def unspaced(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))
