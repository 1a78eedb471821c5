"""Write the data of one training pass. recipes/builtin/README.md has the commands in their order.

DATA is a folder with semeval16/ and raw/.
"""

import random
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import click

from quadgen.formats import write_reviews
from quadgen.languages import is_foreign
from quadgen.quads import Review
from quadgen.text import letters
from recipes.builtin import labelled, labels, raw, sentences
from recipes.builtin.labelled import DMASTE, MEMD

# How many sentences with an opinion each set gives to the first pass.
_FIRST_PASS = dict.fromkeys(DMASTE, 4000) | dict.fromkeys(MEMD, 800)
_FIRST_PASS |= {"phones/english": 700, "roast/phones": 400, "shoes/acosi": 300, "fsqp/all": 600}
_FIRST_PASS |= {"oats/food": 700, "oats/hotels": 400}
_SILENT_FROM_A_DMASTE_DOMAIN = 550
_DEV_FROM_A_SET = 15
_LISTS, _PROS_AND_CONS = 250, 80
_PASSES = ["dev", "first", "second", "third", "fourth", "fifth", "sixth"]
_PASSES += ["fast", "faster", "fastest", "lists"]
_REPLAYED, _OWN_REPLAYED, _FIFTH_REPLAYED = 4000, 3200, 4200
_FASTER_REPLAYED, _FASTEST_REPLAYED, _MISSPELLED = 13_000, 3000, 350
_LAST_LISTS, _LAST_REPLAYED = 900, 3000
_SIXTH_OWN, _SIXTH_DMASTE, _SIXTH_REAL = 2600, 6000, 2000
# How many sentences of each set the sixth pass also learns categories from.
_WITH_CATEGORIES = dict.fromkeys(MEMD, 700) | {"memd/restaurant": 3500, "memd/laptop": 2000}
_WITH_CATEGORIES |= {"phones/english": 300, "oats/food": 300, "oats/hotels": 300}
_STARRED = {"negative": 2200, "positive": 600}
_TAUGHT_SENTENCES = {"taught": 62_000, "retaught": 41_000, "taught-last": 22_000}
# Longer sentences take too long to label.
_MAX_RAW_WORDS = {"stars": 20, "taught": 17, "retaught": 18, "taught-last": 17}


def unseen(reviews: Iterable[Review]) -> list[Review]:
    held_out = labelled.benchmark_sentences() | sentences.checked()
    return [review for review in reviews if letters(review.text) not in held_out]


def sample(reviews: Sequence[Review], count: int, seed: str) -> list[Review]:
    return random.Random(seed).sample(reviews, min(count, len(reviews)))


def complaints_first(reviews: Sequence[Review], count: int, seed: str) -> list[Review]:
    """The public sets are mostly praise, so complaints take up to half of a sample."""
    complaints = [r for r in reviews if labelled.has_complaint(r)]
    rest = [r for r in reviews if r.quads and not labelled.has_complaint(r)]
    taken = sample(complaints, count // 2, seed)
    return taken + sample(rest, count - len(taken), seed)


@cache
def of_set(name: str) -> list[Review]:
    usable = unseen(labelled.sentences(name))
    silent = sample([r for r in usable if not r.quads], _SILENT_FROM_A_DMASTE_DOMAIN, name)
    return complaints_first(usable, _FIRST_PASS[name], name) + silent


@cache
def public(data: Path) -> list[Review]:
    silent = unseen(labelled.semeval_no_opinion(data / "semeval16", "train"))
    return silent + [review for name in _FIRST_PASS for review in of_set(name)]


def own(data: Path, seed: str) -> list[Review]:
    written = unseen(sentences.written())
    lists = sentences.lists(written + public(data), _LISTS, seed)
    silent = unseen(labelled.semeval_no_opinion(data / "semeval16", "train"))
    return written + lists + sentences.pros_and_cons(written, _PROS_AND_CONS, seed) + silent


def rehearsal(data: Path, seed: str) -> list[Review]:
    """The real sentences twice, since they are most like what users bring, and a part of all the rest."""
    real = unseen(labels.real_sentences(data))
    return 2 * real + sample(own(data, seed), _OWN_REPLAYED, seed) + sample(public(data), _REPLAYED, seed)


def hard_kinds(data: Path, seed: str) -> list[Review]:
    """More of the kinds that the fourth pass still got wrong."""
    real = unseen(labels.real_sentences(data))
    return unseen(sentences.written("later") + sentences.misspelled(real + public(data), _MISSPELLED, seed))


def corrections(data: Path, seed: str) -> list[Review]:
    """Twice the sentences on which the fifth model was in doubt, with enough else to keep the balance."""
    corrected = unseen(labels.real_sentences(data, "doubtful"))
    dmaste = [review for name in DMASTE for review in of_set(name)]
    silent = unseen(labelled.semeval_no_opinion(data / "semeval16", "train"))
    lists = sentences.lists(unseen(sentences.written()) + public(data), _LISTS, "more")
    replayed = sample(own(data, seed), _SIXTH_OWN, seed) + sample(dmaste, _SIXTH_DMASTE, seed)
    replayed += sample(unseen(labels.real_sentences(data)), _SIXTH_REAL, seed)
    for name, count in _WITH_CATEGORIES.items():
        replayed += labelled.with_worded_categories(sample(unseen(labelled.sentences(name)), count, seed))
    return 2 * corrected + hard_kinds(data, seed) + silent + lists + replayed


def raw_sentences(data: Path, seed: str) -> Iterable[Review]:
    """In a random order, and in English."""
    short = [r for r in raw.training_sentences(data / "raw") if len(r.text.split()) <= _MAX_RAW_WORDS[seed]]
    return (r for r in sample(unseen(short), len(short), seed) if not is_foreign(r.text, ["en"]))


def starred(data: Path, model: Path) -> list[Review]:
    wanted, chosen = dict(_STARRED), []
    for review in raw_sentences(data, "stars"):
        if wanted.get(expected := review.fields["expected"]):
            wanted[expected] -= 1
            chosen.append(review)
    found = list(raw.labelled_by(model, chosen))
    return [*filter(raw.agrees, found), *raw.missed_complaints(model, found)]


def for_teaching(data: Path, name: str) -> list[Review]:
    """The second draw may repeat sentences of the first, with a better teacher's labels. The last may not."""
    earlier = ("taught", "retaught") if name == "taught-last" else ()
    used = {review.text for draw in earlier for review in for_teaching(data, draw)}
    return list(islice((r for r in raw_sentences(data, name) if r.text not in used), _TAUGHT_SENTENCES[name]))


def dev_data() -> list[Review]:
    """Small, since one epoch leaves nothing to choose. `install` calibrates on much more."""
    return [
        r for name in DMASTE + MEMD for r in sample(labelled.sentences(name, "dev"), _DEV_FROM_A_SET, name)
    ]


def of_pass(name: str, data: Path, model: Path) -> list[Review]:
    match name:
        case "dev":
            return dev_data()
        case "first":
            return public(data)
        case "second":
            replayed = sample(public(data), _REPLAYED, name)
            return own(data, name) + own(data, "again") + replayed + starred(data, model)
        case "third":
            return [review for name in DMASTE for review in of_set(name)]
        case "fourth":
            return rehearsal(data, name)
        case "taught" | "retaught" | "taught-last":
            return list(filter(raw.agrees, raw.labelled_by(model, for_teaching(data, name))))
        case "fifth":
            replayed = sample(rehearsal(data, name) + of_pass("third", data, model), _FIFTH_REPLAYED, name)
            return hard_kinds(data, name) + hard_kinds(data, "again") + replayed
        case "sixth":
            return corrections(data, name)
        case "faster":
            return hard_kinds(data, name) + sample(rehearsal(data, name), _FASTER_REPLAYED, name)
        case "fastest":
            replayed = sample(rehearsal(data, name), _FASTEST_REPLAYED, name)
            return of_pass("third", data, model) + hard_kinds(data, name) + replayed
        case "lists":
            lists = sentences.lists(unseen(sentences.written()) + public(data), _LAST_LISTS, "more")
            replayed = sample(of_pass("third", data, model), _LAST_REPLAYED, name)
            return own(data, name) + lists + hard_kinds(data, name) + replayed
        case _:
            return own(data, "fast") + own(data, "again") + public(data)


@click.command(help=__doc__)
@click.argument("name", type=click.Choice([*_PASSES, *_TAUGHT_SENTENCES]))
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--model", type=Path, help="The model that labels raw reviews, for second and the taught sets.")
def main(name: str, data: Path, out: Path, model: Path) -> None:
    reviews = of_pass(name, data, model)
    write_reviews(labelled.as_triplets(reviews), out)
    click.echo(f"{out}: {len(reviews):,} sentences, {sum(not r.quads for r in reviews):,} with no opinion")


if __name__ == "__main__":
    main()
