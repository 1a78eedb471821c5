"""Plain text: a review a line."""

from collections.abc import Iterator

from quadgen.formats.source import Source
from quadgen.quads import Review


def read(source: Source) -> Iterator[Review]:
    """Blank lines count too, so that results line up with the file; those at its end do not."""
    pending: list[Review] = []
    with source.open() as file:
        for number, line in enumerate(file, 1):
            pending.append(Review(line.rstrip(), origin=source.at(number)))
            if line.strip():
                yield from pending
                pending.clear()
