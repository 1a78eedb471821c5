"""Predictions summed up: as one HTML page with no script and nothing to fetch, as a workbook, or as JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path
from quadgen.quads import Review
from quadgen.report.page import render
from quadgen.report.summary import Options, Summary
from quadgen.report.tables import is_report, write_json, write_workbook

__all__ = ["render_report", "write_report"]


def render_report(reviews: Iterable[Review], **options: Any) -> str:
    """The page for `reviews`, which are read once.

    The options are `by` (a field or several), `rating`, `date`, `date_order`, `title`, `themes` and `source`.
    """
    return render(Summary(reviews, Options(**options)))


def write_report(reviews: Iterable[Review], path: str | Path, **options: Any) -> None:
    """Write the whole report or nothing, in the format that the suffix names."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in ("", ".html", ".htm", ".xlsx", ".json"):
        raise QuadgenError(f"{path}: end the report's name in .html, .xlsx or .json.")
    # One slip in the name would otherwise replace the reviews or their labels.
    if suffix in (".xlsx", ".json") and path.is_file() and path.stat().st_size and not is_report(path):
        raise QuadgenError(f"{path} exists and is not a report, so it would be lost. Give another name.")
    with atomic_path(path) as partial:
        summary = Summary(reviews, Options(**options))
        if suffix == ".xlsx":
            write_workbook(summary, partial)
        elif suffix == ".json":
            write_json(summary, partial)
        else:
            partial.write_bytes(render(summary).encode())
