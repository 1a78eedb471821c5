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
_WORDS_A_PASS = 1024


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
    work: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    length: Callable[[Any], int] = len,
    rows: Callable[[Any], int] = lambda _: 1,
) -> list[Result]:
    """Do the work on a few items of like length at a time, and give the results in order."""
    passes: list[list[int]] = []
    room = width = 0
    for index in sorted(range(len(items)), key=lambda index: length(items[index]), reverse=True):
        if room <= 0:
            passes.append([])
            room, width = _WORDS_A_PASS, length(items[index])
        passes[-1].append(index)
        room -= width * rows(items[index])
    results: dict[int, Result] = {}
    for some in passes:
        results.update(zip(some, work([items[index] for index in some]), strict=True))
    return [results[index] for index in range(len(items))]
