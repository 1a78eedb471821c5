"""The days in a column of dates. Whether 01/02/2025 is in January is settled by the rest of the column."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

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

_NUMBER = re.compile(r"\d{5,19}(\.\d+)?")
_UNIX, _SECONDS_A_DAY = date(1970, 1, 1), 86_400
# Day zero, and units a day: a spreadsheet's serial number, then Unix seconds to nanoseconds.
_CLOCKS = [(date(1899, 12, 30), 1), *((_UNIX, _SECONDS_A_DAY * 1000**power) for power in range(4))]
_EARLIEST, _LATEST = date(1980, 1, 1), date(2069, 1, 1)  # between these, no number fits two clocks


class Dates:
    """Those of a column's values that are dates, each with the day that it gives in each order."""

    def __init__(self, values: Iterable[str], *, numbers: bool = False) -> None:
        """With `numbers`, Unix times and spreadsheet serials are dates. Without, they may be postcodes."""
        days = {value: _WEEKDAY_OR_TIME.sub("", value.lower()) for value in values}
        if numbers:
            days |= {value: day.isoformat() for value in days if (day := _from_number(value))}
        readings = {day: _readings(day) for day in set(days.values())}
        self.readings = {value: readings[day] for value, day in days.items() if readings[day]}

    def days(self, where: str, order: str | None = None) -> dict[str, date]:
        """Each value's day, in `order` or else in the one order that fits them all."""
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


def _from_number(value: str) -> date | None:
    for zero, units in _CLOCKS if _NUMBER.fullmatch(value) else ():
        if (_EARLIEST - zero).days <= (days := float(value) // units) < (_LATEST - zero).days:
            return zero + timedelta(days)
    return None


def _readings(day: str) -> dict[str, date]:
    for pattern in _UNAMBIGUOUS:
        if (match := pattern.fullmatch(day)) and (read := _day(**match.groupdict())):
            return dict.fromkeys(_ORDERS, read)
    if not _THREE_NUMBERS.fullmatch(day):
        return {}
    parts = re.split(r"[-/.]", day)
    days = {order: _day(**dict(zip(order, parts, strict=True))) for order in _ORDERS}
    # No review is from a later year, so 30/03/25 cannot have its year first.
    if days["ymd"] and days["ymd"].year > date.today().year:
        del days["ymd"]
    return {order: read for order, read in days.items() if read}


def _day(y: str, m: str, d: str | None = None) -> date | None:
    if len(y) not in (2, 4):
        return None
    year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) < 69 else 1900)
    try:
        return date(year, _MONTH_NUMBERS.get(m) or int(m), int(d or 1))
    except ValueError:
        return None
