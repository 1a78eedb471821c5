"""What the benchmark formats share: a line a sentence, and spans counted in words."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.records import placed
from quadgen.formats.source import BadRow, Source
from quadgen.formats.tables.columns import whole_number
from quadgen.quads import Element, Quad, Review, Span, label_key
from quadgen.text import without_half_characters

SENTIMENTS = ("negative", "neutral", "positive")
CODES = {sentiment[:3].upper(): sentiment for sentiment in SENTIMENTS}
IMPLICIT = (-1, -1)
Run = tuple[int, int]  # word numbers, end excluded


class Words:
    """The words of a pre-split sentence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.bounds = [word.span() for word in re.finditer(r"\S+", text)]

    def span(self, *numbers: Any) -> Span | None:
        """The words from the first number up to the second. Both are -1 for an implicit term."""
        first, stop = map(whole_number, numbers)
        if first is None or stop is None:
            raise ValueError(f"{numbers!r:.80} are not word numbers")
        if (first, stop) == IMPLICIT:
            return None
        if not 0 <= first <= stop <= len(self.bounds):
            raise ValueError(f"words {first} to {stop} are not in a sentence of {len(self.bounds)} words")
        start = self.bounds[first][0] if first < len(self.bounds) else len(self.text)
        end = self.bounds[stop - 1][1] if stop > first else start
        return Span(self.text[start:end], start, end)


def read_lines(
    source: Source, parse: Callable[[str], tuple[str, list[Quad]]], shape: str
) -> Iterator[Review | BadRow]:
    """Read a sentence a line. `parse` raises ValueError for a line that does not have the `shape`."""
    for line, origin in source.lines():
        try:
            text, quads = parse(line)
        except ValueError as error:
            yield BadRow(origin, str(error), f"Write each line as {shape}")
        else:
            yield Review(text, quads, whole=True, origin=origin)


def split_labels(line: str) -> tuple[str, list[Any]]:
    """Part `sentence####[...]`, whose labels are a Python literal. DMASTE's `####domain` may follow."""
    parts = re.fullmatch(r"(.*)####\s*(\[.*)", re.sub(r"(?<=\])####\w+\s*$", "", line))
    if not parts:
        raise ValueError("there is no #### followed by a list of labels")
    try:
        labels = ast.literal_eval(parts[2].strip())
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        labels = None
    if not isinstance(labels, list):
        raise ValueError("the labels after #### are not a well-formed list")
    return parts[1], labels


def mostly(pattern: str, lines: list[str]) -> bool:
    """Whether half of the lines hold the pattern, so that one damaged line does not hide a file's format."""
    return bool(lines) and 2 * sum(bool(re.search(pattern, line)) for line in lines) >= len(lines)


def quads_to_write(review: Review, elements: tuple[Element, ...], name: str) -> list[Quad]:
    """A review's quads, if the format called `name` can hold them."""
    if review.quads is None:
        raise cannot_hold(review, name, "a review that is not labelled")
    if not review.text.strip():
        raise cannot_hold(review, name, "an empty review")
    for quad in review.quads:
        if quad.elements != elements:
            what = f"quads of {', '.join(quad.elements)}: it has {', '.join(elements)}"
            raise cannot_hold(review, name, what)
    return review.quads


def sentiment_number(quad: Quad, review: Review, name: str) -> int:
    key = label_key(quad.sentiment or "")
    if key not in SENTIMENTS:
        raise cannot_hold(review, name, f"the sentiment {quad.sentiment!r}: it has {', '.join(SENTIMENTS)}")
    return SENTIMENTS.index(key)


def cannot_hold(review: Review, name: str, what: str) -> QuadgenError:
    return QuadgenError(
        f"{review.origin}: the {name} format cannot hold {what}. Write JSON lines or a table."
    )


def split_into_words(review: Review) -> tuple[list[str], list[tuple[Run, Run]]]:
    """The review's words, parted also where a span meets punctuation, and each quad's two runs of them."""
    pairs = [placed(quad, review) for quad in review.quads or ()]
    spans = [span for pair in pairs for span in pair if span]
    edges = sorted({0, len(review.text), *(edge or 0 for span in spans for edge in (span.start, span.end))})
    words: list[str] = []
    words_before: dict[int | None, int] = {0: 0}
    for start, end in pairwise(edges):
        words += review.text[start:end].split()
        words_before[end] = len(words)

    def run(span: Span | None) -> Run:
        return (words_before[span.start], words_before[span.end]) if span else IMPLICIT

    return words, [(run(aspect), run(opinion)) for aspect, opinion in pairs]


def write_lines(lines: Iterable[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{without_half_characters(line)}\n" for line in lines)
