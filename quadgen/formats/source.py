"""Input files that can be read more than once and name themselves in messages, and how to read them."""

import codecs
import gzip
import logging
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

from quadgen.errors import QuadgenError
from quadgen.files import writing_to
from quadgen.quads import Review

logger = logging.getLogger(__name__)

Row = tuple[dict[str, Any], str]  # the cells by column name, and their origin
BAD_ROW = "bad row: "
_BAD_ROWS_SHOWN = 5
_T = TypeVar("_T")
_HEAD_LINES = 200
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SUFFIXES = tuple(".csv .tsv .txt .json .jsonl .ndjson .parquet .xlsx .xlsm .xlsb .xls .ods .xml".split())  # noqa: SIM905


@dataclass(frozen=True, slots=True)
class BadRow:
    """What a reader gives in place of a row that it cannot make out."""

    origin: str
    cause: str
    remedy: str

    @property
    def review(self) -> Review:
        return Review("", fields={"bad_row": self.origin}, skipped=BAD_ROW + self.cause, origin=self.origin)


@dataclass(frozen=True, slots=True)
class ReadOptions:
    labels: Literal["ignored", "optional", "required"]
    split: str
    text_column: str | Sequence[str] | None = None
    encoding: str = "utf-8"
    header: bool = True
    skip_bad_rows: bool = False

    @property
    def columns(self) -> list[str]:
        names = [self.text_column] if isinstance(self.text_column, str) else self.text_column or ()
        return list(dict.fromkeys(filter(None, names)))

    def screened(self, rows: Iterable[_T]) -> Iterator[_T]:
        """Stop at a bad row, unless the user has asked to go on."""
        count = 0
        for row in rows:
            if isinstance(row, BadRow):
                if not self.skip_bad_rows:
                    raise QuadgenError(f"{row.origin}: {row.cause}. {row.remedy}, or add --skip-bad-rows.")
                if (count := count + 1) <= _BAD_ROWS_SHOWN:
                    logger.warning("%s is skipped: %s.", row.origin, row.cause)
            yield row
        if count > _BAD_ROWS_SHOWN:
            logger.warning('Bad rows skipped: %s. The field "bad_row" gives the line of each.', f"{count:,}")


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
            file = self.path.open(encoding=self._codec(), newline=newline)
        except LookupError as error:
            raise QuadgenError(
                f"There is no encoding {self.encoding!r}. Common ones are utf-8, cp1252 and utf-16."
            ) from error
        with file:
            try:
                yield file
            except UnicodeError as error:
                raise QuadgenError(
                    f"{self.at(self._undecodable_line())}: the text is not {self._codec()}. Save the file "
                    "as UTF-8, or name its encoding: --encoding cp1252 for a CSV from Excel on Windows."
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

    def _codec(self) -> str:
        """A byte-order mark names the encoding."""
        return next((codec for mark, codec in _MARKS.items() if self.begins_with(mark)), self.encoding)

    def _undecodable_line(self) -> int:
        decoder = codecs.getincrementaldecoder(self._codec())()
        number = 1
        with self.path.open("rb") as file:
            try:
                for line in file:
                    number += decoder.decode(line).count("\n")
            except UnicodeError:
                pass
        return number


def input_files(source: Any) -> list[Path]:
    """The files behind a path, a folder or a list of them. Standard input is `Path("-")`."""
    if isinstance(source, list | tuple):
        return [file for each in source for file in input_files(each)]
    if not isinstance(source, str | Path):
        return []
    if not (folder := Path(source)).is_dir():
        return [folder]
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and path.is_file()
        # Hidden files, Spark's bookkeeping and Excel's lock files.
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]


@contextmanager
def opened(source: str | Path, encoding: str) -> Iterator[Source]:
    """A path, or "-" for standard input. A pipe or a .gz file is first copied to a temporary file."""
    path, is_stdin = Path(source), source == "-"
    name, is_packed = "standard input" if is_stdin else str(source), path.suffix.lower() == ".gz"
    if not is_stdin and path.is_dir():
        raise QuadgenError(f"{source} is a folder. Name a file in it.")
    if not is_stdin and not path.exists():
        raise QuadgenError(f"{source}: no such file.")
    if not is_stdin and not is_packed and path.is_file():
        yield Source(path, name, encoding)
        return
    with tempfile.TemporaryDirectory(prefix="quadgen-") as folder:
        copy = Path(folder, path.stem if is_packed else path.name)
        with writing_to(tempfile.gettempdir()), ExitStack() as stack:
            opener: Any = gzip.open if is_packed else open
            stream = sys.stdin.buffer if is_stdin else stack.enter_context(opener(path, "rb"))
            try:
                shutil.copyfileobj(stream, stack.enter_context(copy.open("wb")))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise QuadgenError(f"{name} is not a whole gzip file ({error}). Get it again.") from error
        yield Source(copy, name, encoding)
