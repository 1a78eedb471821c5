"""JSON and JSON lines, read as one stream of values, so that a large array needs no more memory than a line."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import Source

_CHUNK = 1 << 16
_NOT_SPACE = re.compile(r"\S")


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
        return QuadgenError(f"{self.source.at(line)}: not valid JSON{start} ({cause}). Correct or remove it.")

    def _advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        rest = self.text[self.position :]
        more = self.file.read(max(_CHUNK, len(rest))) + self.file.readline()
        if more:
            self.text, self.position = rest + more, 0
        return bool(more)


def values(source: Source) -> Iterator[tuple[Any, str]]:
    """Each line's value, or each item of an array, with its origin."""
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


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def write_lines(records: Iterable[Any], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(dumps(record) + "\n" for record in records)
