"""Values kept in a temporary file, for work that needs two passes and flat memory."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


class Spool:
    """Append everything first, then read it as often as needed, one pass at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._count = 0

    def append(self, value: Any) -> None:
        pickle.dump(value, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)  # the file has no name, so it holds only what was appended


@contextmanager
def temporary_spool(folder: Path | None = None) -> Iterator[Spool]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(file)
