"""The most praised and most criticised aspects, each with its opinion words, each word with its quotes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from quadgen.report.quotes import Piece, excerpt
from quadgen.report.sentiments import CRITICISED, PRAISED, Sentiment
from quadgen.report.store import Store

# How far to look for quotes that differ from each other.
_CANDIDATES = 20


class Depth(NamedTuple):
    aspects: int
    words: int
    quotes: int


FULL = Depth(aspects=8, words=6, quotes=3)
BRIEF = Depth(aspects=5, words=3, quotes=2)


@dataclass(frozen=True, slots=True)
class Quote:
    pieces: tuple[Piece, ...]
    row: int
    value: str


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    count: int
    quotes: list[Quote]


@dataclass(frozen=True, slots=True)
class Aspect:
    name: str
    implicit: bool
    count: int
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Ranking:
    title: str
    sentiment: int
    aspects: list[Aspect]

    @property
    def takes_sides(self) -> bool:
        return self.title in (PRAISED, CRITICISED)


def rank(store: Store, sentiments: Sequence[Sentiment], depth: Depth, **scope: int) -> list[Ranking]:
    """Praise, criticism and then each other sentiment, among the opinions in `scope`."""
    rankings = []
    for position, sentiment in enumerate(sentiments):
        where = scope | {"ranking": position}
        aspects = [
            Aspect(
                name,
                bool(implicit),
                count,
                _words(store, {**where, "implicit": implicit, "subject": key}, depth),
            )
            for implicit, key, name, count in store.subjects(where, depth.aspects)
        ]
        if aspects:
            rankings.append(Ranking(sentiment.ranking, position, aspects))
    return sorted(rankings, key=lambda ranking: not ranking.takes_sides)


def _words(store: Store, where: Mapping[str, Any], depth: Depth) -> list[Word]:
    # Words that people wrote say more than "implied", so they come first.
    words = sorted(store.words(where, depth.words), key=lambda found: not found[0])
    return [Word(word, count, _quotes(store, {**where, "word": word}, depth.quotes)) for word, count in words]


def _quotes(store: Store, where: Mapping[str, Any], limit: int) -> list[Quote]:
    quotes: dict[tuple[Piece, ...], Quote] = {}
    for example in store.examples(where, _CANDIDATES):
        pieces = excerpt(example.text, example.aspect, example.opinion)
        quotes.setdefault(pieces, Quote(pieces, example.row, example.value))
        if len(quotes) == limit:
            break
    return list(quotes.values())
