"""The three ECPE variants on the corpus's ten folds. Each fold is tested in turn, with the next as dev.

python benchmarks/ecpe_folds.py OUT_FOLDER [FOLD ...]
"""

import logging
from bisect import bisect_left
from pathlib import Path
from statistics import fmean

import click

from quadgen.formats import read_labelled, write_reviews
from quadgen.scoring import score
from quadgen.t5.allocator import tune_allocator

LAST_IDS = (211, 422, 633, 844, 1055, 1265, 1475, 1685, 1895, 2105)
RECIPES = ("ecpe-indep", "ecpe-inter-ce", "ecpe")


def write_fold(fold: int, folder: Path) -> list[Path]:
    roles = {fold - 1: "test", fold % len(LAST_IDS): "dev"}
    documents = read_labelled("ecpe/corpus")
    role = [roles.get(bisect_left(LAST_IDS, int(d.fields["id"])), "train") for d in documents]
    paths = [folder / f"{split}.jsonl" for split in ("train", "dev", "test")]
    for path in paths:
        write_reviews((d for d, own in zip(documents, role, strict=True) if own == path.stem), path)
    return paths


@click.command(help=__doc__)
@click.argument("out", type=Path)
@click.argument("folds", nargs=-1, type=click.IntRange(1, len(LAST_IDS)))
def main(out: Path, folds: tuple[int, ...]) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("quadgen").setLevel(logging.INFO)
    tune_allocator()
    from quadgen.training.compare import compare
    from quadgen.training.recipe import Recipe

    scores: dict[str, list[float]] = {name: [] for name in RECIPES}
    for fold in folds or range(1, len(LAST_IDS) + 1):
        folder = out / f"fold{fold}"
        train, dev, test = write_fold(fold, folder)
        click.echo(compare({name: Recipe.load(name) for name in RECIPES}, [0], train, dev, test, folder))
        for name in RECIPES:
            predicted = read_labelled(folder / f"{name}-seed0" / "predictions.jsonl")
            scores[name].append(score(read_labelled(test), predicted).f1)
    for name, f1 in scores.items():
        click.echo(f"{name}: {fmean(f1):.2f} ({', '.join(f'{each:.2f}' for each in f1)})")


if __name__ == "__main__":
    main()
