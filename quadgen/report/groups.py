"""Sorting any number of values into the few rows that a page has room for."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from quadgen.report.dates import Dates

MAX_GROUPS = 24
MAX_MONTHS = 36
_DATE_COLUMN = re.compile(r"(?i:date|time|created)(?![a-z])|(?i:timestamp)|_at$")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    # It holds what has no row of its own, so its name is not one of the user's values.
    is_rest: bool = False


@dataclass(frozen=True, slots=True)
class Grouping:
    """Groups in the order that they are shown in, and the group of each value."""

    groups: list[Group]
    group_of: Mapping[str, Group]
    by_month: bool = False

    def positions(self) -> dict[str, int]:
        position = {group: index for index, group in enumerate(self.groups)}
        return {value: position[group] for value, group in self.group_of.items()}


def commonest(counts: Counter[str], limit: int) -> Grouping:
    """A group for each value, commonest first. Past `limit` groups, the rarest values share the last."""
    values = sorted(filter(None, counts), key=lambda value: (-counts[value], value))
    own = {value: Group(value) for value in (values if len(values) <= limit else values[: limit - 1])}
    rest = Group(f"{len(values) - len(own):,} others", is_rest=True)
    return _grouping(counts, {value: own.get(value, rest) for value in values})


def by_column(counts: Counter[str], column: str, where: str, date_order: str | None = None) -> Grouping:
    """Months if most reviews have a date; else the commonest values, in order of size if they are numbers."""
    dates = Dates(counts, numbers=bool(_DATE_COLUMN.search(column)))
    if 2 * sum(counts[value] for value in dates.readings) > counts.total() - counts[""]:
        months = {value: day.replace(day=1) for value, day in dates.days(where, date_order).items()}
        shown = {month: Group(f"{month:%B %Y}") for month in sorted(set(months.values()))[-MAX_MONTHS:]}
        earlier, undated = Group("earlier", is_rest=True), Group("not a date", is_rest=True)
        group_of = {
            value: shown.get(months[value], earlier) for value in sorted(months, key=months.__getitem__)
        }
        group_of |= {value: undated for value in counts if value and value not in months}
        return _grouping(counts, group_of, by_month=True)
    grouping = commonest(counts, MAX_GROUPS)
    if all(group.is_rest or _NUMBER.fullmatch(group.name) for group in grouping.groups):
        grouping.groups.sort(key=lambda group: float("inf" if group.is_rest else group.name))
    return grouping


def _grouping(counts: Counter[str], group_of: dict[str, Group], by_month: bool = False) -> Grouping:
    if "" in counts:
        group_of[""] = Group("not given", is_rest=True)
    return Grouping(list(dict.fromkeys(group_of.values())), group_of, by_month)
