"""The ASQP and OATS format: `sentence####[[aspect, category, sentiment, opinion], ...]`.

Its variants are read too: no opinion, a fifth field, and `[category, 'start,end', 'start,end', code]`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from quadgen.formats.corpora import benchmark
from quadgen.formats.source import BadRow, Source
from quadgen.quads import ELEMENTS, Quad, Review, Span

_SHAPE = "sentence####[['aspect', 'category', 'sentiment', 'opinion'], ...]"
_IMPLICIT = "NULL"
_OFFSETS = re.compile(r"-?\d+, ?-?\d+")
# Shoes-ACOSI adds whether the opinion is said outright.
_MANNERS: tuple[list[str], ...] = ([], ["direct"], ["indirect"])


def recognises(head: list[str]) -> bool:
    return benchmark.mostly(r"####\s*\[", head)


def read(source: Source) -> Iterator[Review | BadRow]:
    return benchmark.read_lines(source, _parse, _SHAPE)


def _parse(line: str) -> tuple[str, list[Quad]]:
    text, labels = benchmark.split_labels(line)
    return text, [_quad(label, text) for label in labels]


def _quad(label: object, text: str) -> Quad:
    match label:
        case [str(category), str(aspect), str(opinion), code] if all(
            map(_OFFSETS.fullmatch, (aspect, opinion))
        ):
            if code not in ("0", "1", "2", 0, 1, 2):
                raise ValueError(f"after offsets, the sentiment is 0, 1 or 2, not {code!r:.40}")
            return Quad(
                _slice(aspect, text), category, _slice(opinion, text), benchmark.SENTIMENTS[int(code)]
            )
        case [str(aspect), str(category), str(sentiment)]:
            return Quad(
                _span(aspect), category, None, sentiment, elements=("aspect", "category", "sentiment")
            )
        case [str(aspect), str(category), str(sentiment), str(opinion), *more] if more in _MANNERS:
            return Quad(_span(aspect), category, _span(opinion), sentiment)
    raise ValueError(f"the label {label!r:.80} is not three, four or five strings")


def _slice(offsets: str, text: str) -> Span | None:
    start, end = map(int, offsets.split(","))
    if (start, end) == benchmark.IMPLICIT:
        return None
    # A few published spans end one character past their text.
    if not 0 <= start <= end <= len(text) + 1:
        raise ValueError(f"characters {start} to {end} are not in a text of {len(text)}")
    return Span(text[start:end], start, min(end, len(text)))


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
