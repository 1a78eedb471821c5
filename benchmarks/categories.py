"""How often the phrase encoder gives a gold quad its category, by name alone and with descriptions.

python -m benchmarks.categories ADAPTER.safetensors DOMAIN=LABELLED_SOURCE ...
"""

import random
from pathlib import Path

import click
import numpy as np

from quadgen.formats import read_labelled
from quadgen.models.options import OTHER, Category, with_other
from quadgen.t5.weights import read_updates
from quadgen.topics import encoder
from quadgen.topics.categories import excerpt, similarities, wording
from recipes.encoder import domains

QUADS, DRAWS = 600, 20


def chosen(model, vectors, categories):
    names = model.encode([wording(category) for category in categories])
    return np.array([categories[i].name for i in similarities(vectors, names, categories).argmax(dim=1)])


@click.command(help=__doc__)
@click.argument("adapter", type=Path)
@click.argument("sets", nargs=-1)
def main(adapter, sets):
    tuned, untuned = encoder.PhraseEncoder.with_updates(read_updates(adapter, 1.0)), encoder.load(tuned=False)
    print(
        "| Domain | Names | Untuned | Tuned | With descriptions | With `other` allowed "
        "| Removed: found as `other` | Kept: lost to `other` |"
    )
    for domain, source in (each.split("=") for each in sets):
        examples = domains.examples(domain, read_labelled(source))
        passages, gold = zip(*random.Random(0).sample(examples, min(QUADS, len(examples))), strict=True)
        passages = list(map(excerpt, passages))
        gold, described = np.array(gold), domains.categories(domain)
        bare = tuple(Category(category.name) for category in described)
        vectors = tuned.encode(passages)
        rates = [np.mean(chosen(untuned, untuned.encode(passages), bare) == gold)]
        rates += [
            np.mean(chosen(tuned, vectors, each) == gold) for each in (bare, described, with_other(bare))
        ]
        removed, is_other = [], []
        for draw in range(DRAWS):
            kept = tuple(random.Random(draw).sample(bare, len(bare) - len(bare) // 3))
            removed.append(~np.isin(gold, [category.name for category in kept]))
            is_other.append(chosen(tuned, vectors, with_other(kept)) == OTHER)
        removed, is_other = np.array(removed), np.array(is_other)
        rates += [is_other[removed].mean(), is_other[~removed].mean()]
        print(f"| {domain} | {len(bare)} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main()
