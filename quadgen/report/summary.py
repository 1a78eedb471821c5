"""Everything that the page says, worked out in one pass over the reviews."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.quads import Element, Review
from quadgen.report.groups import Group, Grouping, by_column, commonest
from quadgen.report.rankings import BRIEF, FULL, Ranking, rank
from quadgen.report.sentiments import Sentiment, arrange
from quadgen.report.store import Store, tidy

MAX_CATEGORIES = 24


@dataclass
class Census:
    """What became of the input's records."""

    reviews: int = 0
    with_opinion: int = 0
    no_opinion: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    elements: set[Element] = field(default_factory=set)
    values: Counter[str] = field(default_factory=Counter)  # of the column that is compared
    columns: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """One category, or one group of reviews. Each list of counts has a number for each sentiment."""

    group: Group
    counts: list[int]
    rankings: list[Ranking]
    reviews: int = 0
    counts_by_category: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    census: Census
    sentiments: list[Sentiment]
    counts: list[int]
    rankings: list[Ranking]
    categories: list[Part]
    groups: list[Part]
    # What the groups are: a column's name, or "month".
    compared: str | None


def summarise(
    reviews: Iterable[Review], *, source: str = "", by: str | None = None, date_order: str | None = None
) -> Summary:
    source = source or "The input"
    try:
        with closing(Store()) as store:
            census = _load(reviews, store, by)
            _check(census, source, by)
            groups = by_column(census.values, f"{source}: the column {by!r}", date_order)
            return _summary(store, census, groups, "month" if groups.by_month else by and tidy(by))
    except sqlite3.OperationalError as error:
        raise QuadgenError(
            f"The report's temporary file failed: {error}. Set TMPDIR to a folder with free space."
        ) from error


def _load(reviews: Iterable[Review], store: Store, by: str | None) -> Census:
    census = Census()
    for number, review in enumerate(reviews):
        if review.pairs is not None:
            raise QuadgenError(f"{review.origin}: the report is of quads, and cannot show pairs of clauses.")
        value = "" if by is None else _value(review.fields, by)
        census.reviews += 1
        census.values[value] += 1
        census.columns.update(review.fields)
        if review.quads is None:
            census.skipped[tidy(review.skipped or "")] += 1
        elif not review.quads:
            census.no_opinion += 1
        else:
            census.with_opinion += 1
            census.elements.update(*(quad.elements for quad in review.quads))
            store.add(number, review, value)
    return census


def _column(fields: Mapping[str, Any], by: str) -> str | None:
    if by in fields:
        return by
    return next((name for name in fields if tidy(name).lower() == tidy(by).lower()), None)


def _value(fields: Mapping[str, Any], by: str) -> str:
    column = _column(fields, by)
    return "" if column is None or fields[column] is None else tidy(str(fields[column]))


def _check(census: Census, source: str, by: str | None) -> None:
    if not census.reviews:
        raise QuadgenError(f"{source} has no reviews. Give the file that `quadgen predict` wrote.")
    if census.skipped[""] == census.reviews:
        raise QuadgenError(f"{source} has reviews but no quads. Run `quadgen predict` on it first.")
    if by is not None and _column(census.columns, by) is None:
        names = ", ".join(list(census.columns)[:50])
        remedy = f"Give --by one of: {names}." if names else "It has only text and quads, so leave out --by."
        raise QuadgenError(f"{source} has no column {by!r}. {remedy}")


def _summary(store: Store, census: Census, groups: Grouping, compared: str | None) -> Summary:
    categories = commonest(store.categories, MAX_CATEGORIES)
    labels, sentiments = arrange(store.sentiments)
    sentiment_of = labels.positions()
    store.arrange(
        group=groups.positions(),
        category=categories.positions(),
        sentiment=sentiment_of,
        # A ranking is known by the first of its sentiments.
        ranking={
            label: [sentiment.ranking for sentiment in sentiments].index(sentiments[position].ranking)
            for label, position in sentiment_of.items()
        },
    )
    # None stands for all groups, or all categories.
    totals: Counter[tuple[int | None, int | None, int]] = Counter()
    for group, category, sentiment, count in store.counts():
        for key in product((group, None), (category, None), (sentiment,)):
            totals[key] += count

    def counts(group: int | None = None, category: int | None = None) -> list[int]:
        return [totals[group, category, sentiment] for sentiment in range(len(sentiments))]

    reviews: Counter[Group] = Counter()
    for value, count in census.values.items():
        reviews[groups.group_of[value]] += count

    category_parts = [
        Part(category, counts(category=index), rank(store, sentiments, BRIEF, category=index))
        for index, category in enumerate(categories.groups)
        if "category" in census.elements
    ]
    group_parts = [
        Part(
            group,
            counts(index),
            rank(store, sentiments, BRIEF, grp=index),
            reviews[group],
            [counts(index, category) for category in range(len(category_parts))],
        )
        for index, group in enumerate(groups.groups)
        if compared is not None
    ]
    rankings = rank(store, sentiments, FULL)
    return Summary(census, sentiments, counts(), rankings, category_parts, group_parts, compared)
