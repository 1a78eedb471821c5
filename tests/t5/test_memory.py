"""The dense engine's memory at t5-base's size, counted on the meta device, whose tensors hold no data."""

import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from quadgen.models.generative import MAX_TARGET_TOKENS
from quadgen.t5.devices import MAX_WORKING_BYTES
from quadgen.t5.engine import Row
from quadgen.t5.inference import T5
from quadgen.t5.weights import Shape, Weights
from quadgen.targets.tokenizer import _MAX_WORD_TOKENS, MAX_SOURCE_TOKENS
from quadgen.text import MAX_SENTENCE_WORDS

# The encoder's layers hold nothing between them, so one stands for all twelve.
T5_BASE = {"d_model": 768, "d_ff": 3072, "num_heads": 12, "num_layers": 1, "num_decoder_layers": 12}
CATEGORIES = 120
# A whole window of the longest words. Its last quad begins just within the limit, and spans it twice.
LONGEST_SOURCE = MAX_SENTENCE_WORDS * _MAX_WORD_TOKENS + 1
LONGEST_TARGET = MAX_TARGET_TOKENS + 2 * LONGEST_SOURCE + 16


class TensorCounter(TorchDispatchMode):
    """The most bytes that tensors made under it hold at once. A meta tensor is read as zeros."""

    def __init__(self):
        super().__init__()
        self.peak = self._live = 0
        self._known = weakref.WeakSet()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if (
            func is torch.ops.aten._to_copy.default
            and args[0].is_meta
            and kwargs.get("device") == torch.device("cpu")
        ):
            return torch.zeros(args[0].shape)
        self._known |= {x.untyped_storage() for x in tree_leaves(args) if isinstance(x, torch.Tensor)}
        with self:  # so that what a composite operation makes inside is counted too
            result = func.decompose(*args, **kwargs)
        if result is NotImplemented:
            result = func(*args, **kwargs)
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor) and (storage := x.untyped_storage()) not in self._known:
                self._known.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size):
        self._live += size
        self.peak = max(self.peak, self._live)


def grow_target(engine, past, length):
    """As if so many tokens had been fed, which would take as many steps."""
    return past._replace(slots=engine._cache.allocate(past.sentence, length))


@pytest.mark.parametrize(
    ("precision", "beams", "source", "target", "forced"),
    [
        pytest.param("fp32", 1, 2, 8, 8, id="single words"),
        pytest.param("bf16", 4, 24, 40, 8, id="ordinary sentences"),
        pytest.param("fp32", 4, MAX_SOURCE_TOKENS + 1, 64, 8, id="unsplit reviews"),
        pytest.param("bf16", 4, LONGEST_SOURCE, LONGEST_TARGET, 1, id="the longest in bf16"),
        pytest.param("fp32", 2, LONGEST_SOURCE, LONGEST_TARGET, 1, id="the longest in fp32"),
    ],
)
def test_a_full_cache_and_its_largest_step_stay_within_the_bound(precision, beams, source, target, forced):
    shape, meta = Shape.of(T5_BASE), torch.device("meta")
    sizes = [*shape.sizes(), ("shared", (shape.vocabulary, shape.width))]
    weights = Weights(shape, {f"{name}.weight": torch.empty(size, device=meta) for name, size in sizes})
    engine = T5(weights, precision, meta)
    count = min(engine.batch_tokens // (source + beams * (target + forced) + 8), engine.batch_rows) or 1
    legal = list(range(source + CATEGORIES))
    with TensorCounter() as counter:
        [earlier] = engine.encode([[5]])
        engine.release(
            grow_target(engine, earlier, engine.batch_tokens - 16)
        )  # leaves the cache at full size
        pasts = engine.encode([[5] * source] * count)
        rows = [
            Row(grow_target(engine, past, target), [5] * forced, legal)
            for past in pasts
            for _ in range(beams)
        ]
        engine.step(rows)
    assert MAX_WORKING_BYTES / 2 < counter.peak <= MAX_WORKING_BYTES
