"""The ASQP and OATS format: `sentence####[[aspect, category, sentiment, opinion], ...]`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from quadgen.formats import benchmark
from quadgen.formats.source import Source
from quadgen.quads import ELEMENTS, Quad, Review, Span

_SHAPE = "sentence####[['aspect', 'category', 'sentiment', 'opinion'], ...]"
_IMPLICIT = "NULL"


def recognises(head: list[str]) -> bool:
    return benchmark.mostly(r"####\s*\[", head)


def read(source: Source) -> Iterator[Review]:
    return benchmark.read_lines(source, _parse, _SHAPE)


def _parse(line: str) -> tuple[str, list[Quad]]:
    text, labels = benchmark.split_labels(line)
    quads = []
    for label in labels:
        match label:
            case [str(aspect), str(category), str(sentiment), str(opinion)]:
                quads.append(Quad(_span(aspect), category, _span(opinion), sentiment))
            case _:
                raise ValueError(f"the label {label!r:.80} is not four strings")
    return text, quads


def _span(words: str) -> Span | None:
    return None if words == _IMPLICIT else Span(words.strip())


def write(reviews: Iterable[Review], path: Path) -> None:
    benchmark.write_lines(map(_line, reviews), path)


def _line(review: Review) -> str:
    quads = benchmark.quads_to_write(review, ELEMENTS, "ASQP")
    labels = [[_words(quad.aspect), quad.category, quad.sentiment, _words(quad.opinion)] for quad in quads]
    if any(span.text == _IMPLICIT for quad in quads for span in quad.spans):
        raise benchmark.cannot_hold(review, "ASQP", f"the span {_IMPLICIT}, which is its word for implicit")
    return f"{' '.join(review.text.split())}####{labels}"


def _words(span: Span | None) -> str:
    return " ".join(span.text.split()) if span else _IMPLICIT
