"""Accelerate, set up for the devices and processes that a run was launched on."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal, TypeVar

import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from accelerate.tracking import get_available_trackers
from accelerate.utils import gather_object, parse_flag_from_env

from quadgen.errors import QuadgenError
from quadgen.t5.layers import Precision, has_bf16, has_int8

Item = TypeVar("Item")
Result = TypeVar("Result")

# The other ranks wait while the first scores the dev set. By itself, NCCL gives up after ten minutes.
_PATIENCE = timedelta(hours=12)


def join_processes() -> torch.device:
    """Join the launcher's other processes, if there are any, and return this one's device."""
    return PartialState(cpu=_on_cpu(), timeout=_PATIENCE).device


def training_precision(
    asked: Precision | Literal["auto"], device: torch.device, *, is_lora: bool
) -> Precision:
    suits_int8 = is_lora and has_int8(device)
    if asked == "int8" and not suits_int8:
        raise QuadgenError("Training in int8 needs LoRA and an x86 CPU. Use --precision auto.")
    if asked == "bf16" and device.type == "cuda" and not has_bf16(device):
        raise QuadgenError("This GPU has no bf16. Use --precision auto, which trains in fp32 on it.")
    if asked != "auto":
        return asked
    return "int8" if suits_int8 else "bf16" if has_bf16(device) else "fp32"


def start_accelerator(precision: str, out: Path, trackers: Sequence[str]) -> Accelerator:
    available = [tracker.value for tracker in get_available_trackers()]
    if missing := [name for name in trackers if name not in available]:
        raise QuadgenError(
            f"The tracker {missing[0]} is not installed. Installed: {', '.join(available) or 'none'}."
        )
    # int8 covers the frozen products. Attention and the adapter are twice as quick in bf16 as in fp32.
    is_mixed = precision == "bf16" or (precision == "int8" and has_bf16(torch.device("cpu")))
    AcceleratorState._reset_state()  # or an earlier run in this process would fix the precision
    accelerator = Accelerator(
        cpu=_on_cpu(),
        mixed_precision="bf16" if is_mixed else "no",
        log_with=list(trackers) or None,
        project_dir=str(out),
    )
    accelerator.gradient_accumulation_steps = 1  # the loop accumulates, whatever the launcher was told
    return accelerator


def described(accelerator: Accelerator) -> str:
    processes = accelerator.num_processes
    return f"{processes} processes" if processes > 1 else f"the {accelerator.device.type} device"


def in_shares(
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], accelerator: Accelerator
) -> list[Result]:
    """Each process works on a share of the items, and all get the same results, in the items' order."""
    count = accelerator.num_processes
    shares = gather_object([work(items[accelerator.process_index :: count])])
    return [shares[number % count][number // count] for number in range(len(items))]


def _on_cpu() -> bool:
    """Unless told that they are on a CPU, several processes would each think itself the only one."""
    return parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
