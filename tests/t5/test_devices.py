import pytest
import torch

from quadgen import QuadgenError
from quadgen.t5.devices import MAX_WORKING_BYTES, is_out_of_memory, resolve_device, working_memory

TOO_OLD = RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")


@pytest.fixture
def machine(monkeypatch):
    def pretend(*, built=True, gpus=0, failure=None, mps=False):
        def ones(size, device):
            if failure:
                raise failure
            return torch.zeros(size)

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch, "ones", ones)

    return pretend


@pytest.mark.parametrize(
    ("present", "name", "device"),
    [
        ({}, None, "cpu"),
        ({"gpus": 1}, None, "cuda"),
        ({"gpus": 1}, "cpu", "cpu"),
        ({"gpus": 2}, "cuda:1", "cuda:1"),
        ({"mps": True}, "mps", "mps"),
        ({"mps": True}, None, "cpu"),
    ],
)
def test_a_name_gives_its_device(machine, present, name, device):
    machine(**present)
    assert resolve_device(name) == torch.device(device)


@pytest.mark.parametrize(
    ("present", "name", "cause"),
    [
        *(({"gpus": 2}, name, "Use cpu, cuda, cuda:N or mps") for name in ("gpu", "cuda:", "cuda:-1", "", 0)),
        ({"built": False}, "cuda", "built without CUDA"),
        ({}, "cuda", "finds no GPU"),
        ({"gpus": 2}, "cuda:2", "the last GPU is cuda:1"),
        ({"gpus": 1, "failure": TOO_OLD}, "cuda", "cannot drive cuda .*no kernel image.*Install"),
        ({"gpus": 1, "failure": torch.OutOfMemoryError("CUDA out of memory")}, "cuda", "Free some"),
        ({}, "mps", "no device mps"),
    ],
)
def test_a_device_that_cannot_be_used_gets_one_line(machine, present, name, cause):
    machine(**present)
    with pytest.raises(QuadgenError, match=cause) as raised:
        resolve_device(name)
    assert "\n" not in str(raised.value)


def test_a_gpu_that_was_not_asked_for_gives_way_to_the_cpu(machine, caplog):
    machine(gpus=1, failure=TOO_OLD)
    assert resolve_device(None) == torch.device("cpu")
    assert "cannot drive cuda" in caplog.text


@pytest.mark.parametrize(("free", "usable"), [(80e9, MAX_WORKING_BYTES), (0.4e9, 0.4e9)])
def test_working_memory_follows_what_the_gpu_has_free(monkeypatch, free, usable):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 80e9))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 1.1e9)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 1e9)
    assert working_memory(torch.device("cuda")) == pytest.approx(usable)


def test_running_out_of_memory_is_told_from_other_failures():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(1 << 60, dtype=torch.uint8)  # refused at once, being more than can be addressed
    assert is_out_of_memory(raised.value)
    assert is_out_of_memory(RuntimeError("MPS backend out of memory (MPS allocated: 8 GB)"))
    assert not is_out_of_memory(TOO_OLD)
