"""Attention of packed queries over keys that lie anywhere in a table, in two ways with one result.

`Ragged` computes only the pairs of query and key that exist, which suits a CPU. `Dense` pads the rows to one
size for `scaled_dot_product_attention`, which suits a GPU. Each is planned once and serves every layer.

Queries and tables are [tokens, parts, heads, size]. A query is a token's first part, and its key and value
are the last two, so the encoder's one projection is both.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]

# The fused GPU kernel copies a mask whose rows are not a multiple of this long.
_KEY_ALIGNMENT = 8


class Lists(NamedTuple):
    """A list of numbers for each row, laid end to end."""

    lengths: Indices
    flat: Indices

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Self:
        lengths = lengths_of(lists)
        return cls(lengths, np.fromiter(chain.from_iterable(lists), np.int64, lengths.sum()))

    def last(self, counts: Indices) -> Indices:
        """The last so many numbers of each row, end to end."""
        return self.flat[np.repeat(np.cumsum(self.lengths) - counts, counts) + _count_up(counts)]


class PositionBias(NamedTuple):
    """T5's bias for a key so many tokens before its query. A row's queries are its last tokens."""

    by_distance: Tensor  # [heads, 2 * reach + 1], from -reach to reach
    is_causal: bool

    def __call__(self, distances: Tensor) -> Tensor:
        """[...] -> [heads, ...]"""
        reach = self.by_distance.shape[1] // 2
        columns = distances.clamp(-reach, reach).add_(reach)
        return self.by_distance.index_select(1, columns.flatten()).view(-1, *distances.shape)


class Ragged:
    def __init__(self, queries: Indices, keys: Lists, like: Tensor, bias: PositionBias | None = None) -> None:
        """Row i has `queries[i]` queries. Its keys index a table of the same kind as `like`."""
        positions = np.repeat(keys.lengths - queries, queries) + _count_up(queries)
        seen = positions + 1 if bias and bias.is_causal else np.repeat(keys.lengths, queries)
        by_distance = bias.by_distance if bias else like.new_zeros(like.shape[2], 1)
        self._plan = (
            keys.flat,
            np.repeat(_starts(keys.lengths), queries),
            seen,
            positions,
            by_distance.numpy(),
        )

    def __call__(self, queries: Tensor, table: Tensor) -> Tensor:
        """-> [queries, heads * size]"""
        from quadgen.t5.kernels import attend

        mixed = torch.zeros(queries.shape[0], *queries.shape[2:])
        attend(queries.float().numpy(), table.float().numpy(), *self._plan, mixed.numpy())
        return mixed.flatten(1)

    @staticmethod
    def log_probs(states: Tensor, output_layer: Tensor, legal: Lists) -> Tensor:
        """[rows, width] and [vocabulary, width] -> a log-softmax over each row's legal tokens, end to end."""
        from quadgen.t5.kernels import log_probs

        result = torch.empty(len(legal.flat))
        log_probs(states.numpy(), output_layer.numpy(), *legal, result.numpy())
        return result


class Dense:
    """The same calls as `Ragged`. Padding repeats a row's last entry, so no unwritten slot is ever read."""

    def __init__(self, queries: Indices, keys: Lists, like: Tensor, bias: PositionBias | None = None) -> None:
        device = like.device
        self._rows, query_width = len(queries), int(queries.max())
        key_width = -(-int(keys.lengths.max()) // _KEY_ALIGNMENT) * _KEY_ALIGNMENT
        self._queries = on_device(_padded(queries, query_width).ravel(), device)
        self._keys = on_device(keys.flat[_padded(keys.lengths, key_width).ravel()], device)
        self._real = on_device(_unpadded(queries, query_width), device)

        lengths = on_device(keys.lengths, device)[:, None, None]
        key_positions = torch.arange(key_width, device=device)
        is_hidden = key_positions >= lengths  # [rows, 1, keys]
        if bias:
            positions = on_device((keys.lengths - queries)[:, None] + np.arange(query_width), device)
            distances = positions[:, :, None] - key_positions  # [rows, queries, keys]
            is_hidden = is_hidden | (distances < 0) if bias.is_causal else is_hidden
            mask = bias(distances).transpose(0, 1).to(like.dtype, memory_format=torch.contiguous_format)
        else:
            mask = like.new_zeros(self._rows, 1, 1, key_width)
        self._mask = mask.masked_fill_(is_hidden[:, None], -torch.inf)

    def __call__(self, queries: Tensor, table: Tensor) -> Tensor:
        [padded] = self._pad(queries[:, :1], self._queries)
        keys, values = self._pad(table[:, -2:], self._keys)
        mixed = F.scaled_dot_product_attention(padded, keys, values, self._mask, scale=1.0)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self._real)

    @staticmethod
    def log_probs(states: Tensor, output_layer: Tensor, legal: Lists) -> Tensor:
        device, width = states.device, int(legal.lengths.max())
        tokens = on_device(legal.flat[_padded(legal.lengths, width)], device)
        logits = torch.bmm(F.embedding(tokens, output_layer), states[:, :, None])[:, :, 0]
        is_padding = torch.arange(width, device=device) >= on_device(legal.lengths, device)[:, None]
        log_probs = logits.masked_fill_(is_padding, -torch.inf).log_softmax(dim=1)
        return log_probs.flatten().index_select(0, on_device(_unpadded(legal.lengths, width), device))

    def _pad(self, table: Tensor, indices: Tensor) -> tuple[Tensor, ...]:
        """For each part: [rows, heads, padded length, size]"""
        gathered = table.index_select(0, indices)
        return gathered.view(self._rows, -1, *table.shape[1:]).permute(2, 0, 3, 1, 4).unbind()


Attention = Ragged | Dense


def on_device(indices: Indices, device: torch.device) -> Tensor:
    return torch.from_numpy(indices).to(device)


def lengths_of(lists: Sequence[Sequence[int]]) -> Indices:
    return np.fromiter(map(len, lists), np.int64, len(lists))


def _starts(lengths: Indices) -> Indices:
    return np.cumsum(lengths) - lengths


def _count_up(lengths: Indices) -> Indices:
    """0, 1, ... up to each length in turn: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(_starts(lengths), lengths)


def _padded(lengths: Indices, width: int) -> Indices:
    """Where a padded matrix's entries lie end to end: [2, 3] gives [[0, 1, 1], [2, 3, 4]]."""
    return _starts(lengths)[:, None] + np.minimum(np.arange(width), lengths[:, None] - 1)


def _unpadded(lengths: Indices, width: int) -> Indices:
    """Where the real entries lie in a flattened padded matrix: [2, 3] gives [0, 1, 3, 4, 5]."""
    return np.flatnonzero(np.arange(width) < lengths[:, None])
