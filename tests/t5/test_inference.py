import numpy as np
import pytest
import torch

from quadgen.t5.attention import Pairs
from quadgen.t5.inference import T5, Row
from quadgen.t5.layers import has_int8, linear
from quadgen.t5.weights import Weights
from tests import tiny

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
VOCABULARY = list(range(100))


def tokens(count, seed):
    return torch.randint(3, 100, (count,), generator=torch.Generator().manual_seed(seed)).tolist()


@torch.inference_mode()
def stepped(t5, sources, targets):
    """Feed the rows at different rates, and give the log-probabilities after each one's last token."""
    cache = t5.new_cache()
    leases = t5.encode(sources, cache)
    slots, last = [[] for _ in sources], {}
    while live := [i for i, target in enumerate(targets) if len(slots[i]) < len(target)]:
        rows = []
        for i in live:
            fed = targets[i][len(slots[i]) :][: 1 + 7 * i]
            slots[i] = slots[i] + cache.take(leases[i], len(fed))
            rows.append(Row(fed, slots[i], leases[i].source, VOCABULARY))
        last |= zip(live, t5.step(rows, cache), strict=True)
    return torch.tensor([last[i] for i in range(len(sources))])


# The last pair reaches past T5's greatest relative distance, and makes the cache grow while it is in use.
SOURCES = [tokens(5, 0), tokens(23, 1), tokens(330, 2)]
TARGETS = [[0, *tokens(count, count)] for count in (3, 17, 200)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_step_matches_transformers(tmp_path, family, device):
    model = tiny.model(family, num_decoder_layers=3)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "layer_norm" in name or "relative_attention_bias" in name:
                weight.uniform_(0.2, 2)
        logits = [
            model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0, -1]
            for source, target in zip(SOURCES, TARGETS, strict=True)
        ]
    expected = torch.stack(logits)[:, VOCABULARY].log_softmax(dim=1)
    model.save_pretrained(tmp_path)
    for weights in (Weights.of(model), Weights.read(tmp_path)):
        found = stepped(T5(weights, "fp32", torch.device(device)), SOURCES, TARGETS)
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_low_precision_is_close_and_ignores_the_rest_of_the_batch(precision, device):
    if precision == "int8" and not has_int8(torch.device(device)):
        pytest.skip("int8 is for x86 CPUs")
    weights = Weights.of(tiny.model())
    exact, quick = (T5(weights, name, torch.device(device)) for name in ("fp32", precision))
    together = stepped(quick, SOURCES, TARGETS)
    assert 0 < (together - stepped(exact, SOURCES, TARGETS)).abs().max() < 0.15
    alone = stepped(quick, SOURCES[:1], TARGETS[:1])
    torch.testing.assert_close(alone[0], together[0], atol=1e-5 if precision == "int8" else 0.02, rtol=0)


@pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="int8 is for x86 CPUs")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_bytes_do_not_overflow(sign):
    product = linear(torch.full((16, 64), float(sign)), "int8")
    torch.testing.assert_close(
        torch.mul(*product(torch.ones(3, 64))), torch.full((3, 16), 64.0 * sign), rtol=0.01, atol=0
    )


def test_both_ways_to_score_pairs_agree():
    queries, keys, bias = torch.randn(2, 3, 4), torch.randn(2, 9, 4), torch.randn(2, 6)
    pairs = Pairs.of(np.array([1, 3, 2]), np.array([8, 5, 0, 2, 7, 1]), keys, bias)
    expected = (queries @ keys.transpose(1, 2))[:, [0, 1, 1, 1, 2, 2], [8, 5, 0, 2, 7, 1]] + bias
    torch.testing.assert_close(pairs.scores(queries, keys), expected.flatten())
    torch.testing.assert_close(pairs.gathered_scores(queries, keys), expected.flatten())
