"""What this machine has room for, found without the seconds that importing torch costs."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil

WORKER_BYTES = 1_500_000_000
_GPU_CONTEXT_BYTES = 700_000_000
_MAX_GPU_WORKERS = 8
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


def worker_count(model: Path, device: str = "cpu", asked: int | None = None) -> int:
    """By default one a core, as far as memory goes. A GPU never gets more than it has room for."""
    weights = max(
        sum(file.stat().st_size for file in model.glob(files)) for files in ("*.safetensors", "*.bin")
    )
    # While it loads, a worker holds the checkpoint and a converted copy.
    needed = max(WORKER_BYTES, 2 * weights + WORKER_BYTES // 3)
    count = asked or min(_cores(), _available_bytes() // needed)
    return max(1, count if device == "cpu" else min(count, _gpu_room(device, weights)))


def _gpu_room(device: str, weights: int) -> int:
    """How many workers fit in half of a GPU's free memory. A cluster may allow a GPU only one process."""
    if not device.startswith("cuda") or not shutil.which("nvidia-smi"):
        return 1
    query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    if set(subprocess.run(query, capture_output=True, text=True).stdout.split()) != {"Default"}:
        return 1
    from quadgen.t5.devices import MAX_WORKING_BYTES, free_memory, resolve_device

    needed = weights + MAX_WORKING_BYTES + _GPU_CONTEXT_BYTES
    return min(int(free_memory(resolve_device(device)) / 2 // needed), _MAX_GPU_WORKERS)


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
