"""`quadgen evaluate`: score predictions, or a model, against labelled reviews."""

import json
import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from quadgen.errors import QuadgenError
from quadgen.quads import Review, Schema

if TYPE_CHECKING:
    from quadgen.scoring import Counts, Scores

logger = logging.getLogger(__name__)


@click.command()
@click.argument("gold")
@click.argument("predictions", required=False)
@click.option("--model", metavar="DIR_OR_HUB_ID", help="Predict with this model, in place of PREDICTIONS.")
@click.option("--domain", help="Let the model use only this domain's categories.")
@click.option("--beams", type=click.IntRange(min=1), help="Beam width.  [default: the model's own]")
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "int8"]),
    default="auto",
    show_default=True,
    help="The number format that the model runs in.",
)
@click.option("--no-split", is_flag=True, help="Give the model each review whole, not sentence by sentence.")
@click.option("--text-column", metavar="NAME", help="The column that holds the reviews, in a table.")
@click.option("--encoding", default="utf-8", show_default=True, help="The text encoding of GOLD.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@click.pass_context
def command(
    context: click.Context,
    gold: str,
    predictions: str | None,
    model: str | None,
    domain: str | None,
    beams: int | None,
    precision: Any,
    no_split: bool,
    text_column: str | None,
    encoding: str,
    as_json: bool,
) -> None:
    """Score predictions against labelled reviews.

    GOLD is a labelled file, or a dataset's name (asqp/rest15) for its test split. PREDICTIONS has the same
    reviews in the same order. A quad is right only if all its elements are.
    """
    from quadgen.formats import read_labelled
    from quadgen.scoring import score

    if (predictions is None) == (model is None):
        raise click.UsageError("Give either PREDICTIONS or --model.")
    for name in ("domain", "beams", "precision", "no_split"):
        if model is None and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} has no effect without --model.")

    labelled = read_labelled(gold, split="test", text_column=text_column, encoding=encoding)
    if model is None:
        predicted = read_labelled(predictions, split="test", text_column=text_column)
    else:
        predicted = _predict(labelled, model, precision, beams=beams, split=not no_split, domain=domain)
    scores = score(labelled, predicted)
    if scores.unlabelled:
        logger.warning(f"Gold records left out because they are not labelled: {scores.unlabelled:,}.")
    if scores.skipped:
        logger.warning(f"Records with no prediction, scored as having no quads: {scores.skipped:,}.")
    click.echo(json.dumps(scores.to_dict(), indent=2) if as_json else _table(scores))


def _predict(gold: list[Review], model: str, precision: Any, **options: Any) -> list[Review]:
    """One record for each of `gold`. Only the labelled ones are decoded, since only they are scored."""
    from quadgen.extractor import Extractor

    extractor = Extractor.from_pretrained(model, precision=precision)
    missing = [element for element in Schema.of(gold).elements if element not in extractor.schema.elements]
    if missing and any(review.quads for review in gold):
        raise QuadgenError(
            f"{model} predicts no {' or '.join(missing)}, which the gold has. "
            "Use a model trained on the same elements as the gold."
        )
    unlabelled = [replace(review, quads=None) for review in gold if review.quads is not None]
    results = iter(extractor.predict(unlabelled, **options))
    return [review if review.quads is None else next(results) for review in gold]


def _table(scores: "Scores") -> str:
    def line(name: str, *cells: str) -> str:
        return f"{name:<35}" + "".join(f"{cell:>11}" for cell in cells)

    def row(name: str, counts: "Counts") -> str:
        rates = (counts.precision, counts.recall, counts.f1)
        return line(
            name,
            *(f"{rate:.2f}" if counts.gold or counts.predicted else "-" for rate in rates),
            *(f"{count:,}" for count in (counts.hits, counts.predicted, counts.gold)),
        )

    lines = [line("", "precision", "recall", "F1", "hits", "predicted", "gold"), row("Exact match", scores)]
    for heading, breakdown in (("One element", scores.by_element), ("Quads with", scores.by_explicitness)):
        if breakdown:
            lines += ["", heading, *(row(f"  {name}", counts) for name, counts in breakdown.items())]
    return "\n".join([*lines, "", f"records: {scores.records:,}", f"signature: {scores.signature}"])
