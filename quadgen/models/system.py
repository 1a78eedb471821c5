"""What a model is given of a review, or why it is given nothing."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from quadgen.quads import Quad, Review
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import MAX_REVIEW_CHARS, View


class Segments(NamedTuple):
    views: list[View]
    skipped: str | None = None

    def result(self, review: Review, quads_of: Callable[[View], list[Quad]]) -> Review:
        quads = None if self.skipped else [quad for view in self.views for quad in quads_of(view)]
        return replace(review, quads=quads, pairs=None, skipped=self.skipped)


def segment(
    review: Review,
    tokenizer: WordTokenizer,
    pieces: Callable[[View], Segments],
    *,
    sees_emoji: bool = False,
    view_of: Callable[[str], View] = View.of,
) -> Segments:
    """`pieces` cuts the whole review into what the model takes at once."""
    if len(review.text) > MAX_REVIEW_CHARS:
        return Segments([], f"longer than {MAX_REVIEW_CHARS:,} characters")
    whole = view_of(review.text)
    if not tokenizer.can_read(whole.words):
        return Segments([], "in a script that the model cannot read")
    views, skipped = pieces(whole)
    # Given nothing that it can read, a model would invent a quad.
    views = [view for view in views if any(map(str.isalnum, view.words)) and tokenizer.can_read(view.words)]
    if whole.words and not views:
        return Segments([], skipped or "no words that the model can read")
    return Segments(views if sees_emoji else [view.without_emoji() for view in views])


def in_sentences(whole: View) -> Segments:
    return Segments([whole.part(run) for run in whole.sentences()])
