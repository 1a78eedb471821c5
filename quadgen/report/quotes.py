"""The part of a review that shows one opinion, cut into pieces that a page can highlight."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from quadgen.quads import Review, Span
from quadgen.spans import with_offsets
from quadgen.text import View, without_markup

_CONTEXT = 120  # characters on each side of a span
_LONGEST_SPAN = 160
_LONGEST_SENTENCE = 700  # with nothing to highlight, the opinion may stand anywhere in it
_SPACE = re.compile(r"\s+")


class Place(NamedTuple):
    """Where an opinion stands in its review. What is implicit or was not found is an empty range."""

    passage: range
    aspect: range
    opinion: range


class Piece(NamedTuple):
    text: str
    is_aspect: bool = False
    is_opinion: bool = False


def places(review: Review) -> Iterator[Place]:
    """A place for each quad. Labels and older predictions lack evidence, so the sentence is looked for."""
    view, sentences = None, []
    for quad in review.quads or ():
        spans, passage = (quad.aspect, quad.opinion), _range(quad.evidence)
        if not passage or any(span.start is None for span in quad.spans):
            if view is None:
                view = View.of(review.text)
                sentences = [_range(view.span(run)) for run in view.sentences()]
            spans = with_offsets(view, *spans)
        aspect, opinion = map(_range, spans)
        if passage:
            parts = [passage]
        elif aspect or opinion:
            parts = [
                each for each in sentences if any(span.start in each for span in (aspect, opinion) if span)
            ]
        else:
            # Any other sentence of the review may say the opposite.
            parts = sentences if len(sentences) == 1 else []
        parts = [part for part in (*parts, aspect, opinion) if part]
        start, stop = min((p.start for p in parts), default=0), max((p.stop for p in parts), default=0)
        yield Place(range(start, stop), aspect, opinion)


def excerpt(text: str, place: Place) -> tuple[Piece, ...]:
    """The passage without its HTML, with an ellipsis where it is too long to show."""
    passage, aspect, opinion = place
    cuts = sorted({edge for part in place if part for edge in (part.start, part.stop)})
    pieces = []
    for start, stop in pairwise(cuts):
        words = plain(text[start:stop])
        if start in aspect or start in opinion:
            words = _head(words, _LONGEST_SPAN)
        elif len(cuts) == 2:
            words = _head(words, _LONGEST_SENTENCE)
        elif start == passage.start:
            words = _tail(words, _CONTEXT)
        elif stop == passage.stop:
            words = _head(words, _CONTEXT)
        elif len(words) > 2 * _CONTEXT:
            words = _head(words, _CONTEXT) + _tail(words, _CONTEXT).removeprefix("…")
        pieces.append(Piece(words, start in aspect, start in opinion))
    return tuple(pieces)


def plain(text: str) -> str:
    """A piece of a review on one line, without the tags and entities that exports leave in it."""
    return _SPACE.sub(" ", without_markup(text)[0])


def _range(span: Span | None) -> range:
    return range(span.start or 0, span.end or 0) if span else range(0)


def _head(words: str, size: int) -> str:
    """Cut between words, where the text has spaces."""
    return words if len(words) <= size else f"{words[:size].rpartition(' ')[0] or words[:size]} …"


def _tail(words: str, size: int) -> str:
    return _head(words[::-1], size)[::-1]
