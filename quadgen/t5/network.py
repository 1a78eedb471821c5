"""T5's encoder and decoder over packed tokens. The caller says which tokens attend to which."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from quadgen.t5.attention import Attention, PositionBias
from quadgen.t5.layers import Precision, Scaled, activation, inverse_rms, linear, position_buckets
from quadgen.t5.weights import Weights


class _Loader(NamedTuple):
    weights: Weights
    precision: Precision
    device: torch.device

    def tensor(self, name: str) -> Tensor:
        return self.weights[name].to(self.device, torch.float32)

    def stacked(self, module: str, names: Sequence[str]) -> Tensor:
        """Several matrices that read the same input, as one."""
        return torch.cat([self.tensor(f"{module}.{name}") for name in names])

    def position_bias(self, stack: str) -> PositionBias:
        shape, is_causal = self.weights.shape, stack == "decoder"
        distances = torch.arange(-shape.max_distance, shape.max_distance + 1)
        buckets = position_buckets(distances, shape, both_ways=not is_causal).to(self.device)
        table = self.tensor(f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias")
        return PositionBias(table[buckets].T.contiguous(), is_causal)


class _Sublayer:
    """A layer norm, a projection, and after the work between them another, which is added to the input."""

    def __init__(
        self, load: _Loader, module: str, inputs: Sequence[str], output: str, *, relu: bool = False
    ) -> None:
        self._epsilon = load.weights.shape.epsilon
        self._gain = load.tensor(f"{module.rpartition('.')[0]}.layer_norm")
        self._input = linear(load.stacked(module, inputs), load.precision, relu=relu)
        self._output = linear(load.tensor(f"{module}.{output}"), load.precision, after_relu=relu)

    def project(self, x: Tensor) -> Scaled:
        values, scales = self._input(x * self._gain)
        return Scaled(values, inverse_rms(x, self._epsilon).mul_(scales))

    def add_output(self, x: Tensor, hidden: Tensor) -> None:
        values, scales = self._output(hidden)
        x.addcmul_(values, scales)


class _FeedForward(_Sublayer):
    def __init__(self, load: _Loader, layer: str) -> None:
        shape, module = load.weights.shape, f"{layer}.DenseReluDense"
        self._is_gated = shape.is_gated
        self._is_plain_relu = shape.activation == "relu" and not shape.is_gated
        self._activation = activation(shape.activation, load.weights.under(f"{module}.act."), load.device)
        super().__init__(load, module, shape.feed_forward_inputs, "wo", relu=self._is_plain_relu)

    def add_to(self, x: Tensor) -> None:
        hidden, scales = self.project(x)
        if self._is_plain_relu:  # the product has applied it, and a scale passes through it
            values, output_scales = self._output(hidden)
            x.addcmul_(values, scales * output_scales)
        elif self._is_gated:
            gate, hidden = hidden.mul_(scales).chunk(2, dim=1)
            self.add_output(x, self._activation(gate).mul_(hidden))
        else:
            self.add_output(x, self._activation(hidden.mul_(scales)))


class Network:
    def __init__(
        self, weights: Weights, precision: Precision, device: torch.device, attention_dtype: torch.dtype
    ) -> None:
        self._shape = shape = weights.shape
        self._attention_dtype = attention_dtype
        load = _Loader(weights, precision, device)
        encoder, decoder = shape.blocks("encoder"), shape.blocks("decoder")
        self._encoder = [
            (_Sublayer(load, f"{block}.0.SelfAttention", "qkv", "o"), _FeedForward(load, f"{block}.1"))
            for block in encoder
        ]
        self._decoder = [
            (
                _Sublayer(load, f"{block}.0.SelfAttention", "qkv", "o"),
                _Sublayer(load, f"{block}.1.EncDecAttention", "q", "o"),
                _FeedForward(load, f"{block}.2"),
            )
            for block in decoder
        ]
        self._source_projections = [
            linear(load.stacked(f"{block}.1.EncDecAttention", "kv"), precision) for block in decoder
        ]
        self.encoder_bias, self.decoder_bias = load.position_bias("encoder"), load.position_bias("decoder")
        self._encoder_gain = load.tensor("encoder.final_layer_norm")
        self._decoder_gain = load.tensor("decoder.final_layer_norm") * shape.output_scale
        self._source_embeddings, self._target_embeddings, self.output_layer = map(
            cache(load.tensor), weights.embedding_names
        )

    def encode(self, tokens: Tensor, attend: Attention, cached: Sequence[Tensor], slots: Tensor) -> None:
        """Read source tokens, and write to their slots the keys and values that the decoder will read."""
        x = self._source_embeddings.index_select(0, tokens)  # [tokens, width]
        for attention, feed_forward in self._encoder:
            query, key, value = self._heads(attention.project(x))
            attention.add_output(x, attend(query, key, value))
            feed_forward.add_to(x)
        x *= inverse_rms(x, self._shape.epsilon) * self._encoder_gain
        for stored, project in zip(cached, self._source_projections, strict=True):
            stored.index_copy_(2, slots, self._heads(project(x)))

    def decode(
        self,
        tokens: Tensor,
        attend_past: Attention,
        attend_source: Attention,
        cached: Sequence[Tensor],
        slots: Tensor,
    ) -> Tensor:
        """Feed target tokens, write their keys and values, and give what the output layer reads."""
        x = self._target_embeddings.index_select(0, tokens)  # [tokens, width]
        for stored, (attention, cross_attention, feed_forward) in zip(cached, self._decoder, strict=True):
            projected = self._heads(attention.project(x))
            stored.index_copy_(2, slots, projected[1:])
            keys, values = stored
            attention.add_output(x, attend_past(projected[0], keys, values))
            [query] = self._heads(cross_attention.project(x))
            cross_attention.add_output(x, attend_source(query, keys, values))
            feed_forward.add_to(x)
        return x * inverse_rms(x, self._shape.epsilon) * self._decoder_gain

    def _heads(self, x: Scaled) -> Tensor:
        """[tokens, n * heads * size] -> [n, heads, tokens, size]"""
        values = x.values.view(len(x.values), -1, self._shape.heads, self._shape.head_size).permute(
            1, 2, 0, 3
        )
        return torch.mul(values, x.scales, out=values.new_empty(values.shape, dtype=self._attention_dtype))
