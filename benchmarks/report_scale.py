"""CPU time, peak memory and page size of `quadgen report`, on generated predictions. Runs on Linux.

python benchmarks/report_scale.py 20000 200000
"""

import json
import os
import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from quadgen.resources import DATA

SAMPLE = (DATA / "sample/train.jsonl").read_text(encoding="utf-8").splitlines()


def prediction(row: int, chance: random.Random) -> dict[str, Any]:
    """One to five sample reviews run together, at one of 2,000 restaurants, some time in five years."""
    text, quads = "", []
    for record in map(json.loads, chance.sample(SAMPLE, chance.randint(1, 5))):
        part = record["text"]
        # Real reviews have a long tail of terms, which the sample lacks.
        terms = sorted({quad[key] for quad in record["quads"] for key in ("aspect", "opinion")} - {None})
        rare = {term: f"{term} {chance.randrange(1000)}" for term in terms if chance.random() < 0.25}
        for term, replacement in rare.items():
            part = part.replace(term, replacement, 1)
        for quad in record["quads"]:
            for key in ("aspect", "opinion"):
                if term := rare.get(quad[key], quad[key]):
                    start = len(text) + part.find(term)
                    quad[key] = {"text": term, "start": start, "end": start + len(term)}
            quads.append(quad | {"confidence": round(chance.random(), 3)})
        text += part + " "
    written = datetime(2021, 1, 1) + timedelta(days=chance.uniform(0, 5 * 365))
    fields = {"date": f"{written:%Y-%m-%d %H:%M:%S}", "restaurant": f"branch {chance.randrange(2000)}"}
    return {"row": row, "text": text, "fields": fields, "quads": quads}


def measure(*arguments: str) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one run in a process of its own."""
    command = [sys.executable, "-m", "quadgen", "report", *arguments]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise click.ClickException("quadgen report failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


@click.command(help=__doc__)
@click.argument("sizes", type=int, nargs=-1, required=True)
def main(sizes: tuple[int, ...]) -> None:
    click.echo("| Reviews | Quads | `--by` | CPU seconds | Peak memory, MB | Page, MB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        predictions, page = Path(folder, "predictions.jsonl"), Path(folder, "report.html")
        for size in sizes:
            chance, quads = random.Random(0), 0
            with predictions.open("w") as file:
                for row in range(size):
                    record = prediction(row, chance)
                    quads += len(record["quads"])
                    print(json.dumps(record), file=file)
            for column in ("restaurant", "date"):
                seconds, memory = measure(str(predictions), "-o", str(page), "--by", column)
                page_size = page.stat().st_size / 1e6
                click.echo(
                    f"| {size:,} | {quads:,} | {column} | {seconds:.1f} | {memory:.0f} | {page_size:.1f} |"
                )


if __name__ == "__main__":
    main()
