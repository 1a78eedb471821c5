"""From rows with named columns to reviews, whichever format the rows came in."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats import nested
from quadgen.formats.annotation import doccano, label_studio
from quadgen.formats.corpora import memd
from quadgen.formats.records import from_record, has_pairs, is_record
from quadgen.formats.source import BadRow, ReadOptions, Row
from quadgen.formats.tables import columns, label_table
from quadgen.formats.tables.columns import Fields, Sample
from quadgen.quads import Review

logger = logging.getLogger(__name__)

LABELS_HELP = (
    "Labels are a table with the columns text, aspect, category, opinion and sentiment, "
    'or JSON lines with "text" and "quads".'
)


def reviews_of(rows: Iterable[Row | BadRow], source: str, options: ReadOptions) -> Iterator[Review]:
    rows = options.screened(rows)
    first = list(islice(rows, columns.SAMPLE_ROWS))
    sample = [row[0] for row in first if not isinstance(row, BadRow)]
    if not first:
        return
    if not sample:
        raise QuadgenError(f"{source}: none of its first {len(first)} rows can be read. Mend the first.")
    rows, names = chain(first, rows), columns.names_in(sample)
    if options.labels != "ignored":
        label_studio.refuse_short_export(names, source)
    if options.labels == "optional" and label_table.could_be_export(names):
        rows = list(rows)
        sample = [row[0] for row in rows if not isinstance(row, BadRow)]
    if memd.recognises(names):
        yield from _each(rows, memd.review_of)
    elif label_studio.recognises(sample[0]):
        data = [task["data"] for task in sample if label_studio.recognises(task)]
        wanted = _record_columns(data, source, options)
        tasks = label_studio.Tasks(partial(_record, wanted, False), options.labels != "ignored")
        yield from _each(rows, tasks.review_of)
        tasks.sum_up(source)
    elif any(map(is_record, sample)):
        wanted = _record_columns(sample, source, options)
        yield from _each(rows, partial(_record, wanted, options.labels == "ignored"))
    elif doccano.recognises(sample[0]) and options.labels != "ignored":
        yield from _each(rows, doccano.review_of)
    elif label_table.recognises(names, sample, options):
        # A table of results has the joined columns in "text" already.
        is_joined = len(options.columns) > 1 and columns.is_own_table(names) and "text" in names
        wanted = [] if is_joined else [columns.find_column(name, names, source) for name in options.columns]
        wanted = _announced(wanted, label_table.review_column(names, sample), names, source)
        yield from label_table.read(rows, sample, wanted, source, options.labels != "ignored")
    elif options.labels == "required":
        raise QuadgenError(f"{source} has no labels: its columns are {columns.listed(names)}. {LABELS_HELP}")
    else:
        yield from _unlabelled(rows, [*map(nested.flattened, sample)], source, options)


def _each(rows: Iterable[Row | BadRow], read: Callable[[Any, str], Review]) -> Iterator[Review]:
    return (row.review if isinstance(row, BadRow) else read(*row) for row in rows)


def _announced(wanted: list[str], found: str | None, names: Sequence[str], source: str) -> list[str]:
    """The columns that the user named, or else the one that was found."""
    if wanted:
        return wanted
    if found is None:
        raise QuadgenError(
            f"{source}: it is not plain which column holds the reviews. Name it, or several, with "
            f"--text-column. The columns are {columns.listed(names)}. If those are data, add --no-header."
        )
    if len(names) > 1 or found != "text":
        logger.info("%s: the reviews are in the column %s.", source, columns.listed([found]))
    if unread := [name for name in names if name != found and columns.is_part_of_review(name)]:
        logger.info("To read %s too, name each column with --text-column.", columns.listed(unread))
    return [found]


def _record_columns(sample: Sample, source: str, options: ReadOptions) -> list[str]:
    names = [name for name in columns.names_in(sample) if name not in ("quads", "pairs")]
    # One --text-column serves a table of gold and the records that are scored against it.
    if "text" in names and not (options.columns and set(options.columns) <= set(names)):
        return ["text"]
    wanted = [columns.find_column(name, names, source) for name in options.columns]
    return _announced(wanted, columns.review_column(names, sample), names, source)


def _record(wanted: Sequence[str], drop_labels: bool, cells: Mapping[str, Any], origin: str) -> Review:
    record = dict(cells)
    if drop_labels:
        record["pairs" if has_pairs(record) else "quads"] = []
    if wanted != ["text"]:
        if "text" in record:
            record[f"{columns.RENAMED}text"] = record["text"]
        is_one = len(wanted) == 1
        record["text"] = record.pop(wanted[0], None) if is_one else columns.review_text(cells, wanted, origin)
    return from_record(record, origin)


def _unlabelled(
    rows: Iterable[Row | BadRow], sample: Sample, source: str, options: ReadOptions
) -> Iterator[Review]:
    names = columns.names_in(sample)
    wanted = [columns.find_column(name, names, source) for name in options.columns]
    wanted = _announced(wanted, columns.review_column(names, sample), names, source)
    missing: Counter[str] = Counter()

    def review_of(cells: Mapping[str, Any], origin: str) -> Review:
        if len(wanted) == 1 and (column := wanted[0]) not in cells:
            missing[column] += 1
            flat = {} if options.columns else nested.flattened(cells)
            if others := [name for name in flat if columns.names_text(name) and isinstance(flat[name], str)]:
                raise QuadgenError(
                    f'{origin}: the record has "{others[0]}" but no "{column}". Give every review the same '
                    "key, or name both with --text-column."
                )
        text = columns.review_text(cells, wanted, origin)
        return Review(text, fields=Fields.beside(wanted, cells), origin=origin)

    yield from _each(nested.spread(rows, wanted), review_of)
    for column, count in missing.items():
        logger.warning('Records without "%s", which count as empty reviews: %s.', column, f"{count:,}")
