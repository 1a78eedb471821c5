"""Speed and memory of the built-in models on whole reviews, beside CTranslate2 on the same weights.

    python -m benchmarks.whole_reviews REVIEWS

CTranslate2 is handed the distinct sentences already split and tokenized, which quadgen's time includes.
"""

import statistics
import tempfile
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import click

from benchmarks.decoding import apart, convert, ctranslate2, measure, quadgen
from quadgen.formats import read_reviews
from quadgen.models import folder as model_folder
from quadgen.quads import Review
from quadgen.text import View

REPEATS = 2


def save_merged(name, out):
    """The model as a full checkpoint, which is all that CTranslate2 converts."""
    from quadgen.models.pretrained import load_model, load_tokenizer

    load_model(name).save_pretrained(out)
    load_tokenizer(name).save_pretrained(out)
    model_folder.Settings.read(model_folder.resolve(name)).write(out)


@contextmanager
def ctranslate2_by_sentence(**options):
    def sentences(reviews):
        views = (View.of(review.text).without_emoji() for review in reviews)
        texts = {" ".join(view.part(run).words) for view in views for run in view.sentences()}
        return [Review(text) for text in sorted(texts)]

    with ctranslate2(**options) as run:
        yield lambda reviews: run(sentences(reviews))


@click.command(help=__doc__)
@click.argument("file", type=Path)
@click.option(
    "--model", "models", multiple=True, default=["quadgen:builtin", "quadgen:fast"], show_default=True
)
@click.option("--count", default=500, show_default=True, help="How many of the reviews to read.")
def main(file, models, count):
    reviews = [Review(review.text) for review in islice(read_reviews(file), count)]
    print("| Model | Beams | Decoder | Reviews/s | Peak GB |\n|---|---|---|---|---|")
    for name in models:
        with tempfile.TemporaryDirectory() as merged, tempfile.TemporaryDirectory() as converted:
            apart(save_merged, name, Path(merged))
            apart(convert, merged, converted)
            for beams in sorted({1, model_folder.Settings.read(Path(merged)).beams}):
                theirs = {"folder": Path(merged), "converted": converted, "beams": beams}
                contenders = [
                    ("quadgen", quadgen, {"folder": name, "beams": beams}, "int8", REPEATS),
                    ("CTranslate2", ctranslate2_by_sentence, theirs, "int8", REPEATS),
                ]
                for (decoder, *_), (times, _, peaks) in zip(
                    contenders, measure(contenders, reviews), strict=True
                ):
                    speed = len(reviews) / statistics.median(times)
                    print(f"| {name} | {beams} | {decoder} | {speed:.1f} | {sum(peaks):.2f} |", flush=True)


if __name__ == "__main__":
    main()
