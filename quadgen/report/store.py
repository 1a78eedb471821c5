"""Every opinion of a file in a temporary SQLite database, for exact counts in little memory."""

import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from quadgen.quads import Quad, Review, Span, label_key

_SHORT_REVIEW = 200

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE reviews (id INTEGER PRIMARY KEY, row, text, value);
CREATE TABLE quads (
    review, value, category, sentiment, merit, implicit, subject, spelling, word,
    aspect, aspect_start, aspect_end, opinion, opinion_start, opinion_end
);
"""
_RANKED = "ranking, implicit, subject, word, merit DESC, quad, spelling"
# `opinions` is `quads` with each label replaced by its place on the page.
_ARRANGE = f"""
CREATE TABLE opinions AS SELECT
    rowid AS quad, group_of(value) AS grp, category_of(category) AS category,
    sentiment_of(sentiment) AS sentiment, ranking_of(sentiment) AS ranking,
    implicit, subject, spelling, word, merit
FROM quads;
CREATE INDEX overall ON opinions ({_RANKED});
CREATE INDEX by_category ON opinions (category, {_RANKED});
CREATE INDEX by_group ON opinions (grp, {_RANKED});
"""


class Example(NamedTuple):
    row: int
    text: str
    value: str
    aspect: Span | None
    opinion: Span | None


class Store:
    """Add all the reviews, call `arrange`, then ask. Each `where` gives values for columns of `opinions`."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # on disk, and gone once closed
        self._database.executescript(_TABLES)
        self._spellings: dict[tuple[str, str], str] = {}
        self._label = cache(self._first_spelling)
        self.categories: Counter[str] = Counter()
        self.sentiments: Counter[str] = Counter()

    def close(self) -> None:
        self._database.close()

    def add(self, number: int, review: Review, value: str) -> None:
        """Keep a review that has quads, with its `value` in the column that is compared."""
        row = number if review.row is None else review.row
        self._database.execute(
            "INSERT INTO reviews VALUES (?, ?, ?, ?)", (number, row, _encodable(review.text), value)
        )
        self._database.executemany(
            f"INSERT INTO quads VALUES (?{', ?' * 14})",
            [(number, value, *self._columns(quad, review)) for quad in review.quads or ()],
        )

    def _columns(self, quad: Quad, review: Review) -> tuple[Any, ...]:
        category, sentiment = self._label("category", quad.category), self._label("sentiment", quad.sentiment)
        self.categories[category] += 1
        self.sentiments[sentiment] += 1
        # An opinion that names no aspect is about its category.
        spelling = tidy(quad.aspect.text) if quad.aspect else category
        implicit = quad.aspect is None and "aspect" in quad.elements
        word = _key(tidy(quad.opinion.text)) if quad.opinion else ""
        return (
            *(category, sentiment, _merit(quad, review), implicit, _key(spelling), spelling, word),
            *_span_columns(quad.aspect),
            *_span_columns(quad.opinion),
        )

    def _first_spelling(self, element: str, label: str | None) -> str:
        """The first spelling of a label stands for the others."""
        label = tidy(label or "")
        return self._spellings.setdefault((element, label_key(label)), _readable(label))

    def arrange(self, **positions: Mapping[str, int]) -> None:
        """Give each value of `group`, `category`, `sentiment` and `ranking` its place on the page."""
        for name, position_of in positions.items():
            self._database.create_function(f"{name}_of", 1, position_of.__getitem__)
        self._database.executescript(_ARRANGE)

    def counts(self) -> list[tuple[int, int, int, int]]:
        """Group, category, sentiment, and the number of opinions that have these three."""
        return self._select("grp, category, sentiment, count(*)", {}, "GROUP BY 1, 2, 3").fetchall()

    def subjects(self, where: Mapping[str, Any], limit: int) -> list[tuple[int, str, str, int]]:
        """The commonest subjects: implicit or not, key, spelling and count."""
        # max() prefers lower case, so `Pizza` is shown only if nobody wrote `pizza`.
        columns = "implicit, subject, max(spelling), count(*)"
        return self._select(columns, where, f"GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2 LIMIT {limit}").fetchall()

    def words(self, where: Mapping[str, Any], limit: int) -> list[tuple[str, int]]:
        """The commonest opinion words with their counts. An implicit opinion is the empty word."""
        order = "ORDER BY 2 DESC, word = '', word"
        return self._select("word, count(*)", where, f"GROUP BY 1 {order} LIMIT {limit}").fetchall()

    def examples(self, where: Mapping[str, Any], limit: int) -> Iterator[Example]:
        """The opinions that make the best quotes."""
        for (quad,) in self._select("quad", where, f"ORDER BY merit DESC, quad LIMIT {limit}"):
            row, text, value, *spans = self._database.execute(
                "SELECT row, text, reviews.value, aspect, aspect_start, aspect_end, opinion, opinion_start, "
                "opinion_end FROM quads JOIN reviews ON review = reviews.id WHERE quads.rowid = ?",
                (quad,),
            ).fetchone()
            yield Example(row, text, value, _span(*spans[:3]), _span(*spans[3:]))

    def _select(self, columns: str, where: Mapping[str, Any], rest: str) -> sqlite3.Cursor:
        conditions = " AND ".join(f"{column} = :{column}" for column in where) or "1"
        return self._database.execute(f"SELECT {columns} FROM opinions WHERE {conditions} {rest}", where)


@lru_cache(maxsize=4096)
def tidy(name: str) -> str:
    """A label, a term or a cell as the page shows it."""
    return _encodable(unicodedata.normalize("NFC", " ".join(name.split())))


def _merit(quad: Quad, review: Review) -> float:
    """How good a quote it makes. With no span to highlight, it is lost in a review that says more."""
    is_lost = not quad.spans and (len(review.text) > _SHORT_REVIEW or len(review.quads or ()) > 1)
    return (quad.confidence or 0) - is_lost


def _readable(label: str) -> str:
    """A benchmark's code, such as `FOOD#STYLE_OPTIONS`, as words."""
    return label_key(label).replace("_", " ") if re.fullmatch(r"\w+#\w+", label) else label


def _key(term: str) -> str:
    return term.lower().replace("’", "'")


def _encodable(text: str) -> str:
    """Exports that cut a review short can leave half an emoji, which UTF-8 cannot hold. Offsets stay."""
    return text.encode(errors="replace").decode()


def _span_columns(span: Span | None) -> tuple[str | None, int | None, int | None]:
    return (_encodable(span.text), span.start, span.end) if span else (None, None, None)


def _span(text: str | None, start: int | None, end: int | None) -> Span | None:
    return None if text is None else Span(text, start, end)
