"""pandas and polars data frames: one column's reviews in, a row for each quad out."""

import io
from collections.abc import Sequence
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.spool import Spool
from quadgen.formats.tables import columns
from quadgen.formats.tables.quad_table import QuadTable
from quadgen.quads import Review


def texts_of(frame: Any, text_column: str) -> list[str]:
    """A missing value is an empty review."""
    if not hasattr(frame, "columns") or _library(frame) not in ("pandas", "polars"):
        raise QuadgenError(f"predict_frame takes a pandas or polars DataFrame, not a {type(frame).__name__}.")
    names = list(frame.columns)
    if names.count(text_column) != 1:
        listed = ", ".join(map(repr, names))
        raise QuadgenError(f"The frame must have one column {text_column!r}. It has {listed}.")
    cells = frame[text_column]
    missing = cells.isna() if _library(frame) == "pandas" else cells.is_null()
    return ["" if absent else columns.text_of(cell) for cell, absent in zip(cells, missing, strict=True)]


def with_quads(frame: Any, results: Sequence[Review]) -> Any:
    """The frame's rows, each repeated for its quads, with the columns of a predictions table."""
    rows = list(QuadTable(results, Spool(io.BytesIO())))
    own = {name: [row.get(name) for row in rows] for name in columns.OWN}
    renamed = {name: columns.RENAMED + name for name in frame.columns if name in own}
    kinds = {name: int if name in ("row", *columns.OFFSETS) else str for name in own} | {"confidence": float}
    if _library(frame) == "polars":
        import polars

        return frame.rename(renamed)[own["row"], :].hstack(polars.DataFrame(own, schema=kinds))
    import pandas

    types = {int: "Int64", float: "Float64", str: "string"}
    added = {name: pandas.array(cells, dtype=types[kinds[name]]) for name, cells in own.items()}
    return frame.rename(columns=renamed).take(own["row"]).assign(**added)


def _library(frame: Any) -> str:
    """Also for a subclass, such as a GeoDataFrame."""
    packages = (
        kind.__module__.partition(".")[0] for kind in type(frame).__mro__ if kind.__name__ == "DataFrame"
    )
    return next(packages, "")
