"""Cut a stream of reviews into pieces of work. Sizes are in characters, which decoding time follows."""

from collections.abc import Iterable, Iterator

from quadgen.quads import Review

# About a thousand sentences: enough to keep the decoder's batches full.
FULL_CHUNK = 80_000
# So that a result, or a fault in the model, shows within seconds.
FIRST_CHUNK = 1_500
# Less than this is not worth another process.
SMALLEST_SHARE = 5_000
# Charged for every review, so that a run of empty ones fills a chunk too.
_PER_REVIEW = 10

Chunk = list[Review]


def rounds(reviews: Iterable[Review], workers: int) -> Iterator[list[Chunk]]:
    """Yield the reviews in order, as groups of at most `workers` chunks of about equal size."""
    stream = iter(reviews)
    ahead = _take(stream, workers * FULL_CHUNK)
    if _size(ahead) > SMALLEST_SHARE:
        first = _take(iter(ahead), FIRST_CHUNK)
        yield [first]
        ahead = ahead[len(first) :] or _take(stream, workers * FULL_CHUNK)
    while ahead:
        yield _share(ahead, workers)
        ahead = _take(stream, workers * FULL_CHUNK)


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
