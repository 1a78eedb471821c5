"""Writing Excel workbooks."""

import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from quadgen.errors import QuadgenError
from quadgen.files import writing_to
from quadgen.formats.json_text import cell_text
from quadgen.formats.tables.quad_table import QuadTable

logger = logging.getLogger(__name__)

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL = 32_767  # in UTF-16 units


def write(table: QuadTable, path: Path) -> None:
    """What is too long for a cell goes on in further columns, and for a sheet in further sheets."""
    extra: Counter[str] = Counter()
    for cells in table:
        for name, value in cells.items():
            if isinstance(value, str | bytes | list | dict) and (size := len(_pieces(cell_text(value))) - 1):
                extra[name] = max(extra[name], size)
    continued = [(name, number) for name in extra for number in range(1, extra[name] + 1)]
    header = [*table.names, *(f"{name} (continued {number})" for name, number in continued)]
    if len(header) > MAX_COLUMNS:
        raise QuadgenError(f"A sheet holds {MAX_COLUMNS:,} columns, not {len(header):,}. Write JSON lines.")
    if extra:
        logger.info(
            'Some texts are too long for a cell, and go on in the column "%s".', header[len(table.names)]
        )

    def lines() -> Iterator[list[Any]]:
        for cells in table:
            pieces = {name: _pieces(cell_text(cells.get(name))) for name in extra}
            cells |= {name: parts[0] for name, parts in pieces.items() if len(parts) > 1}
            yield [*map(cells.get, table.names), *("".join(pieces[name][n : n + 1]) for name, n in continued)]

    write_sheets({"quads": (header, lines())}, path)


def _pieces(text: str) -> list[str]:
    size = MAX_CELL if len(text.encode("utf-16-le")) == 2 * len(text) else MAX_CELL // 2
    return [text[start : start + size] for start in range(0, len(text), size)] or [""]


def write_sheets(sheets: Mapping[str, tuple[list[str], Iterator[list[Any]]]], path: Path) -> None:
    """Each title has a header and lines. Text is written as text, never as a formula."""
    with tempfile.TemporaryDirectory(prefix="quadgen-") as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        styles: dict[type, Any] = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        for title, (header, lines) in sheets.items():
            first = list(islice(lines, 1))
            for number in count(1):
                sheet = book.add_worksheet(title if number == 1 else f"{title} {number}")
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, len(header) - 1, 18)
                with writing_to(tempfile.gettempdir()):
                    for row, values in enumerate(chain([header], first, islice(lines, MAX_ROWS - 2))):
                        for column, value in enumerate(values):
                            _write_cell(sheet, row, column, value, styles)
                if not (first := list(islice(lines, 1))):
                    break
                logger.info(
                    'A sheet holds %s rows: going on in the sheet "%s %s".',
                    f"{MAX_ROWS:,}",
                    title,
                    number + 1,
                )
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif (type(value) is int and abs(value) < 10**15) or (type(value) is float and math.isfinite(value)):
        sheet.write_number(row, column, value)
    elif isinstance(value, date) and value.year > 1900 and getattr(value, "tzinfo", None) is None:
        sheet.write_datetime(row, column, value, styles[datetime if isinstance(value, datetime) else date])
    elif (text := cell_text(value)).startswith("<r>"):
        # xlsxwriter would copy such a text into the file as XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)
