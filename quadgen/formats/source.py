"""An input file that can be read more than once, and that names itself in messages."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from quadgen.errors import QuadgenError

_HEAD_LINES = 200


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    name: str
    encoding: str = "utf-8"

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def at(self, number: int, unit: str = "line") -> str:
        return f"{self.name}, {unit} {number}"

    def empty(self) -> QuadgenError:
        return QuadgenError(f"{self.name} is empty. Check the step that made it.")

    def begins_with(self, *marks: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(8).startswith(marks)

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[IO[str]]:
        try:
            codec = codecs.lookup(self.encoding).name
            file = self.path.open(encoding="utf-8-sig" if codec == "utf-8" else codec, newline=newline)
        except LookupError as error:
            raise QuadgenError(
                f"There is no encoding {self.encoding!r}. Common ones are utf-8, cp1252 and utf-16."
            ) from error
        with file:
            try:
                yield file
            except UnicodeError as error:
                raise QuadgenError(
                    f"{self.at(self._undecodable_line())}: the text is not {self.encoding}. Save the file "
                    "as UTF-8, or name its encoding: --encoding cp1252 for a CSV from Excel on Windows, "
                    '--encoding utf-16 for its "Unicode Text".'
                ) from error

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each line that is not blank, with its origin."""
        with self.open() as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield line.rstrip("\n"), self.at(number)

    def head(self) -> list[str]:
        """The first lines, from which a format is recognised."""
        return [line for line, _ in islice(self.lines(), _HEAD_LINES)]

    def _undecodable_line(self) -> int:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        number = 1
        with self.path.open("rb") as file:
            try:
                for line in file:
                    number += decoder.decode(line).count("\n")
            except UnicodeError:
                pass
        return number


@contextmanager
def opened(source: str | Path, encoding: str) -> Iterator[Source]:
    """A path, or "-" for standard input. What comes through a pipe is first copied to a temporary file."""
    path = Path(source)
    if source != "-" and path.is_file():
        yield Source(path, str(source), encoding)
        return
    if source != "-" and path.is_dir():
        raise QuadgenError(f"{source} is a folder. Name a file in it.")
    if source != "-" and not path.exists():
        raise QuadgenError(f"{source}: no such file.")
    with tempfile.TemporaryDirectory(prefix="quadgen-") as folder:
        copy = Path(folder, f"input{path.suffix}")
        with copy.open("wb") as target:
            if source == "-":
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield Source(copy, "standard input" if source == "-" else str(source), encoding)
