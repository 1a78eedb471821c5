"""Parquet files."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from quadgen.errors import QuadgenError
from quadgen.formats.json_text import plain
from quadgen.formats.source import Row, Source
from quadgen.formats.tables import columns
from quadgen.formats.tables.quad_table import QuadTable

_BATCH_ROWS = 4096
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_OWN_TYPES = (
    dict.fromkeys(columns.OWN, pa.string())
    | dict.fromkeys(("row", *columns.OFFSETS), pa.int64())
    | {"confidence": pa.float64()}
)
# Notes in a column's metadata, with which records whose keys or types differ come back as they were.
_NOTE = b"quadgen"
_JSON = b"each value is JSON; null stands for a missing key"
_SPARSE = b"null stands for a missing key"


@contextmanager
def opened(source: Source) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(source.path, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise QuadgenError(
            f"{source.name} is not a whole Parquet file ({cause}). Export it again."
        ) from error


def partition(path: Path, folder: Path | None) -> dict[str, str | None]:
    """The columns that a partitioned folder keeps in its paths, such as `year=2025/`."""
    steps = (step.partition("=") for step in (path.relative_to(folder).parts[:-1] if folder else ()))
    return {
        unquote(name): None if cell == _NO_PARTITION else unquote(cell) for name, sign, cell in steps if sign
    }


def rows(source: Source, folder: Path | None) -> Iterator[Row]:
    with opened(source) as file:
        notes = {c.name: c.metadata[_NOTE] for c in file.schema_arrow if _NOTE in (c.metadata or ())}
        shared = {
            n: cell for n, cell in partition(source.path, folder).items() if n not in file.schema_arrow.names
        }
        records = (cells for batch in file.iter_batches(_BATCH_ROWS) for cells in batch.to_pylist())
        for number, cells in enumerate(records, 1):
            for name, note in notes.items():
                if cells[name] is None:
                    del cells[name]
                elif note == _JSON:
                    cells[name] = json.loads(cells[name])
            yield cells | shared, source.at(number, "row")


def types_of(parts: Sequence[Source]) -> bytes | None:
    """The columns' types, which Python's values do not show, if the parts agree on them."""
    schemas = []
    for part in parts:
        with opened(part) as file:
            schemas.append(
                pa.schema((c.name, c.type) for c in file.schema_arrow if _NOTE not in (c.metadata or ()))
            )
    with suppress(pa.ArrowException):
        return pa.unify_schemas(schemas, promote_options="permissive").serialize().to_pybytes()
    return None


def own_schema(names: Iterable[str]) -> pa.Schema:
    return pa.schema((name, _OWN_TYPES[name]) for name in names)


@dataclass
class _Column:
    """What the values of one of the user's columns have been so far."""

    name: str
    given: pa.DataType | None  # its type in the input, for as long as that holds the values
    kinds: set[type] = field(default_factory=set)
    arrow: pa.DataType | None = field(default_factory=pa.null)  # None once no type holds them all
    has_gaps: bool = False

    def see(self, batch: list[dict[str, Any]]) -> None:
        values = [cells[self.name] for cells in batch if self.name in cells]
        self.has_gaps |= len(values) < len(batch)
        self.kinds.update(map(type, values))
        if self.given is not None:
            try:
                pa.array(values, self.given)
            except _UNFIT:
                self.given = None
        if self.arrow is not None:
            try:
                schemas = [pa.schema({"": kind}) for kind in (self.arrow, pa.array(values).type)]
                self.arrow = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            except _UNFIT:
                self.arrow = None

    def declaration(self) -> pa.Field:
        if self.given is not None and not (self.has_gaps and type(None) in self.kinds):
            return pa.field(self.name, self.given, metadata={_NOTE: _SPARSE} if self.has_gaps else None)
        kinds = self.kinds - {type(None)}
        uniform = (len(kinds) <= 1 or kinds == {int, float}) and "struct" not in str(self.arrow)
        if self.arrow is None or not uniform or (self.has_gaps and kinds != self.kinds):
            return pa.field(self.name, pa.string(), metadata={_NOTE: _JSON})
        return pa.field(self.name, self.arrow, metadata={_NOTE: _SPARSE} if self.has_gaps else None)


def write(table: QuadTable, path: Path) -> None:
    users = {name: _Column(name, _given_type(name, table)) for name in table.names if name not in _OWN_TYPES}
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


def _given_type(name: str, table: QuadTable) -> pa.DataType | None:
    if name == table.text_column:
        return pa.string()
    types = set()
    for stored in table.arrow_schemas:
        given = {c.name: c.type for c in pa.ipc.read_schema(pa.py_buffer(stored))} if stored else {}
        types.add(given.get(name, given.get(name.removeprefix(columns.RENAMED))))
    return types.pop() if len(types) == 1 else None


def _values(batch: list[dict[str, Any]], column: pa.Field) -> list[Any]:
    name = column.name
    if column.metadata == {_NOTE: _JSON}:
        return [json.dumps(plain(cells[name])) if name in cells else None for cells in batch]
    return [cells.get(name) for cells in batch]


def _batches(table: QuadTable) -> Iterator[list[dict[str, Any]]]:
    cells = iter(table)
    while batch := list(islice(cells, _BATCH_ROWS)):
        yield batch
