"""Matrix products in int8 on an x86 CPU, through private parts of torch that any release may change."""

import logging
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

logger = logging.getLogger(__name__)

# oneDNN compiles its kernels anew for every size, so rows come in multiples of this.
ROW_MULTIPLE = 16
# The last steps of a batch, and every step of a single review, have only a few rows.
_FEW_ROWS_MULTIPLE = 4


def filler_rows(rows: int) -> int:
    return -rows % (ROW_MULTIPLE if rows > 2 * ROW_MULTIPLE else _FEW_ROWS_MULTIPLE)


class _OneDnn:
    """Takes unsigned bytes, in which `zero` stands for nothing."""

    def __init__(self, codes: Tensor, scales: Tensor, zero: int, relu: bool) -> None:
        zero_points = torch.zeros(len(codes), dtype=torch.int64)
        self._weights = torch.ops.onednn.qlinear_prepack(codes, None), scales, zero_points
        self.offset, self._activation = zero, "relu" if relu else "none"

    def new_input(self, rows: int, width: int) -> NDArray[np.generic]:
        return np.empty((rows + filler_rows(rows), width), np.uint8)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise.default(
            x, 1.0, self.offset, *self._weights, None, 1.0, 0, torch.float32, self._activation, [], ""
        )


class _Fbgemm:
    """Takes floats. Without VNNI, oneDNN repacks the weights on each call, so this wins on few rows."""

    offset = 0

    def __init__(self, codes: Tensor, scales: Tensor, zero: int, relu: bool) -> None:
        zero_points = torch.zeros(len(codes), dtype=torch.int64)
        # torch warns that it will drop these tensors. oneDNN then serves.
        with warnings.catch_warnings(action="ignore"):
            weight = torch._make_per_channel_quantized_tensor(codes, scales.double(), zero_points, 0)
        self._weights, self._zero = torch.ops.quantized.linear_prepack(weight, None), zero
        name = f"linear_with_input_q_dq_qweight_dq{'_relu' * relu}_output_fp32"
        self._product = getattr(torch.ops.quantized, name)

    def new_input(self, rows: int, width: int) -> NDArray[np.generic]:
        return np.empty((rows, width), np.float32)

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x, 1.0, self._zero, self._weights)


Kernel = Callable[[Tensor, Tensor, int, bool], _OneDnn | _Fbgemm]


@cache
def best_kernel(*, many_rows: bool = False) -> Kernel | None:
    """The quickest one that gives the right product on this CPU and with this torch."""
    problem: Exception | None = None
    for each in (_OneDnn, _Fbgemm) if many_rows else (_Fbgemm, _OneDnn):
        try:
            features = torch.cpu.get_capabilities()
            if not features.get("avx2"):
                return None
            if each is _Fbgemm and (features.get("avx512_vnni") or features.get("avx_vnni")):
                continue
            ones = torch.ones(ROW_MULTIPLE, ROW_MULTIPLE)
            for relu in (False, True):
                if not torch.allclose(Int8Linear(ones, each, relu=relu)(ones), ones * len(ones), rtol=0.02):
                    raise RuntimeError("its product is wrong")
            return each
        except (AttributeError, RuntimeError, TypeError) as error:
            problem = error
    logger.warning(
        "int8 does not work with torch %s (%s), so quadgen uses fp32, which is slower. Upgrade quadgen.",
        torch.__version__,
        str(problem).partition("\n")[0],
    )
    return None


class Int8Linear:
    """A scale for each output channel, and one for each row, so that no row depends on its neighbours."""

    def __init__(
        self,
        weight: Tensor,
        kernel: Kernel | None,
        norm: tuple[Tensor, float] | None = None,
        *,
        relu: bool = False,
        after_relu: bool = False,
    ) -> None:
        from quadgen.t5 import kernels  # slow to import, and of no use on a GPU

        assert kernel, "callers ask has_int8 first"
        codes, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight))
        # Without VNNI, a CPU adds the products of two neighbours in 16 bits.
        limit_pairs = not torch.cpu.get_capabilities().get("avx512_vnni")
        kernels.quantise_weights(_array(weight), limit_pairs, codes.numpy(), scales.numpy())
        # What follows a ReLU has no sign, and gains a bit.
        zero, self._levels = (0, 255) if after_relu else (128, 127)
        self._product = kernel(codes, scales, zero, relu)
        gain, epsilon = norm or (torch.empty(0), 0.0)
        self._norm, self._quantise = (_array(gain), epsilon), kernels.quantise

    def __call__(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        codes, scales = self._product.new_input(rows, width), np.empty((rows, 1), np.float32)
        self._quantise(_array(x), *self._norm, self._levels, self._product.offset, codes, scales.ravel())
        return self._product(torch.from_numpy(codes))[:rows].mul_(torch.from_numpy(scales))


def _array(x: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(x.float().numpy(force=True))
