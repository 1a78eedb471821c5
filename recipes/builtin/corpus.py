"""Write the built-in model's data: one file for each of its two passes, and a dev set.

python -m recipes.builtin.corpus SEMEVAL16_FOLDER OUT_FOLDER
"""

import random
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

import click

from quadgen.formats import read_labelled, read_reviews, write_reviews
from quadgen.quads import Review, label_key

NAMES = tomllib.loads(Path(__file__).with_name("categories.toml").read_text(encoding="utf-8"))
SCORED_ON = ["asqp/rest15", "asqp/rest16", "acos/restaurant", "acos/laptop", *(f"memd/{d}" for d in NAMES)]
_DEV_FROM_A_DOMAIN = 70
# Twice over, sentences with no opinion are about as common as in real reviews.
_NO_OPINION_COPIES = 2
_TYPED_COPIES = 2


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def tidy_name(domain: str, category: str | None) -> str:
    return next(
        name for pattern, name in NAMES[domain].items() if fnmatchcase(label_key(category or ""), pattern)
    )


def memd(domain: str, split: str) -> list[Review]:
    return [
        replace(
            review,
            quads=[replace(quad, category=tidy_name(domain, quad.category)) for quad in review.quads or ()],
            fields={"domain": domain},
        )
        for review in read_labelled(f"memd/{domain}/{split}")
    ]


def semeval(folder: Path) -> Iterator[tuple[str, bool]]:
    """Each sentence as it was typed, and whether it holds an opinion."""
    for name in ("restaurants_train.xml", "laptops_train.xml"):
        for sentence in ElementTree.parse(folder / name).iter("sentence"):
            if not sentence.get("OutOfScope"):
                yield sentence.findtext("text", ""), sentence.find("Opinions/Opinion") is not None


def semeval_no_opinion(folder: Path, split: str) -> list[Review]:
    """A sentence's letters decide its split, so that no two spellings of it can be parted."""
    splits = ["test"] * 5 + ["dev"] * 2 + ["train"] * 13
    texts = {letters(text): text for text, has_opinion in semeval(folder) if not has_opinion}
    return [Review(text, []) for key, text in texts.items() if splits[zlib.crc32(key.encode()) % 20] == split]


def without(reviews: Iterable[Review], others: Iterable[Review]) -> list[Review]:
    excluded = {letters(review.text) for review in others}
    return [review for review in reviews if letters(review.text) not in excluded]


def passes(semeval_folder: Path) -> tuple[list[Review], list[Review]]:
    """MEMD alone leaves a model weak on negation and on silence, so the second pass leans towards those."""
    held_out = [
        review
        for split in ("dev", "test")
        for some in (
            *(read_labelled(f"{name}/{split}") for name in SCORED_ON),
            semeval_no_opinion(semeval_folder, split),
        )
        for review in some
    ]
    real = semeval_no_opinion(semeval_folder, "train")
    written = [Review(r.text, []) for r in read_reviews(Path(__file__).with_name("no_opinion.txt"))]
    typed = read_labelled(Path(__file__).with_name("typed.jsonl"))
    with_opinion = [review for domain in NAMES for review in memd(domain, "train")]
    first = with_opinion + (real + written) * _NO_OPINION_COPIES
    second = with_opinion[::2] + real * 2 * _NO_OPINION_COPIES + written + typed * _TYPED_COPIES
    return without(first, held_out), without(second, held_out)


def training_data(semeval_folder: Path) -> list[Review]:
    return [review for reviews in passes(semeval_folder) for review in reviews]


def dev_data(semeval_folder: Path) -> list[Review]:
    tests = [review for name in SCORED_ON for review in read_labelled(f"{name}/test")]
    samples = (random.Random(0).sample(without(memd(d, "dev"), tests), _DEV_FROM_A_DOMAIN) for d in NAMES)
    return [review for sample in samples for review in sample] + semeval_no_opinion(semeval_folder, "dev")


@click.command(help=__doc__)
@click.argument("semeval_folder", type=Path)
@click.argument("out", type=Path)
def main(semeval_folder: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    first, second = passes(semeval_folder)
    for name, reviews in (("first", first), ("second", second), ("dev", dev_data(semeval_folder))):
        write_reviews(reviews, out / f"{name}.jsonl")
        click.echo(f"{name}: {len(reviews)} sentences, {sum(not r.quads for r in reviews)} with no opinion")


if __name__ == "__main__":
    main()
