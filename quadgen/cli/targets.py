import json
import logging
from typing import TYPE_CHECKING, Any

import click

from quadgen.cli._input import reading_options
from quadgen.errors import QuadgenError

if TYPE_CHECKING:
    from quadgen.targets.tokenizer import WordTokenizer

logger = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option("--recipe", help="Print what this recipe trains on. By default, paraphrase.")
@click.option("--template", help="A built-in name or a TOML file, in place of the recipe's.")
@click.option("--base", help="The model whose tokenizer tells labels apart, in place of the recipe's.")
@click.option("--orders", help="Element orders for the marker template, such as AOSC,OACS.")
@click.option("--no-split", "split", flag_value=False, default=None, help="Keep each review whole.")
@reading_options
def command(file: str, recipe: str | None, reading: dict[str, Any], **flags: Any) -> None:
    """Print the training inputs and targets of labelled data."""
    from quadgen.formats import read_labelled
    from quadgen.quads import Schema
    from quadgen.targets.format import check_has_quads
    from quadgen.targets.sentences import labelled_sentences
    from quadgen.training.data import fit_format
    from quadgen.training.recipe import Recipe

    settings = Recipe.load(recipe or "paraphrase", **flags)
    if settings.system:
        raise QuadgenError(f"{recipe} is a baseline, which writes no targets. Give a generative recipe.")
    if isinstance(settings.orders, int):
        raise QuadgenError(
            "Only a model can choose the best orders. Rank them with `quadgen orders`, "
            "and name them, as in --orders AOSC,OACS."
        )
    reviews = read_labelled(file, **reading)
    check_has_quads(schema := Schema.of_any(reviews))
    sentences = labelled_sentences(reviews, split=settings.split)
    tokenizer = _tokenizer(settings.base, is_required=bool(recipe or flags["base"]))
    target_format = fit_format(settings, schema, sentences, tokenizer)
    for sentence in sentences:
        for order in target_format.orders:
            source = " ".join([*target_format.source(sentence.view), *target_format.prompt(order)])
            for target in target_format.write(sentence, order):
                click.echo(json.dumps({"input": source, "target": " ".join(target)}, ensure_ascii=False))


def _tokenizer(base: str, *, is_required: bool) -> "WordTokenizer | None":
    from quadgen.models.adapter import load_tokenizer

    try:
        return load_tokenizer(base)
    except QuadgenError:
        if is_required:
            raise
        logger.warning("T5's tokenizer could not be downloaded, so labels that it confuses are not numbered.")
        return None
