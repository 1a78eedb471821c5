"""Offsets for spans that were labelled by their words alone, for the formats that need them."""

from quadgen.errors import QuadgenError
from quadgen.quads import Quad, Review, Span
from quadgen.text import View, closest


def placed(quad: Quad, review: Review) -> tuple[Span | None, Span | None]:
    """The quad's aspect and opinion, with offsets."""
    spans = quad.aspect, quad.opinion
    if all(span.start is not None for span in quad.spans):
        return spans
    view = View.of(review.text)
    places = [view.locate(span) if span else [] for span in spans]
    found = []
    for span, run in zip(spans, closest(*places), strict=True):
        if span and span.start is None:
            if run is None:
                raise QuadgenError(
                    f"{review.origin}: {span.text!r} is not in the review as whole words, and this format "
                    "needs its place. Correct the label; `quadgen data check` lists all such spans."
                )
            start, end = view.starts[run[0]], view.ends[run[1] - 1]
            span = Span(review.text[start:end], start, end)
        found.append(span)
    return found[0], found[1]
