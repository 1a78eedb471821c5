"""The options of every command that reads a table."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command `reading`: the keywords for `read_reviews` and `read_labelled`."""

    @click.option(
        "--text-column",
        metavar="NAME",
        multiple=True,
        help="The column of the reviews, or a path into JSON such as review.body. Repeat it to join several.",
    )
    @click.option("--encoding", default="utf-8", show_default=True, help="Such as cp1252.")
    @click.option(
        "--no-header", is_flag=True, help='The first row is data. The columns are "column 1" and so on.'
    )
    @click.option("--skip-bad-rows", is_flag=True, help="Go on past a malformed row. Its record says why.")
    @wraps(command)
    def with_reading(
        *args: Any,
        text_column: tuple[str, ...],
        encoding: str,
        no_header: bool,
        skip_bad_rows: bool,
        **others: Any,
    ) -> None:
        reading = {
            "text_column": list(text_column) or None,
            "encoding": encoding,
            "header": not no_header,
            "skip_bad_rows": skip_bad_rows,
        }
        command(*args, reading=reading, **others)

    return with_reading
