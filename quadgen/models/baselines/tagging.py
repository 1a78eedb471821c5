"""Terms as BIO tags, and back."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from quadgen.decoding.selection import Scored
from quadgen.models.baselines.layers import IGNORED, padded
from quadgen.models.baselines.system import Labelled
from quadgen.quads import Element
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run

OUTSIDE, BEGIN, INSIDE = TAGS = range(3)


def terms_of(example: Labelled, kind: Element) -> list[Run]:
    return sorted({run for quad in example.quads if (run := getattr(quad, kind))})


def tags_of(runs: Iterable[Run], length: int) -> list[int]:
    tags = [OUTSIDE] * length
    for first, stop in runs:
        tags[first:stop] = [BEGIN] + [INSIDE] * (stop - first - 1)
    return tags


def runs_of(tags: Sequence[int]) -> list[Run]:
    """An I that follows no term begins one."""
    runs: list[Run] = []
    for index, tag in enumerate(tags):
        if tag == INSIDE and runs and runs[-1][1] == index:
            runs[-1] = runs[-1][0], index + 1
        elif tag != OUTSIDE:
            runs.append((index, index + 1))
    return runs


def tagging_loss(logits: Tensor, examples: Sequence[Any], kind: Element) -> Tensor:
    """`logits` is [sentences, words, tags]."""
    tags = [tags_of(terms_of(example, kind), len(example.words)) for example in examples]
    return F.cross_entropy(logits.float().mT, padded(tags, IGNORED, logits.device), reduction="sum")


def term(kind: Element, run: Run) -> IndexedQuad:
    return IndexedQuad(aspect=run) if kind == "aspect" else IndexedQuad(opinion=run)


def tagged_terms(logits: Tensor, kind: Element) -> Scored:
    """One sentence's terms, from [words, tags], each with the probability of its tags."""
    chances, tags = (values.tolist() for values in logits.softmax(dim=1).max(dim=1))
    return {term(kind, run): math.prod(chances[slice(*run)]) for run in runs_of(tags)}
