"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import errno
import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quadgen.errors import QuadgenError, cause

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FREE_SPACE = "Free some space."


@contextmanager
def writing_to(place: str | Path, remedy: str = _FREE_SPACE) -> Iterator[None]:
    """The system does not say which file or folder a failed write was for, so name it."""
    try:
        yield
    except QuadgenError:
        raise
    except Exception as error:
        failure = _unwrapped(error)
        if isinstance(failure, OSError) and failure.errno:
            # A hidden file that stands in for the place, such as its partial copy, means nothing to a user.
            if not failure.filename or Path(str(failure.filename)).name.startswith(f".{Path(place).name}."):
                failure.filename = str(place)
            if failure.errno in _NO_ROOM:
                where = f"{'in' if Path(failure.filename).is_dir() else 'for'} {failure.filename}"
                raise QuadgenError(f"There is no room {where} ({failure.strerror}). {remedy}") from error
        if failure is error:
            raise
        raise failure from None


def _unwrapped(error: Exception) -> BaseException:
    """What stopped a write. torch hides it behind a RuntimeError, and Rust libraries give only its number."""
    if isinstance(error, RuntimeError) and isinstance(error.__context__, OSError | KeyboardInterrupt):
        return error.__context__
    if found := re.search(r"\(os error (\d+)\)", str(error)):
        number = int(found[1])
        return OSError(number, cause(error), None, number)  # Windows reads the last, and others the first
    return error


@contextmanager
def atomic_path(path: str | Path, if_full: str = _FREE_SPACE) -> Iterator[Path]:
    """Yield a path to write a file at, which takes the place of `path` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise QuadgenError(f"{path} is a folder. Give the output a file name.")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/null, must not be replaced
        return
    path = path.resolve()  # a link keeps pointing at the file
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with writing_to(path, if_full):
            partial.touch(exist_ok=False)
            if path.exists():
                shutil.copymode(path, partial)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(*paths: Path) -> None:
    """Remove what `atomic_path` leaves beside these files if its process is killed."""
    for path in map(Path.resolve, paths):
        for partial in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
            partial.unlink(missing_ok=True)


def refuse_overwrite(output: str | Path | None, *inputs: str | Path | None) -> None:
    """Raise if `output` is one of `inputs` under any name. An input of "-" is standard input."""
    if output is None or not Path(output).is_file():
        return
    for source in filter(None, inputs):
        path = Path("/dev/stdin" if str(source) == "-" else source)
        if path.exists() and path.samefile(output):
            raise QuadgenError(f"{output} is also an input, and would be lost. Give the output another name.")
