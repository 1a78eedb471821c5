"""Labelled reviews as the units that a model trains on: a run of words and the quads within it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from quadgen.quads import Quad, Review, Span
from quadgen.spans import closest, locate
from quadgen.text import Run, View, is_emoji

logger = logging.getLogger(__name__)
_MAX_SHOWN = 20


class IndexedQuad(NamedTuple):
    """A quad whose spans are runs of a view's words. None is implicit, or absent from the task."""

    aspect: Run | None = None
    category: str | None = None
    opinion: Run | None = None
    sentiment: str | None = None

    @property
    def runs(self) -> list[Run]:
        return [run for run in (self.aspect, self.opinion) if run is not None]

    def shifted(self, by: int) -> "IndexedQuad":
        aspect, opinion = (run and (run[0] + by, run[1] + by) for run in (self.aspect, self.opinion))
        return self._replace(aspect=aspect, opinion=opinion)


@dataclass(frozen=True, slots=True)
class Sentence:
    view: View
    quads: list[IndexedQuad]
    origin: str = ""


def labelled_sentences(reviews: Sequence[Review], *, split: bool = True) -> list[Sentence]:
    """Split labelled reviews for training, and report what cannot be trained on."""
    sentences: list[Sentence] = []
    unlabelled, missing = 0, []
    # To T5 an emoji is an unknown token that only misleads, so it sees them only if the labels use them.
    spans = (span for review in reviews for quad in review.quads or () for span in quad.spans)
    uses_emoji = any(is_emoji(word) for span in spans for word in View.of(span.text).words)
    for review in reviews:
        if review.quads is None:
            unlabelled += 1
            continue
        view = View.of(review.text) if uses_emoji else View.of(review.text).without_emoji()
        placed = [place(quad, view) for quad in review.quads]
        quads = [quad for quad in placed if isinstance(quad, IndexedQuad)]
        lost = [span for span in placed if isinstance(span, Span)]
        missing += [f"  {review.origin or review.text}: {span.text!r}" for span in lost]
        whole = Sentence(view, quads, review.origin)
        pieces = _split(whole) if split and not review.whole else [whole]
        # A piece that may have held the lost quad must not teach that it holds no opinion.
        sentences += [piece for piece in pieces if piece.view.words and (piece.quads or not lost)]
    if unlabelled:
        logger.warning("Left out %d reviews that are not labelled.", unlabelled)
    if missing:
        more = [f"  and {len(missing) - _MAX_SHOWN} more: `quadgen data check --all` lists them"]
        logger.warning(
            "Left out %d quads with a span that is not whole words of its text:\n%s",
            len(missing),
            "\n".join(missing[:_MAX_SHOWN] + (more if len(missing) > _MAX_SHOWN else [])),
        )
    return sentences


def place(quad: Quad, view: View) -> IndexedQuad | Span:
    """Find a quad's spans among the words, or return the span that is not there."""
    found = []
    for span in (quad.aspect, quad.opinion):
        found.append([] if span is None else locate(view, span))
        if span is not None and not found[-1]:
            return span
    aspect, opinion = closest(*found)
    return IndexedQuad(aspect, quad.category, opinion, quad.sentiment)


def _split(review: Sentence) -> list[Sentence]:
    """Cut at the sentence ends that no quad straddles. A quad with no span could be anywhere."""
    if not all(quad.runs for quad in review.quads):
        return [review]
    extents = [(min(quad.runs)[0], max(stop for _, stop in quad.runs)) for quad in review.quads]
    pieces, first = [], 0
    for _, stop in review.view.sentences():
        if any(begin < stop < end for begin, end in extents):
            continue
        inside = [quad.shifted(-first) for quad in review.quads if first <= quad.runs[0][0] < stop]
        pieces.append(replace(review, view=review.view.part((first, stop)), quads=inside))
        first = stop
    return pieces
