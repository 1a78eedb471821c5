"""The results so far, in a file beside the output, from which a stopped run goes on."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from quadgen import resuming
from quadgen.errors import QuadgenError
from quadgen.files import remove_partials
from quadgen.formats import from_record, to_record
from quadgen.quads import Review

_HEADING = "unfinished quadgen run"


class Journal:
    """JSON lines: first what the results depend on, then one record a review, without its fields."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.partial")
        self._output = output

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs off this output, and remove what a killed one left of it."""
        busy = f"Another run is writing {self._output}. Wait for it, or give this output another name."
        with resuming.locked(self.path.with_name(f".{self._output.name}.lock"), busy):
            remove_partials(self._output)
            yield

    def has_results(self) -> bool:
        """Whether starting afresh would lose anything: all but a heading, whole or torn, counts."""
        if not self.path.exists():
            return False
        with self.path.open("rb") as file:
            opening = f'{{"{_HEADING}"'.encode()
            return not opening.startswith(file.readline()[: len(opening)]) or bool(file.read(1))

    def start(self, run: Mapping[str, Any]) -> None:
        self.path.write_bytes(_line({_HEADING: run}))

    def resume(self, run: Mapping[str, Any]) -> int:
        """Check that this is the same run, drop a torn end, and count the reviews that are done."""
        with self.path.open("rb+") as file:
            self._refuse_changes(_parse(file.readline()).get(_HEADING), run)
            done, end = 0, file.tell()
            for line in file:
                if not _parse(line):
                    break
                done, end = done + 1, end + len(line)
            file.truncate(end)
        return done

    def extend(self, results: Iterable[Review]) -> None:
        with self.path.open("ab") as file:
            for result in results:
                file.write(_line(to_record(replace(result, fields={}))))
                file.flush()

    def results(self, reviews: Iterable[Review]) -> Iterator[Review]:
        """The input's reviews with their results. Fields come from the input, as JSON would retype them."""
        with self.path.open("rb") as file:
            file.readline()
            for review, line in zip(reviews, file, strict=True):
                result = from_record(json.loads(line), str(self.path))
                yield replace(review, quads=result.quads, pairs=result.pairs, skipped=result.skipped)

    def _refuse_changes(self, before: Mapping[str, Any] | None, now: Mapping[str, Any]) -> None:
        if before is None:
            raise QuadgenError(f"{self.path} is not from a run of quadgen. Move it away to start afresh.")
        if changed := resuming.changes(before, now):
            changes = (
                f"{name} has changed" + (f" (it was {was})" if name.startswith("--") else "")
                for name, was in changed.items()
            )
            raise QuadgenError(
                f"Cannot resume {self._output}: {' and '.join(changes)}. "
                f"Go back to what the run began with, or delete {self.path} to start afresh."
            )


def _line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _parse(line: bytes) -> dict[str, Any]:
    """The record on a line, or an empty one if a kill, a full disk or a power cut has torn it."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if line.endswith(b"\n") and isinstance(record, dict) else {}
