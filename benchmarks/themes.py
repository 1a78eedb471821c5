"""How well themes agree with a dataset's own categories, which they never see, beside simpler groupings.

python benchmarks/themes.py shoes/acosi/test fsqp/all/test
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from quadgen.formats import read_labelled
from quadgen.quads import label_key
from quadgen.report.summary import Options, Summary
from quadgen.topics import encoder


def groupings(reviews):
    """For each way of grouping, a group for each quad: the row of the report that it is counted in."""
    hidden = [replace(r, quads=[replace(quad, category=None) for quad in r.quads]) for r in reviews]
    aspects = [quad.aspect.text.lower() if quad.aspect else "" for r in reviews for quad in r.quads]
    return {
        "aspect word": np.array(aspects),
        "`--no-themes`": Summary(hidden, Options(themes=False)).themed.theme_of_quad,
        "themes": Summary(hidden, Options()).themed.theme_of_quad,
    }


def agreement(quads, groups, measure):
    """A mean over complaints and praise, by their size. Sentiment alone must earn nothing."""
    categories = np.array([label_key(quad.category) for quad in quads])
    sentiments = np.array([quad.sentiment for quad in quads])
    sides = [sentiments == side for side in ("negative", "positive")]
    scores = [measure(categories[side], groups[side]) for side in sides]
    return 100 * np.average(scores, weights=[side.sum() for side in sides])


@click.command(help=__doc__)
@click.argument("datasets", nargs=-1, required=True)
@click.option("--adapter", type=Path, help="An encoder's adapter that was trained without these datasets.")
def main(datasets, adapter):
    encoder.ADAPTER_FILE = adapter or encoder.ADAPTER_FILE
    click.echo("| Dataset | Quads | Grouping | Adjusted mutual information | Adjusted Rand index |")
    click.echo("|---" * 5 + "|")
    for dataset in datasets:
        reviews = read_labelled(dataset)
        quads = [quad for review in reviews for quad in review.quads]
        for name, groups in groupings(reviews).items():
            ami, ari = (
                agreement(quads, groups, m) for m in (adjusted_mutual_info_score, adjusted_rand_score)
            )
            click.echo(f"| {dataset} | {len(quads):,} | {name} | {ami:.1f} | {ari:.1f} |")


if __name__ == "__main__":
    main()
