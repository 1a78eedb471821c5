"""The options of every command that reads a table."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command `reading`: the keywords for `read_reviews` and `read_labelled`."""

    @click.option("--text-column", metavar="NAME", help="The column of the reviews, if that is not plain.")
    @click.option("--encoding", default="utf-8", show_default=True, help="Such as cp1252.")
    @wraps(command)
    def with_reading(*args: Any, text_column: str | None, encoding: str, **others: Any) -> None:
        command(*args, reading={"text_column": text_column, "encoding": encoding}, **others)

    return with_reading
