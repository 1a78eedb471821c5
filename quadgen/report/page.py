"""From a summary to HTML."""

from statistics import median
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from quadgen.report.store import tidy
from quadgen.report.summary import Summary
from quadgen.report.trends import Period

# Fewer reviews or opinions than this are drawn small and given as counts: one of one is not "100%".
FEW = 20
_SMALLEST_PERIOD = 5  # reviews
_FULL_BAR = 4  # reviews, at the least, in a bar that fills its chart


class Column(NamedTuple):
    """One period of a chart. `height` is a percentage."""

    period: Period
    reviews: int
    height: float


def render(summary: Summary) -> str:
    environment = Environment(
        loader=PackageLoader("quadgen.report", "html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": _counted,
        "percent": _percent,
        "share": _share,
        "signed": _signed,
        "columns": _columns,
    }
    page = environment.get_template("page.html")
    return page.render(summary=summary, source=tidy(summary.options.source), FEW=FEW)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _percent(part: int, whole: int) -> str:
    """Rounded, but never so that a few read as none, or most as all."""
    share = 100 * part / (whole or 1)
    if 0 < share < 0.1 or 99 < share < 100:
        return "<0.1%" if share < 1 else ">99%"
    return f"{share:.1f}%" if 0 < share < 3 else f"{share:.0f}%"


def _share(part: int, whole: int) -> str:
    return _percent(part, whole) if whole >= FEW else f"{part} of {whole}"


def _signed(number: float, digits: int = 1) -> str:
    return f"{number:+.{digits}f}".replace("-", "−") if round(number, digits) else f"{0:.{digits}f}"


def _columns(counts: list[int], periods: list[Period]) -> list[Column]:
    """A period with far fewer reviews than most is drawn low, so that one review is not the tallest bar."""
    sizes = [period.reviews for period in periods]
    least = max(_SMALLEST_PERIOD, median(filter(None, sizes)) / 2)
    shares = [count / max(size, least) for count, size in zip(counts, sizes, strict=True)]
    top = max(*shares, _FULL_BAR / max(least, *sizes))
    return [
        Column(period, count, round(100 * share / top))
        for period, count, share in zip(periods, counts, shares, strict=True)
    ]
