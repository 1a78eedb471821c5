"""The months of a column of dates. Whether 01/02/2025 is in January is settled by the rest of the column."""

import re
from collections.abc import Iterable
from datetime import date

from quadgen.errors import QuadgenError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, None)}
_ORDERS = ("dmy", "mdy", "ymd")

_WEEKDAY_OR_TIME = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(t|,? (at )?)\d\d?:\d\d.*")
_YEAR, _DAY, _NAME = r"(?P<y>(19|20)\d\d)", r"(?P<d>\d\d?)(st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/.](?P<m>\d\d?)[-/.]{_DAY}",  # 2025-03-02
        rf"{_YEAR}(?P<m>\d\d)(?P<d>\d\d)",  # 20250302
        rf"{_YEAR}[-/](?P<m>\d\d)",  # 2025-03
        rf"(?P<m>\d\d?)/{_YEAR}",  # 03/2025
        rf"{_DAY}[-. ]+{_NAME}[-., ]+(?P<y>(19|20)?\d\d)",  # 2 March 2025, 02-Mar-25
        rf"{_NAME}[-. ]+({_DAY},? )?{_YEAR}",  # March 2, 2025; Mar 2025
    )
]
# With dots and a short year, all three parts have two digits: 1.2.10 is a version number.
_THREE_NUMBERS = re.compile(r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.](19|20)\d\d")


class Dates:
    """Those of a column's values that are dates, each with the month that it gives in each order."""

    def __init__(self, values: Iterable[str]) -> None:
        days = {value: _WEEKDAY_OR_TIME.sub("", value.lower()) for value in values}
        readings = {day: _readings(day) for day in set(days.values())}
        self.readings = {value: readings[day] for value, day in days.items() if readings[day]}

    def months(self, where: str, order: str | None = None) -> dict[str, date]:
        """Each value's month as its first day, in `order` or else in the one order that fits them all."""
        misfits = {
            candidate: next((value for value, read in self.readings.items() if candidate not in read), None)
            for candidate in ([order] if order else _ORDERS)
        }
        orders = [candidate for candidate, misfit in misfits.items() if misfit is None]
        if not orders:
            causes = ", ".join(f"{misfit} is not {candidate}" for candidate, misfit in misfits.items())
            remedy = "Give another --date-order, or write" if order else "Write"
            raise QuadgenError(
                f"{where} has dates that do not fit one order: {causes}. {remedy} them as 2025-03-31."
            )
        for value, read in self.readings.items():
            if len({read[candidate] for candidate in orders}) > 1:
                choices = " or ".join(f"--date-order {each} ({read[each]:%B %Y})" for each in orders)
                raise QuadgenError(f"{where} has ambiguous dates, such as {value}. Add {choices}.")
        return {value: read[orders[0]] for value, read in self.readings.items()}


def _readings(day: str) -> dict[str, date]:
    for pattern in _UNAMBIGUOUS:
        if (match := pattern.fullmatch(day)) and (month := _month(**match.groupdict())):
            return dict.fromkeys(_ORDERS, month)
    if not _THREE_NUMBERS.fullmatch(day):
        return {}
    parts = re.split(r"[-/.]", day)
    months = {order: _month(**dict(zip(order, parts, strict=True))) for order in _ORDERS}
    # No review is from a later year, so 30/03/25 cannot have its year first.
    if months["ymd"] and months["ymd"].year > date.today().year:
        del months["ymd"]
    return {order: month for order, month in months.items() if month}


def _month(y: str, m: str, d: str | None = None) -> date | None:
    if len(y) not in (2, 4):
        return None
    year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) < 69 else 1900)
    try:
        return date(year, _MONTH_NUMBERS.get(m) or int(m), int(d or 1)).replace(day=1)
    except ValueError:
        return None
