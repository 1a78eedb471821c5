"""Predict on every core: a process of one thread for each, which beats one process of many threads."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Self

from quadgen.batch import machine
from quadgen.batch.chunks import Chunk, Pace, rounds
from quadgen.batch.process import ExtractorProcess
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.adapter import Adapter
from quadgen.quads import Review

if TYPE_CHECKING:
    from quadgen.extractor import Extractor

Precision = Literal["auto", "fp32", "bf16", "int8"]


class Workers:
    """`Extractor.predict` for a stream of any length: in worker processes on a CPU, in this one on a GPU.

    Processes start as work arrives for them. They import the main script anew, so it needs the
    usual `if __name__ == "__main__":`.
    """

    def __init__(
        self,
        model: str | Path = hub.BUILT_IN,
        count: int | None = None,
        precision: Precision = "auto",
        device: str | None = None,
    ) -> None:
        self.folder = model_folder.resolve(model)
        model_folder.read_settings(self.folder)  # a wrong folder is refused before any work
        self.precision = precision
        self.device = device or machine.default_device()
        # An adapter's base is fetched here, once, and is what takes the memory.
        weights = adapter.base_folder() if (adapter := Adapter.find(self.folder)) else self.folder
        self.count = (count or machine.default_workers(weights)) if self.device == "cpu" else 1
        self._pace = Pace()

    def __enter__(self) -> Self:
        # Nothing is sent on this pipe. Workers stop when it closes, as it does even if we are killed.
        self._workers_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._threads = ThreadPoolExecutor(self.count)
        self._processes: dict[int, ExtractorProcess] = {}  # by the thread that feeds it
        return self

    def __exit__(self, *error: object) -> None:
        self._lifeline.close()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.close()
        self._workers_end.close()

    def predict(self, reviews: Iterable[Review], **options: Any) -> Iterator[Review]:
        """Yield one result for each review, in order, reading only a few chunks ahead."""
        chunks = chain.from_iterable(
            rounds(reviews, self.count, self._pace if self.device == "cpu" else None)
        )
        if self.device == "cpu":
            yield from self._predict_in_workers(chunks, options)
        else:
            for chunk in chunks:
                yield from self._own_extractor.predict(chunk, **options)

    def _predict_in_workers(self, chunks: Iterable[Chunk], options: dict[str, Any]) -> Iterator[Review]:
        pending: deque[Future[Chunk]] = deque()
        for chunk in chunks:
            pending.append(self._threads.submit(self._hand_over, chunk, options))
            if len(pending) > 2 * self.count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    def _hand_over(self, chunk: Chunk, options: dict[str, Any]) -> Chunk:
        thread = threading.get_ident()
        if thread not in self._processes:
            load = partial(load_extractor, self.folder, self.precision, "cpu")
            self._processes[thread] = ExtractorProcess(load, self._workers_end)
            return self._processes[thread].predict(chunk, options)  # untimed, as it loads the model too
        started = monotonic()
        results = self._processes[thread].predict(chunk, options)
        self._pace.record(chunk, monotonic() - started)
        return results

    @cached_property
    def _own_extractor(self) -> "Extractor":
        return load_extractor(self.folder, self.precision, self.device)


def load_extractor(folder: Path, precision: Precision, device: str) -> "Extractor":
    from quadgen.extractor import Extractor

    return Extractor.from_pretrained(folder, device=device, precision=precision)
