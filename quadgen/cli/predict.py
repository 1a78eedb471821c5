"""`quadgen predict`: from reviews to quads."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from quadgen.cli._input import reading_options
from quadgen.models.hub import BUILT_IN

logger = logging.getLogger(__name__)


@click.command("predict")
@click.argument("sources", metavar="[INPUT]...", nargs=-1)
@click.option("--text", "texts", multiple=True, help="A review to read in place of a file. May be repeated.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file. Default: JSON lines on standard output.",
)
@click.option(
    "--model",
    default=BUILT_IN,
    metavar="DIR_OR_HUB_ID",
    help="quadgen:builtin (the default), the quicker quadgen:fast, or a model made by `quadgen train`.",
)
@click.option(
    "--domain",
    help="Use this domain's categories: app, books, clothing, hotel, laptop, phone, product or restaurant.",
)
@click.option(
    "--categories",
    type=click.Path(dir_okay=False, path_type=Path),
    help='Your own categories: a name a line, optionally "name: description".',
)
@reading_options
@click.option(
    "--beams", type=click.IntRange(min=1), help="1 is greedy and fastest. Default: the model's own."
)
@click.option("--no-split", is_flag=True, help="Take each review as one sentence.")
@click.option("--min-confidence", default=0.0, help="Leave out quads below this.")
@click.option("--resume", is_flag=True, help="Finish a run on this output that was stopped.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "int8"]),
    default="auto",
    help="Default: the fastest that the hardware has. fp32 is the reference.",
)
@click.option("--device", help="cpu, cuda, cuda:1, mps, ... Default: a GPU if there is one.")
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes. Default: one a core, as far as memory goes."
)
def command(
    sources: tuple[str, ...],
    texts: tuple[str, ...],
    output: Path | None,
    model: str,
    domain: str | None,
    categories: Path | None,
    reading: dict[str, Any],
    beams: int | None,
    no_split: bool,
    min_confidence: float,
    resume: bool,
    precision: Any,
    device: str | None,
    workers: int | None,
) -> None:
    """Find the quads in a file of reviews.

    INPUT is CSV, TSV, a spreadsheet, JSON, JSON lines, Parquet or plain text, or a folder of such files;
    "-" is standard input. Every row gives one record, in order.
    """
    from quadgen.batch.job import Job
    from quadgen.batch.ranks import Ranks, launched
    from quadgen.batch.workers import Workers
    from quadgen.files import refuse_overwrite
    from quadgen.formats import check_writable, input_files, read_reviews
    from quadgen.models.folder import model_files, read_settings
    from quadgen.models.options import PredictOptions, read_categories
    from quadgen.quads import Review

    if bool(sources) == bool(texts):
        raise click.UsageError('Give either an INPUT file ("-" for standard input) or --text.')
    if resume and output is None:
        raise click.UsageError("--resume needs -o: a run that writes to standard output keeps nothing.")
    named = read_categories(categories) if categories else None
    options = PredictOptions(beams, not no_split, min_confidence, domain, named)
    if texts:
        reviews = iter([Review(text, row=row) for row, text in enumerate(texts)])
    else:
        reviews = read_reviews(list(sources), **reading)

    predictor = Ranks(model, precision, device) if launched() else Workers(model, workers, precision, device)
    with predictor:
        if isinstance(predictor, Ranks) and not predictor.is_first:
            predictor.serve()
            return
        settings = read_settings(predictor.folder)
        settings.check(options)  # before any work
        job = Job(predictor, options)
        if output is not None:
            check_writable(output, quads=settings.schema.has_quads)
            refuse_overwrite(
                output,
                categories,
                *(input_files(list(sources)) if sources else ()),
                *model_files(predictor.folder),
            )
            logger.info("Wrote %s: %s", output, job.to_file(reviews, output, resume))
        elif texts and sys.stdout.isatty():
            from quadgen.cli._quad_table import print_tables

            print_tables(job.predict(reviews))
        else:
            logger.info("%s", job.to_stream(reviews, sys.stdout.buffer))
