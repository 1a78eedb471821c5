"""F1 on a benchmark's pre-split sentences, and on the same sentences as their authors typed them.

python benchmarks/typed_text.py MODEL BENCHMARK_FILE SEMEVAL16_RESTAURANTS_XML
"""

from dataclasses import replace
from xml.etree import ElementTree

import click

from quadgen import Extractor
from quadgen.formats import read_labelled
from quadgen.scoring import score
from quadgen.spans import locate
from quadgen.text import View


def letters(text):
    return "".join(filter(str.isalnum, text.lower()))


def retyped(review, text):
    """The gold as it reads in the typed text: with its capitals, and `wasn't fresh` for `n't fresh`."""
    view = View.of(text)

    def moved(span):
        runs = span and locate(view, replace(span, start=None, end=None))
        return view.span(runs[0]) if runs else span

    quads = [replace(quad, aspect=moved(quad.aspect), opinion=moved(quad.opinion)) for quad in review.quads]
    return replace(review, text=text, quads=quads)


@click.command(help=__doc__)
@click.argument("model")
@click.argument("benchmark")
@click.argument("xml")
def main(model, benchmark, xml):
    originals = {letters(node.text): node.text for node in ElementTree.parse(xml).iter("text")}
    split = [review for review in read_labelled(benchmark) if letters(review.text) in originals]
    typed = [retyped(review, originals[letters(review.text)]) for review in split]
    extractor = Extractor.from_pretrained(model)
    for name, gold in (("pre-split", split), ("as typed", typed)):
        print(f"{name}: F1 {score(gold, extractor.predict(gold)).f1:.2f} on {len(gold)} sentences")


if __name__ == "__main__":
    main()
