"""T5's arithmetic apart from attention. Only the matrix products differ between precisions."""

import logging
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from quadgen.errors import QuadgenError
from quadgen.t5.weights import Shape

logger = logging.getLogger(__name__)

Precision = Literal["fp32", "bf16", "int8"]
# A CPU compiles its matrix kernels anew for every size, so rows come in multiples of this.
ROW_MULTIPLE = 16
# The last steps of a batch, and every step of a single review, have only a few rows.
_FEW_ROWS_MULTIPLE = 4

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
    return device.type == "cpu" and _int8_works()


@cache
def _int8_works() -> bool:
    """int8 rests on private parts of torch, which any release may change, so one product is tried first."""
    try:
        if not torch.cpu._is_avx2_supported():
            return False
        ones = torch.ones(ROW_MULTIPLE, ROW_MULTIPLE)
        if not torch.allclose(linear(ones, "int8")(ones), ones * len(ones), rtol=0.02):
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


def linear(
    weight: Tensor,
    precision: Precision,
    norm: Norm | None = None,
    *,
    relu: bool = False,
    after_relu: bool = False,
) -> Linear:
    """A product, with the norm before it and the ReLU after it. It gives bf16 in bf16, and else fp32."""
    if precision == "int8":
        return _Int8Linear(weight, norm, relu, after_relu)
    weight = weight.to(torch.bfloat16 if precision == "bf16" else torch.float32)

    def product(x: Tensor) -> Tensor:
        x = (norm(x) if norm else x).to(weight.dtype)
        if x.is_cpu:
            values = F.linear(F.pad(x, (0, 0, 0, _filled(len(x)) - len(x))), weight)[: len(x)]
        else:
            values = F.linear(x, weight)
        return values.relu_() if relu else values

    return product


class _Int8Linear:
    """A scale for each output channel, and one for each row, so that no row depends on its neighbours."""

    def __init__(self, weight: Tensor, norm: Norm | None, relu: bool, after_relu: bool) -> None:
        from quadgen.t5 import kernels  # slow to import, and of no use on a GPU

        codes, self._scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight))
        # Without VNNI, a CPU adds the products of two neighbours in 16 bits.
        limit_pairs = not torch.cpu._is_vnni_supported()
        kernels.quantise_weights(_array(weight), limit_pairs, codes.numpy(), self._scales.numpy())
        self._packed = torch.ops.onednn.qlinear_prepack(codes, None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._activation = "relu" if relu else "none"
        # Inputs are unsigned bytes. What follows a ReLU has no sign, and gains a bit.
        self._zero = 0 if after_relu else 128
        gain, self._epsilon = norm or (torch.empty(0), 0.0)
        self._gain, self._quantise = _array(gain), kernels.quantise

    def __call__(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        codes, scales = np.empty((_filled(rows), width), np.uint8), np.empty((rows, 1), np.float32)
        self._quantise(_array(x), self._gain, self._epsilon, self._zero, codes, scales.ravel())
        inputs = torch.from_numpy(codes), 1.0, self._zero
        weights = self._packed, self._scales, self._zero_points
        values = torch.ops.onednn.qlinear_pointwise.default(
            *inputs, *weights, None, 1.0, 0, torch.float32, self._activation, [], ""
        )
        return values[:rows].mul_(torch.from_numpy(scales))


def _array(x: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(x.float().numpy(force=True))


def _filled(rows: int) -> int:
    return rows + -rows % (ROW_MULTIPLE if rows > 2 * ROW_MULTIPLE else _FEW_ROWS_MULTIPLE)


def position_buckets(distance: Tensor, shape: Shape, *, both_ways: bool) -> Tensor:
    """The bucket of a key `distance` tokens before its query: exact when near, then logarithmic."""
    count = shape.buckets // 2 if both_ways else shape.buckets
    exact = count // 2
    size = distance.abs() if both_ways else distance.clamp(min=0)
    steps = torch.log(size.clamp(min=1) / exact) / math.log(shape.max_distance / exact) * (count - exact)
    bucket = torch.where(size < exact, size, (exact + steps.long()).clamp(max=count - 1))
    return bucket + count * (distance < 0) if both_ways else bucket
