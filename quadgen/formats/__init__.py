"""Reading and writing reviews. A file's format is recognised without a flag."""

from quadgen.formats.reading import iter_labelled, read_labelled, read_reviews
from quadgen.formats.records import from_record, to_record
from quadgen.formats.source import input_files
from quadgen.formats.writing import check_writable, write_reviews

__all__ = [
    "check_writable",
    "from_record",
    "input_files",
    "iter_labelled",
    "read_labelled",
    "read_reviews",
    "to_record",
    "write_reviews",
]
