"""Tune the phrase encoder to put a quad next to its category's name, and save it as a LoRA adapter.

python -m recipes.encoder.train DATA OUT.safetensors [--without DOMAIN ...]
"""

import random
from collections import Counter
from functools import partial
from pathlib import Path

import click
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor
from tqdm import trange

from quadgen.models.options import OTHER, Category, category_list
from quadgen.t5.layers import Linear, has_int8
from quadgen.topics.categories import similarities, wording
from quadgen.topics.encoder import Passage, PhraseEncoder
from quadgen.training.lora import int8_product
from recipes.encoder import domains

_RANK, _RATE, _BATCH, _TEMPERATURE = 16, 1.5e-3, 24, 0.05
_WARM_UP_STEPS = 20
# The shares of the steps. The built-in models use the general list by default.
_GENERAL_SHARE, _PUBLIC_SHARE, _WRITTEN_SHARE = 0.2, 0.3, 0.5
# How often a list loses some of its names, whose quads are then `other`, and how many it loses.
_SHORTENED_LISTS, _LOST_NAMES = 0.4, 0.25


def reworded(domain: str, category: Category, chance: random.Random) -> Category:
    others = domains.wordings(domain, category.name)
    if others and chance.random() < 0.45:
        return category_list([chance.choice(others)])[0]
    return category if chance.random() < 0.6 else Category(category.name)


def loss(model: PhraseEncoder, domain: str, batch: list[domains.Example], chance: random.Random) -> Tensor:
    listed = list(domains.categories(domain))
    if chance.random() < _SHORTENED_LISTS:
        listed = [category for category in listed if chance.random() > _LOST_NAMES]
    places = {category.name: place for place, category in enumerate(listed)}
    listed = [*(reworded(domain, category, chance) for category in listed), Category(OTHER)]
    names = model.forward([Passage(wording(category)) for category in listed])
    scores = similarities(model.forward([quad for quad, _ in batch]), names, listed)
    right = torch.tensor([places.get(name, len(places)) for _, name in batch])
    return F.cross_entropy(scores / _TEMPERATURE, right)


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=Path)
@click.argument("out", type=Path)
@click.option("--without", multiple=True, type=click.Choice(list(domains.SETS)))
@click.option("--steps", default=1500, show_default=True)
def main(folder: Path, out: Path, without: tuple[str, ...], steps: int) -> None:
    torch.manual_seed(0)
    chance = random.Random(0)
    weights: dict[str, Tensor] = {}

    def adapted(name: str, weight: Tensor) -> Linear:
        down = weights[f"{name}.lora_A.weight"] = torch.nn.Linear(weight.shape[1], _RANK).weight
        up = weights[f"{name}.lora_B.weight"] = torch.zeros(len(weight), _RANK, requires_grad=True)
        frozen = int8_product(weight) if has_int8(weight.device) else partial(F.linear, weight=weight)
        return lambda x: frozen(x) + F.linear(F.linear(x, down), up)

    model = PhraseEncoder(adapted)
    public = [name for name in domains.SETS if name not in without]
    shares = {"general": _GENERAL_SHARE} | dict.fromkeys(public, _PUBLIC_SHARE / len(public))
    shares |= dict.fromkeys(domains.WRITTEN, _WRITTEN_SHARE / len(domains.WRITTEN))
    data = {name: domains.training_examples(name, folder) for name in shares}
    counts = {domain: Counter(name for _, name in examples) for domain, examples in data.items()}
    optimizer = torch.optim.AdamW(weights.values(), _RATE, weight_decay=0)
    for step in trange(steps, mininterval=30):
        [domain] = chance.choices(list(shares), list(shares.values()))
        # Rare categories come up more often than they occur, though still less than common ones.
        odds = [counts[domain][name] ** -0.25 for _, name in data[domain]]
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
