from pathlib import Path
from typing import Any

import click

from quadgen.cli._input import reading_options
from quadgen.t5.allocator import tune_allocator


@click.command()
@click.argument("recipes", nargs=-1, required=True)
@click.option("--train", "data", required=True, help="Labelled data to train on.")
@click.option("--dev", help="Labelled data that chooses each run's epoch. By default a tenth of --train.")
@click.option("--test", required=True, help="Labelled data to score on.")
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder for the runs."
)
@click.option(
    "--seeds", default=3, show_default=True, type=click.IntRange(min=1), help="How many, counted from 0."
)
@click.option("--base", help="The base model for every recipe.")
@click.option("--epochs", type=int)
@click.option("--lr", type=float)
@click.option("--lora", type=int, metavar="RANK")
@reading_options
def command(
    recipes: tuple[str, ...],
    data: str,
    dev: str | None,
    test: str,
    out: Path,
    seeds: int,
    reading: dict[str, Any],
    **overrides: Any,
) -> None:
    """Train and score several recipes, and test each against the first. Run it again to go on."""
    from quadgen.training.recipe import Recipe

    named = {Path(recipe).stem: Recipe.load(recipe, **overrides) for recipe in recipes}
    if len(named) < len(recipes):
        raise click.UsageError("Two recipes have the same name. Rename one of the files.")

    tune_allocator()
    from quadgen.training.compare import compare

    click.echo(compare(named, range(seeds), data, dev, test, out, **reading))
