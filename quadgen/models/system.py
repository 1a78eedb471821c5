"""What the extractor asks of a model, and the way from reviews to sentences and back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from quadgen.errors import QuadgenError
from quadgen.languages import is_foreign
from quadgen.models.options import PredictOptions
from quadgen.quads import Quad, Review
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import MAX_REVIEW_CHARS, View, is_word


class System(Protocol):
    settings: Any

    def analyse(self, reviews: Sequence[Review], options: PredictOptions) -> list[Review]: ...

    def classify(self, reviews: Sequence[Review], *, split: bool) -> list[Review]:
        raise QuadgenError("Only an lcfs model takes given aspects. This one finds its own.")


class Segments(NamedTuple):
    """What a model is given of a review, or why it is given nothing."""

    views: list[View]
    skipped: str | None = None

    def result(self, review: Review, quads_of: Callable[[View], list[Quad]]) -> Review:
        quads = [
            replace(quad, evidence=view.span((0, len(view.words))))
            for view in self.views
            for quad in quads_of(view)
        ]
        return replace(review, quads=None if self.skipped else quads, pairs=None, skipped=self.skipped)


def segment(
    review: Review,
    tokenizer: WordTokenizer,
    pieces: Callable[[View], Segments],
    *,
    languages: Collection[str] = (),
    sees_emoji: bool = False,
    view_of: Callable[[str], View] = View.of,
) -> Segments:
    """`pieces` cuts the whole review into what the model takes at once."""
    if review.skipped and not review.text:  # a row that its reader passed over
        return Segments([], review.skipped)
    if len(review.text) > MAX_REVIEW_CHARS:
        return Segments([], f"longer than {MAX_REVIEW_CHARS:,} characters")
    whole = view_of(review.text)
    if not tokenizer.can_read(whole.words):
        return Segments([], "in a script that the model cannot read")
    views, skipped = pieces(whole)
    # Given nothing that it can read, a model would invent a quad.
    views = [view for view in views if any(map(is_word, view.words)) and tokenizer.can_read(view.words)]
    if whole.words and not views:
        return Segments([], skipped or "no words that the model can read")
    if views and is_foreign(review.text, languages):
        return Segments([], "in a language that the model was not trained on")
    return Segments(views if sees_emoji else [view.without_emoji() for view in views])


def in_sentences(whole: View) -> Segments:
    return Segments([whole.part(run) for run in whole.sentences()])
