from typing import Any

import click

from quadgen import resources
from quadgen.cli._input import reading_options
from quadgen.t5.allocator import tune_allocator


@click.command(epilog=f"Recipes: {', '.join(resources.names(resources.RECIPES))}.")
@click.argument("recipe", required=False)
@click.option("--train", "data", required=True, help="A labelled file, a dataset name or a Hub dataset.")
@click.option("--dev", help="Labelled data that chooses the epoch. By default a tenth of --train.")
@click.option("--unlabelled", metavar="FILE", help="Raw reviews for the model to label and learn from.")
@click.option("--out", required=True, help="The model folder to write.")
@click.option("--template", help=f"A TOML file, or: {', '.join(resources.names(resources.TEMPLATES))}.")
@click.option("--base", help="A Hub name or a folder: a T5 or a quadgen model, or for a baseline a BERT.")
@click.option("--epochs", type=int)
@click.option("--lr", type=float, help="The learning rate. By default, one that suits the base model.")
@click.option("--batch-size", type=int, help="Examples in an optimiser step, over all processes.")
@click.option("--accumulate", type=int, help="Compute each batch in this many passes, to save memory.")
@click.option(
    "--gradient-checkpointing", is_flag=True, default=None, help="Recompute activations, to save memory."
)
@click.option("--seed", type=int)
@click.option("--lora", type=int, metavar="RANK", help="Train a LoRA adapter; 0 trains every weight.")
@click.option("--contrastive/--no-contrastive", default=None, help="Add the supervised contrastive losses.")
@click.option("--verdict/--no-verdict", default=None, help="Teach the model to judge its beams' quads.")
@click.option("--orders", help="For the marker template: how many of the best, or which, such as AOSC,OACS.")
@click.option("--beams", type=int, help="The model's default number of beams.")
@click.option("--vectors", metavar="FILE", help="For a baseline: word vectors, as GloVe or word2vec text.")
@click.option("--aspect-model", metavar="DIR", help="For lcfs: a trained csae model, to chain as it is.")
@click.option("--precision", type=click.Choice(["auto", "fp32", "bf16", "int8"]))
@click.option("--split/--no-split", default=None, help="Whether to split reviews into sentences.")
@click.option("--tracker", "trackers", multiple=True, help="An Accelerate tracker, such as tensorboard.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in --out.")
@click.option("--overwrite", is_flag=True, help="Replace the model or the stopped run in --out.")
@reading_options
def command(recipe: str | None, data: str, out: str, reading: dict[str, Any], **flags: Any) -> None:
    """Fine-tune a model. RECIPE is a built-in name or a TOML file, and flags override it."""
    from quadgen.training.recipe import Recipe

    settings = Recipe.load(recipe, **{name: flags.pop(name) for name in Recipe.model_fields if name in flags})

    tune_allocator()
    from quadgen.training.run import train

    train(settings, data, out, **flags, **reading)
