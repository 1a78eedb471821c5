"""Parquet files."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from quadgen.errors import QuadgenError
from quadgen.formats.json_text import plain
from quadgen.formats.source import Source
from quadgen.formats.tables import columns
from quadgen.formats.tables.columns import Row
from quadgen.formats.tables.quad_table import QuadTable

_BATCH_ROWS = 4096
_OWN_TYPES = (
    dict.fromkeys(columns.OWN, pa.string())
    | dict.fromkeys(("row", *columns.OFFSETS), pa.int64())
    | {"confidence": pa.float64()}
)
# Notes in a column's metadata, with which records whose keys or types differ come back as they were.
_NOTE = b"quadgen"
_JSON = b"each value is JSON; null stands for a missing key"
_SPARSE = b"null stands for a missing key"


def rows(source: Source) -> Iterator[Row]:
    try:
        with pq.ParquetFile(source.path, pre_buffer=False, buffer_size=1 << 20) as file:
            notes = {c.name: c.metadata[_NOTE] for c in file.schema_arrow if _NOTE in (c.metadata or ())}
            records = (cells for batch in file.iter_batches(_BATCH_ROWS) for cells in batch.to_pylist())
            for number, cells in enumerate(records, 1):
                for name, note in notes.items():
                    if cells[name] is None:
                        del cells[name]
                    elif note == _JSON:
                        cells[name] = json.loads(cells[name])
                yield cells, source.at(number, "row")
    except (pa.ArrowException, OSError, ValueError) as error:
        raise QuadgenError(
            f"{source.name} is not a whole Parquet file ({error}). Export it again."
        ) from error


@dataclass
class _Column:
    """What the values of one of the user's columns have been so far."""

    name: str
    kinds: set[type] = field(default_factory=set)
    arrow: pa.DataType | None = field(default_factory=pa.null)  # None once no type holds them all
    has_gaps: bool = False

    def see(self, batch: list[dict[str, Any]]) -> None:
        values = [cells[self.name] for cells in batch if self.name in cells]
        self.has_gaps |= len(values) < len(batch)
        self.kinds.update(map(type, values))
        if self.arrow is not None:
            try:
                schemas = [pa.schema({"": kind}) for kind in (self.arrow, pa.array(values).type)]
                self.arrow = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
                self.arrow = None

    def declaration(self) -> pa.Field:
        kinds = self.kinds - {type(None)}
        uniform = (len(kinds) <= 1 or kinds == {int, float}) and "struct" not in str(self.arrow)
        if self.arrow is None or not uniform or (self.has_gaps and kinds != self.kinds):
            return pa.field(self.name, pa.string(), metadata={_NOTE: _JSON})
        return pa.field(self.name, self.arrow, metadata={_NOTE: _SPARSE} if self.has_gaps else None)


def write(table: QuadTable, path: Path) -> None:
    users = {name: _Column(name) for name in table.names if name not in _OWN_TYPES}
    for batch in _batches(table):
        for column in users.values():
            column.see(batch)
    schema = pa.schema(
        users[name].declaration() if name in users else pa.field(name, _OWN_TYPES[name])
        for name in table.names
    )
    with pq.ParquetWriter(path, schema) as writer:
        for batch in _batches(table):
            writer.write_batch(pa.record_batch([_values(batch, column) for column in schema], schema=schema))


def _values(batch: list[dict[str, Any]], column: pa.Field) -> list[Any]:
    name = column.name
    if column.metadata == {_NOTE: _JSON}:
        return [json.dumps(plain(cells[name])) if name in cells else None for cells in batch]
    return [cells.get(name) for cells in batch]


def _batches(table: QuadTable) -> Iterator[list[dict[str, Any]]]:
    cells = iter(table)
    while batch := list(islice(cells, _BATCH_ROWS)):
        yield batch
