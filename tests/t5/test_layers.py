from contextlib import nullcontext

import pytest
import torch

from quadgen.t5 import layers
from quadgen.t5.layers import Norm, fastest_precision, has_bf16, has_int8, linear

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not has_int8(CPU), reason="int8 is for x86 CPUs")


@needs_int8
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_bytes_do_not_overflow(sign):
    product = linear(torch.full((16, 64), float(sign)), "int8")
    torch.testing.assert_close(
        product(torch.ones(3, 64)), torch.full((3, 16), 64.0 * sign), rtol=0.01, atol=0
    )


@needs_int8
@pytest.mark.parametrize("size", [0, 1e-4, 1, 1e4])
def test_the_fused_norm_agrees_with_torch_at_any_magnitude(size):
    torch.manual_seed(0)
    weight, norm, x = torch.randn(24, 67), Norm(torch.rand(67), 1e-6), size * torch.randn(5, 67)
    expected = norm(x) @ weight.T
    assert (linear(weight, "int8", norm)(x) - expected).abs().max() <= 0.03 * expected.abs().max()


@needs_int8
def test_a_nan_spreads_to_its_own_row_and_no_other():
    x = torch.ones(3, 64)
    x[1, 7] = torch.nan
    assert linear(torch.ones(16, 64), "int8")(x).isnan().all(dim=1).tolist() == [False, True, False]


@pytest.fixture
def unprobed():
    layers._int8_works.cache_clear()
    yield
    layers._int8_works.cache_clear()


@needs_int8
@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr(torch.cpu, "_is_avx2_supported"),
        lambda patch: patch.delattr(torch.cpu, "_is_vnni_supported"),
        lambda patch: patch.setattr(torch.ops.onednn, "qlinear_prepack", lambda weight: weight),
        lambda patch: patch.setattr(
            torch.ops.onednn.qlinear_pointwise, "default", lambda x, *_: x.float() * 0
        ),
    ],
    ids=["no avx2 check", "no vnni check", "other arguments", "another meaning"],
)
def test_a_torch_whose_private_calls_differ_gives_fp32_and_one_message(unprobed, monkeypatch, caplog, change):
    change(monkeypatch)
    assert [fastest_precision(CPU), fastest_precision(CPU)] == ["fp32", "fp32"]
    [message] = caplog.messages
    assert "int8 does not work with torch" in message and "\n" not in message


def test_a_torch_that_cannot_say_has_no_bf16(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert not has_bf16(CPU)


@pytest.mark.parametrize(("supported", "precision"), [(True, "bf16"), (False, "fp32")])
def test_a_gpu_without_bf16_works_in_fp32(monkeypatch, supported, precision):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: supported)
    assert fastest_precision(torch.device("cuda")) == precision
