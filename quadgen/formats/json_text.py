"""JSON and JSON lines, both read as a stream of values."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from quadgen.errors import QuadgenError
from quadgen.formats import nested
from quadgen.formats.source import BadRow, Row, Source

_CHUNK = 1 << 16
_MAX_DEPTH = 100
# Keys of a labelled record, whose arrays hold labels and not reviews.
_LABEL_KEYS = {"quads", "pairs", "annotations", "predictions", "quadruples", "relations"}
_NOT_SPACE = re.compile(r"\S")
_OPENING = re.compile(r"""\s*(?:\[\s*)?\{\s*(?:"|\}|'\w+':)|\s*\[\s*(?:"|\]\s*$)""")


class _Invalid(QuadgenError):
    cause = ""


class _Stream:
    def __init__(self, file: IO[str], source: Source) -> None:
        self.file, self.source = file, source
        self.text, self.position, self.line = "", 0, 1
        self.decoder = json.JSONDecoder()

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self.text, self.position)):
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self.position += 1
        return found

    def value(self) -> tuple[Any, str]:
        self.peek()
        origin = self.source.at(self.line)
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                # The buffer ends at the end of a line, where no token can be cut in two.
                if error.pos >= len(self.text) and self._read_more():
                    continue
                raise self.error(error.msg.removesuffix(" at"), error.pos) from error
            except (RecursionError, ValueError) as error:
                raise self.error("a value is too large or too deeply nested", self.position) from error
            brackets = sum(self.text.count(bracket, self.position, end) for bracket in "[{")
            if brackets > _MAX_DEPTH and isinstance(value, dict | list) and _is_too_deep(value):
                raise self.error(f"it is too deeply nested, past {_MAX_DEPTH} levels", self.position)
            self._advance(end)
            return value, origin

    def skip_line(self) -> None:
        self._advance(self.text.find("\n", self.position) + 1 or len(self.text))

    def error(self, cause: str, position: int) -> QuadgenError:
        line = self.line + self.text.count("\n", self.position, position)
        start = "" if line == self.line else f" in the record that starts on line {self.line}"
        before = self.text[max(0, position - 20) : position].rpartition("\n")[2]
        near = before + self.text[position : position + 20].partition("\n")[0]
        error = _Invalid(
            f"{self.source.at(line)}: not valid JSON{start}, near {near!r} ({cause}). Correct or remove it."
        )
        error.cause = f"not valid JSON ({cause})"
        return error

    def _advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        rest = self.text[self.position :]
        more = self.file.read(max(_CHUNK, len(rest))) + self.file.readline()
        if more:
            self.text, self.position = rest + more, 0
        return bool(more)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for child in chain.from_iterable(children) if isinstance(child, dict | list)]
    return bool(level)


def recognises(head: list[str]) -> bool:
    return bool(_OPENING.match("".join(line[:100] for line in head[:3])))


def rows(source: Source, paths: Sequence[str]) -> Iterator[Row | BadRow]:
    """The records of JSON lines, of an array, or inside an object such as {"reviews": [...]}."""
    head = source.head()
    values = _values(source, head)
    first = list(islice(values, 2))
    match first:
        case [(dict(document), _)] if head[0].lstrip().startswith("{") and _LABEL_KEYS.isdisjoint(document):
            if (items := nested.unwrapped(document, paths, source.name)) is not None:
                first = [(item, source.at(number, "record")) for number, item in enumerate(items, 1)]
    for row in chain(first, values):
        match row:
            case BadRow() | (dict(), _):
                yield row
            case (str(text), origin):
                yield {"text": text}, origin
            case (value, origin):
                yield BadRow(origin, f"{dumps(value):.60} is not a record", 'Write it as {"text": "..."}')


def _values(source: Source, head: list[str]) -> Iterator[tuple[Any, str] | BadRow]:
    is_whole = [line.startswith("{") and line.rstrip().endswith("}") for line in head]
    # Only where each line is a record does the next line make a fresh start.
    by_line = len(head) > 1 and (is_whole[0] or (2 * sum(is_whole) > len(head) and head[0][0] != "["))
    with source.open() as file:
        stream = _Stream(file, source)
        while stream.peek():
            if by_line:
                try:
                    yield stream.value()
                except _Invalid as error:
                    yield BadRow(source.at(stream.line), error.cause, "Correct or remove the line")
                    stream.skip_line()
            elif not stream.take("["):
                yield stream.value()
            else:
                while not stream.take("]"):
                    yield stream.value()
                    if not stream.take(",") and stream.peek() != "]":
                        raise stream.error("Expecting ',' or ']'", stream.position)


def plain(value: Any) -> Any:
    """A value as JSON can hold it: a date in ISO form, bytes in base64, NaN as null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def dumps(value: Any) -> str:
    """JSON that UTF-8 can hold: half an emoji, in which a text cut short may end, is written as an escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def cell_text(value: Any) -> str:
    """A value for a cell that holds only text."""
    value = plain(value)
    return value if isinstance(value, str) else "" if value is None else dumps(value)


def write_lines(records: Iterable[Any], path: Path) -> None:
    with _create(path) as file:
        file.writelines(f"{dumps(record)}\n" for record in records)


def write_array(records: Iterable[Any], path: Path) -> None:
    with _create(path) as file:
        file.write("[")
        file.writelines(f"{',' * bool(index)}\n{dumps(record)}" for index, record in enumerate(records))
        file.write("\n]\n")


def _create(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", newline="\n")
