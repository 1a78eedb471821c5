"""From a summary to HTML."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from quadgen.quads import Review
from quadgen.report.store import tidy
from quadgen.report.summary import summarise


def render_report(
    reviews: Iterable[Review], *, source: str = "", by: str | None = None, date_order: str | None = None
) -> str:
    """The page for `reviews`, which are read once. `by` names a field whose values are compared."""
    environment = Environment(
        loader=PackageLoader("quadgen.report", "html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "counted": _counted, "percent": _percent}
    summary = summarise(reviews, source=source, by=by, date_order=date_order)
    return environment.get_template("page.html").render(summary=summary, source=tidy(source))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _percent(part: int, whole: int) -> str:
    """Rounded, but never so that a few read as none, or most as all."""
    share = 100 * part / (whole or 1)
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"
