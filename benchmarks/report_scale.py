"""Time, peak memory and size of `quadgen report` on generated predictions. Runs on Linux.

python benchmarks/report_scale.py 20000 200000
"""

import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import click

from quadgen.formats import read_labelled

DATASETS = ("dmaste/electronics", "dmaste/home", "dmaste/beauty", "dmaste/fashion")
COLUMNS = ("--rating", "stars", "--date", "date", "--by", "shop", "--by", "model")
RUNS = {"page": ("report.html",), "workbook": ("report.xlsx",), "no-themes": ("report.html", "--no-themes")}
UNCHANGED = 0.4  # the share of opinions that keep their own words; the others make the long tail
FILLER = "I ordered it for the spare room a few weeks ago, after reading about several others."


def opinions(datasets):
    """(aspect, opinion, sentiment) as people wrote them, with "" for an implicit aspect."""
    quads = (quad for name in datasets for review in read_labelled(name) for quad in review.quads)
    return [(q.aspect.text if q.aspect else "", q.opinion.text, q.sentiment) for q in quads if q.opinion]


def prediction(row, pool, chance):
    """Up to four opinions, 2.25 on average, at one of 2,000 shops and at its own second within five years."""
    text, quads = "", []
    for aspect, opinion, sentiment in chance.choices(pool, k=chance.choices(range(5), (1, 5, 6, 4, 4))[0]):
        if chance.random() > UNCHANGED:
            opinion += " " + chance.choice(pool)[1].split()[-1]
        sentence = f"Well, the {aspect or 'thing'} {opinion}, I have to say."
        spans = {"aspect": aspect, "opinion": opinion, "evidence": sentence}
        quad = {"category": f"category {len(aspect) % 12}", "sentiment": sentiment}
        for name, words in spans.items():
            start = len(text) + sentence.find(words)
            quad[name] = {"text": words, "start": start, "end": start + len(words)} if words else None
        quads.append(quad | {"confidence": round(chance.random(), 3)})
        text += f"{sentence} {FILLER} "
    written = datetime(2021, 1, 1) + timedelta(days=chance.uniform(0, 5 * 365))
    fields = {
        "stars": max(1, 5 - sum(quad["sentiment"] == "negative" for quad in quads) - chance.randrange(2)),
        "date": f"{written:%Y-%m-%d %H:%M:%S}",
        "shop": f"shop {chance.randrange(2000)}",
        "model": chance.choice("ABCDE"),
    }
    return {"row": row, "text": text or FILLER, "fields": fields, "quads": quads}


def generate(path, size, pool):
    """Write the predictions, and count their wordings."""
    chance, wordings = random.Random(0), Counter()
    with path.open("w") as file:
        for row in range(size):
            record = prediction(row, pool, chance)
            wordings.update(hash(quad["evidence"]["text"]) for quad in record["quads"])
            print(json.dumps(record), file=file)
    return wordings


def measure(*arguments):
    """Seconds, CPU seconds and peak megabytes of one run in a process of its own."""
    command, start = [sys.executable, "-m", "quadgen", "report", *map(str, arguments)], time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise click.ClickException("quadgen report failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


@click.command(help=__doc__)
@click.argument("sizes", type=int, nargs=-1, required=True)
@click.option("--run", "runs", type=click.Choice(list(RUNS)), multiple=True, default=list(RUNS))
def main(sizes, runs):
    click.echo("| Reviews | Quads | Wordings | Output | Seconds | CPU seconds | Peak memory, MB | File, MB |")
    click.echo("|---" * 8 + "|")
    pool = opinions(DATASETS)
    with tempfile.TemporaryDirectory() as folder:
        predictions = Path(folder, "predictions.jsonl")
        for size in sizes:
            wordings = generate(predictions, size, pool)
            for run in runs:
                name, *flags = RUNS[run]
                seconds, cpu, memory = measure(predictions, "-o", Path(folder, name), *COLUMNS, *flags)
                click.echo(
                    f"| {size:,} | {wordings.total():,} | {len(wordings):,} | {run} | {seconds:.0f} | "
                    f"{cpu:.0f} | {memory:.0f} | {Path(folder, name).stat().st_size / 1e6:.1f} |"
                )


if __name__ == "__main__":
    main()
