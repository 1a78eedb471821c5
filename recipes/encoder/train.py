"""Tune the phrase encoder to put a quad next to its category's name, and save it as a LoRA adapter.

python -m recipes.encoder.train OUT.safetensors [--without DOMAIN ...]
"""

import random
from collections import Counter
from pathlib import Path

import click
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor
from tqdm import trange

from quadgen.models.options import OTHER, Category, category_list
from quadgen.t5.layers import Linear
from quadgen.topics.categories import similarities, wording
from quadgen.topics.encoder import Passage, PhraseEncoder
from recipes.encoder import domains

_RANK, _RATE, _BATCH, _TEMPERATURE = 16, 1.5e-3, 32, 0.05
_WARM_UP_STEPS = 20
_GENERAL_WEIGHT = 4  # the built-in models use that list by default
# How often a list loses some of its names, whose quads are then `other`, and how many it loses.
_SHORTENED_LISTS, _LOST_NAMES = 0.4, 0.25


def reworded(category: Category, chance: random.Random) -> Category:
    others = domains.WORDINGS.get(category.name)
    if others and chance.random() < 0.45:
        return category_list([chance.choice(others)])[0]
    return category if chance.random() < 0.6 else Category(category.name)


def loss(model: PhraseEncoder, domain: str, batch: list[domains.Example], chance: random.Random) -> Tensor:
    listed = list(domains.categories(domain))
    if chance.random() < _SHORTENED_LISTS:
        listed = [category for category in listed if chance.random() > _LOST_NAMES]
    places = {category.name: place for place, category in enumerate(listed)}
    listed = [*(reworded(category, chance) for category in listed), Category(OTHER)]
    names = model.forward([Passage(wording(category)) for category in listed])
    scores = similarities(model.forward([quad for quad, _ in batch]), names, listed)
    right = torch.tensor([places.get(name, len(places)) for _, name in batch])
    return F.cross_entropy(scores / _TEMPERATURE, right)


@click.command(help=__doc__)
@click.argument("out", type=Path)
@click.option("--without", multiple=True, type=click.Choice(list(domains.SETS)))
@click.option("--steps", default=650, show_default=True)
def main(out: Path, without: tuple[str, ...], steps: int) -> None:
    torch.manual_seed(0)
    chance = random.Random(0)
    weights: dict[str, Tensor] = {}

    def adapted(name: str, weight: Tensor) -> Linear:
        down = weights[f"{name}.lora_A.weight"] = torch.nn.Linear(weight.shape[1], _RANK).weight
        up = weights[f"{name}.lora_B.weight"] = torch.zeros(len(weight), _RANK, requires_grad=True)
        return lambda x: F.linear(x, weight) + F.linear(F.linear(x, down), up)

    model = PhraseEncoder(adapted)
    data = {
        name: domains.training_examples(name) for name in ("general", *domains.SETS) if name not in without
    }
    counts = {domain: Counter(name for _, name in examples) for domain, examples in data.items()}
    turns = [*data, *["general"] * (_GENERAL_WEIGHT - 1)]
    optimizer = torch.optim.AdamW(weights.values(), _RATE, weight_decay=0)
    for step in trange(steps, mininterval=30):
        domain = turns[step % len(turns)]
        # Rare categories come up more often than they occur, though still less than common ones.
        odds = [counts[domain][name] ** -0.4 for _, name in data[domain]]
        loss(model, domain, chance.choices(data[domain], odds, k=_BATCH), chance).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()
    out.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: weight.detach().half() for name, weight in weights.items()}, out, {"format": "pt"})
    out.chmod(0o644)


if __name__ == "__main__":
    main()
