"""Share one input among the processes of `accelerate launch`, a GPU each.

The first rank alone reads and writes. It deals out a chunk to every rank and gathers the results,
so the output and its journal are those of a single process, and the ranks need no shared disk.
"""

import os
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from quadgen.batch import machine
from quadgen.batch.chunks import Chunk, rounds
from quadgen.batch.workers import Precision, load_extractor
from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.quads import Review

if TYPE_CHECKING:
    from quadgen.extractor import Extractor

# The other ranks wait while the first checks a large input or writes a large output.
_PATIENCE = timedelta(hours=12)

_Round = tuple[list[Chunk], dict[str, Any]]


def launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


class Ranks:
    """On the first rank, the same as `Workers`. Every other rank calls `serve`."""

    def __init__(self, model: str | Path, precision: Precision = "auto", device: str | None = None) -> None:
        self.folder = model_folder.resolve(model)
        model_folder.read_settings(self.folder)  # a wrong folder is refused before any work
        self.precision = precision
        wants_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
        self.device = "cpu" if wants_cpu else device or machine.default_device()
        self._on_cpu = self.device == "cpu"

    def __enter__(self) -> Self:
        from accelerate import PartialState

        self._state = PartialState(cpu=self._on_cpu, timeout=_PATIENCE)
        self._in_step = True
        return self

    def __exit__(self, *error: object) -> None:
        # After a failure in mid-round no message could arrive; the launcher stops the other ranks.
        if self._in_step:
            if self.is_first:
                _broadcast(None)
            self._state.destroy_process_group()

    @property
    def is_first(self) -> bool:
        return self._state.is_main_process

    def predict(self, reviews: Iterable[Review], **options: Any) -> Iterator[Review]:
        for chunks in rounds(reviews, self._state.num_processes):
            _broadcast((chunks, options))
            for share in self._work(chunks, options):
                if isinstance(share, QuadgenError):
                    raise share
                yield from share

    def precision_used(self) -> str:
        return self._extractor.precision

    def serve(self) -> None:
        """Do this rank's share of each round until the first rank has finished."""
        while work := _broadcast(None):
            self._work(*work)

    def _work(self, chunks: list[Chunk], options: dict[str, Any]) -> list[Chunk | QuadgenError]:
        from accelerate.utils import gather_object

        self._in_step = False
        rank = self._state.process_index
        share: Chunk | QuadgenError
        try:
            # Every rank loads during the first round, even if that has no chunk for it.
            share = self._extractor.predict(chunks[rank] if rank < len(chunks) else [], **options)
        except QuadgenError as error:
            share = error  # for the first rank to report, once
        shares = gather_object([share])
        self._in_step = True
        return shares

    @cached_property
    def _extractor(self) -> "Extractor":
        return load_extractor(self.folder, self.precision, "cpu" if self._on_cpu else str(self._state.device))


def _broadcast(work: _Round | None) -> _Round | None:
    """What the first rank passed, on every rank."""
    from accelerate.utils import broadcast_object_list

    return broadcast_object_list([work])[0]
