"""What the benchmark formats share: a line a sentence, and spans counted in words."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import Source
from quadgen.quads import Quad, Review, Span


class Words:
    """The words of a pre-split sentence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.bounds = [word.span() for word in re.finditer(r"\S+", text)]

    def span(self, first: int, stop: int) -> Span | None:
        """Words `first` up to `stop`. Both are -1 for an implicit term."""
        if first == stop == -1:
            return None
        if not 0 <= first <= stop <= len(self.bounds):
            raise ValueError(f"words {first} to {stop} are not in a sentence of {len(self.bounds)} words")
        start = self.bounds[first][0] if first < len(self.bounds) else len(self.text)
        end = self.bounds[stop - 1][1] if stop > first else start
        return Span(self.text[start:end], start, end)


def read_lines(
    source: Source, parse: Callable[[str], tuple[str, list[Quad]]], shape: str
) -> Iterator[Review]:
    """Read a sentence a line. `parse` raises ValueError for a line that does not have the `shape`."""
    for line, origin in source.lines():
        try:
            text, quads = parse(line)
        except ValueError as error:
            raise QuadgenError(f"{origin}: {error}. Write each line as: {shape}") from error
        yield Review(text, quads, whole=True, origin=origin)


def split_labels(line: str) -> tuple[str, list[Any]]:
    """Part `sentence####[...]`, whose labels are a Python literal."""
    parts = re.fullmatch(r"(.*)####\s*(\[.*)", line)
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
