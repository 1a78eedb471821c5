"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quadgen.errors import QuadgenError


@contextmanager
def writing_to(path: str | Path) -> Iterator[None]:
    """The system does not say which file a full disk has stopped, so name it."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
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
        partial.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, partial)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Clear away what killed writes of `path` have left."""
    path = path.resolve()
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
