"""Time every command and Python call, at a small and a large size, on generated reviews.

python -m benchmarks.commands [--only "data check" --only xlsx] [--checkout ANOTHER_RELEASE]

A command's time includes starting Python. orders, train and compare use a tiny T5, so they show what
surrounds the model. The first Python call also imports torch. CPU seconds include worker
processes, except on Windows.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import click
import pandas

import quadgen
from quadgen import Quad, Review, Span
from quadgen.batch.workers import Workers
from quadgen.formats import read_labelled, read_reviews, write_reviews
from quadgen.report import render_report
from quadgen.resources import DATA
from quadgen.scoring import paired_bootstrap, score

HERE = Path(__file__).resolve().parents[1]
SIZES = ("small", "large")
ROWS, IN_MEMORY, ENCODED, PREDICTED, TRAINED = (100, 20_000), (100, 5000), (100, 1000), (10, 100), (20, 100)
TABLES = (100, 10_000)  # a review has about two rows in a table of quads
CATEGORIES = ["food", "drinks", "service: waiters and waiting", "prices", "atmosphere"]
OPENINGS = ("", "", "Honestly, ", "I’d say ", "We don't lie: ", "Tom & I agree, ", "😀 ", "Update (2/3) – ")
KINDS = ("new", "usual", "famous", "other", "first", "second", "summer", "Sunday", "house", "local")
FILLERS = ("We booked for {} people.", "It's {} minutes from the station.", "That was {} days ago.<br>")

REPORT = "report @predictions.jsonl --rating stars --date date --by shop"
TRAINING = "--train @labels.jsonl --dev @dev.jsonl --base @base --epochs 1 --out runs"
# The numbers of reviews, and the arguments. @NAME is one of `Inputs`.
COMMANDS = {
    "--help": ((1,), "--help"),
    "predict": (PREDICTED, "predict @reviews.csv -o out.csv --model @model"),
    "categorize": (ENCODED, "categorize @predictions.jsonl --categories @categories.txt -o out.jsonl"),
    "report, html": (ENCODED, f"{REPORT} -o out.html"),
    "report, xlsx, no themes": (ROWS, f"{REPORT} --no-themes -o out.xlsx"),
    "evaluate": (ROWS, "evaluate @labels.jsonl @predictions.jsonl"),
    "evaluate --loose": (ROWS, "evaluate @labels.jsonl @predictions.jsonl --loose"),
    "data check": (ROWS, "data check @labels.jsonl"),
    "data convert, reviews from csv": (ROWS, "data convert @reviews.csv -o out.jsonl"),
    "data convert, reviews from xlsx": (ROWS, "data convert @reviews.xlsx -o out.jsonl"),
    # What a row writes is left beside the inputs, for the next row to read.
    "data convert, quads to csv": (TABLES, "data convert @predictions.jsonl -o ../predictions.csv"),
    "data convert, quads from csv": (TABLES, "data convert @predictions.csv -o out.jsonl"),
    "data convert, quads to xlsx": (TABLES, "data convert @predictions.jsonl -o ../predictions.xlsx"),
    "data convert, quads from xlsx": (TABLES, "data convert @predictions.xlsx -o out.jsonl"),
    "data convert, quads to parquet": (TABLES, "data convert @predictions.jsonl -o ../predictions.parquet"),
    "data convert, quads from parquet": (TABLES, "data convert @predictions.parquet -o out.jsonl"),
    "targets": (ROWS, "targets @labels.jsonl"),
    "orders": (TRAINED, "orders @labels.jsonl --base @base"),
    "train": (TRAINED, f"train paraphrase {TRAINING}"),
    "compare": (TRAINED, f"compare paraphrase opinion-tree {TRAINING} --test @dev.jsonl --seeds 1"),
}
# The numbers of reviews, and what makes the call from `Inputs`. Only the call is timed.
CALLS = {
    "Extractor.from_pretrained": ((1,), lambda i: partial(load.__wrapped__, i.model)),
    "Extractor.predict, one at a time": ((1, 20), lambda i: partial(one_by_one, load(i.model), i.texts)),
    "Extractor.predict": (PREDICTED, lambda i: partial(load(i.model).predict, i.texts)),
    "Extractor.predict_frame": (PREDICTED, lambda i: partial(load(i.model).predict_frame, i.frame, "review")),
    "Workers.predict": (PREDICTED, lambda i: partial(in_workers, i.model, i.labels)),
    "read_reviews": (IN_MEMORY, lambda i: partial(list, read_reviews(i["reviews.csv"]))),
    "read_labelled": (IN_MEMORY, lambda i: partial(read_labelled, i["predictions.jsonl"])),
    "write_reviews": (IN_MEMORY, lambda i: partial(write_reviews, i.predictions, i.folder / "out.jsonl")),
    "score": (IN_MEMORY, lambda i: partial(score, i.labels, i.predictions)),
    "paired_bootstrap": (IN_MEMORY, lambda i: partial(paired_bootstrap, i.labels, i.predictions, i.labels)),
    "render_report, no themes": (IN_MEMORY, lambda i: partial(render_report, i.predictions, themes=False)),
}


@cache
def load(model):
    return quadgen.Extractor.from_pretrained(model)


def one_by_one(extractor, texts):
    return [extractor.predict([text]) for text in texts]


def in_workers(model, reviews):
    with Workers(model) as workers:
        return list(workers.predict(reviews))


def generate(size, seed):
    """Reviews of one to three of the sample's sentences, varied, since a repeated one is decoded once."""
    chance, sample = random.Random(seed), read_labelled(DATA / "sample" / "train.jsonl")
    for row in range(size):
        text, quads = "", []
        for source in chance.choices(sample, k=chance.randint(1, 3)):
            sentence = chance.choice(OPENINGS) + source.text
            wider = {q.aspect: f"{chance.choice(KINDS)} {q.aspect.text}" for q in source.quads if q.aspect}
            for aspect, words in wider.items():
                sentence = re.sub(rf"\b{re.escape(aspect.text)}\b", words, sentence, count=1)
            for quad in source.quads:
                parts = (wider.get(quad.aspect), quad.opinion and quad.opinion.text, sentence)
                aspect, opinion, evidence = (placed(part, sentence, len(text)) for part in parts)
                confidence = round(chance.random(), 3)
                quads.append(
                    replace(quad, aspect=aspect, opinion=opinion, evidence=evidence, confidence=confidence)
                )
            text += f"{sentence} "
        fields = {
            "stars": max(1, 5 - sum(q.sentiment == "negative" for q in quads) - chance.randrange(2)),
            "date": str(date(2024, 1, 1) + timedelta(chance.randrange(730))),
            "shop": f"shop {chance.randrange(20)}",
        }
        yield Review(text + chance.choice(FILLERS).format(chance.randrange(2, 1000)), quads, row, fields)


def placed(words, sentence, offset):
    start = sentence.find(words) if words else -1
    return Span(words, offset + start, offset + start + len(words)) if start >= 0 else None


def as_labelled(review):
    """As a person writes labels: words without offsets. A fifth are left out, so that scores have misses."""
    quads = [
        Quad(q.aspect and Span(q.aspect.text), q.category, q.opinion and Span(q.opinion.text), q.sentiment)
        for q in review.quads
        if q.confidence > 0.2
    ]
    return replace(review, quads=quads)


class Inputs:
    """Some reviews, and files of them, each written when it is first asked for."""

    def __init__(self, folder, size, model):
        self.folder, self.model = Path(tempfile.mkdtemp(dir=folder)), model
        self.predictions = list(generate(size, seed=size))
        self.labels = list(map(as_labelled, self.predictions))
        self.texts = [review.text for review in self.labels]
        self.frame = pandas.DataFrame([{**review.fields, "review": review.text} for review in self.labels])

    def __getitem__(self, name):
        if name == "model":
            return self.model
        if not (path := self.folder / name).exists():
            self._write(path)
        return path

    def _write(self, path):
        match path.stem, path.suffix:
            case "base", _:
                from tests import tiny

                tiny.save_base(path)
            case "categories", _:
                path.write_text("\n".join(CATEGORIES))
            case "dev", _:
                write_reviews(map(as_labelled, generate(TRAINED[0] // 4, seed=0)), path)
            case "reviews", ".csv":
                self.frame.to_csv(path, index=False)
            case "reviews", ".xlsx":
                self.frame.to_excel(path, index=False)
            case name, _:
                write_reviews(getattr(self, name), path)


def command(arguments, checkout, inputs):
    words = [inputs[word[1:]] if word.startswith("@") else word for word in arguments.split()]
    return partial(
        subprocess.run,
        [sys.executable, "-m", "quadgen", *words],
        cwd=tempfile.mkdtemp(dir=inputs.folder),
        env=os.environ | {"PYTHONPATH": str(checkout)},
        capture_output=True,
        check=True,
    )


def timed(call):
    """Seconds, and CPU seconds."""
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    call()
    return time.perf_counter() - started, sum(os.times()[:4]) - cpu


@click.command(help=__doc__)
@click.option(
    "--only", multiple=True, metavar="TEXT", help="The rows whose name holds this. May be repeated."
)
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=SIZES)
@click.option("--model", default="quadgen:fast", show_default=True)
@click.option(
    "--checkout",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=HERE,
    help="Time another release's command line, and no Python calls. What it refuses is left out.",
)
def main(only, sizes, model, checkout):
    cases = {
        f"quadgen {name}": (n, partial(command, words, checkout)) for name, (n, words) in COMMANDS.items()
    }
    cases |= CALLS if checkout == HERE else {}
    if not (chosen := [name for name in cases if not only or any(text in name for text in only)]):
        raise click.UsageError(f"--only matches none of: {'; '.join(cases)}.")
    model = Path(model).resolve() if Path(model).is_dir() else model
    click.echo("| What | Reviews | Seconds | CPU seconds | Reviews a second |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        inputs_of = cache(partial(Inputs, folder, model=model))
        for name in chosen:
            counts, prepare = cases[name]
            for count in (count for size, count in zip(SIZES, counts, strict=False) if size in sizes):
                try:
                    seconds, cpu = timed(prepare(inputs_of(count)))
                except subprocess.CalledProcessError as error:
                    message = f"{name}: {error.stderr.decode(errors='replace').strip().splitlines()[-1]}"
                    if checkout == HERE:
                        raise click.ClickException(message) from error
                    click.echo(f"Left out {message}", err=True)
                    break
                reviews, rate = (f"{count:,}", f"{count / seconds:,.1f}") if len(counts) > 1 else ("", "")
                click.echo(f"| {name} | {reviews} | {seconds:.2f} | {cpu:.2f} | {rate} |")


if __name__ == "__main__":
    main()
