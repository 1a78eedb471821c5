"""What every run that can be stopped and resumed needs: a lock, and a check that nothing changed."""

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
