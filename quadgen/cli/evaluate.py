"""`quadgen evaluate`: score predictions, or a model, against labelled reviews."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from quadgen.cli._input import reading_options
from quadgen.errors import QuadgenError
from quadgen.quads import Element, Review, Schema

if TYPE_CHECKING:
    from quadgen.extractor import Extractor
    from quadgen.scoring import Counts, Scores

logger = logging.getLogger(__name__)


@click.command()
@click.argument("gold")
@click.argument("predictions", required=False)
@click.option("--model", metavar="DIR_OR_HUB_ID", help="Predict with this model, in place of PREDICTIONS.")
@click.option("--elements", metavar="NAMES", help="Compare only these, such as aspect,sentiment.")
@click.option("--loose", is_flag=True, help="Spans need only share a word, and the category is left out.")
@click.option(
    "--given-aspects", is_flag=True, help="Give an lcfs model the gold aspects, and add its accuracy."
)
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
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@click.pass_context
def command(
    context: click.Context,
    gold: str,
    predictions: str | None,
    model: str | None,
    elements: str | None,
    loose: bool,
    given_aspects: bool,
    domain: str | None,
    beams: int | None,
    precision: Any,
    no_split: bool,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Score predictions against labelled reviews.

    GOLD is a labelled file, or a dataset's name (asqp/rest15) for its test split. PREDICTIONS has the same
    reviews in the same order. A quad is right only if all its elements are.
    """
    from quadgen.formats import read_labelled
    from quadgen.matching import Basis
    from quadgen.scoring import score, sentiment_counts

    if (predictions is None) == (model is None):
        raise click.UsageError("Give either PREDICTIONS or --model.")
    for name in ("given_aspects", "domain", "beams", "precision", "no_split"):
        if model is None and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} has no effect without --model.")

    labelled = read_labelled(gold, split="test", **reading)
    if given_aspects and not any(q.aspect and q.sentiment for r in labelled for q in r.quads or ()):
        raise QuadgenError(f"{gold} has no aspect with a sentiment, which --given-aspects needs.")
    only: Any = (elements or "").lower().replace(",", " ").split()
    if loose and any(review.quads for review in labelled):
        only = Basis(tuple(only or Schema.of_any(labelled).elements)).loosened().elements
    if model is None:
        # Predictions are as quadgen writes them, in which several text columns have become one.
        column = reading["text_column"] if len(reading["text_column"] or ()) == 1 else None
        predicted, terms = read_labelled(predictions, split="test", text_column=column), False
    else:
        from quadgen.extractor import Extractor

        extractor = Extractor.from_pretrained(model, precision=precision)
        only, terms = _elements_to_score(labelled, extractor, model, only), extractor.schema.unlinked
        if given_aspects:
            predicted = extractor.classify(labelled, split=not no_split)
        else:
            predicted = _predict(labelled, extractor, beams=beams, split=not no_split, domain=domain)
    basis = Basis.of(labelled, predicted, only=only, terms=terms)
    scores = score(labelled, predicted, basis.loosened() if loose else basis)
    if basis != Basis(Schema.of_any(labelled).elements) and any(review.labels for review in labelled):
        logger.info(f"Compared: {basis}.")
    if scores.unlabelled:
        logger.warning(f"Gold records left out because they are not labelled: {scores.unlabelled:,}.")
    if scores.skipped:
        logger.warning(f"Records with no prediction, scored as having no quads: {scores.skipped:,}.")
    by_sentiment = sentiment_counts(labelled, predicted) if given_aspects else {}
    click.echo(_json(scores, by_sentiment) if as_json else _table(scores, by_sentiment, loose))


def _elements_to_score(
    gold: list[Review], extractor: "Extractor", name: str, asked: Sequence[Element]
) -> Sequence[Element]:
    """A baseline's task is fixed, so it is scored on that. A T5 with fewer elements may be the wrong one."""
    from quadgen.models.folder import BaselineSettings

    if not any(review.labels for review in gold):
        return asked
    wanted = asked or Schema.of_any(gold).elements
    shared = [element for element in wanted if element in extractor.schema.elements]
    is_own_task = shared and not asked and isinstance(extractor.settings, BaselineSettings)
    if (missing := [element for element in wanted if element not in shared]) and not is_own_task:
        remedy = f", or --elements {','.join(shared)}" if shared else ""
        raise QuadgenError(
            f"{name} predicts no {' or '.join(missing)}, which {'--elements' if asked else 'the gold'} has. "
            f"Use a model trained on the same elements as the gold{remedy}."
        )
    return shared


def _predict(gold: list[Review], extractor: "Extractor", **options: Any) -> list[Review]:
    """One record for each of `gold`. Only the labelled ones are decoded, since only they are scored."""
    results = iter(extractor.predict([review for review in gold if review.labels is not None], **options))
    return [review if review.labels is None else next(results) for review in gold]


def _accuracy(by_sentiment: Mapping[str, "Counts"]) -> float:
    counts = by_sentiment.values()
    return 100 * sum(each.hits for each in counts) / sum(each.gold for each in counts)


def _json(scores: "Scores", by_sentiment: Mapping[str, "Counts"]) -> str:
    result = scores.to_dict()
    if by_sentiment:
        result["accuracy"] = _accuracy(by_sentiment)
        result["by_sentiment"] = {name: counts.to_dict() for name, counts in by_sentiment.items()}
    return json.dumps(result, indent=2)


def _table(scores: "Scores", by_sentiment: Mapping[str, "Counts"], loose: bool) -> str:
    def line(name: str, *cells: str) -> str:
        return f"{name:<35}" + "".join(f"{cell:>11}" for cell in cells)

    def row(name: str, counts: "Counts") -> str:
        rates = (counts.precision, counts.recall, counts.f1)
        return line(
            name,
            *(f"{rate:.2f}" if counts.gold or counts.predicted else "-" for rate in rates),
            *(f"{count:,}" for count in (counts.hits, counts.predicted, counts.gold)),
        )

    lines = [
        line("", "precision", "recall", "F1", "hits", "predicted", "gold"),
        row("Loose match" if loose else "Exact match", scores),
    ]
    breakdowns = {
        "One element": scores.by_element,
        "Quads with": scores.by_explicitness,
        "Given aspects": by_sentiment,
    }
    for heading, breakdown in breakdowns.items():
        if breakdown:
            lines += ["", heading, *(row(f"  {name}", counts) for name, counts in breakdown.items())]
    accuracy = [f"accuracy: {_accuracy(by_sentiment):.2f}"] if by_sentiment else []
    return "\n".join(
        [*lines, "", *accuracy, f"records: {scores.records:,}", f"signature: {scores.signature}"]
    )
