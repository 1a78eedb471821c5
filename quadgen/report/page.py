"""From a summary to HTML."""

from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from quadgen.report.store import tidy
from quadgen.report.summary import Summary
from quadgen.report.trends import Period

# Fewer reviews or opinions than this are drawn small and given as counts: one of one is not "100%".
FEW = 20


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
    return f"{number:+z.{digits}f}".replace("-", "−")


def _columns(counts: list[int], periods: list[Period]) -> list[Column]:
    """A period with few reviews is drawn as if it had FEW, so that one review cannot be the tallest bar."""
    shares = [count / max(period.reviews, FEW) for count, period in zip(counts, periods, strict=True)]
    # Nor may a theme that comes once or twice in a period fill its chart.
    top = max(*shares, 4 / max(FEW, *(period.reviews for period in periods)))
    return [
        Column(period, count, round(100 * share / top))
        for period, count, share in zip(periods, counts, shares, strict=True)
    ]
