"""`quadgen report`: one HTML page that sums up a file of predictions."""

import logging
from pathlib import Path

import click

logger = logging.getLogger(__name__)


@click.command()
@click.argument("predictions")
@click.option("-o", "--output", metavar="FILE", help="The page to write.  [default: standard output]")
@click.option("--by", metavar="COLUMN", help="Compare the values of this column; dates go by month.")
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    help="How to read a date such as 01/02/25, where the column leaves it open.",
)
@click.option("--text-column", metavar="NAME", help="The column that holds the reviews, in a table.")
@click.option("--encoding", default="utf-8", show_default=True, help="The text encoding of PREDICTIONS.")
def command(
    predictions: str,
    output: str | None,
    by: str | None,
    date_order: str | None,
    text_column: str | None,
    encoding: str,
) -> None:
    """Sum up predictions as one HTML page.

    PREDICTIONS is what `quadgen predict` wrote, or any labelled file. The page shows sentiment by category
    and the most praised and criticised aspects, with quotes. It needs no other file and no network.
    """
    from tqdm import tqdm

    from quadgen.files import atomic_path, refuse_overwrite
    from quadgen.formats.reading import iter_any
    from quadgen.report import render_report

    if date_order and by is None:
        raise click.UsageError("--date-order has no effect without --by.")
    refuse_overwrite(output, predictions)
    # One slip in the name would otherwise replace the reviews or their labels with a web page.
    if output and Path(output).suffix.lower() not in ("", ".html", ".htm"):
        raise click.UsageError(f"The report is a web page, so {output} should end in .html.")

    reviews = iter_any(predictions, text_column=text_column, encoding=encoding)
    with tqdm(reviews, unit=" reviews", delay=2, leave=False, disable=None) as progress:
        source = "standard input" if predictions == "-" else Path(predictions).name
        page = render_report(progress, source=source, by=by, date_order=date_order).encode()
    if output is None:
        click.echo(page, nl=False)
        return
    with atomic_path(output) as path:
        path.write_bytes(page)
    logger.info(f"Wrote {output}.")
