"""An extractor of one thread in a process of its own.

It has a pipe to itself, so that its death always shows as the pipe's end. The workers of a
ProcessPoolExecutor, and of loky's, share one, and a death in the middle of a reply hangs that pool for ever.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from quadgen.batch.chunks import Chunk
from quadgen.errors import QuadgenError
from quadgen.t5.allocator import tune_allocator

if TYPE_CHECKING:
    from quadgen.extractor import Extractor

Reply = tuple[Chunk, str]  # the results, and the precision that gave them


class ExtractorProcess:
    def __init__(self, load: Callable[[], "Extractor"], lifeline: Connection) -> None:
        """The process ends at once, even in the middle of a chunk, when the far end of `lifeline` closes."""
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            context = multiprocessing.get_context("spawn")
            self._process = context.Process(target=_serve, args=(load, theirs, lifeline), daemon=True)
            self._process.start()

    def predict(self, chunk: Chunk, options: dict[str, Any]) -> Reply:
        try:
            self._pipe.send((chunk, options))
            reply = self._pipe.recv()
        except (EOFError, OSError) as error:
            self._process.join()
            raise QuadgenError(
                f"A worker process died with status {self._process.exitcode}. Unless it gave a reason above, "
                "memory has most likely run out: free some, or use fewer --workers."
            ) from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(load: Callable[[], "Extractor"], pipe: Connection, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threading.Thread(target=_exit_with, args=(lifeline,), daemon=True).start()
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    if torch := sys.modules.get("torch"):  # the main script imported it, before the line above
        torch.set_num_threads(1)
    tune_allocator()

    @cache
    def extractor() -> "Extractor":
        gc.disable()  # or collections would go through all of torch's objects again and again
        try:
            return load()
        finally:
            gc.freeze()
            gc.enable()

    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            pipe.send(_reply(extractor, *pipe.recv()))


def _reply(extractor: Callable[[], "Extractor"], chunk: Chunk, options: dict[str, Any]) -> Reply | Exception:
    try:
        return extractor().predict(chunk, **options), extractor().precision
    except (QuadgenError, OSError) as error:
        return error


def _exit_with(lifeline: Connection) -> None:
    wait([lifeline])
    os._exit(0)
