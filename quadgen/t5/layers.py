"""T5's arithmetic apart from attention. Only the matrix products differ between precisions."""

import logging
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from quadgen.errors import QuadgenError
from quadgen.t5.weights import Shape

logger = logging.getLogger(__name__)

Precision = Literal["fp32", "bf16", "int8"]
_TINY = 1e-20
# A CPU compiles its matrix kernels anew for every size, so rows come in multiples of this.
ROW_MULTIPLE = 16


class Scaled(NamedTuple):
    """A product with each row's scale still to be applied, since several scales can share one pass."""

    values: Tensor  # [rows, width]
    scales: Tensor  # [rows, 1]


Linear = Callable[[Tensor], Scaled]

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
    return module.to(device, torch.float32)


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and _int8_works()


@cache
def _int8_works() -> bool:
    """int8 rests on private parts of torch, which any release may change, so one product is tried first."""
    try:
        if not torch.cpu._is_avx2_supported():
            return False
        ones = torch.ones(ROW_MULTIPLE, ROW_MULTIPLE)
        if not torch.allclose(torch.mul(*linear(ones, "int8")(ones)), ones * len(ones), rtol=0.02):
            raise RuntimeError("its product is wrong")
    except (AttributeError, RuntimeError, TypeError) as error:
        logger.warning(
            "int8 does not work with torch %s (%s), so quadgen uses fp32, which is slower. Upgrade quadgen.",
            torch.__version__,
            str(error).partition("\n")[0],
        )
        return False
    return True


def fastest_precision(device: torch.device) -> Precision:
    if device.type == "cpu":
        return "int8" if has_int8(device) else "fp32"
    return "bf16" if has_bf16(device) else "fp32"


def linear(weight: Tensor, precision: Precision, *, relu: bool = False, after_relu: bool = False) -> Linear:
    if precision == "int8":
        return _Int8Linear(weight, relu, after_relu)
    weight = weight.to(torch.bfloat16 if precision == "bf16" else torch.float32)
    one = weight.new_ones((), dtype=torch.float32)

    def product(x: Tensor) -> Scaled:
        values = F.linear(_filled(x, weight.dtype), weight)[: len(x)]
        return Scaled((values.relu_() if relu else values).float(), one)

    return product


class _Int8Linear:
    """A scale for each output channel, and one for each row, so that no row depends on its neighbours."""

    def __init__(self, weight: Tensor, relu: bool, after_relu: bool) -> None:
        reach = weight.abs().amax(dim=1)
        if not torch.cpu._is_vnni_supported():
            # Such a CPU adds the products of two neighbours in 16 bits, so their sum must fit a byte too.
            reach = reach.maximum((weight[:, :-1:2] + weight[:, 1::2]).abs_().amax(dim=1))
        self._scales = reach.clamp_(min=_TINY) / 127
        values = (weight / self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(values, None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._activation = "relu" if relu else "none"
        # Inputs are unsigned bytes. What follows a ReLU has no sign, and gains a bit.
        self._zero, self._levels = (0, 255) if after_relu else (128, 127)

    def __call__(self, x: Tensor) -> Scaled:
        scales = (x.abs() if self._zero else x).amax(dim=1, keepdim=True).clamp_(min=_TINY).div_(self._levels)
        # torch converts to bytes three times as fast by way of int16.
        codes = _filled((x / scales).add_(self._zero + 0.5).to(torch.int16), torch.uint8)
        weights = self._packed, self._scales, self._zero_points
        values = torch.ops.onednn.qlinear_pointwise.default(
            codes, 1.0, self._zero, *weights, None, 1.0, 0, torch.float32, self._activation, [], ""
        )
        return Scaled(values[: len(x)], scales)


def _filled(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert, on a CPU with rows of zeros up to a whole multiple."""
    if not x.is_cpu:
        return x.to(dtype)
    filled = x.new_empty(len(x) + -len(x) % ROW_MULTIPLE, x.shape[1], dtype=dtype)
    filled[: len(x)], filled[len(x) :] = x, 0
    return filled


def inverse_rms(x: Tensor, epsilon: float) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True).square_().div_(x.shape[1]).add_(epsilon).rsqrt_()


def position_buckets(distance: Tensor, shape: Shape, *, both_ways: bool) -> Tensor:
    """The bucket of a key `distance` tokens before its query: exact when near, then logarithmic."""
    count = shape.buckets // 2 if both_ways else shape.buckets
    exact = count // 2
    size = distance.abs() if both_ways else distance.clamp(min=0)
    steps = torch.log(size.clamp(min=1) / exact) / math.log(shape.max_distance / exact) * (count - exact)
    bucket = torch.where(size < exact, size, (exact + steps.long()).clamp(max=count - 1))
    return bucket + count * (distance < 0) if both_ways else bucket
