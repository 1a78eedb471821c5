"""`quadgen predict`: from reviews to quads."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from quadgen.models.hub import BUILT_IN

logger = logging.getLogger(__name__)


@click.command("predict")
@click.argument("source", metavar="[INPUT]", required=False)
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
    help="A model made by `quadgen train`. Default: the built-in one.",
)
@click.option(
    "--domain",
    help="Use only this domain's categories. Built in: books, clothing, hotel, laptop, restaurant.",
)
@click.option("--text-column", metavar="NAME", help="The column of the reviews, if that is not plain.")
@click.option("--encoding", default="utf-8", show_default=True, help="The input's encoding, such as cp1252.")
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
@click.option("--device", help="cpu, cuda, cuda:1, ... Default: a GPU if there is one.")
@click.option("--workers", type=click.IntRange(min=1), help="Processes on a CPU. Default: one a core.")
def command(
    source: str | None,
    texts: tuple[str, ...],
    output: Path | None,
    model: str,
    domain: str | None,
    text_column: str | None,
    encoding: str,
    beams: int | None,
    no_split: bool,
    min_confidence: float,
    resume: bool,
    precision: Any,
    device: str | None,
    workers: int | None,
) -> None:
    """Find the quads in a file of reviews.

    INPUT is CSV, TSV, xlsx, JSON, JSON lines, Parquet or plain text; "-" is standard input.
    Every row of it gives one record, in order.
    """
    from quadgen.batch.job import Job
    from quadgen.batch.ranks import Ranks, launched
    from quadgen.batch.workers import Workers
    from quadgen.cli._quad_table import print_tables
    from quadgen.files import refuse_overwrite
    from quadgen.formats import check_writable, read_reviews
    from quadgen.models.folder import model_files, read_settings
    from quadgen.models.options import PredictOptions
    from quadgen.quads import Review

    if (source is None) == (not texts):
        raise click.UsageError('Give either an INPUT file ("-" for standard input) or --text.')
    if resume and output is None:
        raise click.UsageError("--resume needs -o: a run that writes to standard output keeps nothing.")
    if not 0 <= min_confidence <= 1:
        raise click.UsageError("--min-confidence is between 0 and 1, such as 0.5.")
    if source is None:
        reviews = iter([Review(text, row=row) for row, text in enumerate(texts)])
    else:
        reviews = read_reviews(source, text_column=text_column, encoding=encoding)

    predictor = Ranks(model, precision, device) if launched() else Workers(model, workers, precision, device)
    with predictor:
        if isinstance(predictor, Ranks) and not predictor.is_first:
            predictor.serve()
            return
        job = Job(predictor, PredictOptions(beams, not no_split, min_confidence, domain))
        if output is not None:
            check_writable(output, quads=read_settings(predictor.folder).schema.has_quads)
            parts = Path(source).glob("*.parquet") if source else ()
            refuse_overwrite(output, source, *parts, *model_files(predictor.folder))
            logger.info("Wrote %s: %s", output, job.to_file(reviews, output, resume))
        elif texts and sys.stdout.isatty():
            print_tables(job.predict(reviews))
        else:
            logger.info("%s", job.to_stream(reviews, sys.stdout.buffer))
