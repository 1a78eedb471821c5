"""Finding a labelled span in its text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter

from quadgen.quads import Span
from quadgen.text import Run, View


def locate(view: View, span: Span) -> list[Run]:
    """Where a labelled span stands as whole words: at its offsets, or else wherever its words do."""
    wanted = View.of(span.text)
    if not wanted.words:
        return []
    # Alone, the `'s` of "'s place" is a quote and a letter. After a word it is half a contraction,
    # and so is the `' t` that a benchmark cuts out of "isn ' t".
    before = "an" if _lower(wanted.words[:2]) == ["'", "t"] else "a "
    readings = wanted.words, View.of(before + span.text).words[1:]
    if span.start is not None:
        first = bisect_left(view.starts, span.start + wanted.starts[0])
        for words in readings:
            if view.words[first : first + len(words)] == words:
                return [(first, first + len(words))]
    for words in readings:
        if found := _occurrences(words, view.words) or _occurrences(_lower(words), _lower(view.words)):
            return found
    return []


def with_offsets(view: View, aspect: Span | None, opinion: Span | None) -> tuple[Span | None, Span | None]:
    """A quad's two spans with offsets. One that is implicit, or is not whole words here, is None."""
    spans = aspect, opinion
    runs = closest(*(locate(view, span) if span else [] for span in spans))
    first, second = (
        span if span and span.start is not None else run and view.span(run)
        for span, run in zip(spans, runs, strict=True)
    )
    return first, second


def closest(aspects: Sequence[Run], opinions: Sequence[Run]) -> tuple[Run | None, Run | None]:
    """Choose among the occurrences of a quad's two spans: the nearest pair, and of equals the earliest."""
    if not aspects or not opinions:
        return next(iter(aspects), None), next(iter(opinions), None)

    def distance(pair: tuple[Run, Run]) -> tuple[bool, int]:
        gap = max(pair[0][0] - pair[1][1], pair[1][0] - pair[0][1])
        return gap < 0, abs(gap)  # an overlap is the last resort

    def near(aspect: Run) -> Sequence[Run]:
        before = bisect_right(opinions, aspect[0], key=itemgetter(1)) - 1
        return opinions[max(before, 0) : bisect_left(opinions, aspect[1], key=itemgetter(0)) + 1]

    return min(((aspect, opinion) for aspect in aspects for opinion in near(aspect)), key=distance)


def _lower(words: list[str]) -> list[str]:
    return [word.lower() for word in words]


def _occurrences(wanted: list[str], words: list[str]) -> list[Run]:
    size = len(wanted)
    return [
        (i, i + size) for i, word in enumerate(words) if word == wanted[0] and words[i : i + size] == wanted
    ]
