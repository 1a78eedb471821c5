"""The built-in model's F1 on MEMD, its calibration, and how often it finds a quad in typed sentences.

python -m benchmarks.builtin SEMEVAL16_FOLDER
"""

import random
import statistics
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.accuracy import calibration_error
from quadgen.batch.workers import Workers
from quadgen.formats import read_labelled
from quadgen.models.hub import BUILT_IN
from quadgen.quads import Review
from quadgen.scoring import score
from recipes.builtin import corpus


def with_memd_names(domain, reviews):
    """Where one name covers several of MEMD's categories, it stands for the commonest in training."""
    counts = Counter(q.category for review in read_labelled(f"memd/{domain}/train") for q in review.quads)
    original = {corpus.tidy_name(domain, name): name for name, _ in reversed(counts.most_common())}
    return [
        replace(review, quads=[replace(q, category=original[q.category]) for q in review.quads or ()])
        for review in reviews
    ]


def memd_table(workers, split):
    print("| Domain | Sentences | F1 | F1 on MEMD's own categories |\n|---|---|---|---|")
    rows, all_gold, all_found, seconds = [], [], [], 0
    for domain in corpus.NAMES:
        gold, started = corpus.memd(domain, split), time.perf_counter()
        found = list(workers.predict(gold, domain=domain))
        seconds += time.perf_counter() - started
        strict = score(read_labelled(f"memd/{domain}/{split}"), with_memd_names(domain, found))
        rows.append((score(gold, found).f1, strict.f1))
        all_gold, all_found = all_gold + gold, all_found + found
        print("| {} | {:,} | {:.2f} | {:.2f} |".format(domain, len(gold), *rows[-1]), flush=True)
    print("| mean | | {:.2f} | {:.2f} |".format(*map(statistics.mean, zip(*rows, strict=True))))
    error = calibration_error(all_gold, all_found)
    print(f"\nExpected calibration error {error:.3f}; {len(all_gold) / seconds:.0f} sentences/s")
    print(f"Quads on {statistics.mean(bool(review.quads) for review in all_found):.1%} of these sentences")


@click.command(help=__doc__)
@click.argument("semeval_folder", type=Path)
@click.option("--model", default=BUILT_IN)
@click.option("--split", default="test", show_default=True)
@click.option("--memd/--no-memd", default=True, help="--no-memd for a model with other categories.")
def main(semeval_folder, model, split, memd):
    opinions = [Review(text) for text, has_opinion in corpus.semeval(semeval_folder) if has_opinion]
    unseen = corpus.without(opinions, corpus.training_data(semeval_folder))
    typed = {
        "no opinion": corpus.semeval_no_opinion(semeval_folder, split),
        "an opinion": random.Random(split).sample(unseen, 200),
    }
    with Workers(model) as workers:
        for name, reviews in typed.items():
            count = sum(bool(review.quads) for review in workers.predict(reviews))
            print(f"Quads on {count} of {len(reviews)} sentences with {name} ({count / len(reviews):.1%})")
        if memd:
            memd_table(workers, split)


if __name__ == "__main__":
    main()
