from typing import Any

import click

from quadgen.cli._input import reading_options


@click.command()
@click.argument("file")
@click.option("--base", default="google-t5/t5-base", show_default=True, help="The untuned model that ranks.")
@click.option("--template", default="marker", show_default=True, help="A reorderable template.")
@click.option("--lowercase", is_flag=True, help="Lower-case the text first, as MvP does.")
@reading_options
def command(file: str, base: str, template: str, lowercase: bool, reading: dict[str, Any]) -> None:
    """Rank the element orders of labelled data by entropy, the best first."""
    from quadgen.training.methods.orders import rank_orders

    for order, entropy in rank_orders(file, base, template, lowercase=lowercase, **reading).items():
        click.echo(f"{order}\t{entropy:.3f}")
