"""Rows of different lengths as padded tensors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

Words = tuple[str, ...]
Item = TypeVar("Item")
Result = TypeVar("Result")

IGNORED = -100  # by cross_entropy
_WORDS_A_PASS = 2048


def padded(rows: Sequence[Sequence[float]], filler: float, device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=device)


def real(rows: Sequence[Sequence[Any]], device: torch.device) -> Tensor:
    """Which places of the padded rows hold something: [rows, width]."""
    return padded([[True] * len(row) for row in rows], False, device)


def recur(network: nn.RNNBase, x: Tensor, mask: Tensor) -> Tensor:
    """A recurrent network's states, to which padding has added nothing."""
    packed = pack_padded_sequence(x, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(network(packed)[0], batch_first=True)[0]


def attend(scores: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    """Each row's states, averaged by the softmax of their scores: [rows, size]."""
    return (scores.masked_fill(~mask, -torch.inf).softmax(dim=1)[..., None] * states).sum(dim=1)


def in_passes(
    work: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item], size: Callable[[Any], int] = len
) -> list[Result]:
    """Do the work on a few items of like size at a time, and give the results in order."""
    order = sorted(range(len(items)), key=lambda index: size(items[index]), reverse=True)
    results: dict[int, Result] = {}
    while len(results) < len(order):
        first = len(results)
        some = order[first : first + 1 + _WORDS_A_PASS // max(1, size(items[order[first]]))]
        results.update(zip(some, work([items[index] for index in some]), strict=True))
    return [results[index] for index in range(len(items))]
