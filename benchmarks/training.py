"""Training speed and dev F1 of quadgen's loop against a plain transformers loop, on a CPU.

    python benchmarks/training.py --train TRAIN --dev DEV

Both get the same tokens in the same length-bucketed batches, bf16 autocast if the CPU has it, fused AdamW,
clipping and linear decay. Only optimiser steps are timed, and quadgen's decoder scores both.
"""

import json
import tempfile
import time
from pathlib import Path

import click
import torch
from decoding import apart

from quadgen.models import pretrained
from quadgen.models.adapter import load_tokenizer
from quadgen.models.folder import Settings
from quadgen.models.generative import Generative
from quadgen.scoring import score
from quadgen.t5.inference import T5
from quadgen.t5.layers import fastest_precision, has_bf16
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Template
from quadgen.training.data import Corpus
from quadgen.training.loop import shuffled_batches
from quadgen.training.recipe import Recipe
from quadgen.training.run import train
from quadgen.training.task import Example, examples_of


def padded(rows, filler):
    return torch.nn.utils.rnn.pad_sequence(
        list(map(torch.tensor, rows)), batch_first=True, padding_value=filler
    )


def plain(recipe, data, dev):
    torch.manual_seed(recipe.seed)
    corpus, model, tokenizer = (
        Corpus.read(data, dev),
        pretrained.load_model(recipe.base),
        load_tokenizer(recipe.base),
    )
    form = TargetFormat.fit(Template.load(recipe.template), corpus.schema)
    examples = [
        e for sentence in corpus.sentences for e in examples_of(sentence, form.orders, form, tokenizer)
    ]
    epochs = [
        shuffled_batches(examples, recipe.batch_size, f"{recipe.seed} {epoch}", Example.length)
        for epoch in range(recipe.epochs)
    ]
    optimizer = torch.optim.AdamW(model.parameters(), recipe.lr, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, sum(map(len, epochs)))
    for batches in epochs:
        started = time.perf_counter()
        for batch in batches:
            sources = padded([example.source for example in batch], 0)
            labels = padded([example.targets[0].tokens for example in batch], -100)
            with torch.autocast("cpu", torch.bfloat16, enabled=has_bf16(model.device)):
                loss = model.train()(sources, sources != 0, labels=labels, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        seconds = time.perf_counter() - started
        t5 = T5(Weights.of(model), fastest_precision(model.device), model.device)
        system = Generative(t5, tokenizer, Settings(targets=form))
        f1 = score(corpus.dev, system.predict(corpus.dev, split=True)).f1
        yield {"examples": len(examples), "seconds": seconds, "dev_f1": f1}


def ours(recipe, data, dev):
    with tempfile.TemporaryDirectory() as out:
        train(recipe, data, out, dev=dev)
        yield from map(json.loads, (Path(out) / "metrics.jsonl").read_text().splitlines())


def row(name, loop, *arguments):
    epochs = list(loop(*arguments))
    pace = sum(epoch["examples"] for epoch in epochs) / sum(epoch["seconds"] for epoch in epochs)
    scores = [epoch["dev_f1"] for epoch in epochs]
    return f"| {name} | {pace:.1f} | {max(scores):.2f} | {sum(scores[-3:]) / len(scores[-3:]):.2f} |"


@click.command(help=__doc__)
@click.option("--train", "data", required=True)
@click.option("--dev", required=True)
@click.option("--epochs", default=6, show_default=True)
def main(data, dev, epochs):
    recipe = Recipe(base="google-t5/t5-small", epochs=epochs, lr=1e-3)
    print("| Loop | Examples/s | Best dev F1 | Mean of the last three epochs |\n|---|---|---|---|")
    for name, loop in (("quadgen", ours), ("plain transformers", plain)):
        print(apart(row, name, loop, recipe, data, dev), flush=True)


if __name__ == "__main__":
    main()
