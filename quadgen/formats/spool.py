"""Values kept in a temporary file, for work that needs two passes and flat memory."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from quadgen.files import writing_to
from quadgen.quads import Quad, Review, Span


def _as_arguments(kind: type) -> Callable[[Any], tuple[type, tuple[Any, ...]]]:
    values = attrgetter(*(field.name for field in fields(kind)))
    return lambda each: (kind, values(each))


class _Pickler(pickle.Pickler):
    """By default, a frozen dataclass looks up its fields again for each object written and read."""

    dispatch_table = {kind: _as_arguments(kind) for kind in (Span, Quad, Review)}  # noqa: RUF012


class Spool:
    """Append everything first, then read it as often as needed, one pass at a time."""

    def __init__(self, file: IO[bytes], folder: str | Path = "") -> None:
        self._file, self._folder = file, folder
        self._count = 0

    def append(self, value: Any) -> None:
        with writing_to(self._folder):
            _Pickler(self._file).dump(value)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        with writing_to(self._folder):
            self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)  # the file has no name, so it holds only what was appended


@contextmanager
def temporary_spool(folder: Path | None = None) -> Iterator[Spool]:
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield Spool(file, folder or tempfile.gettempdir())
    finally:
        with suppress(OSError):  # on a full disk, closing fails too, and would hide the first error
            file.close()
