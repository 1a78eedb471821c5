from types import SimpleNamespace

import pytest

from quadgen.batch import machine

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
def test_workers_fit_the_cores_and_the_memory(tmp_path, monkeypatch, available, limits, weights, expected):
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=available * GB))
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    for name, limit in limits.items():
        (tmp_path / name).write_text(limit)
    with (tmp_path / "model.safetensors").open("wb") as file:
        file.truncate(weights * GB)  # sparse
    assert machine.default_workers(tmp_path) == expected
