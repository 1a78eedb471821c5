"""Results as a table for a terminal."""

from collections.abc import Iterable, Sequence

import regex
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from quadgen.quads import ELEMENTS, PAIR_ELEMENTS, Element, Pair, Quad, Review, Span

_COLOURS = {"positive": "green", "negative": "red", "neutral": "yellow"}
_CONTROLS = regex.compile(r"[\p{Control}\p{Surrogate}\p{Bidi_Control}]")


def print_tables(reviews: Iterable[Review]) -> None:
    console = Console()
    for review in reviews:
        console.print(_plain(review.text, "bold"))
        if review.labels:
            console.print(_table(review.labels))
        else:
            nothing = "no quads" if review.pairs is None else "no pairs"
            console.print(_plain(f"  skipped: {review.skipped}" if review.skipped else f"  {nothing}", "dim"))
        console.print()


def _table(quads: Sequence[Quad | Pair]) -> Table:
    elements = [name for name in ELEMENTS + PAIR_ELEMENTS if any(name in quad.elements for quad in quads)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 2))
    for name in elements:
        table.add_column(name, overflow="fold")
    table.add_column("confidence", justify="right")
    for quad in quads:
        confidence = "" if quad.confidence is None else f"{quad.confidence:.2f}"
        table.add_row(*(_cell(quad, element) for element in elements), confidence)
    return table


def _cell(quad: Quad | Pair, element: Element) -> Text:
    if element not in quad.elements:
        return Text()
    value = getattr(quad, element)
    if value is None:
        return Text("(implicit)", "dim")
    if isinstance(value, Span):
        return _plain(value.text)
    return _plain(value, _COLOURS.get(value.lower(), ""))


def _plain(text: str, style: str = "") -> Text:
    """Text that neither rich nor the terminal will act on: a control code is shown as its escape."""
    return Text(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text), style)
