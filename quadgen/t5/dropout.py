"""Dropout that draws one random number for a mask, where torch on a CPU draws one for each element."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

_POOL = 1 << 23


def dropout(x: Tensor, rate: float) -> Tensor:
    """Mask `x` with a randomly placed window of one long random mask."""
    if rate == 0 or x.device.type != "cpu" or x.numel() > _POOL // 2:
        return F.dropout(x, rate)
    start = int(torch.randint(_POOL - x.numel(), ()))
    return x * _masks(rate, x.dtype)[start : start + x.numel()].view(x.shape)


@cache
def _masks(rate: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(_POOL, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)
