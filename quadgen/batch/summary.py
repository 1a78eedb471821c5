"""What a run found, for its closing message."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from quadgen.quads import Review


@dataclass
class Summary:
    reviews: int = 0
    quads: int = 0
    noun: str = "quad"
    without_opinion: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def counting(self, results: Iterable[Review]) -> Iterator[Review]:
        for result in results:
            self.reviews += 1
            self.quads += len(result.labels or ())
            self.without_opinion += result.labels == []
            if result.pairs is not None:
                self.noun = "pair"
            if result.skipped:
                self.skipped[result.skipped] += 1
            yield result

    def __str__(self) -> str:
        totals = (
            f"{_count(self.reviews, 'review')}, {_count(self.quads, self.noun)}; "
            f"{self.without_opinion:,} with no {self.noun}, {self.skipped.total():,} skipped."
        )
        causes = (f"  {count:,} skipped: {cause}" for cause, count in self.skipped.most_common())
        return "\n".join([totals, *causes])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
