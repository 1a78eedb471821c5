"""Recipes times seeds on one dataset, as a table."""

import hashlib
import json
import logging
import os
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadgen import resuming
from quadgen.errors import QuadgenError, parsing
from quadgen.extractor import Extractor
from quadgen.files import atomic_path, remove_partials
from quadgen.formats import read_labelled, to_record, write_reviews
from quadgen.matching import Basis
from quadgen.models.folder import read_settings
from quadgen.quads import Review, Schema
from quadgen.scoring import paired_bootstrap, score
from quadgen.targets.template import Template
from quadgen.training.methods.orders import Rankings
from quadgen.training.recipe import Recipe
from quadgen.training.run import train
from quadgen.training.workspace import METRICS_FILE, Workspace

logger = logging.getLogger(__name__)

_IDENTITY, _PREDICTIONS, _TIMING = "compared.json", "predictions.jsonl", "timing.json"


@dataclass(frozen=True)
class Result:
    predictions: list[Review]
    training_seconds: float
    sentences_per_second: float


def compare(
    recipes: Mapping[str, Recipe],
    seeds: Sequence[int],
    data: Any,
    dev: Any,
    test: Any,
    out: str | Path,
    **reading: Any,
) -> str:
    """Train and score each recipe with each seed, skipping what `out` has already. Returns Markdown."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise QuadgenError("compare runs in one process. Start it without a launcher.")
    gold = read_labelled(test, split="test", **reading)
    splits = [
        read_labelled(data, **reading),
        [] if dev is None else read_labelled(dev, split="dev", **reading),
        gold,
    ]
    digest = hashlib.sha256(
        json.dumps([list(map(to_record, s)) for s in splits], default=str).encode()
    ).hexdigest()
    templates = {name: Template.load(recipe.template) for name, recipe in recipes.items()}
    results: dict[str, list[Result]] = {name: [] for name in recipes}
    shared, terms = Schema.of_any(gold).elements, False
    rankings: Rankings = {}
    for seed in seeds:
        for name, recipe in recipes.items():
            folder, seeded = Path(out, f"{name}-seed{seed}"), recipe.model_copy(update={"seed": seed})
            _claim(folder, seeded.model_dump() | {"template": templates[name].model_dump(), "data": digest})
            if not (folder / _TIMING).exists():
                logger.info("%s, seed %d", name, seed)
                train(seeded, data, folder, dev=dev, resume=True, rankings=rankings, **reading)
                _predict(folder, gold, seeded)
            results[name].append(_result(folder))
            if recipe.system:
                gives = read_settings(folder).schema
                shared = tuple(element for element in shared if element in gives.elements) or shared
                terms |= gives.unlinked
    predictions = (run.predictions for runs in results.values() for run in runs)
    return table(gold, results, Basis.of(gold, *predictions, only=shared, terms=terms))


def table(gold: list[Review], results: Mapping[str, Sequence[Result]], basis: Basis) -> str:
    """Every recipe is scored on the same elements. The heading names them, if they are not the gold's."""
    first = next(iter(results))
    measure = "F1" if basis == Basis(Schema.of_any(gold).elements) else f"F1 on {basis}"
    rows = [
        ["Recipe", measure, "Training, min", "Sentences/s", f"Against {first} (95% interval)", "p"],
        ["---"] * 6,
    ]
    for name, runs in results.items():
        f1 = [score(gold, run.predictions, basis).f1 for run in runs]
        against = ["", ""]
        if name != first:
            pooled = (
                [review for run in some for review in run.predictions] for some in (results[first], runs)
            )
            gap = paired_bootstrap(gold * len(runs), *pooled, runs=len(runs), basis=basis)
            against = [
                "{:+.2f} ({:+.1f} to {:+.1f})".format(gap.difference, *gap.interval),
                f"{gap.p_value:.3f}",
            ]
        spread = f" ± {statistics.stdev(f1):.2f}" if len(runs) > 1 else ""
        minutes = statistics.mean(run.training_seconds for run in runs) / 60
        speed = statistics.mean(run.sentences_per_second for run in runs)
        rows.append([name, f"{statistics.mean(f1):.2f}{spread}", f"{minutes:.1f}", f"{speed:.0f}", *against])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _claim(folder: Path, identity: dict[str, Any]) -> None:
    """A finished run may stand in only for the very same one."""
    path, remedy = folder / _IDENTITY, "Remove it, or give another --out."
    if (folder / METRICS_FILE).exists():
        if not path.exists():
            raise QuadgenError(f"{folder} holds a run that compare did not make. {remedy}")
        with parsing(path, f"Remove {folder}."):
            # A setting that is newer than the stored run had its default there.
            stored = Recipe().model_dump() | json.loads(path.read_text(encoding="utf-8"))
        if changed := resuming.changes(stored, identity):
            raise QuadgenError(f"{folder} holds a run that differs in: {', '.join(changed)}. {remedy}")
    remove_partials(path, folder / _PREDICTIONS, folder / _TIMING)
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(identity, indent=2), encoding="utf-8")


def _result(folder: Path) -> Result:
    predictions = read_labelled(folder / _PREDICTIONS)
    with parsing(folder / _TIMING, "Remove it, and the test set will be predicted again."):
        return Result(predictions, **json.loads((folder / _TIMING).read_text(encoding="utf-8")))


def _predict(folder: Path, gold: list[Review], recipe: Recipe) -> None:
    extractor = Extractor.from_pretrained(folder)
    started = time.perf_counter()
    predictions = extractor.predict(gold, split=recipe.split)
    speed = len(gold) / (time.perf_counter() - started)
    write_reviews(predictions, folder / _PREDICTIONS)
    seconds = sum(record["seconds"] for record in Workspace(folder).read_metrics())
    with atomic_path(folder / _TIMING) as partial:
        timing = {"training_seconds": seconds, "sentences_per_second": speed}
        partial.write_text(json.dumps(timing), encoding="utf-8")
