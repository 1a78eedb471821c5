"""T5 as an `Engine`: it keeps the cache, and cuts each batch into passes that fit in memory."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from quadgen.errors import QuadgenError
from quadgen.t5.attention import Attention, Dense, Indices, Lists, Ragged, lengths_of, on_device
from quadgen.t5.cache import BlockTable, Cache
from quadgen.t5.devices import is_out_of_memory, working_memory
from quadgen.t5.engine import OutOfMemory, Output, Row
from quadgen.t5.layers import Precision
from quadgen.t5.network import Network
from quadgen.t5.weights import Weights

# How the working memory is divided. The rest is for small tensors that no estimate counts.
_CACHE_SHARE, _PASS_SHARE = 0.65, 0.3
# A GPU wants to be full. A CPU wants a step's keys, and an encoder pass's states, in its own caches.
_GPU_BATCH_ROWS = 2048
_CPU_BATCH_ROWS, _CPU_BATCH_TOKENS, _CPU_PASS_TOKENS = 112, 12_288, 768
# cuDNN's attention is left out, since it is compiled anew for every size.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Past(NamedTuple):
    sentence: BlockTable
    slots: list[int]  # of the target's tokens


class T5:
    """The cache lasts as long as the model, and searches in several threads may share it."""

    def __init__(
        self,
        weights: Weights,
        precision: Precision,
        device: torch.device,
        attention: type[Attention] | None = None,
    ) -> None:
        self.shape, self.device = weights.shape, device
        self.start_token = self.shape.start_token
        self._attention = attention or (Ragged if device.type == "cpu" else Dense)
        is_dense = self._attention is Dense
        dtype = torch.bfloat16 if is_dense and precision == "bf16" else torch.float32
        try:
            self._network = Network(weights, precision, device)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise QuadgenError(
                f"The model does not fit in the memory of {device}. Free some, or use a smaller model."
            ) from None
        memory = working_memory(device)
        self._cache = Cache(self.shape, dtype, device, memory * _CACHE_SHARE)
        self._max_pass_bytes = memory * _PASS_SHARE
        self._max_pass_tokens = np.inf if is_dense else _CPU_PASS_TOKENS
        self.batch_rows = _GPU_BATCH_ROWS if is_dense else _CPU_BATCH_ROWS
        self.batch_tokens = (
            self._cache.max_slots if is_dense else min(self._cache.max_slots, _CPU_BATCH_TOKENS)
        )
        self._lock = threading.RLock()

    def encode(self, sources: Sequence[Sequence[int]]) -> list[_Past]:
        pasts = [_Past(BlockTable(), []) for _ in sources]
        lengths = lengths_of(sources)
        try:
            with self._running():
                for (sentence, _), source in zip(pasts, sources, strict=True):
                    sentence.source = self._cache.allocate(sentence, len(source))
                for part in self._passes(lengths, lengths):
                    self._encode(sources[part], pasts[part])
        except BaseException:
            for past in pasts:
                self.release(past)
            raise
        return pasts

    def step(self, rows: Sequence[Row]) -> list[Output]:
        with self._running():
            allocate = self._cache.allocate
            pasts = [
                _Past(sentence, slots + allocate(sentence, len(tokens)))
                for (sentence, slots), tokens, _ in rows
            ]
            queries = lengths_of([row.tokens for row in rows])
            keys = np.maximum.reduce(
                [
                    lengths_of([past.slots for past in pasts]),
                    lengths_of([past.sentence.source for past in pasts]),
                    lengths_of([row.legal for row in rows]),
                ]
            )
            log_probs = []
            for part in self._passes(queries, keys):
                log_probs += self._step(rows[part], pasts[part])
        return list(zip(pasts, log_probs, strict=True))

    def release(self, past: _Past) -> None:
        with self._lock:
            self._cache.free(past.sentence)

    def _encode(self, sources: Sequence[Sequence[int]], pasts: Sequence[_Past]) -> None:
        network, device = self._network, self.device
        lengths, tokens = self._token_lists(sources)
        slots = Lists.of([past.sentence.source for past in pasts]).flat
        keys = Lists(lengths, np.arange(len(tokens)))
        attend = self._attention(lengths, keys, self._cache.layers[0], network.encoder_bias)
        network.encode(on_device(tokens, device), attend, self._cache.layers, on_device(slots, device))

    def _step(self, rows: Sequence[Row], pasts: Sequence[_Past]) -> list[list[float]]:
        network, device, table = self._network, self.device, self._cache.layers[0]
        counts, tokens = self._token_lists([row.tokens for row in rows])
        targets = Lists.of([past.slots for past in pasts])
        sources = Lists.of([past.sentence.source for past in pasts])
        legal = self._token_lists([row.legal for row in rows])
        states = network.decode(
            on_device(tokens, device),
            self._attention(counts, targets, table, network.decoder_bias),
            self._attention(counts, sources, table),
            self._cache.layers,
            on_device(targets.last(counts), device),
        )
        last_states = states.index_select(0, on_device(np.cumsum(counts) - 1, device))
        log_probs = self._attention.log_probs(last_states, network.output_layer, legal).cpu().tolist()
        return [log_probs[a:b] for a, b in pairwise(accumulate(legal.lengths.tolist(), initial=0))]

    def _token_lists(self, tokens: Sequence[Sequence[int]]) -> Lists:
        """Checked, since neither a GPU nor a compiled loop says so when it reads past a table's end."""
        lists = Lists.of(tokens)
        if lists.flat.max(initial=0) >= self.shape.vocabulary:
            raise QuadgenError("The tokenizer has tokens that the model lacks. Copy it from the base model.")
        return lists

    def _passes(self, queries: Indices, keys: Indices, first: int = 0) -> Iterator[slice]:
        """Halve the rows until each part fits. A row has so many queries, and at most so many keys."""
        count = len(queries)
        if count == 1 or (
            queries.sum() <= self._max_pass_tokens and self._pass_bytes(queries, keys) <= self._max_pass_bytes
        ):
            yield slice(first, first + count)
        else:
            half = count // 2
            yield from self._passes(queries[:half], keys[:half], first)
            yield from self._passes(queries[half:], keys[half:], first + half)

    def _pass_bytes(self, queries: Indices, keys: Indices) -> int:
        """The most that a pass holds at once, even where attention has no fused kernel and works in fp32."""
        shape, rows, most_queries, most_keys = self.shape, len(queries), queries.max(), keys.max()
        copies = 5  # of a tensor: gathered, converted, scaled, made contiguous, and the result
        hidden = queries.sum() * (shape.width + shape.hidden_width * len(shape.feed_forward_inputs))
        padded = rows * (most_queries + most_keys) * max(shape.inner_width, shape.width)
        scores = rows * most_queries * most_keys * shape.heads
        return int(hidden + padded + scores) * copies * torch.float32.itemsize

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._lock, torch.inference_mode(), sdpa_kernel(_KERNELS):
                yield
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise OutOfMemory(f"The {self.device.type} device ran out of memory.") from None
            raise
