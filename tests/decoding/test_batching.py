import pytest
import torch

from quadgen import QuadgenError
from quadgen.decoding.search import run_searches
from quadgen.t5 import inference
from quadgen.t5.engine import Row
from quadgen.t5.inference import T5
from quadgen.t5.network import Network
from quadgen.t5.weights import Weights
from tests import tiny
from tests.t5.oracle import CPU, ENGINES

WEIGHTS = Weights.of(tiny.model())
SOURCES = [[3 + number % 90, 4 + number // 90, *range(10, 10 + number % 7)] for number in range(240)]


def forking(number, past, length=1):
    """A search of a few steps with two rows each, whose result is all that it was told."""
    told = []
    for _ in range(1 + number % 4):
        outputs = yield [Row(past, [token] * length, [5, 6, 7]) for token in (8, 9)]
        past = outputs[number % 2][0]
        told += outputs[0][1] + outputs[1][1]
    return told


def results(engine, sources=SOURCES, search=forking):
    found = list(run_searches(engine, sources, search, 2))
    assert sorted(number for number, _ in found) == list(range(len(sources)))
    return [told for _, told in sorted(found)]


def about(results):
    return [pytest.approx(told, abs=1e-4) for told in results]


def is_idle(engine):
    return len(set(engine._cache._free)) == len(engine._cache._free) == engine._cache.slots // 8


def test_sentences_that_take_over_freed_slots_get_the_same_result():
    engine = T5(WEIGHTS, "fp32", CPU)
    together, slots = results(engine), engine._cache.slots
    assert slots < 8 * len(SOURCES) * 1.5
    for number in (0, 123, 239):
        [(_, alone)] = run_searches(engine, [SOURCES[number]], lambda _, past, n=number: forking(n, past), 2)
        assert alone == pytest.approx(together[number], abs=1e-4)
    assert results(engine) == about(together) and engine._cache.slots == slots


@pytest.mark.parametrize(("device", "attention"), ENGINES)
@pytest.mark.parametrize("failing", ["encode", "decode"])
def test_running_out_of_memory_halves_the_batch_and_goes_on(monkeypatch, failing, device, attention):
    engine = T5(WEIGHTS, "fp32", device, attention)
    roomy, work, refused = results(engine, SOURCES[:60]), getattr(Network, failing), []

    def cramped(network, tokens, *arguments):
        states = work(network, tokens, *arguments)
        if len(tokens) > 30:
            refused.append(len(tokens))
            raise torch.OutOfMemoryError("CUDA out of memory")
        return states

    monkeypatch.setattr(Network, failing, cramped)
    assert results(engine, SOURCES[:60]) == about(roomy)
    assert 2 <= len(refused) <= 6 and refused[1] == pytest.approx(refused[0] / 2, rel=0.1)
    assert is_idle(engine)


def test_targets_that_outgrow_the_cache_halve_the_batch_too(monkeypatch, caplog):
    def wordy(number, past):
        return forking(number, past, length=30)

    roomy = results(T5(WEIGHTS, "fp32", CPU), SOURCES[:20], wordy)
    monkeypatch.setattr(inference, "working_memory", lambda device: 400_000)
    engine = T5(WEIGHTS, "fp32", CPU)
    with caplog.at_level("DEBUG", "quadgen.decoding.search"):
        assert results(engine, SOURCES[:20], wordy) == about(roomy)
    assert "The cache is full" in caplog.text and engine._cache.slots <= engine.batch_tokens + 8


@pytest.mark.parametrize(
    ("failure", "raised", "message"),
    [
        (torch.OutOfMemoryError(), QuadgenError, "ran out of memory. The batch was down to one sentence"),
        (RuntimeError("something else"), RuntimeError, "something else"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failed_search_leaves_the_engine_as_it_was(monkeypatch, failure, raised, message):
    def fail(*_):
        raise failure

    engine = T5(WEIGHTS, "fp32", CPU)
    monkeypatch.setattr(Network, "decode", fail)
    with pytest.raises(raised, match=message):
        results(engine, SOURCES[:9])
    assert is_idle(engine)
