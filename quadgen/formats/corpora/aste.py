"""The ASTE format: `sentence####[([aspect words], [opinion words], 'POS'), ...]`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from quadgen.formats.corpora import benchmark
from quadgen.formats.source import BadRow, Source
from quadgen.quads import Element, Quad, Review, Span

_SHAPE = "sentence####[([1, 2], [4], 'POS'), ...]"
_ELEMENTS: tuple[Element, ...] = ("aspect", "opinion", "sentiment")


def recognises(head: list[str]) -> bool:
    labelled = [line for line in head if not re.search(r"####\s*\[\s*\]", line)]
    return benchmark.mostly(r"####\s*\[\s*[(\[]\s*\[", labelled)


def read(source: Source) -> Iterator[Review | BadRow]:
    return benchmark.read_lines(source, _parse, _SHAPE)


def _parse(line: str) -> tuple[str, list[Quad]]:
    text, labels = benchmark.split_labels(line)
    words = benchmark.Words(text)
    quads = []
    for label in labels:
        match label:
            case [list(aspect), list(opinion), str(code)] if code.upper() in benchmark.CODES:
                spans = _span(aspect, words), _span(opinion, words)
                quads.append(
                    Quad(spans[0], None, spans[1], benchmark.CODES[code.upper()], elements=_ELEMENTS)
                )
            case _:
                raise ValueError(f"the label {label!r:.80} is not two lists of words and POS, NEU or NEG")
    return text, quads


def _span(numbers: list[Any], words: benchmark.Words) -> Span | None:
    if not numbers or not all(type(number) is int for number in numbers):
        raise ValueError(f"{numbers!r:.80} is not a list of word numbers")
    return None if numbers == [-1] else words.span(min(numbers), max(numbers) + 1)


def write(reviews: Iterable[Review], path: Path) -> None:
    benchmark.write_lines(map(_line, reviews), path)


def _line(review: Review) -> str:
    quads = benchmark.quads_to_write(review, _ELEMENTS, "ASTE")
    words, runs = benchmark.split_into_words(review)
    labels = []
    for quad, pair in zip(quads, runs, strict=True):
        aspect, opinion = (list(range(*run)) for run in pair)
        if not aspect or not opinion:
            raise benchmark.cannot_hold(review, "ASTE", "an implicit aspect or opinion")
        labels.append(
            (aspect, opinion, list(benchmark.CODES)[benchmark.sentiment_number(quad, review, "ASTE")])
        )
    return f"{' '.join(words)}####{labels}"
