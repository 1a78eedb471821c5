"""`quadgen data`: get, check and convert labelled data."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from quadgen.cli._input import reading_options
from quadgen.errors import QuadgenError
from quadgen.files import atomic_path, refuse_overwrite
from quadgen.formats import input_files, read_labelled, write_reviews
from quadgen.formats.annotation import label_studio
from quadgen.formats.check import Check
from quadgen.formats.corpora import registry
from quadgen.formats.reading import iter_any
from quadgen.formats.tables.columns import printable
from quadgen.formats.writing import BENCHMARKS, SUFFIXES, refusing_pairs
from quadgen.quads import Review

logger = logging.getLogger(__name__)


@click.group("data")
def command() -> None:
    """Get, check and convert labelled data."""


@command.command("list")
def list_benchmarks() -> None:
    """List the benchmarks, whose names work wherever a labelled file does."""
    credit = None
    for name, benchmark in registry.benchmarks().items():
        if benchmark.credit != credit:
            credit = benchmark.credit
            click.echo(f"{credit} (github.com/{benchmark.repository})\n  {benchmark.terms}")
        here = all(benchmark.path(split).is_file() for split in benchmark.splits)
        click.echo(f"    {name:<24}{' '.join(benchmark.splits):<16}{'downloaded' * here}".rstrip())


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="A folder. Default: the cache."
)
def get(names: tuple[str, ...], output: Path | None) -> None:
    """Download benchmarks, verify their checksums and print their paths.

    NAME is a benchmark (asqp/rest15) or one split of it (asqp/rest15/dev).
    """
    for benchmark, named_split in [registry.find(name) for name in names]:
        for split in [named_split] if named_split else benchmark.splits:
            click.echo(benchmark.get(split, output))


@command.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--base", metavar="MODEL", help="Also list the characters that this model's tokenizer lacks.")
@click.option("--all", "in_full", is_flag=True, help="Show long lists in full.")
@reading_options
def check(sources: tuple[str, ...], base: str | None, in_full: bool, reading: dict[str, Any]) -> None:
    """Count labels, and find spans that are not in their text and reviews that splits share.

    Give the training data first. A benchmark's name stands for all its splits. The exit status is 1 if
    there are any such spans or reviews, or bad rows.
    """
    names = [name for source in sources for name in _splits(source)]
    sets = {name: read_labelled(name, **reading) for name in names}
    unknown = None
    if base:
        from quadgen.models.adapter import load_tokenizer

        unknown = load_tokenizer(base).unknown_characters
    found = Check(unknown, in_full)
    click.echo("\n".join(found.lines(sets)).rstrip())
    if not base:
        logger.info("Add --base MODEL to see the characters that its tokenizer lacks.")
    if found.faults:
        counts = (f"{title}: {count:,}" for title, count in found.faults.items())
        raise QuadgenError(f"The data has faults, listed above ({'; '.join(counts)}).")


def _splits(source: str) -> list[str]:
    if Path(source).is_file() or not registry.is_name(source):
        return [source]
    benchmark, split = registry.find(source)
    return [source] if split else [f"{benchmark.name}/{each}" for each in benchmark.splits]


@command.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output."
)
@click.option(
    "--to",
    type=click.Choice([*SUFFIXES, *BENCHMARKS, "label-studio"], case_sensitive=False),
    help="Default: as the output's name ends, or jsonl.",
)
@reading_options
def convert(sources: tuple[str, ...], output: Path | None, to: str | None, reading: dict[str, Any]) -> None:
    """Write reviews and their labels in another format.

    label-studio writes tasks to a .json file, and their labelling config beside it.
    """
    inputs = input_files(sources)
    refuse_overwrite(output, *inputs)
    reviews = iter_any(sources, **reading)
    if to in BENCHMARKS:
        reviews = _noting_losses(reviews, to)
    if to == "label-studio":
        _write_label_studio(refusing_pairs(reviews), inputs, output)
    elif output is None:
        if to in ("xlsx", "parquet") and sys.stdout.isatty():
            raise click.UsageError(f"{to} is not text. Name a file with -o.")
        with tempfile.TemporaryDirectory(prefix="quadgen-") as folder:
            write_reviews(reviews, path := Path(folder, "output"), to or "jsonl")
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    elif to is None and output.suffix.lower()[1:] not in SUFFIXES:
        raise click.UsageError(f"The name {output} does not say which format to write. Add --to.")
    else:
        write_reviews(reviews, output, to)
        logger.info("Wrote %s.", output)


def _noting_losses(reviews: Iterable[Review], to: str) -> Iterator[Review]:
    left_out: dict[str, None] = {}
    for review in reviews:
        left_out |= dict.fromkeys(review.fields)
        for name in ("confidence", "evidence"):
            if any(getattr(quad, name) is not None for quad in review.quads or ()):
                left_out[name] = None
        yield review
    if left_out:
        names = printable(", ".join(left_out))
        logger.warning("The %s format holds only text and labels. Left out: %s.", to.upper(), names)


def _write_label_studio(reviews: Iterable[Review], inputs: list[Path], output: Path | None) -> None:
    if output is None or output.suffix.lower() != ".json":
        raise click.UsageError("Name a .json file for the tasks with -o.")
    config = output.with_suffix(".config.xml")
    refuse_overwrite(config, *inputs)
    with atomic_path(output) as tasks_partial, atomic_path(config) as config_partial:
        label_studio.write(reviews, tasks_partial, config_partial)
    logger.info(
        "In a new Label Studio project, paste %s under Labeling Interface > Code, where you can add labels, "
        'and import %s. When you are done, export as "JSON".',
        config,
        output,
    )
