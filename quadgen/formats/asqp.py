"""The ASQP and OATS format: `sentence####[[aspect, category, sentiment, opinion], ...]`."""

from collections.abc import Iterator

from quadgen.formats import benchmark
from quadgen.formats.source import Source
from quadgen.quads import Quad, Review, Span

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
