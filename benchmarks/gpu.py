"""The GPU tests, and the speed and peak memory of training and prediction, with no network.

    python -m benchmarks.gpu

The model has t5-base's shape and random weights. So that prediction does a trained model's work, quadgen is
steered to each sentence's labelled target, and `generate` is made to write as many tokens.
"""

import pickle
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import islice, permutations
from pathlib import Path

import click
import torch

from quadgen import Extractor, QuadgenError
from quadgen.batch.workers import Workers
from quadgen.formats import read_labelled, write_reviews
from quadgen.models.folder import Settings
from quadgen.models.generative import Generative
from quadgen.quads import Review, Schema, Span
from quadgen.t5.attention import Dense
from quadgen.t5.devices import resolve_device
from quadgen.t5.engine import Row
from quadgen.t5.inference import T5
from quadgen.t5.layers import fastest_precision
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import labelled_sentences
from quadgen.targets.template import Template
from quadgen.targets.tokenizer import WordTokenizer
from tests import tiny

ROOT = Path(__file__).parents[1]
PARTS = ["tests", "training", "prediction"]
T5_BASE = {"width": 768, "vocab_size": 32128, "d_kv": 64, "num_heads": 12, "d_ff": 3072, "num_layers": 12}
# A usual batch, and one that takes about as much memory as quadgen may.
GENERATE_BATCHES = (64, 1024)
UNLIKELY = -20.0


def paired_reviews(count):
    """Two sentences of the sample at a time, which makes them about as long as the benchmarks' sentences."""
    sample = [review for review in read_labelled(tiny.TRAIN) if review.quads]
    return [
        Review(f"{a.text} {b.text}", a.quads + b.quads, whole=True)
        for a, b in random.Random(0).sample(list(permutations(sample, 2)), count)
    ]


class Steered:
    """An engine that favours each source's own target. With no engine inside, it costs next to nothing."""

    start_token, batch_rows, batch_tokens = 0, 2048, 35_000

    def __init__(self, targets, engine=None):
        self._targets, self._engine = targets, engine
        if engine:
            self.batch_rows, self.batch_tokens = engine.batch_rows, engine.batch_tokens

    def encode(self, sources):
        pasts = self._engine.encode(sources) if self._engine else sources
        return [(past, self._targets[tuple(source)], -1) for past, source in zip(pasts, sources, strict=True)]

    def step(self, rows):
        inner = [Row(past[0], tokens, legal) for past, tokens, legal in rows] if self._engine else None
        outputs = []
        for ((_, target, place), tokens, legal), (past, *_) in zip(
            rows, self._engine.step(inner) if inner else rows, strict=True
        ):
            log_probs = [UNLIKELY] * len(legal)
            log_probs[legal.index(target[place + len(tokens)])] = 0.0
            outputs.append(((past, target, place + len(tokens)), log_probs))
        return outputs

    def release(self, past):
        if self._engine:
            self._engine.release(past[0])


def steered_extractor(folder, device):
    device = torch.device(device)
    precision = fastest_precision(device)
    engine = T5(Weights.read(folder), precision, device, Dense)
    targets = pickle.loads((folder / "targets.pickle").read_bytes())
    system = Generative(Steered(targets, engine), WordTokenizer.load(folder), Settings.read(folder))
    return Extractor(system, folder, precision)


class SteeredWorkers(Workers):
    def _loader(self):
        return partial(steered_extractor, self.folder, self.device)


def scripts(reviews, target_format, tokenizer):
    """Each review's source tokens, and its target's."""
    return {
        tuple(tokenizer.sequence(target_format.source(sentence.view))): tokenizer.sequence(
            target_format.write(sentence, target_format.orders[0])[0]
        )
        for sentence in labelled_sentences(reviews, split=False)
    }


def generate(model, targets, size):
    """In batches of like target length, which a real run could not know, so this flatters it."""
    sources = sorted(targets, key=lambda source: len(targets[source]))
    for first in range(0, len(sources), size):
        batch = sources[first : first + size]
        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), batch_first=True).to(
            model.device
        )
        length = len(targets[batch[-1]])
        model.generate(
            padded, attention_mask=padded != 0, min_new_tokens=length, max_new_tokens=length
        ).tolist()


def timed(work, clock=time.perf_counter):
    started = clock()
    work()
    return clock() - started


def peak_gb(device, beyond=0):
    return (
        f"{(torch.cuda.max_memory_allocated(device) - beyond) / 1e9:.2f} GB"
        if device.type == "cuda"
        else "not counted"
    )


def report_speed(name, work, count, device):
    """Run twice, since the first run loads kernels. Memory is counted over both."""
    weights = 0
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        weights = torch.cuda.memory_allocated(device)
    work()
    speed = count / timed(work)
    print(
        f"{name}: {speed:,.0f} sentences/s; peak memory beyond the weights {peak_gb(device, weights)}",
        flush=True,
    )


def report_prediction(model, folder, reviews, device):
    settings = Settings(targets=TargetFormat.fit(Template.load("compact"), Schema.of(reviews)))
    tokenizer = WordTokenizer.load(folder)
    targets = scripts(reviews, settings.targets, tokenizer)
    settings.write(folder)
    (folder / "targets.pickle").write_bytes(pickle.dumps(targets))
    free = Generative(Steered(targets), tokenizer, settings)
    seconds = timed(lambda: free.predict(reviews, split=False), time.process_time)
    print(f"Python's share, with a free engine: {1000 * seconds / len(reviews):.2f} ms a sentence")

    extractor = steered_extractor(folder, device)
    report_speed(
        f"Extractor, {extractor.precision}", lambda: extractor.predict(reviews), len(reviews), device
    )
    model.to(device, torch.bfloat16 if extractor.precision == "bf16" else torch.float32)
    for size in GENERATE_BATCHES:
        some = dict(islice(targets.items(), 4 * size))
        report_speed(f"generate, batches of {size}", partial(generate, model, some, size), len(some), device)


def report_workers(folder, reviews, device, count):
    """What `quadgen predict` runs. Repeats lie too far apart to share a chunk, so each is decoded."""
    with SteeredWorkers(folder, count, device=device.type) as workers:
        stream = reviews * 2 * workers.count
        first, second = (timed(lambda: list(workers.predict(stream))) for _ in range(2))
    print(
        f"Workers, up to {workers.count}: {len(stream) / second:,.0f} sentences/s; "
        f"{len(stream):,} sentences take {first:.0f} s with start-up",
        flush=True,
    )


def train_here(folder, device):
    """What `accelerate launch` runs."""
    from quadgen.training.recipe import Recipe
    from quadgen.training.run import train
    from quadgen.training.workspace import Workspace

    recipe = Recipe(
        base=str(folder / "base"),
        template="compact",
        lora=16,
        contrastive=True,
        epochs=2,
        batch_size=32,
        split=False,
    )
    train(recipe, folder / "train.jsonl", folder / "model", dev=folder / "dev.jsonl")
    epoch = Workspace(folder / "model").read_metrics()[-1]
    speed = epoch["examples"] / epoch["seconds"]
    print(f"Training, LoRA and contrastive loss: {speed:,.0f} examples/s; peak memory {peak_gb(device)}")


def launch_training(folder, reviews, device):
    write_reviews(reviews, folder / "train.jsonl")
    # Random weights write until a limit stops them, which is soonest for one word.
    quad = replace(reviews[0].quads[0], aspect=None, opinion=Span("Good"))
    write_reviews([Review("Good", [quad])], folder / "dev.jsonl")
    launch = ["accelerate.commands.launch", "--num_processes", "1", *["--cpu"] * (device.type == "cpu")]
    run_module(*launch, "-m", "benchmarks.gpu", "--device", device.type, "--train-in", str(folder))


def run_module(*arguments):
    if subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT).returncode:
        raise click.ClickException(f"python -m {' '.join(arguments)} failed.")


@click.command(help=__doc__)
@click.option("--device", "name", type=click.Choice(["cuda", "cpu"]), default="cuda", show_default=True)
@click.option(
    "--tiny", "is_tiny", is_flag=True, help="A tiny model and few sentences, to see that it all runs."
)
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Run this part. May be repeated.")
@click.option("--workers", type=int, help="Default: as many as `quadgen predict` would start.")
@click.option("--train-in", type=Path, hidden=True)
def main(name, is_tiny, only, workers, train_in):
    try:
        device = resolve_device(name)
    except QuadgenError as error:
        raise click.ClickException(str(error)) from error
    if train_in:
        train_here(train_in, device)
        return
    print(
        torch.cuda.get_device_name(device) if name == "cuda" else "CPU",
        "with torch",
        torch.__version__,
        flush=True,
    )
    parts, model = only or PARTS, tiny.model() if is_tiny else tiny.model(**T5_BASE)
    if "tests" in parts:
        run_module("pytest", "-q", "tests/t5", "tests/decoding", "-k", "cuda" if name == "cuda" else "dense")
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder, "base")
        model.save_pretrained(base)
        tiny.tokenizer().save_pretrained(base)
        if "training" in parts:
            launch_training(Path(folder), paired_reviews(32 if is_tiny else 2048), device)
        if "prediction" in parts:
            reviews = paired_reviews(64 if is_tiny else 4096)
            report_prediction(model, base, reviews, device)
            report_workers(base, reviews, device, workers)


if __name__ == "__main__":
    main()
