"""CSV and TSV, with the separator and the header found from the first rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from quadgen.formats.json_text import cell_text
from quadgen.formats.source import BadRow, ReadOptions, Row, Source
from quadgen.formats.tables import columns, grid
from quadgen.formats.tables.quad_table import QuadTable

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_SEPARATORS = (_ONE_COLUMN, ",", "\t", ";", "|")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")


@dataclass(frozen=True, slots=True)
class Layout:
    """One way to read a file, with the first rows as it gives them."""

    dialect: dict[str, Any]
    head: list[list[str]]
    header: grid.Header

    @property
    def widths(self) -> list[int]:
        return [len(cells) for cells in self.head[self.header.index + 1 :] if "".join(cells).strip()]

    @property
    def fit(self) -> float:
        """The share of the rows that are as wide as the header."""
        return self.widths.count(len(self.header.cells)) / len(self.widths) if self.widths else 1

    @property
    def merit(self) -> tuple[float, ...]:
        several = len(self.header.cells) > 1
        if self.header.index < 0 and (self.fit <= 0.5 or "skipinitialspace" in self.dialect):
            return ()  # with no names to go by, these are commas in sentences
        # A wrong separator may find a header far down, which accounts for few of the rows.
        fitting = self.widths.count(len(self.header.cells))
        return several and self.header.known > 0, several, fitting, -self.header.index, self.header.width


def layout_of(source: Source, options: ReadOptions) -> Layout | None:
    csv.field_size_limit(2**31 - 1)  # a huge review is for the extractor to skip
    layouts = (_try_layout(source, {"delimiter": separator}, options) for separator in _SEPARATORS)
    return max(filter(None, layouts), key=lambda layout: layout.merit, default=None)


def _try_layout(source: Source, dialect: dict[str, Any], options: ReadOptions) -> Layout | None:
    with source.open(newline="") as file:
        head = list(islice(csv.reader(file, **dialect), columns.SAMPLE_ROWS))
    header = grid.find_header(head, options)
    if header is None:
        return None
    spaced = [cell.startswith(" ") for cell in next(filter(None, head[max(header.index, 0) :]))[1:]]
    if spaced and all(spaced) and "skipinitialspace" not in dialect:
        return _try_layout(source, dialect | {"skipinitialspace": True}, options)
    return Layout(dialect, head, header)


def is_table(layout: Layout) -> bool:
    """Whether a file whose name does not say so is a table, rather than a review a line."""
    header = layout.header
    spaced = "skipinitialspace" in layout.dialect  # as in a sentence
    if len(header.cells) == 1:
        return False
    if header.known and spaced:
        return header.looks_like_names and header.width > 2 and layout.fit == 1
    if header.known:
        return header.looks_like_names and (layout.fit > 0.9 or header.index == 0)
    tidy = not spaced and layout.fit == 1 and len(layout.widths) > 1
    return tidy and header.index <= 0 and header.looks_like_names


def rows(source: Source, layout: Layout) -> Iterator[Row | BadRow]:
    is_own = columns.is_own_table(layout.header.cells)
    if not is_own and _is_unquoted(source, layout):
        layout = replace(layout, dialect=layout.dialect | {"quoting": csv.QUOTE_NONE})
    for row in grid.named_rows(layout.header, layout.head, _lines(source, layout)):
        if is_own and not isinstance(row, BadRow):
            row = {_unguard(name): _unguard(cell) for name, cell in row[0].items()}, row[1]
        yield row


def _is_unquoted(source: Source, layout: Layout) -> bool:
    """Many programs write tabs or a single column with no quoting, so a cell may begin with a quote mark.

    A quoted cell with a line break in it shows that this file is not such.
    """
    if layout.dialect["delimiter"] not in ("\t", _ONE_COLUMN):
        return False
    quoting_fails = False
    for cells, lines in _records(source, layout):
        if len(lines) > 1:
            return False
        quoting_fails |= cells is None
    return quoting_fails


def _records(source: Source, layout: Layout) -> Iterator[tuple[list[str] | None, list[str]]]:
    """Each row's cells and lines. Bad quotes give no cells, and cost only the line on which they open."""
    names = layout.header.cells
    tabs = len(names) - 1 if layout.dialect["delimiter"] == "\t" and not columns.is_own_table(names) else 0
    again: deque[str] = deque()
    taken: list[str] = []
    with source.open(newline="") as file:

        def next_line() -> str:
            if again and taken:  # an open quote has run into these lines before, and would fail again
                raise csv.Error
            if line := again.popleft() if again else file.readline():
                taken.append(line)
            return line

        while True:
            try:
                for cells in csv.reader(iter(next_line, ""), strict=True, **layout.dialect):
                    if tabs and len(taken) > 1 and _are_rows(taken, tabs):
                        raise csv.Error
                    yield cells, taken
                    taken = []
                return
            except csv.Error:
                again.extendleft(reversed(taken[1:]))
                yield None, taken[:1]
                taken = []


def _are_rows(lines: list[str], tabs: int) -> bool:
    """Whether each line is a whole row, so that only stray quote marks make one cell of them.

    An indented line or a doubled quote mark shows that the cell is real.
    """
    written = (line for line in lines if line.strip("\r\n"))
    return all(line.count("\t") == tabs and line[0] != "\t" and '""' not in line for line in written)


def _lines(source: Source, layout: Layout) -> Iterator[grid.Line | BadRow]:
    width, number = _row_width(layout), 1
    model = "the first" if layout.header.index < 0 else "the header"
    for index, (cells, lines) in enumerate(_records(source, layout)):
        origin, number = source.at(number), number + len(lines)
        if cells is None:
            yield BadRow(
                origin,
                "a cell that opens with a quote mark does not end with one",
                'Put quotes round the whole cell and write a quote mark inside it twice ("")',
            )
        elif index > layout.header.index and len(cells) != width and "".join(cells).strip():
            yield BadRow(
                origin,
                f"the row has {len(cells)} cell{'s' * (len(cells) != 1)} where {model} has {width}",
                f"Give every row all its cells, with quotes round one that holds "
                f"{layout.dialect['delimiter']!r} or a line break",
            )
        else:
            yield cells, origin


def _row_width(layout: Layout) -> int:
    """As the header, unless only the header or only the rows end in a spare separator."""
    names = layout.header.cells
    named = max(i for i, name in enumerate(names, 1) if name)
    below = layout.head[layout.header.index + 1 :]
    widths = Counter(len(cells) for cells in below if "".join(cells).strip())
    if len(widths) == 1 and widths.total() > 1 and not any("".join(cells[named:]).strip() for cells in below):
        return max(named, *widths)
    return len(names)


def write(table: QuadTable, path: Path, separator: str) -> None:
    # Without the byte-order mark, Excel takes the file for the system's legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(_guard, table.names))
        writer.writerows([_guard(cells.get(name)) for name in table.names] for cells in table)


def _guard(cell: Any) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = cell_text(cell)
    return f"'{text}" if _needs_guard(text) and not isinstance(cell, float) else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)
