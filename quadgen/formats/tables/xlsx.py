"""Excel workbooks."""

import logging
import math
import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time
from functools import cache
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import openpyxl
import xlsxwriter
from openpyxl.styles.numbers import is_datetime
from xlsxwriter.exceptions import FileCreateError

from quadgen.errors import QuadgenError
from quadgen.formats.json_text import cell_text
from quadgen.formats.source import Source
from quadgen.formats.tables import columns, grid
from quadgen.formats.tables.columns import Row
from quadgen.formats.tables.quad_table import QuadTable

logger = logging.getLogger(__name__)

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL = 32_767  # in UTF-16 units
_CONTINUED = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)


def rows(source: Source, text_column: str | None, has_header: bool) -> Iterator[Row]:
    """The rows of the sheet that has the reviews, and of any others that have the same columns."""
    with ExitStack() as stack:

        @cache
        def book(results: bool) -> Any:
            return stack.enter_context(_opened(source, results))

        sheets = []
        for sheet in book(False).worksheets:
            if sheet.sheet_state == "visible":
                lines = _lines(source, sheet.title, book)
                first = list(islice(lines, columns.SAMPLE_ROWS))
                width = max((len(cells) for cells, _ in first), default=0)
                head = [[*cells, *[""] * (width - len(cells))] for cells, _ in first]
                if header := grid.find_header(head, text_column, has_header):
                    sheets.append((sheet.title, header, head, chain(first, lines)))
        chosen = _choose({title: header for title, header, *_ in sheets}, source)
        for title, header, head, rest in sheets:
            if title in chosen:
                named = grid.named_rows(header, head, rest)
                yield from map(_rejoined, named) if columns.is_own_table(header.cells) else named


def _choose(headers: dict[str, grid.Header], source: Source) -> list[str]:
    if not headers:
        raise source.empty()
    merits = {
        title: (header.known > 0, header.width > 1, header.known > 2) for title, header in headers.items()
    }
    best = [title for title in headers if merits[title] == max(merits.values())]
    if len({frozenset(filter(None, headers[title].cells)) for title in best}) > 1:
        raise QuadgenError(
            f"{source.name}: the sheets {columns.listed(best)} have different columns, and each could hold "
            "the reviews. Hide the sheets that do not, or save one as a file of its own."
        )
    if len(headers) > 1:
        logger.info("%s: of its %s sheets, reading %s.", source.name, len(headers), columns.listed(best))
    return best


@contextmanager
def _opened(source: Source, results: bool) -> Iterator[Any]:
    with source.path.open("rb") as file:
        with _damage(source), warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            book = openpyxl.load_workbook(file, read_only=True, data_only=results)
        yield book


@contextmanager
def _damage(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever the zip and XML readers raise
        raise QuadgenError(
            f"{source.name} is damaged, or is not an xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _lines(source: Source, title: str, book: Callable[[bool], Any]) -> Iterator[grid.Line]:
    def cells_of(results: bool) -> Iterator[tuple[int, Any]]:
        sheet = book(results)[title]
        sheet.reset_dimensions()  # some programs state a wrong size, at which reading would stop
        with _damage(source):
            yield from enumerate(sheet.iter_rows(), 1)

    # openpyxl gives formulas or their results, never both. The second reading starts only if it is needed.
    computed = cells_of(True)
    for number, cells in cells_of(False):
        if any(cell.data_type == "f" for cell in cells):
            results = next(row for at, row in computed if at == number)
            # "=) lovely" as a script saves it is a formula that was never computed.
            cells = [
                result if result.value is not None or result.data_type == "str" else cell
                for cell, result in zip(cells, results, strict=True)
            ]
        yield [_value(cell) for cell in cells], f'{source.name}, sheet "{title}", row {number}'


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id that is shown as 007
    if isinstance(value, datetime) and value.time() == time() and is_datetime(cell.number_format) == "date":
        return value.date()
    return "" if value is None else value


def _rejoined(row: Row) -> Row:
    cells, origin = row
    for name in list(cells):
        if (part := _CONTINUED.fullmatch(name)) and part[1] in cells and (more := cells.pop(name)) != "":
            cells[part[1]] = f"{cells[part[1]]}{more}"
    return cells, origin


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
    size = MAX_CELL if len(text.encode("utf-16-le", "replace")) == 2 * len(text) else MAX_CELL // 2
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
