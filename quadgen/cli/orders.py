import click


@click.command()
@click.argument("file")
@click.option("--base", default="google-t5/t5-base", show_default=True, help="The untuned model that ranks.")
@click.option("--template", default="marker", show_default=True, help="A reorderable template.")
@click.option("--lowercase", is_flag=True, help="Lower-case the text first, as MvP does.")
@click.option("--text-column", help="The column that holds the reviews.")
@click.option("--encoding", default="utf-8", show_default=True)
def command(
    file: str, base: str, template: str, lowercase: bool, text_column: str | None, encoding: str
) -> None:
    """Rank the element orders of labelled data by entropy, the best first."""
    from quadgen.training.methods.orders import rank_orders

    ranking = rank_orders(
        file, base, template, lowercase=lowercase, text_column=text_column, encoding=encoding
    )
    for order, entropy in ranking.items():
        click.echo(f"{order}\t{entropy:.3f}")
