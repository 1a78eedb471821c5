import pytest
import torch

from quadgen.t5 import int8
from quadgen.t5.layers import Norm, fastest_precision, has_int8

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="int8 is for x86 CPUs")


@pytest.fixture(params=[int8._Fbgemm, int8._OneDnn])
def linear(request):
    return lambda weight, *norm, **options: int8.Int8Linear(weight, request.param, *norm, **options)


@pytest.mark.parametrize("after_relu", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_bytes_do_not_overflow(linear, sign, after_relu):
    product = linear(torch.full((16, 64), float(sign)), after_relu=after_relu)
    torch.testing.assert_close(
        product(torch.ones(3, 64)), torch.full((3, 16), 64.0 * sign), rtol=0.01, atol=0
    )


@pytest.mark.parametrize("size", [0, 1e-4, 1, 1e4])
def test_the_fused_norm_and_relu_agree_with_torch_at_any_magnitude(linear, size):
    torch.manual_seed(0)
    weight, norm, x = torch.randn(24, 67), Norm(torch.rand(67), 1e-6), size * torch.randn(5, 67)
    expected = (norm(x) @ weight.T).relu()
    assert (linear(weight, norm, relu=True)(x) - expected).abs().max() <= 0.03 * expected.max()


def test_a_nan_spreads_to_its_own_row_and_no_other(linear):
    x = torch.ones(3, 64)
    x[1, 7] = torch.nan
    assert linear(torch.ones(16, 64))(x).isnan().all(dim=1).tolist() == [False, True, False]


@pytest.fixture
def without_fbgemm(monkeypatch):
    monkeypatch.setattr(torch, "_make_per_channel_quantized_tensor", None)
    int8.best_kernel.cache_clear()
    yield
    int8.best_kernel.cache_clear()


def test_a_torch_that_has_dropped_quantised_tensors_still_has_int8(without_fbgemm, caplog):
    assert int8.best_kernel() is int8._OneDnn and not caplog.messages


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr(torch.cpu, "get_capabilities"),
        lambda patch: patch.setattr(torch.ops.onednn, "qlinear_prepack", lambda weight: weight),
        lambda patch: patch.setattr(
            torch.ops.onednn.qlinear_pointwise, "default", lambda x, *_: x.float() * 0
        ),
    ],
    ids=["no list of features", "other arguments", "another meaning"],
)
def test_a_torch_whose_private_calls_differ_gives_fp32_and_one_message(
    without_fbgemm, monkeypatch, caplog, change
):
    change(monkeypatch)
    assert [fastest_precision(CPU), fastest_precision(CPU)] == ["fp32", "fp32"]
    [message] = caplog.messages
    assert "int8 does not work with torch" in message and "\n" not in message
