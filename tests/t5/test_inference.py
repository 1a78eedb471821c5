from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from quadgen import QuadgenError
from quadgen.t5 import inference
from quadgen.t5.attention import Ragged
from quadgen.t5.engine import OutOfMemory, Row
from quadgen.t5.inference import T5
from quadgen.t5.layers import has_int8
from quadgen.t5.weights import Weights
from tests import tiny
from tests.t5.oracle import CPU, ENGINES, SOURCES, TARGETS, VOCABULARY, by_transformers, stepped


@pytest.mark.parametrize(("device", "attention"), ENGINES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_step_matches_transformers(tmp_path, family, device, attention):
    model = tiny.model(family, num_decoder_layers=3)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "layer_norm" in name or "relative_attention_bias" in name:
                weight.uniform_(0.2, 2)
    expected = by_transformers(model)
    model.save_pretrained(tmp_path)
    for weights in (Weights.of(model), Weights.read(tmp_path)):
        found = stepped(T5(weights, "fp32", device, attention))
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(("device", "attention"), ENGINES)
@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_low_precision_is_close_and_ignores_the_rest_of_the_batch(precision, device, attention):
    if precision == "int8" and not (has_int8(device) and attention is Ragged):
        pytest.skip("int8 is for x86 CPUs")
    weights = Weights.of(tiny.model())
    exact, quick = (T5(weights, name, device, attention) for name in ("fp32", precision))
    together = stepped(quick)
    assert 0 < (together - stepped(exact)).abs().max() < 0.15
    alone = stepped(quick, SOURCES[:1], TARGETS[:1])
    torch.testing.assert_close(alone[0], together[0], atol=1e-5 if precision == "int8" else 0.03, rtol=0)


@pytest.mark.parametrize(("device", "attention"), ENGINES)
def test_beams_share_a_past_and_never_read_an_unwritten_slot(device, attention):
    weights = Weights.of(tiny.model())
    engine = T5(weights, "fp32", device, attention)
    engine.release(engine.encode(SOURCES[:1])[0])
    with torch.inference_mode():
        for layer in engine._cache.layers:
            layer.fill_(torch.nan)
    [start] = engine.encode(SOURCES[:1])
    [(shared, _)] = engine.step([Row(start, [0, 5], [3, 4])])
    forks = engine.step([Row(shared, [6], [9, 3, 7]), Row(shared, [7, 8, 9], VOCABULARY)])
    expected = stepped(T5(weights, "fp32", CPU), SOURCES[:1] * 2, [[0, 5, 6], [0, 5, 7, 8, 9]])
    assert forks[0][1] == pytest.approx(expected[0, [9, 3, 7]].log_softmax(dim=0).tolist(), abs=1e-4)
    assert forks[1][1] == pytest.approx(expected[1].tolist(), abs=1e-4)


@pytest.mark.parametrize(("device", "attention"), ENGINES)
def test_a_batch_cut_into_passes_gives_the_same(monkeypatch, device, attention):
    weights = Weights.of(tiny.model())
    whole = stepped(T5(weights, "fp32", device, attention))
    monkeypatch.setattr(inference, "_PASS_SHARE", 0)
    torch.testing.assert_close(stepped(T5(weights, "fp32", device, attention)), whole, atol=1e-4, rtol=0)


def test_only_a_sentence_alone_takes_the_cache_past_its_limit(monkeypatch):
    monkeypatch.setattr(inference, "working_memory", lambda device: 100_000)
    engine = T5(Weights.of(tiny.model()), "fp32", CPU)
    assert len(SOURCES[1]) < engine.batch_tokens < len(SOURCES[2])
    with pytest.raises(OutOfMemory):
        engine.encode(SOURCES[1:])
    assert len(engine.encode(SOURCES[2:])) == 1  # so the refused batch has left nothing behind


def test_a_model_too_large_for_its_device_gets_a_message(monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(inference, "Network", fail)
    with pytest.raises(QuadgenError, match="does not fit in the memory of cpu"):
        T5(Weights.of(tiny.model()), "fp32", CPU)


def test_a_token_that_the_model_lacks_is_refused():
    engine = T5(Weights.of(tiny.model()), "fp32", CPU)
    [past], unknown = engine.encode(SOURCES[:1]), engine.shape.vocabulary
    with pytest.raises(QuadgenError, match="tokens that the model lacks"):
        engine.encode([[unknown]])
    with pytest.raises(QuadgenError, match="tokens that the model lacks"):
        engine.step([Row(past, [0], [3, unknown])])


def test_threads_may_share_an_engine():
    engine = T5(Weights.of(tiny.model()), "fp32", CPU)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: stepped(engine), range(3)))
    for result in results:
        torch.testing.assert_close(result, stepped(engine), atol=1e-5, rtol=0)
