"""What every run that can be stopped and resumed needs: a lock, a check that nothing changed, and tidying."""

import glob
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from quadgen.errors import QuadgenError


@contextmanager
def locked(lock_file: Path, if_held: str) -> Iterator[None]:
    """Keep other runs out. The system frees the lock of a run that is killed."""
    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise QuadgenError(if_held) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release, and not before
            lock_file.unlink()
        lock.release()


def changes(stored: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """What differs between a stored run and this one, each with its stored value."""
    stored, now = json.loads(json.dumps([stored, now]))  # as stored, a tuple is a list
    return {name: stored.get(name) for name in now | stored if stored.get(name) != now.get(name)}


def remove_killed_writes(*paths: Path) -> None:
    """Remove what `files.atomic_path` leaves beside these files if its process is killed."""
    for path in paths:
        for partial in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
            partial.unlink(missing_ok=True)
