"""Raw sentences for self-training: labelled sets' texts, less every benchmark's dev and test sentences.

python -m benchmarks.unlabelled OUT.jsonl COUNT SOURCE ...
"""

from pathlib import Path

import click

from quadgen.formats import read_labelled, write_reviews
from quadgen.quads import Review
from quadgen.text import letters
from recipes.builtin.corpus import sample, unseen


@click.command(help=__doc__)
@click.argument("out", type=Path)
@click.argument("count", type=int)
@click.argument("sources", nargs=-1, required=True)
@click.option("--without", multiple=True, help="Also leave out the sentences of this labelled file.")
def main(out, count, sources, without):
    scored = {letters(review.text) for source in without for review in read_labelled(source)}
    texts = unseen(Review(review.text) for source in sources for review in read_labelled(source))
    write_reviews(
        sample([review for review in texts if letters(review.text) not in scored], count, "unlabelled"), out
    )


if __name__ == "__main__":
    main()
