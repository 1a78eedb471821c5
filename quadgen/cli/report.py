"""`quadgen report`: what a file of predictions complains about and praises."""

import logging
from pathlib import Path
from typing import Any

import click

from quadgen.cli._input import reading_options

logger = logging.getLogger(__name__)


@click.command()
@click.argument("predictions")
@click.option(
    "-o", "--output", metavar="FILE", help="A .html, .xlsx or .json file.  [default: HTML on standard output]"
)
@click.option("--rating", metavar="COLUMN", help="The stars: show what each theme costs.")
@click.option("--date", metavar="COLUMN", help="The dates: show which themes are rising or falling.")
@click.option("--by", metavar="COLUMN", multiple=True, help="Compare this column's values. May be repeated.")
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    help="How to read a date such as 01/02/25, where the column leaves it open.",
)
@click.option("--title", metavar="TEXT", help="The report's heading.")
@click.option("--no-themes", is_flag=True, help="Group by aspect word, not by meaning. This needs no model.")
@reading_options
def command(
    predictions: str, output: str | None, no_themes: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Sum up predictions: the top complaints and praise, with quotes.

    PREDICTIONS is what `quadgen predict` wrote, or any labelled file. The page needs no other file and no
    network. A workbook or JSON file has the same figures as tables.
    """
    from tqdm import tqdm

    from quadgen.files import refuse_overwrite
    from quadgen.formats.reading import iter_any
    from quadgen.report import render_report, write_report

    if options["date_order"] and not (options["by"] or options["date"]):
        raise click.UsageError("--date-order has no effect without --date or --by.")
    refuse_overwrite(output, predictions)
    source = "standard input" if predictions == "-" else Path(predictions).name
    options |= {"source": source, "themes": not no_themes}

    with tqdm(
        iter_any(predictions, **reading), unit=" reviews", delay=2, leave=False, disable=None
    ) as reviews:
        if output is None:
            click.echo(render_report(reviews, **options).encode(), nl=False)
            return
        write_report(reviews, output, **options)
    logger.info(f"Wrote {output}.")
