"""Accelerate, set up for the devices and processes that a run was launched on."""

from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from accelerate.tracking import get_available_trackers
from accelerate.utils import parse_flag_from_env

from quadgen.decoding.layers import has_bf16
from quadgen.errors import QuadgenError


def start_accelerator(precision: str, out: Path, trackers: Sequence[str]) -> Accelerator:
    available = [tracker.value for tracker in get_available_trackers()]
    if missing := [name for name in trackers if name not in available]:
        raise QuadgenError(
            f"The tracker {missing[0]} is not installed. Installed: {', '.join(available) or 'none'}."
        )
    # Unless told that they are on a CPU, several processes would each think itself the only one.
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
    AcceleratorState._reset_state()  # or an earlier run in this process would fix the precision
    is_bf16 = precision == "bf16" or (precision == "auto" and has_bf16(PartialState(cpu=on_cpu).device))
    accelerator = Accelerator(
        cpu=on_cpu,
        mixed_precision="bf16" if is_bf16 else "no",
        log_with=list(trackers) or None,
        project_dir=str(out),
    )
    accelerator.gradient_accumulation_steps = 1  # the loop accumulates, whatever the launcher was told
    return accelerator
