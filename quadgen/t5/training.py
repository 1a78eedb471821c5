"""T5's teacher-forced pass over packed tokens, through the transformers model's own layers.

Padding exists only inside attention, so the linear layers, which are nearly all the work, never see any.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from quadgen.t5.dropout import dropout
from quadgen.t5.int8 import ROW_MULTIPLE
from quadgen.t5.layers import ACTIVATIONS, position_buckets
from quadgen.t5.weights import Shape


def filled(values: list[int], filler: int = 0) -> list[int]:
    """Lengthen a list to a size for which a CPU is likely to have compiled its kernels already."""
    return values + [filler] * (-len(values) % ROW_MULTIPLE)


class Packing:
    """Between packed tokens, [tokens, heads * size], and padded rows, [rows, heads, width, size]."""

    def __init__(self, lengths: Sequence[int], shape: Shape, device: torch.device) -> None:
        self.lengths, self.width = lengths, math.ceil(max(lengths) / 8) * 8
        real = torch.arange(self.width) < torch.tensor(lengths)[:, None]
        self._size = (*real.shape, shape.heads, shape.head_size)
        self._tokens = (real.flatten().cumsum(0) - 1).to(device)
        self._places = torch.tensor(filled(real.flatten().nonzero()[:, 0].tolist()), device=device)
        self.key_mask = torch.where(real, 0.0, -torch.inf)[:, None, None].to(device)

    def pad(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._tokens).view(self._size).transpose(1, 2)

    def pack(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self._places)

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        return x[: sum(self.lengths)].split(list(self.lengths))


class Encoded(NamedTuple):
    states: Tensor  # [tokens, width]
    packing: Packing


class PackedT5(nn.Module):
    def __init__(self, model: Any, dropout_rate: float = 0.0, recompute: bool = False) -> None:
        super().__init__()
        self.model, self.shape = model, Shape.of(model.config.to_dict())
        self._dropout_rate, self._recompute = dropout_rate, recompute

    def encode(self, sources: Sequence[Sequence[int]]) -> Encoded:
        stack, packing = self.model.encoder, self._packing([len(source) for source in sources])
        bias = self._position_bias(stack, packing, both_ways=True) + packing.key_mask

        def block(layers: Any, x: Tensor) -> Tensor:
            return self._feed_forward(layers[1], self._self_attention(layers[0], x, packing, bias))

        return Encoded(self._run(stack, sources, block), packing)

    def decode(self, encoded: Encoded, targets: Sequence[Sequence[Sequence[int]]]) -> Tensor:
        """For each source's targets, the state that predicts each token, then a few filler rows."""
        inputs = [[self.shape.start_token, *target[:-1]] for target in chain.from_iterable(targets)]
        stack, packing = self.model.decoder, self._packing([len(tokens) for tokens in inputs])
        by_source = self._packing([sum(map(len, group)) for group in targets])
        bias = self._position_bias(stack, packing, both_ways=False)

        def block(layers: Any, x: Tensor) -> Tensor:
            x = self._self_attention(layers[0], x, packing, bias)
            queries = Encoded(self._norm(layers[1].layer_norm, x), by_source)
            x = x + self._drop(
                self._attend(layers[1].EncDecAttention, queries, encoded, encoded.packing.key_mask)
            )
            return self._feed_forward(layers[2], x)

        return self._run(stack, inputs, block) * self.shape.output_scale

    def _run(
        self, stack: Any, tokens: Sequence[Sequence[int]], block: Callable[[Any, Tensor], Tensor]
    ) -> Tensor:
        x = self._drop(
            stack.embed_tokens(torch.tensor(filled([*chain.from_iterable(tokens)]), device=self.model.device))
        )
        run = partial(checkpoint, block, use_reentrant=False) if self._recompute and self.training else block
        for layers in stack.block:
            x = run(layers.layer, x)
        return self._drop(self._norm(stack.final_layer_norm, x))

    def _self_attention(self, layer: Any, x: Tensor, packing: Packing, bias: Tensor) -> Tensor:
        normed = Encoded(self._norm(layer.layer_norm, x), packing)
        return x + self._drop(self._attend(layer.SelfAttention, normed, normed, bias))

    def _attend(self, attention: Any, queries: Encoded, keys: Encoded, bias: Tensor) -> Tensor:
        q = queries.packing.pad(attention.q(queries.states))
        k, v = keys.packing.pad(attention.k(keys.states)), keys.packing.pad(attention.v(keys.states))
        weights = self._drop((q @ k.transpose(2, 3) + bias).softmax(dim=-1).to(v.dtype))
        return attention.o(queries.packing.pack(weights @ v))

    def _feed_forward(self, layer: Any, x: Tensor) -> Tensor:
        dense, normed = layer.DenseReluDense, self._norm(layer.layer_norm, x)
        activation = ACTIVATIONS.get(self.shape.activation, dense.act)
        is_gated = self.shape.is_gated
        hidden = (
            activation(dense.wi_0(normed)) * dense.wi_1(normed) if is_gated else activation(dense.wi(normed))
        )
        return x + self._drop(dense.wo(self._drop(hidden)))

    def _norm(self, norm: Any, x: Tensor) -> Tensor:
        normed = F.rms_norm(x, norm.weight.shape, norm.weight, self.shape.epsilon)
        device = x.device.type
        # Cast here, or autocast would do it again for each layer that reads this.
        return normed.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else normed

    def _position_bias(self, stack: Any, packing: Packing, *, both_ways: bool) -> Tensor:
        positions = torch.arange(packing.width, device=self.model.device)
        distance = positions[:, None] - positions
        table = stack.block[0].layer[0].SelfAttention.relative_attention_bias
        bias = (
            table(position_buckets(distance, self.shape, both_ways=both_ways)).permute(2, 0, 1).contiguous()
        )
        return bias if both_ways else bias.masked_fill(distance < 0, -torch.inf)

    def _packing(self, lengths: Sequence[int]) -> Packing:
        return Packing(lengths, self.shape, self.model.device)

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self._dropout_rate) if self.training else x
