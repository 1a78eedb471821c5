import json

import click

from quadgen.formats import read_labelled
from quadgen.quads import Schema
from quadgen.targets.format import TargetFormat, check_has_quads, is_lowercase
from quadgen.targets.sentences import labelled_sentences
from quadgen.targets.template import Template


@click.command()
@click.argument("file")
@click.option("--template", default="paraphrase", show_default=True, help="A built-in name or a TOML file.")
@click.option("--orders", default="", help="Element orders for the marker template, such as AOSC,OACS.")
@click.option("--no-split", is_flag=True, help="Keep each review whole.")
@click.option("--text-column", help="The column that holds the reviews.")
@click.option("--encoding", default="utf-8", show_default=True)
def command(
    file: str, template: str, orders: str, no_split: bool, text_column: str | None, encoding: str
) -> None:
    """Print the training inputs and targets of labelled data."""
    declared = Template.load(template)
    reviews = read_labelled(file, text_column=text_column, encoding=encoding)
    check_has_quads(schema := Schema.of_any(reviews))
    sentences = labelled_sentences(reviews, split=not no_split)
    target_format = TargetFormat.fit(
        declared, schema, orders=orders.replace(",", " ").split(), lowercase=is_lowercase(sentences)
    )
    for sentence in sentences:
        source = " ".join(target_format.source(sentence.view))
        for order in target_format.orders:
            for target in target_format.write(sentence, order):
                click.echo(json.dumps({"input": source, "target": " ".join(target)}, ensure_ascii=False))
