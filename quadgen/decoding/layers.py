"""T5's arithmetic apart from attention. Only the matrix products differ between precisions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from quadgen.decoding.weights import Shape

Precision = Literal["fp32", "bf16", "int8"]
Linear = Callable[[Tensor], Tensor]  # fp32 [rows, in] -> fp32 [rows, out]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gated-gelu": partial(F.gelu, approximate="tanh"),
    "gated-relu": F.relu,
    "gated-silu": F.silu,
}


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fastest_precision(device: torch.device) -> Precision:
    if device.type == "cpu" and torch.cpu._is_vnni_supported():
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"


def linear(weight: Tensor, precision: Precision) -> Linear:
    if precision == "int8":
        return _Int8Linear(weight)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    weight = weight.to(dtype)
    return lambda x: F.linear(x.to(dtype), weight).float()


class _Int8Linear:
    """A scale for each output channel, and one for each row, so that no row depends on its neighbours."""

    def __init__(self, weight: Tensor) -> None:
        values, scales = _quantise(weight)
        self._weight, self._scales = values.T, scales.T

    def __call__(self, x: Tensor) -> Tensor:
        values, scales = _quantise(x)
        return torch._int_mm(values, self._weight).float().mul_(scales).mul_(self._scales)


def _quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    scales = x.abs().amax(dim=1, keepdim=True).clamp_(min=1e-20).div_(127)
    return (x / scales).round_().to(torch.int8), scales


def rms_norm(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
    return (x * squares.div_(x.shape[-1]).add_(epsilon).rsqrt_()).mul_(gain)


def position_buckets(distance: Tensor, shape: Shape, *, both_ways: bool) -> Tensor:
    """T5's bucket for a key that lies `distance` tokens before its query: exact when near, then logarithmic."""
    count = shape.buckets // 2 if both_ways else shape.buckets
    exact = count // 2
    size = distance.abs() if both_ways else distance.clamp(min=0)
    steps = torch.log(size.clamp(min=1) / exact) / math.log(shape.max_distance / exact) * (count - exact)
    bucket = torch.where(size < exact, size, (exact + steps.long()).clamp(max=count - 1))
    return bucket + count * (distance < 0) if both_ways else bucket
