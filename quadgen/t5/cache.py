"""One paged cache of keys and values for every sentence in flight.

A token's keys and values are written to a slot once and never move. A hypothesis is a list of slots, so
beams share their common past and their source, and a finished sentence's slots go to the next one.
"""

from dataclasses import dataclass, field

import torch

from quadgen.t5.engine import OutOfMemory
from quadgen.t5.weights import Shape

# Slots are handed out in blocks, so that a sentence's keys lie together in memory.
_BLOCK_SLOTS = 8
_FIRST_SLOTS = 512
_GROWTH = 1.5


@dataclass(slots=True)
class BlockTable:
    """The slots that one sentence holds."""

    source: list[int] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)  # the first slot of each
    unused: list[int] = field(default_factory=list)


class Cache:
    def __init__(self, shape: Shape, dtype: torch.dtype, device: torch.device, max_bytes: float) -> None:
        # For each decoder layer: [slots, key or value, heads, head size]
        self.layers = [
            torch.empty(0, 2, shape.heads, shape.head_size, dtype=dtype, device=device)
            for _ in range(shape.decoder_layers)
        ]
        self.max_slots = int(max_bytes) // (shape.decoder_layers * 2 * shape.inner_width * dtype.itemsize)
        self.slots = 0
        self._free: list[int] = []

    def allocate(self, table: BlockTable, count: int) -> list[int]:
        while len(table.unused) < count:
            if not self._free:
                self._grow(is_alone=len(table.blocks) * _BLOCK_SLOTS == self.slots)
            block = self._free.pop()
            table.blocks.append(block)
            table.unused += range(block, block + _BLOCK_SLOTS)
        slots, table.unused = table.unused[:count], table.unused[count:]
        return slots

    def free(self, table: BlockTable) -> None:
        self._free += reversed(table.blocks)
        table.blocks = []

    def _grow(self, *, is_alone: bool) -> None:
        """Only a sentence that has the whole cache to itself may take it past its limit."""
        old = self.slots
        new = min(max(int(old * _GROWTH), _FIRST_SLOTS), self.max_slots) // _BLOCK_SLOTS * _BLOCK_SLOTS
        if new <= old:
            if not is_alone:
                raise OutOfMemory("The cache is full.")
            new = old + _FIRST_SLOTS
        # A layer at a time, so that there are never two whole caches.
        for number, layer in enumerate(self.layers):
            self.layers[number] = layer.new_empty(new, *layer.shape[1:])
            self.layers[number][:old] = layer[:old]
        self._free += reversed(range(old, new, _BLOCK_SLOTS))
        self.slots = new
