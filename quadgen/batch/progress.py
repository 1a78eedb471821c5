"""A progress bar for results that come in bursts, a chunk at a time."""

import sys
import threading
from collections.abc import Generator, Iterable

from tqdm import tqdm

from quadgen.quads import Review


def progress(
    reviews: Iterable[Review], step: str, total: int | None = None, done: int = 0, quiet: bool = False
) -> Generator[Review, None, None]:
    """Pass the reviews on. Close this before printing an error, so that the bar is wiped."""
    pause = 0.5 if sys.stderr.isatty() else 60  # a log file gets a line a minute
    finished = threading.Event()
    # Left to itself, tqdm would draw as a burst begins and stay a chunk behind; so a clock draws it.
    bar = tqdm(
        desc=step,
        total=total,
        initial=done,
        unit=" reviews",
        leave=False,
        smoothing=0,
        miniters=0,
        delay=pause,
        disable=quiet,
    )

    def draw() -> None:
        while not finished.wait(pause):
            bar.update(count - bar.n)

    count = done
    clock = threading.Thread(target=draw, daemon=True)
    clock.start()
    try:
        for review in reviews:
            count += 1
            yield review
    finally:
        finished.set()
        clock.join()
        bar.close()
