"""From a source to reviews: recognise the format and hand over to its module."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from quadgen.formats import acos, asqp, aste, json_text, memd
from quadgen.formats.records import from_record
from quadgen.formats.source import Source, opened
from quadgen.quads import Review


def read_reviews(
    source: str | Path, *, text_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[Review]:
    for row, review in enumerate(iter_labelled(source, encoding=encoding)):
        yield replace(review, quads=None, row=row)


def read_labelled(
    source: Any, *, split: str = "train", text_column: str | None = None, encoding: str = "utf-8"
) -> list[Review]:
    return list(iter_labelled(source, split=split, text_column=text_column, encoding=encoding))


def iter_labelled(
    source: Any, *, split: str = "train", text_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[Review]:
    with opened(source, encoding) as file:
        for row, review in enumerate(_labelled(file)):
            yield review if review.row is not None else replace(review, row=row)


def _labelled(source: Source) -> Iterator[Review]:
    head = source.head()
    for benchmark in (aste, asqp, acos):
        if benchmark.recognises(head):
            yield from benchmark.read(source)
            return
    for record, origin in json_text.values(source):
        yield memd.review_of(record, origin) if memd.recognises(record) else from_record(record, origin)
