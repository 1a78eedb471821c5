"""Reading workbooks: xlsx, xls, xlsb and ods."""

import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

import python_calamine as calamine

from quadgen.errors import QuadgenError
from quadgen.formats.source import BadRow, ReadOptions, Row, Source
from quadgen.formats.tables import columns, grid

logger = logging.getLogger(__name__)

Cells = list[list[Any]]
_CONTINUED = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)


def rows(source: Source, options: ReadOptions) -> Iterator[Row | BadRow]:
    """The rows of the sheet that has the reviews, and of any others that have the same columns."""
    try:
        sheets = _sheets(source)
    except Exception as error:  # whatever the zip, XML and workbook readers raise
        raise QuadgenError(
            f"{source.name} is damaged, or is not a workbook ({error}). Save it as CSV, or as xlsx "
            "without a password."
        ) from error
    heads = {title: cells[: columns.SAMPLE_ROWS] for title, cells in sheets.items()}
    headers = {title: found for title, head in heads.items() if (found := grid.find_header(head, options))}
    spellings: dict[str, str] = {}
    for title in _choose(headers, source):
        header, place = headers[title], f"{source.name}, sheet {columns.listed([title])}, row"
        # A name is spelled as in the first sheet that has it.
        header.cells[:] = [spellings.get(columns.key(name), name) for name in header.cells]
        keys = [*map(columns.key, header.cells)]
        spellings |= {key: name for key, name in zip(keys, header.cells, strict=True) if keys.count(key) == 1}
        lines = ((cells, f"{place} {number}") for number, cells in enumerate(sheets[title], 1))
        named = grid.named_rows(header, heads[title], lines)
        continued = [part for name in header.cells if (part := _CONTINUED.fullmatch(name))]
        for row in named:
            for part in continued if columns.is_own_table(header.cells) else ():
                cells = row[0]  # type: ignore[index]
                if part[1] in cells and (more := cells.pop(part[0])) != "":
                    cells[part[1]] = f"{cells[part[1]]}{more}"
            yield row


def _choose(headers: dict[str, grid.Header], source: Source) -> list[str]:
    if not headers:
        raise source.empty()
    merits = {title: (each.known > 0, each.width > 1, each.known > 2) for title, each in headers.items()}
    best = [title for title in headers if merits[title] == max(merits.values())]
    if len({frozenset(map(columns.key, filter(None, headers[title].cells))) for title in best}) > 1:
        raise QuadgenError(
            f"{source.name}: the sheets {columns.listed(best)} have different columns, and each could hold "
            "the reviews. Hide the sheets that do not, or save one as a file of its own."
        )
    if len(headers) > 1:
        logger.info("%s: of its %s sheets, reading %s.", source.name, len(headers), columns.listed(best))
    return best


def _sheets(source: Source) -> dict[str, Cells]:
    sheets = {}
    with source.path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible == calamine.SheetVisibleEnum.Visible:
                loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                sheets[sheet.name] = _typed(loaded.to_python(skip_empty_area=False, preserve_errors=True))
    if _shows_more_than_values(source):
        _add_what_is_shown(source, sheets)
    return sheets


def _typed(lines: Cells) -> Cells:
    """calamine gives every number as a float, and a time at midnight as a date."""
    timed = {index for line in lines for index, cell in enumerate(line) if type(cell) is datetime}
    for line in lines:
        for index, cell in enumerate(line):
            if type(cell) is float and cell.is_integer() and abs(cell) <= 2**53:
                line[index] = int(cell)
            elif type(cell) is date and index in timed:
                line[index] = datetime.combine(cell, time())
            elif type(cell) is calamine.CellError:
                line[index] = cell.value
    return lines


def _shows_more_than_values(source: Source) -> bool:
    """Whether an xlsx file has a number format such as 000, or formulas that a script left uncomputed."""
    if not source.begins_with(b"PK"):
        return False
    with zipfile.ZipFile(source.path) as archive:
        names = archive.namelist()

        def holds(start: str, pattern: bytes) -> bool:
            return any(re.search(pattern, archive.read(name)) for name in names if name.startswith(start))

        return holds("xl/styles.xml", rb'formatCode="00+"') or (
            holds("xl/workbook.xml", b"fullCalcOnLoad") and holds("xl/worksheets/", b"</f>")
        )


def _add_what_is_shown(source: Source, sheets: dict[str, Cells]) -> None:
    """calamine reads neither formats nor formulas. openpyxl does, and is several times as slow."""
    import openpyxl

    with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True)
        for title in sheets.keys() & {sheet.title for sheet in book.worksheets}:
            lines = sheets[title]
            book[title].reset_dimensions()  # some programs state a wrong size, at which reading would stop
            for number, cells in enumerate(book[title].iter_rows()):
                for index, cell in enumerate(cells):
                    is_padded = type(cell.value) is int and re.fullmatch("00+", cell.number_format)
                    if not is_padded and (cell.data_type != "f" or not isinstance(cell.value, str)):
                        continue
                    lines += [[] for _ in range(number + 1 - len(lines))]
                    lines[number] += [""] * (index + 1 - len(lines[number]))
                    if is_padded:  # an id that is shown as 007
                        lines[number][index] = str(cell.value).zfill(len(cell.number_format))
                    elif not lines[number][index]:  # the review "=) lovely", which has no result
                        lines[number][index] = cell.value
