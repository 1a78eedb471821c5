"""From a source to reviews: recognise the format, and hand over to its module."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from quadgen.errors import QuadgenError
from quadgen.formats import json_text, plain_text
from quadgen.formats.annotation import label_studio
from quadgen.formats.corpora import acos, asqp, aste, ecpe, hub_dataset, memd, registry, semeval
from quadgen.formats.records import from_record, has_pairs
from quadgen.formats.source import Source, input_files, opened
from quadgen.formats.tables import columns, delimited, label_table
from quadgen.formats.tables.columns import Fields, Row
from quadgen.quads import Review

logger = logging.getLogger(__name__)

_NOT_READ = (".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".rtf", ".html", ".htm")
_ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z")
_BAD_ROW = "bad row: "
_LABELS_HELP = (
    "Labels are a table with the columns text, aspect, category, opinion and sentiment, "
    'or JSON lines with "text" and "quads".'
)


def read_reviews(source: Any, **options: Any) -> Iterator[Review]:
    """Stream the reviews of a file, a folder or a list of files, one for each row, without labels.

    "-" is standard input. The options are `text_column` (a name or several), `encoding`, `header` and
    `skip_bad_rows`.
    """
    for row, review in enumerate(_Reader("test", "ignored", **options).read(source)):
        # What a model skipped is tried again, and a bad row stays skipped.
        skipped = review.skipped if (review.skipped or "").startswith(_BAD_ROW) else None
        yield replace(review, quads=None, pairs=None, skipped=skipped, row=row)


def read_labelled(source: Any, *, split: str = "train", **options: Any) -> list[Review]:
    """Read labelled files, a benchmark or Hub dataset by its name, or a `datasets.Dataset`.

    `split` chooses among a dataset's splits where the name does not. The other options are those of
    `read_reviews`. A review that is not labelled, or was skipped, has `quads=None`.
    """
    return list(iter_labelled(source, split=split, **options))


def iter_labelled(source: Any, *, split: str = "train", **options: Any) -> Iterator[Review]:
    """`read_labelled`, streaming."""
    return _Reader(split, "required", **options).read(source)


def iter_any(source: Any, **options: Any) -> Iterator[Review]:
    """A source's reviews, with labels if it has any."""
    return _Reader("train", "optional", **options).read(source)


@dataclass(frozen=True)
class _Reader:
    split: str
    labels: Literal["ignored", "optional", "required"]
    text_column: Any = None
    encoding: str = "utf-8"
    header: bool = True
    skip_bad_rows: bool = False

    @property
    def _columns(self) -> list[str]:
        return [self.text_column] if isinstance(self.text_column, str) else list(self.text_column or ())

    @property
    def _first_column(self) -> str | None:
        return next(iter(self._columns), None)

    def read(self, source: Any) -> Iterator[Review]:
        for row, review in enumerate(self._source(source)):
            yield replace(review, row=row) if review.row is None else review

    def _several(self, sources: Sequence[Any]) -> Iterator[Review]:
        for review in chain.from_iterable(map(self._source, sources)):
            yield review if len(sources) == 1 else replace(review, row=None)

    def _source(self, source: Any) -> Iterator[Review]:
        if isinstance(source, list | tuple):
            return self._several(source)
        if not isinstance(source, str | Path):
            return self._rows(hub_dataset.rows(source, self.split, "the dataset"), "the dataset")
        path, name = Path(source), Path(source).as_posix()
        if parts := sorted(path.glob("*.parquet")) if path.is_dir() else []:
            return self._parquet_folder(parts, name)
        if not path.is_file() and registry.is_name(name):
            benchmark, split = registry.find(name)
            return self._file(benchmark.get(split or self.split))
        if path.is_dir() and (files := input_files(path)):
            return self._several(files)
        if not path.exists() and self.labels != "ignored" and hub_dataset.is_name(str(source)):
            return self._rows(hub_dataset.rows(*hub_dataset.load(name, self.split), name), name)
        return self._file(source)

    def _parquet_folder(self, parts: Sequence[Path], name: str) -> Iterator[Review]:
        from quadgen.formats.tables import parquet

        return self._rows(chain.from_iterable(parquet.rows(Source(part, str(part))) for part in parts), name)

    def _file(self, path: str | Path) -> Iterator[Review]:
        with opened(path, self.encoding) as source:
            if source.suffix in _ARCHIVES:
                raise QuadgenError(f"{source.name} is an archive. Unpack it first.")
            if source.suffix in _NOT_READ or source.begins_with(b"\xd0\xcf\x11\xe0"):
                raise QuadgenError(
                    f"{source.name} is in a format that quadgen does not read. Save it as CSV, or as xlsx "
                    "without a password."
                )
            if semeval.recognises(source):
                yield from semeval.read(source)
            # These two libraries are slow to import.
            elif source.begins_with(b"PK\x03\x04"):
                from quadgen.formats.tables import xlsx

                yield from self._rows(xlsx.rows(source, self._first_column, self.header), source.name)
            elif source.begins_with(b"PAR1"):
                from quadgen.formats.tables import parquet

                yield from self._rows(parquet.rows(source), source.name)
            else:
                yield from self._text_file(source)

    def _text_file(self, source: Source) -> Iterator[Review]:
        head = source.head()
        if not any(line.strip(",;\t ") for line in head):
            raise source.empty()
        if source.suffix in (".xlsx", ".parquet"):
            raise QuadgenError(f"{source.name} holds text, not what its name says. Name it .csv or .jsonl.")
        if source.suffix in (".json", ".jsonl", ".ndjson") or json_text.recognises(head):
            return self._rows(json_text.rows(source), source.name)
        for benchmark in (aste, asqp, acos, ecpe):
            if benchmark.recognises(head):
                return benchmark.read(source)
        layout = delimited.layout_of(source, self._first_column, self.header)
        if layout and (source.suffix in (".csv", ".tsv") or self.text_column or delimited.is_table(layout)):
            return self._rows(delimited.rows(source, layout, self.skip_bad_rows), source.name)
        if self.labels == "required":
            raise QuadgenError(f"{source.name} is plain text, with no labels. {_LABELS_HELP}")
        return plain_text.read(source)

    def _rows(self, rows: Iterator[Row], source: str) -> Iterator[Review]:
        """Make reviews of rows with named columns, whichever format they came in."""
        first = list(islice(rows, columns.SAMPLE_ROWS))
        if not first:
            return
        sample, rows = [cells for cells, _ in first], chain(first, rows)
        names = columns.names_in(sample)
        if self.labels != "ignored":
            label_studio.refuse_short_export(names, source)
        if memd.recognises(names):
            yield from (memd.review_of(cells, origin) for cells, origin in rows)
        elif label_studio.recognises(sample[0]):
            yield from label_studio.read(rows)
        elif any(map(_is_record, sample)):
            yield from self._records(rows, names, sample, source)
        elif (columns.is_whole_own_table if self.labels == "ignored" else label_table.recognises)(names):
            column = self._column(names, source) or label_table.review_column(names, sample)
            yield from label_table.read(rows, names, _announced(column, names, source), source)
        elif self.labels == "required":
            raise QuadgenError(
                f"{source} has no labels: its columns are {columns.listed(names)}. {_LABELS_HELP}"
            )
        elif len(self._columns) > 1:
            wanted = [columns.find_column(name, names, source) for name in self._columns]
            for cells, origin in rows:
                # A blank line ends a sentence, whatever follows it.
                parts = (columns.text_of(cells.get(name)).strip() for name in wanted)
                yield _bad(cells, origin) or Review(
                    "\n\n".join(filter(None, parts)), fields=cells, origin=origin
                )
        else:
            column = self._column(names, source) or columns.review_column(names, sample)
            yield from self._unlabelled(rows, _announced(column, names, source))

    def _column(self, names: Sequence[str], source: str) -> str | None:
        return self._first_column and columns.find_column(self._first_column, names, source)

    def _records(
        self, rows: Iterable[Row], names: Sequence[str], sample: Sequence[Mapping[str, Any]], source: str
    ) -> Iterator[Review]:
        column = "text"
        if "text" not in names or self._first_column in names:
            others = [name for name in names if name not in ("quads", "pairs")]
            column = _announced(
                self._column(others, source) or columns.review_column(others, sample), others, source
            )
        for cells, origin in rows:
            record = dict(cells)
            if self.labels == "ignored":
                record["pairs" if has_pairs(record) else "quads"] = []
            if column != "text" and "text" in record:
                record[f"{columns.RENAMED}text"] = record["text"]
            record["text"] = record.pop(column, None)
            yield from_record(record, origin)

    def _unlabelled(self, rows: Iterable[Row], column: str) -> Iterator[Review]:
        missing = 0
        for cells, origin in rows:
            if bad := _bad(cells, origin):
                yield bad
                continue
            if column not in cells:
                missing += 1
                others = [name for name in cells if columns.names_text(name) and isinstance(cells[name], str)]
                if others and not self.text_column:
                    raise QuadgenError(
                        f'{origin}: the record has "{others[0]}" but no "{column}". Give every review the '
                        f'same key, or confirm with --text-column "{column}" that this one is empty.'
                    )
            text = cells.get(column)
            if isinstance(text, list | dict):
                raise QuadgenError(
                    f'{origin}: "{column}" holds {text!r:.60}. Give each review as one string.'
                )
            yield Review(columns.text_of(text), fields=Fields.beside(column, cells), origin=origin)
        if missing:
            logger.warning('Records without "%s", which count as empty reviews: %s.', column, f"{missing:,}")


def _bad(cells: Mapping[str, Any], origin: str) -> Review | None:
    if not isinstance(cells, columns.BadRow):
        return None
    return Review("", fields={"bad_row": origin}, skipped=_BAD_ROW + cells.cause, origin=origin)


def _is_record(cells: Mapping[str, Any]) -> bool:
    if has_pairs(cells):
        return bool(cells["pairs"]) or "fields" in cells  # an empty list alone could be anybody's
    return isinstance(cells.get("quads", ""), list | None)


def _announced(column: str | None, names: Sequence[str], source: str) -> str:
    if column is None:
        raise columns.unclear(source, names)
    if len(names) > 1 or column != "text":
        logger.info('%s: the reviews are in the column "%s".', source, column)
    return column
