"""What this machine has room for, found without the seconds that importing torch costs."""

import os
import shutil
from pathlib import Path

import psutil

WORKER_BYTES = 1_500_000_000
# A container sees all of its host's cores and memory; its own share is stated here.
_CGROUP = Path("/sys/fs/cgroup")


def default_device() -> str:
    """`cuda` if there is a GPU that torch can use, else `cpu`."""
    has_driver = shutil.which("nvidia-smi") or any(
        Path("/dev", name).exists() for name in ("nvidiactl", "kfd")
    )
    if not has_driver:
        return "cpu"
    from quadgen.t5.devices import resolve_device

    return resolve_device(None).type


def default_workers(model: Path) -> int:
    """One for each usable core, as far as the available memory goes."""
    weights = sum(file.stat().st_size for file in model.glob("*.safetensors"))
    # While it loads, a worker holds the checkpoint and a converted copy.
    needed = max(WORKER_BYTES, 2 * weights + WORKER_BYTES // 3)
    return max(1, min(_cores(), _available_bytes() // needed))


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if limit := _cgroup_limit("cpu.max"):
        quota, period = limit
        return min(cores, round(quota / period))
    return cores


def _available_bytes() -> int:
    return min([psutil.virtual_memory().available, *_cgroup_limit("memory.max")])


def _cgroup_limit(name: str) -> list[int]:
    file = _CGROUP / name
    words = file.read_text().split() if file.is_file() else []
    return [] if "max" in words else [int(word) for word in words]
