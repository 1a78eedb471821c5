"""Everything that a report says."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from quadgen.errors import QuadgenError
from quadgen.quads import Review
from quadgen.report.contrasts import Contrast, discoveries, p_values
from quadgen.report.groups import Group, Grouping, by_column, commonest
from quadgen.report.rankings import BRIEF, FULL, Ranking, Theme, Themed
from quadgen.report.ratings import Ratings
from quadgen.report.sentiments import arrange
from quadgen.report.store import Census, Indexes, Store, find_column, tidy
from quadgen.report.trends import Timeline
from quadgen.topics.themes import Encode, load_encoder

MAX_CATEGORIES = 24


@dataclass(frozen=True, kw_only=True)
class Options:
    """`by`, `rating` and `date` name fields of the reviews. Without `themes`, no model is needed."""

    source: str = ""
    title: str | None = None
    by: str | Sequence[str] | None = None
    rating: str | None = None
    date: str | None = None
    date_order: str | None = None
    themes: bool = True

    @property
    def compared(self) -> list[str]:
        return [self.by] if isinstance(self.by, str) else list(dict.fromkeys(self.by or ()))

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column that is asked for, with the flag that asks."""
        asked = [
            *(("--by", name) for name in self.compared),
            ("--rating", self.rating),
            ("--date", self.date),
        ]
        return [(flag, name) for flag, name in asked if name is not None]


class Distinction(NamedTuple):
    """A theme that is commoner in one group of reviews than in the others."""

    theme: Theme
    contrast: Contrast


@dataclass(frozen=True)
class Part:
    """One category, or one group of reviews. Each list of counts has a number for each sentiment."""

    group: Group
    reviews: int
    counts: list[int]
    rankings: list[Ranking]
    counts_by_category: list[list[int]]
    distinctions: list[Distinction] = field(default_factory=list)


class Comparison(NamedTuple):
    column: str
    by_month: bool
    parts: list[Part]


class Summary:
    """`reviews` are read once. `rated` and `histories` go by a theme's number."""

    def __init__(self, reviews: Iterable[Review], options: Options) -> None:
        self.options = options
        self.store = store = Store(reviews, [name for _, name in options.columns])
        self.census = store.census
        source = options.source or "The input"
        _check(self.census, source, options)

        # A fault in a column should not have to wait for the themes.
        where = {name: f"{source}: the column {name!r}" for name in store.cells}
        rating, date, order = options.rating, options.date, options.date_order
        has_cells = self.census.read > 0
        self.ratings = Ratings(store.cells[rating], where[rating]) if rating and has_cells else None
        self.timeline = Timeline(store.cells[date], where[date], order) if date and has_cells else None
        groupings = {by: by_column(store.cells[by].counts(), by, where[by], order) for by in options.compared}

        labels, self.sentiments = arrange(store.sentiments.counts())
        categories = commonest(store.categories.counts(), MAX_CATEGORIES)
        self._sentiment_of = store.sentiments.mapped(labels.positions())
        self._category_of = store.categories.mapped(categories.positions())
        self._category_groups = categories.groups if "category" in self.census.elements else []
        encode = _encoder() if options.themes and self.census.with_opinion else None
        self.themed = Themed(store, self.sentiments, self._sentiment_of, encode)

        everything = np.arange(len(self._sentiment_of))
        self.counts = self._counts(everything)
        self.rankings = self.themed.rank(everything, FULL)
        self.rated = self.ratings.of_themes(self.themed.members) if self.ratings else []
        self.histories = self.timeline.of_themes(self.themed.members) if self.timeline else []
        self.categories = [
            self._part(group, np.flatnonzero(self._category_of == index))
            for index, group in enumerate(self._category_groups)
        ]
        self.comparisons = [self._comparison(column, grouping) for column, grouping in groupings.items()]

    @property
    def title(self) -> str:
        count = self.census.reviews
        return tidy(self.options.title or f"What {count:,} {'review says' if count == 1 else 'reviews say'}")

    def _counts(self, quads: Indexes) -> list[int]:
        return np.bincount(self._sentiment_of[quads], minlength=len(self.sentiments)).tolist()

    def _part(self, group: Group, quads: Indexes, reviews: int | None = None) -> Part:
        if reviews is None:
            reviews = len(np.unique(self.store.review_of_quad[quads]))
        categories = range(len(self._category_groups))
        by_category = [self._counts(quads[self._category_of[quads] == index]) for index in categories]
        return Part(group, reviews, self._counts(quads), self.themed.rank(quads, BRIEF), by_category)

    def _comparison(self, column: str, grouping: Grouping) -> Comparison:
        group_of = self.store.cells[column].mapped(grouping.positions())
        group_of_quad, members = group_of[self.store.review_of_quad], self.themed.members
        totals = members.sum(axis=0).astype(int).tolist()
        parts, candidates = [], []
        for index, group in enumerate(grouping.groups):
            size = int((is_own := group_of == index).sum())
            parts.append(part := self._part(group, np.flatnonzero(group_of_quad == index), size))
            counts = (is_own @ members).astype(int).tolist()
            for theme, count, total in zip(self.themed.themes, counts, totals, strict=True):
                if not theme.is_rest:
                    contrast = Contrast(count, size, total - count, len(group_of) - size)
                    candidates.append((part, Distinction(theme, contrast)))
        p = p_values([distinction.contrast for _, distinction in candidates])
        is_found = discoveries(p)
        for index in np.argsort(p, kind="stable"):
            part, distinction = candidates[index]
            if is_found[index] and distinction.contrast.direction > 0:
                part.distinctions.append(distinction)
        return Comparison(tidy(column), grouping.by_month, parts)


def _encoder() -> Encode:
    try:
        return load_encoder()
    except QuadgenError as error:
        raise QuadgenError(f"Themes need a model. {error} Or add --no-themes.") from error


def _check(census: Census, source: str, options: Options) -> None:
    if not census.reviews:
        raise QuadgenError(f"{source} has no reviews. Give the file that `quadgen predict` wrote.")
    if census.skipped[""] == census.reviews:
        raise QuadgenError(f"{source} has reviews but no quads. Run `quadgen predict` on it first.")
    for flag, name in options.columns:
        if find_column(census.columns, name) is None:
            names = ", ".join(map(tidy, list(census.columns)[:50]))
            remedy = (
                f"Give {flag} one of: {names}."
                if names
                else f"It has only text and quads, so leave out {flag}."
            )
            raise QuadgenError(f"{source} has no column {name!r}. {remedy}")
