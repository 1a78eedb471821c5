"""Which device a model runs on, and how much of its memory decoding may use."""

import logging
import re

import torch

from quadgen.errors import QuadgenError

logger = logging.getLogger(__name__)

MAX_WORKING_BYTES = 2_000_000_000
# The rest is left for the gaps between allocations, and for other programs.
_SHARE_OF_FREE_MEMORY = 0.8


def resolve_device(name: str | None) -> torch.device:
    """A device that this torch can drive. With no name: a CUDA GPU if one works, or else the CPU."""
    if name is None:
        try:
            return resolve_device("cuda" if torch.cuda.is_available() else "cpu")
        except QuadgenError as error:
            logger.warning("Running on the CPU. %s", error)
            return torch.device("cpu")
    named = re.fullmatch(r"cpu|mps|cuda(?::(0|[1-9][0-9]*))?", str(name))
    if not named:
        raise QuadgenError(f"There is no device {name}. Use cpu, cuda, cuda:N or mps.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise QuadgenError("There is no device mps here: it is the GPU of a recent Mac. Use cpu.")
    if named[0].startswith("cuda"):
        _check_cuda(name, int(named[1] or 0))
    return torch.device(name)


def _check_cuda(name: str, index: int) -> None:
    if not torch.backends.cuda.is_built():
        raise QuadgenError(
            f"There is no device {name} here: torch {torch.__version__} was built without CUDA. "
            "Install a CUDA build of torch, or use cpu."
        )
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count:
        raise QuadgenError(
            f"There is no device {name} here: torch finds no GPU. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or use cpu."
        )
    if index >= count:
        raise QuadgenError(
            f"There is no device {name} here: the last GPU is cuda:{count - 1}. Use that or cuda."
        )
    try:
        torch.ones(1, device=name).sum().item()  # a GPU too old or too new for this build fails only here
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        remedy = (
            "Free some of its memory" if is_out_of_memory(error) else "Install a torch built for this GPU"
        )
        raise QuadgenError(
            f"torch {torch.__version__} cannot drive {name} ({cause}). {remedy}, or use cpu."
        ) from error


def working_memory(device: torch.device) -> float:
    """The bytes that decoding may use beyond the weights, which are on the device already."""
    if device.type not in ("cuda", "mps"):
        return MAX_WORKING_BYTES
    return min(free_memory(device) * _SHARE_OF_FREE_MEMORY, MAX_WORKING_BYTES)


def free_memory(gpu: torch.device) -> int:
    if gpu.type == "mps":
        return max(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory(), 0)
    held_for_reuse = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + held_for_reuse


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a class for it. cuBLAS, MPS and the CPU's say so in a RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        words in str(error) for words in ("out of memory", "ALLOC_FAILED", "DefaultCPUAllocator")
    )
