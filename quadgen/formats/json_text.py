"""JSON and JSON lines, both read as a stream of values."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import Source
from quadgen.formats.tables.columns import Row, names_text

_CHUNK = 1 << 16
_WRAPPERS = ("data", "items", "records", "results", "rows", "value")
_NOT_SPACE = re.compile(r"\S")
_OPENING = re.compile(r"""\s*(?:\[\s*)?\{\s*(?:"|\}|'\w+':)|\s*\[\s*(?:"|\]\s*$)""")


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
            self._advance(end)
            return value, origin

    def error(self, cause: str, position: int) -> QuadgenError:
        line = self.line + self.text.count("\n", self.position, position)
        start = "" if line == self.line else f" in the record that starts on line {self.line}"
        before = self.text[max(0, position - 20) : position].rpartition("\n")[2]
        near = before + self.text[position : position + 20].partition("\n")[0]
        return QuadgenError(
            f"{self.source.at(line)}: not valid JSON{start}, near {near!r} ({cause}). Correct or remove it."
        )

    def _advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        rest = self.text[self.position :]
        more = self.file.read(max(_CHUNK, len(rest))) + self.file.readline()
        if more:
            self.text, self.position = rest + more, 0
        return bool(more)


def recognises(head: list[str]) -> bool:
    return bool(_OPENING.match("".join(line[:100] for line in head[:3])))


def rows(source: Source) -> Iterator[Row]:
    """The objects of JSON lines, of an array, or of the one array in an object such as {"reviews": [...]}."""
    values = _values(source)
    first = list(islice(values, 2))
    if len(first) == 1 and (items := _wrapped(first[0][0])) is not None:
        first = [(item, source.at(number, "record")) for number, item in enumerate(items, 1)]
    for value, origin in chain(first, values):
        if not isinstance(value, dict | str):
            raise QuadgenError(
                f'{origin}: {dumps(value):.60} is not a record. Write it as {{"text": "..."}}.'
            )
        yield value if isinstance(value, dict) else {"text": value}, origin


def _wrapped(value: Any) -> list[Any] | None:
    if not isinstance(value, dict) or "annotations" in value or "predictions" in value:
        return None
    if any(isinstance(item, str) and (names_text(key) or key == "raw_words") for key, item in value.items()):
        return None
    arrays = [
        item
        for key, item in value.items()
        if isinstance(item, list) and (names_text(key) or key in _WRAPPERS)
    ]
    return arrays[0] if len(arrays) == 1 else None


def _values(source: Source) -> Iterator[tuple[Any, str]]:
    with source.open() as file:
        stream = _Stream(file, source)
        while stream.peek():
            if not stream.take("["):
                yield stream.value()
                continue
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
    return json.dumps(value, ensure_ascii=False)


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
    # Half an emoji, which a text cut short may end in, has no UTF-8 but does have a JSON escape.
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n")
