from contextlib import nullcontext

import pytest
import torch

from quadgen.t5.layers import fastest_precision, has_bf16

CPU = torch.device("cpu")


def test_a_torch_that_cannot_say_has_no_bf16(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert not has_bf16(CPU)


@pytest.mark.parametrize(("supported", "precision"), [(True, "bf16"), (False, "fp32")])
def test_a_gpu_without_bf16_works_in_fp32(monkeypatch, supported, precision):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: supported)
    assert fastest_precision(torch.device("cuda")) == precision
