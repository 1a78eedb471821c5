"""CSV and TSV, with the separator and the header found from the first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.json_text import cell_text
from quadgen.formats.source import Source
from quadgen.formats.tables import columns, grid
from quadgen.formats.tables.columns import Row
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
        return several and self.header.known > 0, several, self.fit, self.header.width


def layout_of(source: Source, text_column: str | None, named: bool) -> Layout | None:
    csv.field_size_limit(2**31 - 1)  # a huge review is for the extractor to skip
    layouts = (_try_layout(source, {"delimiter": separator}, text_column, named) for separator in _SEPARATORS)
    return max(filter(None, layouts), key=lambda layout: layout.merit, default=None)


def _try_layout(
    source: Source, dialect: dict[str, Any], text_column: str | None, named: bool
) -> Layout | None:
    with source.open(newline="") as file:
        head = list(islice(csv.reader(file, **dialect), columns.SAMPLE_ROWS))
    header = grid.find_header(head, text_column, named)
    if header is None:
        return None
    spaced = [cell.startswith(" ") for cell in head[header.index][1:]]
    if spaced and all(spaced) and "skipinitialspace" not in dialect:
        return _try_layout(source, dialect | {"skipinitialspace": True}, text_column, named)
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
    return tidy and header.index == 0 and header.looks_like_names


def rows(source: Source, layout: Layout, skip: bool) -> Iterator[Row]:
    if layout.dialect["delimiter"] in ("\t", _ONE_COLUMN):
        layout = _settle_quoting(source, layout)
    named = grid.named_rows(layout.header, layout.head, _lines(source, layout, skip))
    if not columns.is_own_table(layout.header.cells):
        return named
    return (({_unguard(k): _unguard(v) for k, v in cells.items()}, origin) for cells, origin in named)


def _settle_quoting(source: Source, layout: Layout) -> Layout:
    """Many programs write tab-separated text with no quoting, so that a cell may begin with a quote mark."""
    unquoted = replace(layout, dialect=layout.dialect | {"quoting": csv.QUOTE_NONE})
    for candidate in (layout, unquoted):
        with suppress(QuadgenError):
            for _ in _lines(source, candidate):
                pass
            return candidate
    return layout


def _lines(source: Source, layout: Layout, skip: bool = False) -> Iterator[grid.Line]:
    width = _row_width(layout)
    with source.open(newline="") as file:
        reader = csv.reader(file, strict=True, **layout.dialect)
        origin = source.at(1)
        try:
            for index, cells in enumerate(reader):
                if index > layout.header.index and len(cells) != width and "".join(cells).strip():
                    if skip:
                        yield columns.BadRow(f"it does not have {width} cells", ""), origin
                        origin = source.at(reader.line_num + 1)
                        continue
                    raise QuadgenError(
                        f"{origin}: the row has {len(cells)} cell{'s' * (len(cells) != 1)} where the header "
                        f"has {width}. Put quotes round a cell that holds {layout.dialect['delimiter']!r} "
                        "or a line break, and give every row all its cells."
                    )
                yield cells, origin
                origin = source.at(reader.line_num + 1)
        except csv.Error as error:
            raise QuadgenError(
                f"{origin}: a cell that opens with a quote mark does not end with one. "
                'Put quotes round the whole cell, and write a quote mark inside it twice ("").'
            ) from error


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
