"""Cut a stream of reviews into pieces of work. Sizes are in characters, which decoding time follows."""

from collections.abc import Iterable, Iterator
from itertools import chain

from quadgen.quads import Review

# About a thousand sentences: enough to keep the decoder's batches full.
FULL_CHUNK = 80_000
# So that a result, or a fault in the model, shows within seconds.
FIRST_CHUNK = 1_500
# Less than this is not worth another process.
SMALLEST_SHARE = 3_000
# A chunk ends in a few half-empty steps, so shorter ones would cost speed.
CHUNK_SECONDS = 4
# Charged for every review, so that a run of empty ones fills a chunk too.
_PER_REVIEW = 10

Chunk = list[Review]


class Pace:
    """Sizes chunks so that results come, and are saved, every few seconds on any model and machine."""

    def __init__(self) -> None:
        self.size = SMALLEST_SHARE

    def record(self, chunk: Chunk, seconds: float) -> None:
        fitting = int(_size(chunk) * CHUNK_SECONDS / max(seconds, 1e-3))
        self.size = min(max(fitting, SMALLEST_SHARE), FULL_CHUNK)


def rounds(reviews: Iterable[Review], workers: int, pace: Pace | None = None) -> Iterator[list[Chunk]]:
    """Yield the reviews in order, as groups of at most `workers` chunks of about equal size."""
    stream = iter(reviews)

    def take_round() -> Chunk:
        return _take(stream, workers * (pace.size if pace else FULL_CHUNK))

    ahead = take_round()
    if _size(ahead) > SMALLEST_SHARE:
        first = _take(iter(ahead), FIRST_CHUNK)
        yield [first]
        ahead = ahead[len(first) :] or take_round()
    while ahead:
        yield _share(ahead, workers)
        ahead = take_round()


def read_ahead(reviews: Iterable[Review], size: int) -> tuple[Iterator[Review], bool]:
    """The same reviews, and whether they come to so many characters."""
    stream = iter(reviews)
    ahead = _take(stream, size)
    return chain(ahead, stream), _size(ahead) >= size


def _share(reviews: Chunk, workers: int) -> list[Chunk]:
    left = _size(reviews)
    stream = iter(reviews)
    chunks = []
    for shares_left in range(max(1, min(workers, left // SMALLEST_SHARE)), 0, -1):
        if chunk := _take(stream, left / shares_left):
            chunks.append(chunk)
            left -= _size(chunk)
    return chunks


def _take(stream: Iterator[Review], size: float) -> Chunk:
    taken = []
    for review in stream:
        taken.append(review)
        size -= _size([review])
        if size <= 0:
            break
    return taken


def _size(reviews: Chunk) -> int:
    return sum(len(review.text) + _PER_REVIEW for review in reviews)
