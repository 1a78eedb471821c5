"""A model's F1 and expected calibration error, as saved and with the other ways to read its search.

python benchmarks/accuracy.py MODEL GOLD
"""

import click
import numpy as np

from quadgen import Extractor
from quadgen.formats import read_labelled
from quadgen.matching import Basis
from quadgen.scoring import score


def calibration_error(gold, predicted, sentiment=None):
    """The gap between confidence and the share of loose matches, averaged over ten bins of equal width."""
    basis = Basis.of(gold, predicted).loosened()
    pairs = [
        (quad.confidence, is_right)
        for truth, found in zip(gold, predicted, strict=True)
        for quad, is_right in zip(found.quads or (), basis.hits(truth.quads, found.quads or ()), strict=True)
        if sentiment in (None, quad.sentiment)
    ]
    confidence, right = np.array(pairs).T
    bins = (confidence * 10).astype(int).clip(max=9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(pairs)


@click.command(help=__doc__)
@click.argument("model")
@click.argument("gold")
@click.option("--others", is_flag=True, help="Also score greedy decoding, and the best beam's quads.")
def main(model, gold, others):
    reviews, extractor = read_labelled(gold, split="test"), Extractor.from_pretrained(model)
    found = extractor.predict(reviews)
    scores = score(reviews, found)
    print(f"As saved: F1 {scores.f1:.2f} (precision {scores.precision:.2f}, recall {scores.recall:.2f})")
    print(f"Expected calibration error: {calibration_error(reviews, found):.3f}")
    if others:
        extractor.settings = extractor.settings.model_copy(update={"min_share": None})
        for name, beams in (("The best beam", None), ("Greedy", 1)):
            print(f"{name}: F1 {score(reviews, extractor.predict(reviews, beams=beams)).f1:.2f}")


if __name__ == "__main__":
    main()
