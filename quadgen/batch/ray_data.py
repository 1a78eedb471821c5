"""The extractor in Ray Data, for more reviews than one machine can read. Needs the `ray` extra."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray.data

from quadgen.batch.workers import Precision, load_extractor
from quadgen.errors import QuadgenError
from quadgen.formats import check_writable
from quadgen.formats.spool import Spool
from quadgen.formats.tables import columns
from quadgen.formats.tables.quad_table import QuadTable
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.options import PredictOptions
from quadgen.quads import ELEMENTS

_BLOCK_ROWS = 500
_ROW = "quadgen row"
_TYPES = dict.fromkeys(("row", *columns.OFFSETS), pa.int64()) | {"confidence": pa.float64()}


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
) -> None:
    """From a Parquet file or folder to a new folder of the table that `quadgen predict` writes.

    Each worker takes a core, and with `gpu` a GPU. Every machine must see the paths. The folder
    gets its name only once it is whole.
    """
    source, output = Path(source).resolve(), Path(output).resolve()
    partial = output.with_name(f"{output.name}.partial")
    if output.exists():
        raise QuadgenError(f"{output} exists already. Give the output a new name.")
    if partial.exists():
        raise QuadgenError(f"{partial} is from a run that has not finished. If that has stopped, delete it.")
    folder = model_folder.resolve(model)
    settings = model_folder.read_settings(folder)
    settings.check(
        PredictOptions(beams, split, min_confidence, domain)
    )  # a mistake is clearer here than from inside a worker
    check_writable(output.with_suffix(".parquet"), quads=settings.schema.has_quads)
    if Path(model).expanduser().is_dir():  # else each machine fetches it from the Hub
        model = folder.resolve()
    groups = _row_groups(source)
    text_column = columns.find_column(text_column, pq.read_schema(groups[0]["file"]).names, str(source))
    options = {"beams": beams, "split": split, "min_confidence": min_confidence, "domain": domain}

    quads = (
        ray.data.from_items(groups, override_num_blocks=len(groups))
        .map_batches(_read, batch_size=1, batch_format="pyarrow")
        .repartition(target_num_rows_per_block=_BLOCK_ROWS)
        .map_batches(
            _Worker,
            fn_constructor_args=(model, precision, "cuda" if gpu else "cpu", text_column, options),
            compute=ray.data.ActorPoolStrategy(size=workers),
            batch_format="pyarrow",
            batch_size=None,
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
    for file in sorted(source.glob("*.parquet")) if source.is_dir() else [source]:
        try:
            metadata = pq.read_metadata(file)
        except (pa.ArrowException, OSError) as error:
            raise QuadgenError(f"{file} cannot be read as Parquet ({error}).") from error
        for group in range(metadata.num_row_groups):
            groups.append({"file": str(file), "group": group, "first_row": first_row})
            first_row += metadata.row_group(group).num_rows
    if not first_row:
        raise QuadgenError(f"{source} holds no reviews. Give a Parquet file, or a folder of .parquet files.")
    return groups


def _read(places: pa.Table) -> Iterator[pa.Table]:
    for place in places.to_pylist():
        with pq.ParquetFile(place["file"]) as file:
            table = file.read_row_group(place["group"])
        rows = np.arange(len(table)) + place["first_row"]
        yield table.append_column(_ROW, pa.array(rows, pa.int64()))


class _Worker:
    def __init__(
        self, model: str | Path, precision: Precision, device: str, text_column: str, options: dict[str, Any]
    ) -> None:
        self._extractor = load_extractor(model_folder.resolve(model), precision, device)
        self._text_column, self._options = text_column, options
        # Every part must have the same columns and types, also one in which no quad was found.
        absent = set(ELEMENTS) - {*self._extractor.schema.elements, "sentiment"}
        names = [name for name in columns.OWN if name.partition("_")[0] not in absent]
        self._schema = pa.schema((name, _TYPES.get(name, pa.string())) for name in names)

    def __call__(self, block: pa.Table) -> pa.Table:
        texts = [columns.text_of(cell) for cell in block[self._text_column].to_pylist()]
        results = self._extractor.predict(texts, **self._options)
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
