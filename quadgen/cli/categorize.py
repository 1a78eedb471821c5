"""`quadgen categorize`: new categories for quads that are already found."""

import logging
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click

from quadgen.cli._input import reading_options
from quadgen.errors import QuadgenError
from quadgen.quads import Review

logger = logging.getLogger(__name__)

_REVIEWS_AT_ONCE = 1000


@click.command("categorize")
@click.argument("predictions")
@click.option(
    "--categories",
    "file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help='A name a line, optionally "name: description". What fits none is "other".',
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, as for predict. Default: JSON lines on standard output.",
)
@reading_options
def command(predictions: str, file: Path, output: Path | None, reading: dict[str, Any]) -> None:
    """Give each quad of PREDICTIONS, or of any labelled file, the nearest of your categories."""
    from quadgen.batch.job import write_stream
    from quadgen.batch.progress import Summary, progress
    from quadgen.files import refuse_overwrite
    from quadgen.formats import check_writable, input_files, iter_labelled, write_reviews
    from quadgen.models.options import read_categories, with_other

    categories = with_other(read_categories(file))
    if output:
        check_writable(output)
        refuse_overwrite(output, file, *input_files(predictions))
    reviews = iter_labelled(predictions, split="test", **reading)

    def results() -> Iterator[Review]:
        from quadgen.topics.categories import categorize

        while some := list(islice(reviews, _REVIEWS_AT_ONCE)):
            if any(review.pairs is not None for review in some):
                raise QuadgenError(f"{predictions} holds pairs of clauses. Only quads have categories.")
            yield from categorize(some, categories)

    summary = Summary()
    counted = summary.counting(progress(results(), "Categorising", quiet=not output))
    if output:
        write_reviews(counted, output)
    else:
        write_stream(counted, sys.stdout.buffer)
    logger.info("%s%s", f"Wrote {output}: " if output else "", summary)
