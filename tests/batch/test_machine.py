from types import SimpleNamespace

import pytest

from quadgen.batch import machine
from quadgen.t5 import devices

GB = 10**9


@pytest.mark.parametrize(
    ("available", "limits", "weights", "expected"),
    [
        (64, {}, 0, 8),
        (5, {}, 0, 3),
        (1, {}, 0, 1),
        (14, {}, 3, 2),
        (64, {"cpu.max": "max 100000\n", "memory.max": "max\n"}, 0, 8),
        (64, {"cpu.max": "200000 100000\n"}, 0, 2),
        (64, {"cpu.max": "25000 100000\n"}, 0, 1),
        (64, {"memory.max": f"{6 * GB}\n"}, 0, 4),
    ],
)
@pytest.mark.parametrize("file_name", ["model.safetensors", "pytorch_model.bin"])
def test_workers_fit_the_cores_and_the_memory(
    tmp_path, monkeypatch, available, limits, weights, expected, file_name
):
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=available * GB))
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    for name, limit in limits.items():
        (tmp_path / name).write_text(limit)
    with (tmp_path / file_name).open("wb") as file:
        file.truncate(weights * GB)  # sparse
    assert machine.worker_count(tmp_path) == expected


@pytest.mark.parametrize(
    ("device", "modes", "free", "expected"),
    [
        ("cuda", "Default\nDefault\n", 80, 8),
        ("cuda:1", "Default\n", 16, 2),
        ("cuda", "Default\n", 4, 1),
        ("cuda", "Default\nExclusive_Process\n", 80, 1),
        ("cuda", "", 80, 1),
        ("mps", "Default\n", 80, 1),
    ],
)
def test_workers_take_half_of_a_gpu_that_may_be_shared(tmp_path, monkeypatch, device, modes, free, expected):
    monkeypatch.setattr(machine, "_cores", lambda: 32)
    monkeypatch.setattr(machine, "_available_bytes", lambda: 100 * GB)
    monkeypatch.setattr(machine.shutil, "which", lambda name: name)
    monkeypatch.setattr(machine.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=modes))
    monkeypatch.setattr(devices, "resolve_device", lambda name: name)
    monkeypatch.setattr(devices, "free_memory", lambda gpu: free * GB)
    assert machine.worker_count(tmp_path, device) == machine.worker_count(tmp_path, device, 32) == expected
    assert machine.worker_count(tmp_path, device, 1) == 1
