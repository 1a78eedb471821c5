"""Time and peak memory of `quadgen predict` as the input grows, with a tiny model built on the spot.

python benchmarks/scale.py --rows 20000 --rows 200000
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil

from quadgen.formats import iter_labelled, read_labelled
from quadgen.resources import DATA

SAMPLE = DATA / "sample"
QUADGEN = [sys.executable, "-m", "quadgen"]


def build_model(folder: Path) -> Path:
    """Train a T5 of one narrow layer on the sample. With random weights it would never stop writing quads."""
    import transformers

    transformers.logging.disable_progress_bar()
    texts = [review.text for review in read_labelled(SAMPLE / "train.jsonl")]
    alphabet = " ".join(map(chr, range(33, 127)))
    tokenizer = transformers.T5Tokenizer().train_new_from_iterator([*texts * 3, alphabet], vocab_size=800)
    config = transformers.T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=16,
        d_ff=64,
        num_layers=1,
        num_heads=2,
        dropout_rate=0.0,
        decoder_start_token_id=tokenizer.pad_token_id,
    )
    transformers.set_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    data = ["--train", SAMPLE / "train.jsonl", "--dev", SAMPLE / "train.jsonl"]
    settings = ["--template", "compact", "--epochs", "40", "--lr", "0.01", "--beams", "1"]
    train = [*QUADGEN, "train", *data, *settings, "--base", folder / "base", "--out", folder / "model"]
    run = subprocess.run(train, capture_output=True, text=True)
    if run.returncode:
        raise click.ClickException(run.stderr)
    return folder / "model"


def write_export(path: Path, rows: int) -> None:
    """Sentences that all differ, since a repeated one would be decoded only once."""
    chance = random.Random(0)
    texts = (review.text for review in read_labelled(SAMPLE / "train.jsonl"))
    sentences = [text[:-1] for text in texts if len(text) < 40 and not set(text[:-1]) & set(".!?")]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "stars", "review"])
        for row in range(rows):
            writer.writerow([f"{row:07}", chance.randint(1, 5), f"{chance.choice(sentences)} {row:06}."])


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and the peak of the resident megabytes of the process and its workers together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(os.fspath, command))) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(recursive=True)]))
            time.sleep(0.1)
        if run.returncode:
            raise click.ClickException("quadgen predict failed.")
    return time.perf_counter() - start, peak / 1e6


@click.command(help=__doc__)
@click.option("--rows", "sizes", type=int, multiple=True, default=(20_000, 200_000), show_default=True)
@click.option("--to", "suffix", default="csv", show_default=True, help="The format of the output.")
def main(sizes: tuple[int, ...], suffix: str) -> None:
    lines = ["| Rows | Quads | Seconds | Rows a second | Peak memory, MB |", "|---" * 5 + "|"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, export, output = build_model(folder), folder / "reviews.csv", folder / f"quads.{suffix}"
        for rows in sizes:
            write_export(export, rows)
            seconds, memory = measure(
                [*QUADGEN, "predict", export, "-o", output, "--model", model, "--device", "cpu"]
            )
            found = [(review.row, len(review.quads or ())) for review in iter_labelled(output)]
            quads = sum(count for _, count in found)
            if [row for row, _ in found] != list(range(rows)):
                raise click.ClickException("The output does not have each row once and in order.")
            lines.append(f"| {rows:,} | {quads:,} | {seconds:.1f} | {rows / seconds:,.0f} | {memory:,.0f} |")
    click.echo("\n".join(lines))


if __name__ == "__main__":
    main()
