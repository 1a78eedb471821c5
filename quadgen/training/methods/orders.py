"""Ranking element orders by how sure the untuned model is of their values (DLO and ILO)."""

import hashlib
import json
import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from quadgen.errors import QuadgenError
from quadgen.formats import read_labelled
from quadgen.models import pretrained
from quadgen.quads import Schema
from quadgen.t5.allocator import tune_allocator
from quadgen.t5.layers import has_bf16
from quadgen.t5.training import PackedT5
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import Sentence, labelled_sentences
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.data import fit_format
from quadgen.training.recipe import Recipe

logger = logging.getLogger(__name__)

_ROWS_OF_LOGITS = 256

# A sentence's tokens, and those of its quads' values in each order.
Sequences = tuple[list[int], list[list[int]]]
# The entropies that have been computed, by a digest of the model's name and all that it was given.
Rankings = dict[str, Tensor]


def rank_orders(
    data: Any, base: str, template: str, *, lowercase: bool = False, **reading: Any
) -> dict[str, float]:
    """Each order's mean entropy for a sentence of labelled data, the lowest first."""
    reviews = read_labelled(data, **reading)
    sentences = [sentence for sentence in labelled_sentences(reviews) if sentence.quads]
    if not sentences:
        raise QuadgenError(f"{data} has no quads to rank orders by. Give a labelled file.")
    tune_allocator()
    tokenizer = WordTokenizer(pretrained.load_tokenizer(base).backend_tokenizer)
    recipe = Recipe(template=template, orders=1, lowercase=lowercase)
    target_format = fit_format(recipe, Schema.of(reviews), sentences, tokenizer)
    model = pretrained.load_model(base).to("cuda" if torch.cuda.is_available() else "cpu")
    means = entropies(model, value_sequences(sentences, target_format, tokenizer)).mean(dim=0)
    return {
        order: float(means[target_format.orders.index(order)])
        for order in ranked(target_format.orders, means)
    }


def value_sequences(
    sentences: Sequence[Sentence], target_format: TargetFormat, tokenizer: WordTokenizer
) -> list[Sequences]:
    sequences = []
    for sentence in sentences:
        source = target_format.source(sentence.view)
        values = (_values(sentence, source, target_format, order) for order in target_format.orders)
        sequences.append((tokenizer.sequence(source), list(map(tokenizer.sequence, values))))
    return sequences


def remembered_entropies(
    rankings: Rankings, base: str, model: Any, sequences: Sequence[Sequences], *, exact: bool
) -> Tensor:
    key = hashlib.sha256(json.dumps([base, exact, sequences]).encode()).hexdigest()
    if key not in rankings:
        rankings[key] = entropies(model, sequences, exact=exact)
    return rankings[key]


@torch.no_grad()
def entropies(model: Any, sequences: Sequence[Sequences], *, exact: bool = False) -> Tensor:
    """The summed entropy of each sentence's values in each order: [sentences, orders]."""
    logger.info("Ranking the element orders on %d sentences.", len(sequences))
    t5, rows = PackedT5(model).eval(), []
    with torch.autocast(model.device.type, torch.bfloat16, enabled=not exact and has_bf16(model.device)):
        for source, targets in tqdm(sequences, desc="ranking orders", unit="sentence", disable=None):
            states = t5.decode(t5.encode([source]), [targets])
            by_token = torch.cat([_entropy(model.lm_head(chunk)) for chunk in states.split(_ROWS_OF_LOGITS)])
            lengths = [len(target) for target in targets]
            rows.append(torch.stack([x.sum() for x in by_token[: sum(lengths)].split(lengths)]))
    return torch.stack(rows).cpu()


def ranked(orders: Sequence[str], entropy: Tensor) -> list[str]:
    return [orders[index] for index in entropy.argsort(stable=True).tolist()]


def _values(sentence: Sentence, source: list[str], target_format: TargetFormat, order: str) -> list[str]:
    slots = [part.slot for part in target_format.template.parts(order) if part.slot]
    return [
        word
        for quad in sentence.quads
        for slot in slots
        for word in target_format.value(quad, slot, source).split()
    ]


def _entropy(logits: Tensor) -> Tensor:
    log_probs = logits.float().log_softmax(dim=-1).clamp_(min=-60)  # clear of slow denormal numbers
    return -torch.linalg.vecdot(log_probs.exp(), log_probs)
