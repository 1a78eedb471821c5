"""The extractor in Ray Data, for more reviews than one machine can read. Needs the `ray` extra."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from quadgen.batch.workers import Precision, load_extractor
from quadgen.errors import QuadgenError
from quadgen.formats import check_writable, input_files
from quadgen.formats.source import Source
from quadgen.formats.spool import Spool
from quadgen.formats.tables import columns, parquet
from quadgen.formats.tables.quad_table import QuadTable, own_names
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.options import Categories, PredictOptions, category_list

_CPU_BATCH_ROWS = 500
_GPU_BATCH_ROWS = 4000  # enough sentences to keep a GPU's batches full
_ROW = "quadgen row"


def predict_parquet(
    source: str | Path,
    output: str | Path,
    model: str | Path = hub.BUILT_IN,
    *,
    text_column: str,
    workers: int,
    gpu: bool = False,
    precision: Precision = "auto",
    beams: int | None = None,
    split: bool = True,
    min_confidence: float = 0.0,
    domain: str | None = None,
    categories: Categories | None = None,
) -> None:
    """From a Parquet file or folder to a new folder of the table that `quadgen predict` writes.

    Each worker takes a core, and with `gpu` a GPU. Every machine must see the paths. The folder
    gets its name only once it is whole.
    """
    import ray.data

    named = None if categories is None else category_list(categories)
    options = PredictOptions(beams, split, min_confidence, domain, named)
    source, output = Path(source).resolve(), Path(output).resolve()
    partial = output.with_name(f"{output.name}.partial")
    if output.exists():
        raise QuadgenError(f"{output} exists already. Give the output a new name.")
    if source in output.parents:
        raise QuadgenError(f"{output} is inside the input, and would be read with it. Put it elsewhere.")
    if partial.exists():
        raise QuadgenError(f"{partial} is from a run that has not finished. If that has stopped, delete it.")
    folder = model_folder.resolve(model)
    settings = model_folder.read_settings(folder)
    settings.check(options)  # a mistake is clearer here than from inside a worker
    check_writable(output.with_suffix(".parquet"), quads=settings.schema.has_quads)
    if Path(model).expanduser().is_dir():  # else each machine fetches it from the Hub
        model = folder.resolve()
    groups = _row_groups(source)
    text_column = columns.find_column(text_column, pq.read_schema(groups[0]["file"]).names, str(source))
    batch_rows = _GPU_BATCH_ROWS if gpu else _CPU_BATCH_ROWS

    quads = (
        ray.data.from_items(groups, override_num_blocks=len(groups))
        .map_batches(
            _read, fn_args=(source if source.is_dir() else None,), batch_size=1, batch_format="pyarrow"
        )
        .repartition(target_num_rows_per_block=batch_rows)
        .map_batches(
            _Worker,
            fn_constructor_args=(model, precision, "cuda" if gpu else "cpu", text_column, options),
            compute=ray.data.ActorPoolStrategy(size=workers),
            batch_format="pyarrow",
            batch_size=batch_rows,  # Ray refuses a GPU without one
            num_cpus=1,
            num_gpus=int(gpu),
        )
    )
    quads.context.execution_options.preserve_order = True
    partial.mkdir(parents=True)
    quads.write_parquet(str(partial))
    partial.rename(output)


def _row_groups(source: Path) -> list[dict[str, Any]]:
    """Where each row group is, and its first row. Ray's own reader takes files in any order."""
    groups, first_row = [], 0
    parts = (file for file in input_files(source) if file == source or file.suffix.lower() == ".parquet")
    for file in parts:
        with parquet.opened(Source(file, str(file))) as opened:
            metadata = opened.metadata
        for group in range(metadata.num_row_groups):
            groups.append({"file": str(file), "group": group, "first_row": first_row})
            first_row += metadata.row_group(group).num_rows
    if not first_row:
        raise QuadgenError(f"{source} holds no reviews. Give a Parquet file, or a folder of .parquet files.")
    return groups


def _read(places: pa.Table, folder: Path | None) -> Iterator[pa.Table]:
    for place in places.to_pylist():
        with pq.ParquetFile(place["file"]) as file:
            table = file.read_row_group(place["group"])
        for name, cell in parquet.partition(Path(place["file"]), folder).items():
            if name not in table.column_names:
                table = table.append_column(name, pa.array([cell] * len(table), pa.string()))
        rows = np.arange(len(table)) + place["first_row"]
        yield table.append_column(_ROW, pa.array(rows, pa.int64()))


class _Worker:
    def __init__(
        self, model: str | Path, precision: Precision, device: str, text_column: str, options: PredictOptions
    ) -> None:
        self._extractor = load_extractor(model_folder.resolve(model), precision, device)
        self._text_column, self._options = text_column, options
        by_name = self._extractor.settings.categories_by_name(options)
        elements = {*self._extractor.schema.elements, *(("category",) if by_name else ())}
        # Every part must have the same columns and types, also one in which no quad was found.
        self._schema = parquet.own_schema(own_names(elements))

    def __call__(self, block: pa.Table) -> pa.Table:
        rows = block.select([self._text_column, _ROW]).to_pylist()
        texts = [columns.review_text(row, [self._text_column], f"Row {row[_ROW]}") for row in rows]
        results = self._extractor.predict(texts, **vars(self._options))
        quads = pa.Table.from_pylist(list(QuadTable(results, Spool(io.BytesIO()))), self._schema)
        position = block.column_names.index(self._text_column)
        block = block.set_column(position, self._text_column, pa.array(texts, pa.string()))
        # So far `row` counts within the block.
        block = block.take(quads["row"])
        own = dict(zip(quads.column_names, quads.columns, strict=True)) | {"row": block[_ROW]}
        users = {self._renamed(name): block[name] for name in block.column_names if name != _ROW}
        return pa.table(users | own)

    def _renamed(self, name: str) -> str:
        keeps = not columns.clashes(name) or (name == self._text_column and columns.key(name) == "text")
        return name if keeps else columns.RENAMED + name
