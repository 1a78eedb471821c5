"""T5's encoder and decoder over packed tokens. The caller says which tokens attend to which."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from quadgen.t5.attention import Attention, PositionBias
from quadgen.t5.layers import Norm, Precision, activation, linear, position_buckets
from quadgen.t5.weights import Weights


class _Loader(NamedTuple):
    weights: Weights
    precision: Precision
    device: torch.device

    def tensor(self, name: str) -> Tensor:
        return self.weights[name].to(self.device, torch.float32)

    def stacked(self, module: str, names: Sequence[str]) -> Tensor:
        """Several matrices that read the same input, as one."""
        matrices = [self.tensor(f"{module}.{name}") for name in names]
        return torch.cat(matrices) if len(matrices) > 1 else matrices[0]

    def norm(self, name: str) -> Norm:
        return Norm(self.tensor(name), self.weights.shape.epsilon)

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
        norm = load.norm(f"{module.rpartition('.')[0]}.layer_norm")
        product = partial(linear, precision=load.precision, many_rows=module.startswith("encoder"))
        self.input = product(load.stacked(module, inputs), norm=norm, relu=relu)
        self.output = product(load.tensor(f"{module}.{output}"), after_relu=relu)


class _FeedForward(_Sublayer):
    def __init__(self, load: _Loader, layer: str) -> None:
        shape, module = load.weights.shape, f"{layer}.DenseReluDense"
        self._is_gated = shape.is_gated
        self._is_plain_relu = shape.activation == "relu" and not shape.is_gated
        self._activation = activation(shape.activation, load.weights.under(f"{module}.act."), load.device)
        super().__init__(load, module, shape.feed_forward_inputs, "wo", relu=self._is_plain_relu)

    def __call__(self, x: Tensor) -> Tensor:
        hidden = self.input(x)
        if self._is_gated:
            gate, hidden = hidden.chunk(2, dim=1)
            hidden = self._activation(gate).mul_(hidden)
        elif not self._is_plain_relu:  # which the product has applied
            hidden = self._activation(hidden)
        return self.output(hidden)


class Network:
    def __init__(self, weights: Weights, precision: Precision, device: torch.device) -> None:
        self._shape = shape = weights.shape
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
            linear(load.stacked(f"{block}.1.EncDecAttention", "kv"), precision, many_rows=True)
            for block in decoder
        ]
        self.encoder_bias, self.decoder_bias = load.position_bias("encoder"), load.position_bias("decoder")
        self._encoder_norm = load.norm("encoder.final_layer_norm")
        self._decoder_norm = load.norm("decoder.final_layer_norm")
        self._source_embeddings, self._target_embeddings, self.output_layer = map(
            cache(load.tensor), weights.embedding_names
        )

    def encode(self, tokens: Tensor, attend: Attention, cached: Sequence[Tensor], slots: Tensor) -> None:
        """Read source tokens, and write to their slots the keys and values that the decoder will read."""
        x = self._source_embeddings.index_select(0, tokens)  # [tokens, width]
        for attention, feed_forward in self._encoder:
            projected = self._heads(attention.input(x))
            x += attention.output(attend(projected, projected))
            x += feed_forward(x)
        x = self._encoder_norm(x)
        for stored, project in zip(cached, self._source_projections, strict=True):
            stored.index_copy_(0, slots, self._heads(project(x)).to(stored.dtype))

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
            projected = self._heads(attention.input(x))
            stored.index_copy_(0, slots, projected[:, 1:].to(stored.dtype))
            x += attention.output(attend_past(projected, stored))
            queries = self._heads(cross_attention.input(x))
            x += cross_attention.output(attend_source(queries, stored))
            x += feed_forward(x)
        return self._decoder_norm(x) * self._shape.output_scale

    def _heads(self, x: Tensor) -> Tensor:
        """[tokens, parts * heads * size] -> [tokens, parts, heads, size]"""
        return x.view(x.shape[0], -1, self._shape.heads, self._shape.head_size)
