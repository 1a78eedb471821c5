"""The input, read to its end before any work starts.

A malformed last row is thus reported at once, the time left is known, and a change to the file
during the run cannot reach the results.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from quadgen.batch.progress import progress
from quadgen.formats.spool import Spool, temporary_spool
from quadgen.quads import Review


@dataclass(frozen=True)
class Checked:
    _spool: Spool
    count: int
    # Of what was read, not of a file: it serves for a pipe, and follows --text-column and --encoding.
    digest: str

    def __iter__(self) -> Iterator[Review]:
        return iter(self._spool)


@contextmanager
def checked(reviews: Iterable[Review], folder: Path | None = None) -> Iterator[Checked]:
    """Keep the reviews in a nameless temporary file in `folder`."""
    with temporary_spool(folder) as spool, closing(progress(reviews, "Checking")) as reviews:
        count, digest = 0, hashlib.sha256()
        for review in reviews:
            spool.append(review)
            digest.update(ascii((review.text, dict(review.fields), review.whole)).encode())
            count += 1
        yield Checked(spool, count, digest.hexdigest())
