"""T5's encoder and decoder step over packed tokens, for any precision and device."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from quadgen.t5.attention import Indices, Pairs, counting, starts
from quadgen.t5.cache import Cache, Lease
from quadgen.t5.layers import (
    ACTIVATIONS,
    Linear,
    Precision,
    Scaled,
    inverse_rms,
    linear,
    position_buckets,
)
from quadgen.t5.weights import Weights


class Row(NamedTuple):
    """One hypothesis in a step."""

    tokens: list[int]  # not yet fed: a choice and whatever it forced
    slots: list[int]  # of all its tokens, ending with those
    source: list[int]  # the slots of its sentence
    legal: list[int]  # the tokens to score


class _Sublayer(NamedTuple):
    gain: Tensor
    into: Linear
    out: Linear


class T5:
    def __init__(self, weights: Weights, precision: Precision, device: torch.device) -> None:
        self.shape = shape = weights.shape
        self.device = device

        def tensor(name: str) -> Tensor:
            return weights[name].to(device, torch.float32)

        def fused(names: Sequence[str], **options: bool) -> Linear:
            return linear(torch.cat([tensor(name) for name in names]), precision, **options)

        def sublayer(layer: str, module: str, into: Sequence[str], out: str) -> _Sublayer:
            relu = module == "DenseReluDense" and shape.feed_forward == "relu"
            inputs = fused([f"{layer}.{module}.{name}" for name in into], relu=relu)
            output = fused([f"{layer}.{module}.{out}"], after_relu=relu)
            return _Sublayer(tensor(f"{layer}.layer_norm"), inputs, output)

        def bias_by_distance(stack: str) -> Tensor:
            distances = torch.arange(-shape.max_distance, shape.max_distance + 1, device=device)
            buckets = position_buckets(distances, shape, both_ways=stack == "encoder")
            return tensor(f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias")[
                buckets
            ].T.contiguous()

        wi = ["wi_0", "wi_1"] if shape.feed_forward.startswith("gated") else ["wi"]
        encoder = [f"encoder.block.{i}.layer" for i in range(shape.encoder_layers)]
        decoder = [f"decoder.block.{i}.layer" for i in range(shape.decoder_layers)]
        self._encoder = [
            (sublayer(f"{b}.0", "SelfAttention", "qkv", "o"), sublayer(f"{b}.1", "DenseReluDense", wi, "wo"))
            for b in encoder
        ]
        self._decoder = [
            (
                sublayer(f"{b}.0", "SelfAttention", "qkv", "o"),
                sublayer(f"{b}.1", "EncDecAttention", "q", "o"),
                sublayer(f"{b}.2", "DenseReluDense", wi, "wo"),
            )
            for b in decoder
        ]
        self._source_keys = [fused([f"{b}.1.EncDecAttention.{name}" for name in "kv"]) for b in decoder]
        self._encoder_bias, self._decoder_bias = bias_by_distance("encoder"), bias_by_distance("decoder")
        self._encoder_gain = tensor("encoder.final_layer_norm")
        self._decoder_gain = tensor("decoder.final_layer_norm") * shape.output_scale
        self._embeddings = tensor("shared")
        self._output = weights.output.to(device, torch.float32)[None]

    def new_cache(self) -> Cache:
        return Cache(self.shape.decoder_layers, self.shape.heads, self.shape.head_size, self.device)

    def encode(self, sources: Sequence[Sequence[int]], cache: Cache) -> list[Lease]:
        """Read sentences, and leave in the cache what each decoder layer will ask of them."""
        leases = [Lease() for _ in sources]
        for lease, source in zip(leases, sources, strict=True):
            lease.source = cache.take(lease, len(source))
        lengths = np.array([len(source) for source in sources])
        sizes = np.repeat(lengths, lengths)
        positions = counting(sizes)
        keys = np.repeat(np.repeat(starts(lengths), lengths), sizes) + positions
        bias = self._bias(self._encoder_bias, np.repeat(counting(lengths), sizes) - positions)

        x = self._embed(sources)  # [tokens, width]
        pairs = Pairs.of(sizes, keys, x.new_empty(self.shape.heads, len(x), 0), bias)
        for attention, feed_forward in self._encoder:
            x.addcmul_(*attention.out(pairs.attend(*self._heads(self._project(attention, x)))))
            self._add_feed_forward(feed_forward, x)
        x *= inverse_rms(x, self.shape.epsilon) * self._encoder_gain

        slots = cache.index([slot for lease in leases for slot in lease.source])
        for stored, project in zip(cache.store, self._source_keys, strict=True):
            stored.index_copy_(2, slots, self._heads(project(x)))
        return leases

    def step(self, rows: Sequence[Row], cache: Cache) -> list[list[float]]:
        """Feed each row its tokens, and give log-probabilities normalised over its legal ones."""
        legal = Pairs.of(*_flatten([row.legal for row in rows]), self._output)
        scores = legal.log_softmax(legal.scores(self.states(rows, cache)[None], self._output)).tolist()
        return [scores[a:b] for a, b in pairwise(accumulate((len(row.legal) for row in rows), initial=0))]

    def states(self, rows: Sequence[Row], cache: Cache) -> Tensor:
        """What the output layer would read after each row's last token, as [rows, width]."""
        counts = np.array([len(row.tokens) for row in rows])
        table = cache.store[0, 0]
        lengths, slots = _flatten([row.slots for row in rows])
        sizes = np.repeat(lengths - counts, counts) + counting(counts) + 1
        positions = counting(sizes)
        keys = slots[np.repeat(np.repeat(starts(lengths), counts), sizes) + positions]
        past = Pairs.of(
            sizes, keys, table, self._bias(self._decoder_bias, np.repeat(sizes - 1, sizes) - positions)
        )
        lengths, slots = _flatten([row.source for row in rows])
        sizes = np.repeat(lengths, counts)
        source = Pairs.of(
            sizes, slots[np.repeat(np.repeat(starts(lengths), counts), sizes) + counting(sizes)], table
        )
        written = cache.index([slot for row in rows for slot in row.slots[-len(row.tokens) :]])

        x = self._embed([row.tokens for row in rows])  # [tokens, width]
        for stored, (attention, cross, feed_forward) in zip(cache.store, self._decoder, strict=True):
            projected = self._heads(self._project(attention, x))
            stored.index_copy_(2, written, projected[1:])
            x.addcmul_(*attention.out(past.attend(projected[0], *stored)))
            x.addcmul_(*cross.out(source.attend(self._heads(self._project(cross, x))[0], *stored)))
            self._add_feed_forward(feed_forward, x)
        x = x[self._tensor(np.cumsum(counts) - 1)]
        return x * inverse_rms(x, self.shape.epsilon) * self._decoder_gain

    def _add_feed_forward(self, sublayer: _Sublayer, x: Tensor) -> None:
        if self.shape.feed_forward == "relu":  # applied within the product, and unaffected by a scale
            hidden, scales = self._project(sublayer, x)
            values, more = sublayer.out(hidden)
            x.addcmul_(values, scales * more)
            return
        hidden, activation = torch.mul(*self._project(sublayer, x)), ACTIVATIONS[self.shape.feed_forward]
        if self.shape.feed_forward.startswith("gated"):
            gate, hidden = hidden.chunk(2, dim=1)
            x.addcmul_(*sublayer.out(activation(gate).mul_(hidden)))
        else:
            x.addcmul_(*sublayer.out(activation(hidden)))

    def _project(self, sublayer: _Sublayer, x: Tensor) -> Scaled:
        """Normalise, then multiply."""
        values, scales = sublayer.into(x * sublayer.gain)
        return Scaled(values, inverse_rms(x, self.shape.epsilon).mul_(scales))

    def _heads(self, x: Scaled) -> Tensor:
        """[tokens, n * heads * size] -> [n, heads, tokens, size]"""
        values = x.values.view(len(x.values), -1, self.shape.heads, self.shape.head_size).permute(1, 2, 0, 3)
        return torch.mul(values, x.scales, out=values.new_empty(values.shape))

    def _embed(self, runs: Sequence[Sequence[int]]) -> Tensor:
        return self._embeddings.index_select(0, self._tensor(_flatten(runs)[1]))

    def _bias(self, by_distance: Tensor, distances: Indices) -> Tensor:
        reach = self.shape.max_distance
        return by_distance.index_select(1, self._tensor(distances.clip(-reach, reach) + reach))

    def _tensor(self, indices: Indices) -> Tensor:
        return torch.from_numpy(indices).to(self.device)


def _flatten(lists: Sequence[Sequence[int]]) -> tuple[Indices, Indices]:
    return np.fromiter(map(len, lists), np.int64), np.fromiter(chain.from_iterable(lists), np.int64)
