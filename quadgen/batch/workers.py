"""Predict in several processes of one thread each.

On a CPU they beat one process of many threads. On a GPU, one process's Python could not keep it busy.
"""

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Self

from quadgen.batch import machine
from quadgen.batch.chunks import Chunk, Pace, read_ahead, rounds
from quadgen.batch.process import ExtractorProcess
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.adapter import Adapter
from quadgen.quads import Review

if TYPE_CHECKING:
    from quadgen.extractor import Extractor

Precision = Literal["auto", "fp32", "bf16", "int8"]

# In characters: an estimate of what one process does on a GPU in the time that others take to start.
_WORTH_SHARING_A_GPU = 1_000_000


class Workers:
    """`Extractor.predict` for a stream of any length.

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
        self.count = machine.worker_count(weights, self.device, count)
        self._pace = Pace()
        self._precision_used: str | None = None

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
        if self.device != "cpu" and not self._processes:
            reviews, is_long = (
                read_ahead(reviews, _WORTH_SHARING_A_GPU) if self.count > 1 else (reviews, False)
            )
            if not is_long:
                for chunk in chain.from_iterable(rounds(reviews, 1)):
                    self._precision_used = self._own_extractor.precision
                    yield from self._own_extractor.predict(chunk, **options)
                return
        pending: deque[Future[Chunk]] = deque()
        for chunk in chain.from_iterable(rounds(reviews, self.count, self._pace)):
            pending.append(self._threads.submit(self._hand_over, chunk, options))
            if len(pending) > 2 * self.count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    def precision_used(self) -> str:
        """What `auto` stands for here. Before the first result, it takes loading the model to learn that."""
        if self._precision_used is None:
            if self.device != "cpu" and self.count == 1:
                return self._own_extractor.precision
            self._threads.submit(self._hand_over, [], {}).result()
        return str(self._precision_used)

    def _hand_over(self, chunk: Chunk, options: dict[str, Any]) -> Chunk:
        thread, started = threading.get_ident(), monotonic()
        if is_new := thread not in self._processes:
            self._processes[thread] = ExtractorProcess(self._loader(), self._workers_end)
        results, self._precision_used = self._processes[thread].predict(chunk, options)
        if not is_new:  # which loads the model too
            self._pace.record(chunk, monotonic() - started)
        return results

    def _loader(self) -> Callable[[], "Extractor"]:
        return partial(load_extractor, self.folder, self.precision, self.device)

    @cached_property
    def _own_extractor(self) -> "Extractor":
        return self._loader()()


def load_extractor(folder: Path, precision: Precision, device: str) -> "Extractor":
    from quadgen.extractor import Extractor

    return Extractor.from_pretrained(folder, device=device, precision=precision)
