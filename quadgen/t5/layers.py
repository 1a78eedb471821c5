"""T5's arithmetic apart from attention. Only the matrix products differ between precisions."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from quadgen.errors import QuadgenError
from quadgen.t5 import int8
from quadgen.t5.weights import Shape

Precision = Literal["fp32", "bf16", "int8"]

Linear = Callable[[Tensor], Tensor]


class Norm(NamedTuple):
    """T5's layer norm, which only scales."""

    gain: Tensor
    epsilon: float

    def __call__(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.gain.shape, self.gain, self.epsilon)


# The usual ones, by transformers' names, each as one kernel.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


def activation(
    name: str, parameters: Mapping[str, Tensor], device: torch.device
) -> Callable[[Tensor], Tensor]:
    if name in ACTIVATIONS:
        return ACTIVATIONS[name]
    from transformers.activations import ACT2FN  # slow to import

    if name not in ACT2FN:
        raise QuadgenError(f"The model's config.json names an unknown activation, {name}. Correct it.")
    module = ACT2FN[name]
    module.load_state_dict(parameters)
    module.to(device, torch.float32)
    return lambda x: module(x.float())


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and int8.best_kernel() is not None


def fastest_precision(device: torch.device) -> Precision:
    if device.type == "cpu":
        return "int8" if has_int8(device) else "fp32"
    return "bf16" if has_bf16(device) else "fp32"


def linear(
    weight: Tensor,
    precision: Precision,
    norm: Norm | None = None,
    *,
    relu: bool = False,
    after_relu: bool = False,
    many_rows: bool = False,
) -> Linear:
    """A product, with the norm before it and the ReLU after it. It gives bf16 in bf16, and else fp32."""
    if precision == "int8":
        kernel = int8.best_kernel(many_rows=many_rows)
        return int8.Int8Linear(weight, kernel, norm, relu=relu, after_relu=after_relu)
    weight = weight.to(torch.bfloat16 if precision == "bf16" else torch.float32)

    def product(x: Tensor) -> Tensor:
        x = (norm(x) if norm else x).to(weight.dtype)
        if x.is_cpu:
            values = F.linear(F.pad(x, (0, 0, 0, int8.filler_rows(len(x)))), weight)[: len(x)]
        else:
            values = F.linear(x, weight)
        return values.relu_() if relu else values

    return product


def position_buckets(distance: Tensor, shape: Shape, *, both_ways: bool) -> Tensor:
    """The bucket of a key `distance` tokens before its query: exact when near, then logarithmic."""
    count = shape.buckets // 2 if both_ways else shape.buckets
    exact = count // 2
    size = distance.abs() if both_ways else distance.clamp(min=0)
    steps = torch.log(size.clamp(min=1) / exact) / math.log(shape.max_distance / exact) * (count - exact)
    bucket = torch.where(size < exact, size, (exact + steps.long()).clamp(max=count - 1))
    return bucket + count * (distance < 0) if both_ways else bucket
