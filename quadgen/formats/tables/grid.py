"""From a grid of cells, as in a CSV file or a sheet, to rows with named columns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import BadRow, ReadOptions, Row
from quadgen.formats.tables import columns
from quadgen.formats.tables.columns import is_blank, text_of

logger = logging.getLogger(__name__)

Line = tuple[Sequence[Any], str]  # the cells from left to right, and their origin
_MAX_TITLE_ROWS = 30


@dataclass(frozen=True, slots=True)
class Header:
    index: int  # -1 if the user has said that there is none
    cells: list[str]
    width: int  # how many different names it has
    known: int = 0  # how many of them are usual for reviews and labels, or were asked for
    is_wanted: bool = False  # it has a name that was asked for

    @classmethod
    def at(cls, index: int, line: Sequence[Any], wanted: Sequence[str]) -> "Header":
        cells = _names(line)
        names = {cell[:200] for cell in cells if cell}
        asked = {name for name in names if columns.key(name) in map(columns.key, wanted)}
        known = asked | {name for name in names if columns.names_text(name) or columns.element_named(name)}
        is_detail = bool(cells) and cells[0].endswith(":")  # "Export:", "Reviews"
        return cls(index, cells, len(names), 0 if is_detail else len(known), bool(asked) and not is_detail)

    @property
    def looks_like_names(self) -> bool:
        return all(columns.looks_like_name(cell) for cell in self.cells if cell)


def _names(line: Sequence[Any]) -> list[str]:
    # Where files were joined, each header may have its byte-order mark, and so keep its quote marks.
    return [
        name[1:].strip('"') if (name := text_of(cell).strip()).startswith("\ufeff") else name for cell in line
    ]


def find_header(head: Sequence[Sequence[Any]], options: ReadOptions) -> Header | None:
    """The first row, unless it proves to be a title or export details by a better header further down."""
    if not options.header:
        width = next((len(line) for line in head if not all(map(is_blank, line))), 0)
        return Header(-1, _unique([""] * width), width) if width else None
    header = None
    for index, line in enumerate(head[:_MAX_TITLE_ROWS]):
        row = Header.at(index, line, options.columns)
        if row.width and (header is None or _outranks(row, header, head)):
            header = row
    return header


def _outranks(row: Header, header: Header, head: Sequence[Sequence[Any]]) -> bool:
    """To take a row of data for the header would lose every row above it, so the evidence must be good."""
    if header.is_wanted and not row.is_wanted:
        return False
    if header.known and header.width > 1 and row.known <= header.known:
        # Only the names of column groups, right above those of the columns, can still give way.
        is_wider = row.width > header.width and row.looks_like_names
        return is_wider and row.known == header.known and row.index == header.index + 1
    if row.known > max(header.known, 1):
        return True
    between = (text_of(cell) for line in head[header.index + 1 : row.index] for cell in line)
    after_prose = any(map(columns.is_prose, between))
    is_sentence = any(text_of(cell).startswith(" ") for cell in head[row.index])  # "Good, but slow"
    follows_name = header.known and (row.index == header.index + 1 or not row.known)
    if is_sentence and (after_prose or follows_name):
        return False
    if row.width > header.width:
        # A wider row could be data with a stray separator, but then the rows below are not as wide.
        widths = [len(line) for line in head[row.index + 1 :] if not all(map(is_blank, line))]
        fitting = sum(len(row.cells) <= width <= len(row.cells) + bool(row.known) for width in widths)
        return 2 * fitting > len(widths) and (row.looks_like_names or row.known > header.known)
    return row.known > header.known and row.width == header.width and row.looks_like_names and not after_prose


def named_rows(
    header: Header, head: Sequence[Sequence[Any]], lines: Iterable[Line | BadRow]
) -> Iterator[Row | BadRow]:
    """The rows below the header. `head` is the beginning of `lines`."""
    names = _unique(header.cells)
    # A column without a name counts only if it has values.
    used = {i for line in head[max(header.index, 0) :] for i, cell in enumerate(line) if not is_blank(cell)}
    is_full, last_name = used >= set(range(len(names))), header.cells[-1]
    gap: list[str] = []
    for index, line in enumerate(lines):
        if isinstance(line, BadRow):
            if index >= header.index:
                yield line
            continue
        cells, origin = line
        if index == header.index:
            _refuse_if_data(header, head[index + 1 :], origin)
            if not all(is_blank(cell) for above in head[:index] for cell in above):
                logger.info("%s holds the column names; what stands above is left out.", origin)
        elif index < header.index:
            continue
        elif all(map(is_blank, cells)):
            # With a single column, an empty row between two others is an empty review.
            if len(used) == 1:
                gap.append(origin)
        elif header.width > 1 and text_of(cells[-1]).strip() == last_name and _names(cells) == header.cells:
            logger.info("%s repeats the column names, and is left out.", origin)
        else:
            yield from (({names[min(used)]: ""}, place) for place in gap)
            gap.clear()
            if is_full and len(cells) == len(names) == len(header.cells):
                yield dict(zip(names, cells, strict=True)), origin
                continue
            if len(cells) > len(names):
                names = _unique([*header.cells, *[""] * (len(cells) - len(header.cells))])
            pairs = enumerate(zip_longest(names, cells, fillvalue=""))
            yield {name: cell for i, (name, cell) in pairs if i in used or not is_blank(cell)}, origin


def _refuse_if_data(header: Header, below: Sequence[Sequence[Any]], origin: str) -> None:
    """A first review must not pass for a header. One shows by a usual name, a question, or its column."""

    def has_digit(cell: Any) -> bool:
        return any(map(str.isdigit, text_of(cell)[:100]))

    def stands_over_numbers(index: int, name: str) -> bool:
        cells = [line[index] for line in below if index < len(line) and not is_blank(line[index])]
        return bool(name and cells) and not has_digit(name) and all(map(has_digit, cells))

    is_evident = any(
        name.endswith("?") or columns.is_part_of_review(name) or stands_over_numbers(index, name)
        for index, name in enumerate(header.cells)
        if header.width > 1 or name.endswith("?")
    )
    if not (header.known or (is_evident and header.looks_like_names)):
        raise QuadgenError(
            f"{origin}: it is not plain whether {columns.listed(header.cells)} names the columns. If so, "
            "name the column of the reviews with --text-column. If it is data, add --no-header."
        )


def _unique(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)
