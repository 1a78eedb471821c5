"""From a grid of cells, as in a CSV file or a sheet, to rows with named columns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from quadgen.formats.tables import columns
from quadgen.formats.tables.columns import Row, is_blank, text_of

logger = logging.getLogger(__name__)

Line = tuple[Any, str]  # the cells from left to right, and their origin
_MAX_TITLE_ROWS = 30


@dataclass(frozen=True, slots=True)
class Header:
    index: int
    cells: list[str]
    width: int  # how many different names it has
    known: int  # how many of them are usual for reviews and labels

    @classmethod
    def at(cls, index: int, line: Sequence[Any], text_column: str | None) -> "Header":
        cells = [text_of(cell).strip() for cell in line]
        names = {cell[:200] for cell in cells if cell}
        wanted = text_column and columns.key(text_column)
        known = sum(
            columns.names_text(name) or bool(columns.element_named(name)) or columns.key(name) == wanted
            for name in names
        )
        is_detail = bool(cells) and cells[0].endswith(":")  # "Export:", "Reviews"
        return cls(index, cells, len(names), 0 if is_detail else known)

    @property
    def looks_like_names(self) -> bool:
        return all(columns.looks_like_name(cell) for cell in self.cells if cell)


def find_header(head: Sequence[Sequence[Any]], text_column: str | None, named: bool) -> Header | None:
    """The first row, unless it proves to be a title or export details by a better header further down."""
    if not named:
        width = next((len(line) for line in head if not all(map(is_blank, line))), 0)
        return Header(-1, [f"column {number + 1}" for number in range(width)], width, 0) if width else None
    header = None
    for index, line in enumerate(head[:_MAX_TITLE_ROWS]):
        row = Header.at(index, line, text_column)
        if row.width and (header is None or _outranks(row, header, head)):
            header = row
    return header


def _outranks(row: Header, header: Header, head: Sequence[Sequence[Any]]) -> bool:
    """To take a row of data for the header would lose every row above it, so the evidence must be good."""
    if header.known and header.width > 1 and row.known <= header.known:
        # Only the names of column groups, right above those of the columns, can still give way.
        is_wider = row.width > header.width and row.looks_like_names
        return is_wider and row.known == header.known and row.index == header.index + 1
    if row.known > max(header.known, 1):
        return True
    between = (text_of(cell) for line in head[header.index + 1 : row.index] for cell in line)
    after_prose = any(map(columns.is_prose, between))
    if after_prose and any(text_of(cell).startswith(" ") for cell in head[row.index]):
        return False  # a sentence with a comma in it, such as "Feedback, please"
    if row.width > header.width:
        # A wider row could be data with a stray separator, but then the rows below are not as wide.
        widths = [len(line) for line in head[row.index + 1 :] if not all(map(is_blank, line))]
        fitting = sum(len(row.cells) <= width <= len(row.cells) + bool(row.known) for width in widths)
        return 2 * fitting > len(widths) and (row.looks_like_names or row.known > header.known)
    return row.known > header.known and row.width == header.width and row.looks_like_names and not after_prose


def named_rows(header: Header, head: Sequence[Sequence[Any]], lines: Iterable[Line]) -> Iterator[Row]:
    """The rows below the header. `head` is the beginning of `lines`."""
    names = _unique(header.cells)
    # A column without a name counts only if it has values.
    used = {i for line in head[max(header.index, 0) :] for i, cell in enumerate(line) if not is_blank(cell)}
    gap: list[str] = []
    for index, (cells, origin) in enumerate(lines):
        if isinstance(cells, columns.BadRow):
            yield cells, origin
        elif index <= header.index:
            if index == header.index and not all(is_blank(cell) for line in head[:index] for cell in line):
                logger.info("%s holds the column names; what stands above is left out.", origin)
        elif all(map(is_blank, cells)):
            # With a single column, an empty row between two others is an empty review.
            if len(used) == 1:
                gap.append(origin)
        elif header.width > 1 and [text_of(cell).strip() for cell in cells] == header.cells:
            logger.info("%s repeats the column names, and is left out.", origin)
        else:
            yield from (({names[min(used)]: ""}, place) for place in gap)
            gap.clear()
            if len(cells) > len(names):
                names = _unique([*header.cells, *[""] * (len(cells) - len(header.cells))])
            pairs = enumerate(zip_longest(names, cells, fillvalue=""))
            yield {name: cell for i, (name, cell) in pairs if i in used or not is_blank(cell)}, origin


def _unique(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)
