"""Loops for a CPU, compiled by Numba. Each makes one pass over memory where torch would make several.

They work a row at a time, so a row's result never depends on its neighbours.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

_TINY = np.float32(1e-20)
# The floor under a shifted score keeps exp() clear of denormal numbers, on which a CPU crawls.
_LEAST_SCORE = np.float32(-60)
_ALL_BUT_SIGN = np.int32(0x7FFFFFFF)


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # Sums may be reordered, which lets them use vector instructions. A NaN still spreads.
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    try:
        return jit(cache=True)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return jit()


@_compiled
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_compiled
def _reach(row: Floats) -> np.float32:
    """The greatest magnitude. Without its sign a float sorts as an integer, which compares faster."""
    bits, most = row.view(np.int32), np.int32(0)
    for i in range(len(bits)):
        most = max(most, np.int32(bits[i] & _ALL_BUT_SIGN))
    return np.maximum(np.int32(most).view(np.float32), _TINY)


@_compiled
def quantise_weights(weight: Floats, limit_pairs: bool, codes: NDArray[np.int8], scales: Floats) -> None:
    """With `limit_pairs`, the sum of each two neighbours fits a byte too."""
    pairs = np.zeros(weight.shape[1] // 2, np.float32)
    for number in range(len(weight)):
        row, out = weight[number], codes[number]
        for i in range(len(pairs) if limit_pairs else 0):
            pairs[i] = row[2 * i] + row[2 * i + 1]
        scale = scales[number] = np.maximum(_reach(row), _reach(pairs)) / np.float32(127)
        for i in range(len(row)):
            out[i] = np.int32(np.rint(row[i] / scale))


@_compiled
def quantise(
    x: Floats,
    gain: Floats,
    epsilon: float,
    levels: int,
    offset: int,
    codes: NDArray[np.generic],
    scales: Floats,
) -> None:
    """Each row as whole numbers around `offset`, and a scale. With a `gain`, the layer norm comes first."""
    gained = np.empty_like(gain)
    for number in range(len(x)):
        row, out, rms = x[number], codes[number], 1.0
        if len(gain):
            rms = np.sqrt(_dot(row, row) / len(row) + epsilon)
            for i in range(len(row)):
                gained[i] = row[i] * gain[i]
            row = gained
        per_unit = np.float32(levels) / _reach(row)
        for i in range(len(row)):
            out[i] = np.int32(np.rint(row[i] * per_unit) + np.float32(offset))
        scales[number] = 1 / (per_unit * rms)


@_compiled
def attend(
    queries: Floats,  # [queries, parts, heads, size]
    table: Floats,  # [entries, parts, heads, size]
    entries: Indices,
    firsts: Indices,  # for each query: where its keys begin in `entries`,
    counts: Indices,  # how many it sees,
    positions: Indices,  # and its own position among them
    bias: Floats,  # [heads, distances]
    out: Floats,  # [queries, heads, size], of zeros
) -> None:
    _, parts, heads, size = table.shape
    key, value, reach = parts - 2, parts - 1, bias.shape[1] // 2
    weights = np.empty((heads, counts.max()), np.float32)
    for query in range(len(queries)):
        first, count = firsts[query], counts[query]
        for place in range(count):
            entry = entries[first + place]
            distance = min(max(positions[query] - place, -reach), reach) + reach
            for head in range(heads):
                score = np.float32(0)
                for i in range(size):
                    score += queries[query, 0, head, i] * table[entry, key, head, i]
                weights[head, place] = score + bias[head, distance]
        for head in range(heads):
            most, total = weights[head, 0], np.float32(0)
            for place in range(count):
                most = max(most, weights[head, place])
            for place in range(count):
                weights[head, place] = np.exp(max(weights[head, place] - most, _LEAST_SCORE))
                total += weights[head, place]
            for place in range(count):
                weights[head, place] /= total
        for place in range(count):
            entry = entries[first + place]
            for head in range(heads):
                weight = weights[head, place]
                for i in range(size):
                    out[query, head, i] += weight * table[entry, value, head, i]


@_compiled
def log_probs(states: Floats, output_layer: Floats, counts: Indices, tokens: Indices, out: Floats) -> None:
    """For each state, a log-softmax over so many of the tokens."""
    stop = 0
    for row in range(len(states)):
        first, stop, most, total = stop, stop + counts[row], -np.inf, 0.0
        for i in range(first, stop):
            out[i] = _dot(states[row], output_layer[tokens[i]])
            most = max(most, out[i])
        for i in range(first, stop):
            total += np.exp(out[i] - most)
        for i in range(first, stop):
            out[i] -= most + np.log(total)
