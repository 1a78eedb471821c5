"""One store of keys and values for every sentence in flight.

A token's keys and values are written to a slot once and never move. A hypothesis is a list of slots, so
beams share their common past and their source, and a finished sentence's slots go to the next one.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

# Slots are handed out in blocks, so that a sentence's keys lie together in memory.
_BLOCK = 8


@dataclass
class Lease:
    """The slots that one sentence holds."""

    source: list[int] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)
    spare: list[int] = field(default_factory=list)


class Cache:
    def __init__(self, layers: int, heads: int, head_size: int, device: torch.device) -> None:
        # [layers, keys or values, heads, slots, head size]
        self.store = torch.empty(layers, 2, heads, 0, head_size, device=device)
        self._free: list[int] = []

    def take(self, lease: Lease, count: int) -> list[int]:
        while len(lease.spare) < count:
            if not self._free:
                self._grow()
            block = self._free.pop()
            lease.blocks.append(block)
            lease.spare += range(block, block + _BLOCK)
        slots, lease.spare = lease.spare[:count], lease.spare[count:]
        return slots

    def release(self, lease: Lease) -> None:
        self._free += reversed(lease.blocks)

    def index(self, slots: list[int]) -> Tensor:
        return torch.from_numpy(np.array(slots)).to(self.store.device)

    def _grow(self) -> None:
        *outer, old, head_size = self.store.shape
        # An odd number of blocks, so that the heads do not all compete for the same lines of the CPU's cache.
        new = (max(3 * old // 2, 512) // _BLOCK | 1) * _BLOCK
        store = self.store.new_empty(*outer, new, head_size)
        store[..., :old, :] = self.store
        self.store = store
        self._free += reversed(range(old, new, _BLOCK))
