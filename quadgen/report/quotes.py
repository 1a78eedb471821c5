"""The part of a review that shows one opinion, cut into pieces that a page can highlight."""

from itertools import pairwise
from typing import NamedTuple

from quadgen.quads import Span
from quadgen.text import View, closest

_CONTEXT = 90  # characters on each side of a span
_LONGEST_SPAN = 160


class Piece(NamedTuple):
    text: str
    is_aspect: bool = False
    is_opinion: bool = False


def excerpt(text: str, aspect: Span | None, opinion: Span | None) -> tuple[Piece, ...]:
    """The text round both spans, with an ellipsis for whatever is left out."""
    aspect_at, opinion_at = _places(text, aspect, opinion)
    windows: list[range] = []
    # With nothing to highlight, the review is quoted from its start.
    for place in sorted(filter(None, (aspect_at, opinion_at)), key=min) or [range(_LONGEST_SPAN)]:
        window = _widen(place[:_LONGEST_SPAN], text)
        if windows and window.start <= windows[-1].stop:
            windows[-1] = range(windows[-1].start, max(window.stop, windows[-1].stop))
        else:
            windows.append(window)

    pieces = [Piece("… ")] if windows[0].start else []
    edges = {aspect_at.start, aspect_at.stop, opinion_at.start, opinion_at.stop}
    for window in windows:
        cuts = sorted({window.start, window.stop, *(edge for edge in edges if edge in window)})
        pieces += [Piece(text[a:b], a in aspect_at, a in opinion_at) for a, b in pairwise(cuts)]
        if window.stop < len(text):
            pieces.append(Piece(" … "))
    return tuple(pieces)


def _places(text: str, aspect: Span | None, opinion: Span | None) -> list[range]:
    """Where the two spans lie: an empty range for one that is implicit or is not in the text."""
    spans = [aspect, opinion]
    # Labelled data may give the words alone. They are then found as training finds them.
    if any(span and span.start is None for span in spans):
        view = View.of(text)
        runs = closest(*(view.locate(span) if span else [] for span in spans))
        spans = [view.span(run) if run else None for run in runs]
    return [range(span.start or 0, span.end or 0) if span else range(0) for span in spans]


def _widen(place: range, text: str) -> range:
    """Add context on both sides, in whole words where the text has spaces."""
    start, stop = max(place.start - _CONTEXT, 0), min(place.stop + _CONTEXT, len(text))
    if start > 0 and (space := text.find(" ", start, place.start)) >= 0:
        start = space + 1
    if stop < len(text) and (space := text.rfind(" ", place.stop, stop)) >= 0:
        stop = space
    return range(start, stop)
