"""Attention without padding: every query has its own list of keys, which may lie anywhere in a cache."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]


def counting(sizes: Indices) -> Indices:
    """0, 1, ... up to each size in turn: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(starts(sizes), sizes)


def starts(sizes: Indices) -> Indices:
    return np.cumsum(sizes) - sizes


@dataclass(frozen=True)
class Pairs:
    """The (query, key) pairs to compute, as a sparse matrix with a row for each head and query."""

    matrix: Tensor  # its values are the bias of each pair
    bounds: Tensor  # [heads * queries + 1]
    rows: Tensor  # [heads * pairs]
    columns: Tensor  # [heads * pairs]

    @classmethod
    def of(cls, sizes: Indices, keys: Indices, table: Tensor, bias: Tensor | None = None) -> Self:
        """Query i sees the next `sizes[i]` of `keys`, which index a `table` of [heads, keys, size]."""
        heads, capacity, _ = table.shape
        all_sizes = np.tile(sizes, heads)
        bounds, rows, columns = (
            torch.from_numpy(indices).to(table.device)
            for indices in (
                np.concatenate([[0], np.cumsum(all_sizes)]),
                np.repeat(np.arange(len(all_sizes)), all_sizes),
                (np.arange(heads)[:, None] * capacity + keys).ravel(),
            )
        )
        values = table.new_zeros(len(columns)) if bias is None else bias.flatten()
        with warnings.catch_warnings(action="ignore"):  # torch announces that the layout is in beta
            size = (len(all_sizes), heads * capacity)
            matrix = torch.sparse_csr_tensor(bounds, columns, values, size, check_invariants=False)
        return cls(matrix, bounds, rows, columns)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[heads, queries, size] and [heads, keys, size] -> a dot product, plus bias, for each pair."""
        if queries.device.type == "cpu":
            return torch.sparse.sampled_addmm(
                self.matrix, queries.flatten(0, 1), keys.flatten(0, 1).T
            ).values()
        return self.gathered_scores(queries, keys)

    def gathered_scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The same by dense operations, which suit a GPU and ask no particular order of the columns."""
        pairs = queries.flatten(0, 1)[self.rows], keys.flatten(0, 1)[self.columns]
        return torch.linalg.vecdot(*pairs) + self.matrix.values()

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Softmax attention, as [queries, heads * size]."""
        weights = self._shifted(self.scores(queries, keys)).exp_()
        mixed = F.embedding_bag(
            self.columns, values.flatten(0, 1), self.bounds[:-1], mode="sum", per_sample_weights=weights
        )
        mixed = mixed.div_(self._reduce(weights, "sum")[:, None])
        return mixed.view(queries.shape).transpose(0, 1).flatten(1)

    def log_softmax(self, scores: Tensor) -> Tensor:
        shifted = self._shifted(scores)
        return shifted - self._reduce(shifted.exp(), "sum").log_().index_select(0, self.rows)

    def _shifted(self, scores: Tensor) -> Tensor:
        # The floor keeps exp() clear of denormal numbers, on which a CPU crawls.
        return scores.sub_(self._reduce(scores, "max").index_select(0, self.rows)).clamp_(min=-60)

    def _reduce(self, values: Tensor, how: str) -> Tensor:
        return torch.segment_reduce(values, how, offsets=self.bounds, unsafe=True)
