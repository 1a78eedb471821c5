"""The figures of the built-in models' card. DATA is a folder with semeval16/ and raw/.

python -m benchmarks.builtin DATA OUT_FOLDER [--model quadgen:fast] [--checkout ANOTHER_RELEASE]

Predictions are made by the command line and kept in OUT_FOLDER, where a second run finds them.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.accuracy import calibration_error
from quadgen.formats import read_labelled
from quadgen.languages import is_foreign
from quadgen.matching import Basis
from quadgen.models.options import category_list
from quadgen.quads import Review
from quadgen.scoring import score
from quadgen.text import letters
from quadgen.topics import encoder
from quadgen.topics.categories import excerpt, nearest
from recipes.builtin import labelled, labels, raw, sentences
from recipes.encoder import domains

LOOSE = Basis(labelled.TRIPLET).loosened()
SHORT_WORDS, STARRED_REVIEWS, TIMED_REVIEWS = range(3, 31), 400, (1, 1000, 3000, 10_000)


class Runner:
    def __init__(self, out, model, checkout):
        self.out, self.model, self.checkout = out.resolve(), model, checkout.resolve()
        out.mkdir(parents=True, exist_ok=True)

    def predict(self, name, reviews, *flags):
        source, output = self.out / f"{name}.in.jsonl", self.out / f"{name}.jsonl"
        if not output.exists():
            source.write_text("".join(json.dumps({"text": r.text}) + "\n" for r in reviews), encoding="utf-8")
            command = [
                sys.executable,
                "-m",
                "quadgen",
                "predict",
                source,
                "-o",
                output,
                "--model",
                self.model,
            ]
            environment = os.environ | {"PYTHONPATH": str(self.checkout)}
            subprocess.run([*command, *flags], check=True, cwd=self.checkout, env=environment)
        return read_labelled(output)

    def predict_groups(self, name, groups):
        found = iter(self.predict(name, [review for group in groups.values() for review in group]))
        return {key: [next(found) for _ in group] for key, group in groups.items()}


def share(flags):
    flags = list(flags)
    return f"{statistics.mean(flags):.1%} of {len(flags):,}"


def unseen_products(runner, _):
    gold = {name: read_labelled(f"dmaste/{name}/dev") for name in ("grocery", "pet", "toy")}
    found = runner.predict_groups("products", gold)
    gold["all"], found["all"] = ([r for group in each.values() for r in group] for each in (gold, found))
    for name in gold:
        scores = score(gold[name], found[name], LOOSE)
        print(f"DMASTE {name}: loose F1 {scores.f1:.1f} (P {scores.precision:.1f}, R {scores.recall:.1f})")


def without_pronouns(review):
    def marked(quad):
        is_pronoun = quad.aspect and quad.aspect.text.lower() in labelled.PRONOUNS
        return replace(quad, aspect=None) if is_pronoun else quad

    return replace(review, quads=[marked(quad) for quad in review.quads or ()])


def memd(runner, _):
    rows = []
    for domain in (name.partition("/")[2] for name in labelled.MEMD):
        gold = [
            replace(r, quads=[replace(q, category=domains.name_of(domain, q.category)) for q in r.quads])
            for r in read_labelled(f"memd/{domain}/test")[::3]
        ]
        found = runner.predict(domain, gold, "--domain", domain, "--no-split")
        stated = [
            (without_pronouns(truth), without_pronouns(result))
            for truth, result in zip(gold, found, strict=True)
            if all(quad.opinion for quad in truth.quads)
        ]
        scores = [score(gold, found, LOOSE), score(*zip(*stated, strict=True), LOOSE), score(gold, found)]
        rows.append([each.f1 for each in scores])
        print("MEMD {}: loose {:.1f}, marked in our way {:.1f}, exact {:.1f}".format(domain, *rows[-1]))
    print("MEMD mean: {:.1f}, {:.1f}, {:.1f}".format(*map(statistics.mean, zip(*rows, strict=True))))


def mostly(review):
    counts = Counter(quad.sentiment for quad in review.quads or ())
    return next((name for name, count in counts.items() if 2 * count > counts.total()), None)


def stars(runner, data):
    held_out = {
        r.text: r
        for r in raw.reviews(data / "raw")
        if raw.is_held_out(r) and r.fields["source"] != "employers"
    }
    short = [
        r for r in held_out.values() if len(r.text.split()) in SHORT_WORDS and not is_foreign(r.text, ["en"])
    ]
    groups = {
        (is_new, expected): random.Random(0).sample(
            [
                r
                for r in short
                if ((r.fields["source"] == raw.LEFT_OUT), r.fields["expected"]) == (is_new, expected)
            ],
            STARRED_REVIEWS,
        )
        for is_new in (True, False)
        for expected in ("negative", "positive")
    }
    found = runner.predict_groups("stars", groups)
    for (is_new, expected), reviews in found.items():
        print(
            f"{raw.LEFT_OUT if is_new else 'Other sources'}, mostly {expected}:",
            share(mostly(r) == expected for r in reviews),
        )
    quads = [quad for reviews in found.values() for review in reviews for quad in review.quads or ()]
    print("Quads with opinion words:", share(bool(quad.opinion) for quad in quads))


def passes(gold, found):
    """The sentiments found are those labelled, and a list has at least as many of each."""
    wanted, got = (Counter(quad.sentiment for quad in review.quads or ()) for review in (gold, found))
    return wanted.keys() == got.keys() and (gold.fields["kind"] != "lists" or wanted <= got)


def checks(runner, data):
    opinions = [Review(text) for text, has_opinion in labelled.semeval(data / "semeval16") if has_opinion]
    trained = {letters(r.text) for name in [*labelled.MEMD, "fsqp/all"] for r in read_labelled(name)}
    groups = {
        "no opinion": labelled.semeval_no_opinion(data / "semeval16", "test"),
        "an opinion": random.Random("test").sample(
            [r for r in opinions if letters(r.text) not in trained], 200
        ),
        "check": sentences.check_set(),
        "cases": sentences.check_set("cases"),
    }
    found = runner.predict_groups("checks", groups)
    for name in ("no opinion", "an opinion"):
        print(f"Quads on sentences with {name}:", share(bool(review.quads) for review in found[name]))
    for name in ("check", "cases"):
        results = [(g.fields["kind"], passes(g, f)) for g, f in zip(groups[name], found[name], strict=True)]
        print(f"{name}, outside sarcasm:", share(passed for kind, passed in results if kind != "sarcasm"))
        for kind in dict(results):
            print(f"  {kind}:", share(passed for each, passed in results if each == kind))


def real_sentences(runner, data):
    gold = labelled.as_triplets(labels.held_out(data, "test"))
    found = runner.predict("real", gold, "--no-split")
    pairs = list(zip(gold, found, strict=True))
    print(f"Real sentences: loose F1 {score(gold, found, LOOSE).f1:.1f}")
    for name, has_opinion in (("no opinion", False), ("an opinion", True)):
        print(
            f"  Quads, with {name}:", share(bool(f.quads) for g, f in pairs if bool(g.quads) == has_opinion)
        )
    complaints = [f for g, f in pairs if labelled.has_complaint(g)]
    print("  Complaints caught:", share(map(labelled.has_complaint, complaints)))
    examples = domains.examples("general", labels.held_out(data, "test"))
    general = category_list(domains.BUILT_IN["general"])
    names = nearest([excerpt(quad) for quad, _ in examples], general, encoder.load())
    is_right = (name == gold for name, (_, gold) in zip(names, examples, strict=True))
    print("  Labelled quads given their category:", share(is_right))


def confidence(runner, _):
    gold = labelled.scored_sentences("test")
    found = runner.predict("confidence", gold, "--no-split")
    for sentiment in ("positive", "negative"):
        kept = share(q.confidence >= 0.5 for r in found for q in r.quads or () if q.sentiment == sentiment)
        print(f"{sentiment}: error {calibration_error(gold, found, sentiment):.3f}; at 0.5, {kept} stay")


def speed(runner, data):
    held_out = [r for r in raw.reviews(data / "raw") if raw.is_held_out(r)]
    for count in TIMED_REVIEWS:
        reviews = random.Random(1).sample(held_out, count)
        (runner.out / "speed.jsonl").unlink(missing_ok=True)
        started = time.perf_counter()
        runner.predict("speed", reviews)
        seconds = time.perf_counter() - started
        print(f"{count:,} reviews: {seconds:.1f} s, {count / seconds:.1f} a second")


PARTS = {
    part.__name__: part for part in (unseen_products, stars, real_sentences, checks, confidence, memd, speed)
}


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--model", default="quadgen:builtin")
@click.option("--checkout", type=Path, default=Path(__file__).parents[1], help="Whose command line to run.")
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)))
def main(data, out, model, checkout, only):
    for name in only or PARTS:
        PARTS[name](Runner(out, model, checkout), data)


if __name__ == "__main__":
    main()
