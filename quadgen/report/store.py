"""The input, read once. Texts wait in a temporary SQLite database, and what is counted stays in arrays."""

import re
import sqlite3
import unicodedata
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quadgen.errors import QuadgenError
from quadgen.quads import Element, Quad, Review, Span, label_key
from quadgen.report.quotes import Piece, Place, excerpt, places, plain
from quadgen.text import without_half_characters
from quadgen.topics.phrases import Mention

Indexes = NDArray[np.intp]

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE reviews (id INTEGER PRIMARY KEY, row, text);
CREATE TABLE quads (
    id INTEGER PRIMARY KEY, review, confidence,
    start, stop, aspect_start, aspect_stop, opinion_start, opinion_stop
);
"""


@dataclass
class Census:
    """What became of the input's records."""

    reviews: int = 0
    with_opinion: int = 0
    no_opinion: int = 0
    repeats: int = 0  # reviews with the text of an earlier one
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    elements: set[Element] = field(default_factory=set)
    columns: dict[str, Any] = field(default_factory=dict)

    @property
    def read(self) -> int:
        """The reviews that every share is of."""
        return self.with_opinion + self.no_opinion


class Coded:
    """A column with many repeats: its distinct values, and for each item the index of its value."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._code_of: dict[Any, int] = {}
        self._codes = array("q")

    def append(self, value: Any) -> None:
        code = self._code_of.setdefault(value, len(self.values))
        if code == len(self.values):
            self.values.append(value)
        self._codes.append(code)

    def __getitem__(self, item: int) -> Any:
        return self.values[self._codes[item]]

    @property
    def codes(self) -> Indexes:
        return np.asarray(self._codes, dtype=np.intp)

    def counts(self) -> Counter[Any]:
        return Counter(dict(zip(self._code_of, np.bincount(self.codes).tolist(), strict=True)))

    def mapped(self, number_of: Mapping[Any, Any], missing: float = -1) -> NDArray[Any]:
        """For each item, the number that its value has."""
        numbers = [number_of.get(value, missing) for value in self._code_of]
        return np.array(numbers, dtype=type(missing))[self.codes]


class Example(NamedTuple):
    row: int
    pieces: tuple[Piece, ...]
    confidence: float | None


class Store:
    """Reviews that were not skipped, and their quads, each numbered from 0. `cells` has the `columns`."""

    def __init__(self, reviews: Iterable[Review], columns: Sequence[str]) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # on disk, and gone once closed
        weakref.finalize(self, self._database.close)
        self._spellings: dict[tuple[str, str], str] = {}
        self._label = cache(self._first_spelling)
        self.census = Census()
        self.cells = {column: Coded() for column in columns}
        self.categories, self.sentiments, self.mentions = Coded(), Coded(), Coded()
        self._reviews, self._merits, texts = array("q"), array("d"), Coded()
        try:
            self._database.executescript(_TABLES)
            for number, review in enumerate(reviews):
                if self._count(review):
                    self._add(review, number if review.row is None else review.row)
                    texts.append(hash(" ".join(review.text.lower().split())))
            self._database.commit()
        except sqlite3.OperationalError as error:
            raise QuadgenError(
                f"The report's temporary file failed: {error}. Set TMPDIR to a folder with free space."
            ) from error
        self.text_of_review = texts.codes
        self.review_of_quad = np.asarray(self._reviews, dtype=np.intp)
        self.merits = np.asarray(self._merits)  # as a quote; negative if the quad cannot be traced
        self.census.repeats = self.census.read - len(texts.values)

    def example(self, quad: int) -> Example:
        row, text, confidence, *edges = self._database.execute(
            "SELECT row, text, confidence, start, stop, aspect_start, aspect_stop, opinion_start, "
            "opinion_stop FROM quads JOIN reviews ON review = reviews.id WHERE quads.id = ?",
            (int(quad),),
        ).fetchone()
        return Example(row, excerpt(text, Place(*map(range, edges[::2], edges[1::2]))), confidence)

    def texts(self, limit: int) -> Iterator[str]:
        """Up to about `limit` texts, from all over the input."""
        step = self.census.read // limit + 1
        return (
            text for (text,) in self._database.execute("SELECT text FROM reviews WHERE id % ? = 0", (step,))
        )

    def _count(self, review: Review) -> bool:
        """Whether the review was read by the model, or labelled."""
        if review.pairs is not None:
            raise QuadgenError(f"{review.origin}: the report is of quads, and cannot show pairs of clauses.")
        census = self.census
        census.reviews += 1
        census.columns.update(review.fields)
        if review.quads is None:
            census.skipped[tidy(review.skipped or "")] += 1
        elif not review.quads:
            census.no_opinion += 1
        else:
            census.with_opinion += 1
            census.elements.update(*(quad.elements for quad in review.quads))
        return review.quads is not None

    def _add(self, review: Review, row: int) -> None:
        number, text = self.census.read - 1, without_half_characters(review.text)
        self._database.execute("INSERT INTO reviews VALUES (?, ?, ?)", (number, row, text))
        for column, cells in self.cells.items():
            value = review.fields.get(find_column(review.fields, column) or column)
            cells.append("" if value is None else tidy(str(value)))
        for quad, place in zip(review.quads or (), places(review), strict=True):
            edges = [edge for part in place for edge in (part.start, part.stop)]
            self._database.execute(
                f"INSERT INTO quads VALUES (?{', ?' * 8})",
                (len(self._reviews), number, quad.confidence, *edges),
            )
            self._reviews.append(number)
            self._merits.append((quad.confidence or 0) if place.passage else -1)
            self.categories.append(self._label("category", quad.category))
            self.sentiments.append(self._label("sentiment", quad.sentiment))
            self.mentions.append(_mention(quad, text, place.passage))

    def _first_spelling(self, element: str, label: str | None) -> str:
        """The first spelling of a label stands for the others."""
        label = tidy(label or "")
        return self._spellings.setdefault((element, label_key(label)), _readable(label))


def find_column(fields: Mapping[str, Any], name: str) -> str | None:
    if name in fields:
        return name
    return next((column for column in fields if tidy(column).lower() == tidy(name).lower()), None)


@lru_cache(maxsize=4096)
def tidy(name: str) -> str:
    """A label, a term or a cell as the page shows it."""
    return without_half_characters(unicodedata.normalize("NFC", " ".join(name.split())))


def _mention(quad: Quad, text: str, passage: range) -> Mention:
    sentence = "" if quad.opinion else tidy(plain(text[passage.start : passage.stop]))
    return Mention(_term(quad.aspect), _term(quad.opinion), sentence)


def _term(span: Span | None) -> str:
    return tidy(plain(span.text)) if span else ""


def _readable(label: str) -> str:
    """A benchmark's code, such as `FOOD#STYLE_OPTIONS`, as words."""
    return label_key(label).replace("_", " ") if re.fullmatch(r"\w+#\w+", label) else label
