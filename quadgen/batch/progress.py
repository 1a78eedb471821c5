"""What a run tells the user: a bar for results that come in bursts, and the closing counts."""

import logging
import sys
import threading
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from time import monotonic

from tqdm import tqdm

from quadgen.models.hub import FAST
from quadgen.quads import Review

logger = logging.getLogger(__name__)

_LONG_RUN_SECONDS = 30 * 60
_SECONDS_TO_JUDGE = 60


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


def suggesting_fast(results: Iterable[Review], total: int) -> Iterator[Review]:
    """Pass the results on, and say once that there is a quicker model if the run will be long."""
    started = previous = monotonic()
    said = False
    for done, result in enumerate(results):
        now = monotonic()
        # The pace is judged at the end of a burst, which shows as a wait for the next result.
        if not said and done and now - previous > 1 and previous - started > _SECONDS_TO_JUDGE:
            seconds = (previous - started) * total / done
            if said := seconds > _LONG_RUN_SECONDS:
                with tqdm.external_write_mode(sys.stderr):
                    logger.info(
                        f"This will take about {seconds / 60:,.0f} minutes. --model {FAST} is about three "
                        "times as quick, and a little less accurate."
                    )
        previous = now
        yield result


@dataclass
class Summary:
    reviews: int = 0
    quads: int = 0
    noun: str = "quad"
    without_opinion: int = 0
    empty: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def counting(self, results: Iterable[Review]) -> Iterator[Review]:
        for result in results:
            self.reviews += 1
            self.quads += len(result.labels or ())
            if result.labels == [] and result.text.strip():
                self.without_opinion += 1
            elif result.labels == []:
                self.empty += 1
            if result.pairs is not None:
                self.noun = "pair"
            if result.skipped:
                self.skipped[result.skipped] += 1
            yield result

    def __str__(self) -> str:
        totals = (
            f"{_count(self.reviews, 'review')}, {_count(self.quads, self.noun)}; "
            f"{self.without_opinion:,} with no {self.noun}, {self.empty:,} empty, "
            f"{self.skipped.total():,} skipped."
        )
        causes = (f"  {count:,} skipped: {cause}" for cause, count in self.skipped.most_common())
        return "\n".join([totals, *causes])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
