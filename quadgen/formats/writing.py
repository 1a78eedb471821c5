"""From reviews to a file, in the format that its suffix names."""

from collections.abc import Iterable
from pathlib import Path

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path
from quadgen.formats import json_text
from quadgen.formats.records import to_record
from quadgen.quads import Review


def check_writable(path: str | Path) -> None:
    if Path(path).suffix.lower() != ".jsonl":
        raise QuadgenError(f"{path}: the name of an output must end in .jsonl.")


def write_reviews(reviews: Iterable[Review], path: str | Path) -> None:
    check_writable(path)
    with atomic_path(path) as partial:
        json_text.write_lines(map(to_record, reviews), partial)
