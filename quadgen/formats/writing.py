"""From reviews to a file, in the format that its suffix names."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path, remove_partials
from quadgen.formats import json_text
from quadgen.formats.corpora import acos, asqp, aste, memd
from quadgen.formats.records import to_record
from quadgen.formats.spool import temporary_spool
from quadgen.formats.tables import delimited
from quadgen.formats.tables.quad_table import QuadTable
from quadgen.quads import Review

_JSON = ("jsonl", "json")
SUFFIXES = (*_JSON, "csv", "tsv", "xlsx", "parquet")
BENCHMARKS = {"asqp": asqp.write, "acos": acos.write, "aste": aste.write, "memd": memd.write}


def check_writable(path: str | Path, *, quads: bool = True) -> None:
    """Refuse a name that does not say which format to write, or a table for what are not `quads`."""
    if _suffix(path) not in SUFFIXES:
        raise QuadgenError(f"{path}: end the output's name in one of .{', .'.join(SUFFIXES)}.")
    if not quads and _suffix(path) not in _JSON:
        raise QuadgenError(f"{path}: a table cannot hold unlinked terms or pairs of clauses. Write .jsonl.")


def refusing_pairs(reviews: Iterable[Review]) -> Iterator[Review]:
    for review in reviews:
        if review.pairs is not None:
            raise QuadgenError(
                f"{review.origin or 'A record'}: only JSON holds pairs of clauses. Write .jsonl."
            )
        yield review


def write_reviews(reviews: Iterable[Review], path: str | Path, to: str | None = None) -> None:
    """Write the whole file or nothing. `to` names a format where the suffix does not."""
    if to is None:
        check_writable(path)
        to = _suffix(path)
    if to not in _JSON:
        reviews = refusing_pairs(reviews)
    remove_partials(Path(path))
    with atomic_path(path) as partial:
        if to in BENCHMARKS:
            BENCHMARKS[to](reviews, partial)
        elif to == "jsonl":
            json_text.write_lines(map(to_record, reviews), partial)
        elif to == "json":
            json_text.write_array(map(to_record, reviews), partial)
        else:
            # Beside the output, as the system's temporary folder may be small or held in memory.
            with temporary_spool(partial.parent if partial.is_file() else None) as spool:
                _write_table(QuadTable(reviews, spool), partial, to)


def _write_table(table: QuadTable, path: Path, to: str) -> None:
    # These two libraries are slow to import.
    if to == "xlsx":
        from quadgen.formats.tables import xlsx

        xlsx.write(table, path)
    elif to == "parquet":
        from quadgen.formats.tables import parquet

        parquet.write(table, path)
    else:
        delimited.write(table, path, {"csv": ",", "tsv": "\t"}[to])


def _suffix(path: str | Path) -> str:
    return Path(path).suffix.lower().removeprefix(".")
