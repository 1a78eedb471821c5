"""From a source to reviews: recognise the format, and hand over to its module."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats import json_text
from quadgen.formats.corpora import acos, asqp, aste, ecpe, hub_dataset, registry, semeval
from quadgen.formats.rows import LABELS_HELP, reviews_of
from quadgen.formats.source import BAD_ROW, BadRow, ReadOptions, Source, input_files, opened
from quadgen.formats.tables import delimited
from quadgen.formats.tables.columns import Fields, listed
from quadgen.quads import Review

logger = logging.getLogger(__name__)

_NOT_READ = (".numbers", ".doc", ".docx", ".pdf", ".rtf", ".html", ".htm")
_ARCHIVES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z")


def read_reviews(source: Any, **options: Any) -> Iterator[Review]:
    """Stream the reviews of a file, a folder or a list of files, without labels. "-" is standard input.

    The options are `text_column` (a name or several), `encoding`, `header` and `skip_bad_rows`.
    """
    for row, review in enumerate(_read(source, ReadOptions("ignored", "test", **options))):
        # What a model skipped is tried again, and a bad row stays skipped.
        skipped = review.skipped if (review.skipped or "").startswith(BAD_ROW) else None
        yield replace(review, quads=None, pairs=None, skipped=skipped, row=row)


def read_labelled(source: Any, *, split: str = "train", **options: Any) -> list[Review]:
    """Read labelled files, a benchmark or Hub dataset by its name, a `datasets.Dataset` or `Review` objects.

    `split` chooses among a dataset's splits where the name does not. The other options are those of
    `read_reviews`. A review that is not labelled, or was skipped, has `quads=None`.
    """
    return list(iter_labelled(source, split=split, **options))


def iter_labelled(source: Any, *, split: str = "train", **options: Any) -> Iterator[Review]:
    """`read_labelled`, streaming."""
    return _numbered(_read(source, ReadOptions("required", split, **options)))


def iter_any(source: Any, **options: Any) -> Iterator[Review]:
    """A source's reviews, with labels if it has any."""
    return _numbered(_read(source, ReadOptions("optional", "train", **options)))


def name_of(source: Any) -> str:
    """What a message calls a source. An object's own text would be all of its reviews."""
    parts = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(part, str | Path) for part in parts):
        return ", ".join(map(str, parts))
    return f"The {type(source).__name__} given"


def _numbered(reviews: Iterable[Review]) -> Iterator[Review]:
    for row, review in enumerate(reviews):
        yield replace(review, row=row) if review.row is None else review


def _read(source: Any, options: ReadOptions) -> Iterator[Review]:
    if isinstance(source, list | tuple):
        return _read(source[0], options) if len(source) == 1 else _several(source, options)
    if isinstance(source, Review):
        return iter([source])
    if not isinstance(source, str | Path):
        return reviews_of(hub_dataset.rows(source, options.split, "the dataset"), "the dataset", options)
    path, name = Path(source), Path(source).as_posix()
    # A folder of downloaded splits has its benchmark's name, and must not be read as one file.
    if not path.is_file() and registry.is_name(name):
        benchmark, split = registry.find(name)
        reviews = _file(benchmark.get(split or options.split), options)
        return (replace(review, whole=False) for review in reviews) if benchmark.whole_reviews else reviews
    if path.is_dir():
        return _folder(path, options)
    if not path.exists() and options.labels != "ignored" and hub_dataset.is_name(str(source)):
        return reviews_of(hub_dataset.rows(*hub_dataset.load(name, options.split), name), name, options)
    return _file(source, options)


def _folder(folder: Path, options: ReadOptions) -> Iterator[Review]:
    if not (files := input_files(folder)):
        raise QuadgenError(f"{folder} holds no CSV, TSV, text, JSON, Parquet or workbook file. Name a file.")
    if all(file.suffix.lower() == ".parquet" for file in files):
        return _parquet([Source(file, str(file)) for file in files], folder, options)
    logger.info("%s: reading %s.", folder, listed([file.name for file in files]))
    return _read(files, options)


def _several(sources: Sequence[Any], options: ReadOptions) -> Iterator[Review]:
    """The rows are numbered through, so the field `file` says where each came from."""
    if not sources:
        raise QuadgenError("The list of files is empty. Give at least one.")
    for source in sources:
        for review in _read(source, options):
            if isinstance(review.fields, dict) and isinstance(source, str | Path):
                review.fields.setdefault("file", str(source))
            yield replace(review, row=None)


def _file(path: str | Path, options: ReadOptions) -> Iterator[Review]:
    with opened(path, options.encoding) as source:
        if source.suffix in _ARCHIVES:
            raise QuadgenError(f"{source.name} is an archive. Unpack it first.")
        if source.suffix in _NOT_READ:
            raise QuadgenError(f"{source.name} is in a format that quadgen does not read. Save it as CSV.")
        if semeval.recognises(source):
            yield from semeval.read(source)
        elif source.begins_with(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from quadgen.formats.tables import workbook

            yield from reviews_of(workbook.rows(source, options), source.name, options)
        elif source.begins_with(b"PAR1"):
            yield from _parquet([source], None, options)
        else:
            yield from _text_file(source, options)


def _parquet(parts: Sequence[Source], folder: Path | None, options: ReadOptions) -> Iterator[Review]:
    from quadgen.formats.tables import parquet  # slow to import

    types = parquet.types_of(parts)
    rows = chain.from_iterable(parquet.rows(part, folder) for part in parts)
    for review in reviews_of(rows, str(folder or parts[0].name), options):
        if isinstance(review.fields, Fields):
            review.fields.arrow_schema = types
        yield review


def _text_file(source: Source, options: ReadOptions) -> Iterable[Review]:
    head = source.head()
    if not any(line.strip(",;\t ") for line in head):
        raise source.empty()
    if source.suffix in (".xlsx", ".xls", ".ods", ".parquet"):
        raise QuadgenError(f"{source.name} holds text, not what its name says. Name it .csv or .jsonl.")
    if source.suffix in (".json", ".jsonl", ".ndjson") or json_text.recognises(head):
        return reviews_of(json_text.rows(source, options.columns), source.name, options)
    for benchmark in (aste, asqp, acos, ecpe):
        if benchmark.recognises(head):
            lines = options.screened(benchmark.read(source))
            return (line.review if isinstance(line, BadRow) else line for line in lines)
    layout = delimited.layout_of(source, options)
    if layout and (source.suffix in (".csv", ".tsv") or options.columns or delimited.is_table(layout)):
        return reviews_of(delimited.rows(source, layout), source.name, options)
    if options.labels == "required":
        raise QuadgenError(f"{source.name} is plain text, with no labels. {LABELS_HELP}")
    return _plain_text(source)


def _plain_text(source: Source) -> Iterator[Review]:
    """A review a line. Blank lines count too, so that results line up with the file, but not at its end."""
    pending: list[Review] = []
    with source.open() as file:
        for number, line in enumerate(file, 1):
            pending.append(Review(line.rstrip(), origin=source.at(number)))
            if line.strip():
                yield from pending
                pending.clear()
