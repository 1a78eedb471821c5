from datetime import timedelta

import pytest
import torch
from accelerate import PartialState

from quadgen import QuadgenError
from quadgen.training import devices


def test_a_gpu_without_bf16_trains_in_fp32(monkeypatch):
    gpu = torch.device("cuda")
    monkeypatch.setattr(devices, "has_bf16", lambda device: False)
    assert devices.training_precision("auto", gpu, is_lora=True) == "fp32"
    with pytest.raises(QuadgenError, match="no bf16"):
        devices.training_precision("bf16", gpu, is_lora=True)
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)
    assert devices.training_precision("auto", gpu, is_lora=True) == "bf16"


def test_ranks_wait_hours_for_the_first(monkeypatch):
    def join(*_, timeout, **__):
        raise InterruptedError(timeout)

    launched = {"ACCELERATE_USE_CPU": "1", "WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}
    launched |= {"LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    for name, value in (launched | {"OMP_NUM_THREADS": "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(PartialState, "_shared_state", {})
    monkeypatch.setattr(torch.distributed, "init_process_group", join)
    with pytest.raises(InterruptedError) as joined:
        devices.join_processes()
    assert joined.value.args[0] > timedelta(hours=1)


def test_lora_on_a_cpu_with_both_prefers_int8_to_bf16(monkeypatch):
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)
    monkeypatch.setattr(devices, "has_int8", lambda device: True)
    chosen = [devices.training_precision("auto", torch.device("cpu"), is_lora=lora) for lora in (True, False)]
    assert chosen == ["int8", "bf16"]
