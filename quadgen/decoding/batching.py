"""Many searches over one engine, by continuous batching: a finished sentence makes room for the next."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from quadgen.decoding.search import NBest, Search
from quadgen.errors import QuadgenError
from quadgen.t5.engine import Engine, OutOfMemory, Output, Past, Row

logger = logging.getLogger(__name__)

# Sentences are let in once this share of the batch is free, so that the encoder has enough to work on.
_FREE_SHARE = 0.2
# A target is expected to be this many tokens longer than its source. It is only for sizing the batch.
_EXTRA_TARGET_TOKENS = 16


@dataclass(slots=True)
class _Sentence:
    number: int
    source: Sequence[int]
    tokens: int  # that the engine is expected to remember for it
    past: Past = None
    search: Search | None = None
    rows: list[Row] = field(default_factory=list)  # that its search is waiting for
    result: list[NBest] = field(default_factory=list)

    def send(self, outputs: Sequence[Output] | None) -> None:
        assert self.search
        try:
            self.rows = next(self.search) if outputs is None else self.search.send(outputs)
        except StopIteration as stop:
            self.rows, self.result = [], stop.value


def run_searches(
    engine: Engine, sources: Sequence[Sequence[int]], start: Callable[[int, Past], Search], beams: int
) -> Iterator[tuple[int, list[NBest]]]:
    """Yield each source's number and its result, as they become ready.

    `start` makes the search for the source of that number. When memory runs out, the later half of the batch
    waits and starts again, and the batch stays that much smaller.
    """

    def waiting_sentence(number: int) -> _Sentence:
        source = sources[number]
        return _Sentence(number, source, len(source) + beams * (len(source) + _EXTRA_TARGET_TOKENS))

    waiting = deque(map(waiting_sentence, range(len(sources))))
    live: list[_Sentence] = []
    max_tokens = engine.batch_tokens
    try:
        while live or waiting:
            _admit(live, waiting, engine.batch_rows, max_tokens)
            try:
                _encode(engine, [sentence for sentence in live if not sentence.search], start)
                _step(engine, [sentence for sentence in live if sentence.rows])
            except OutOfMemory as error:
                if len(live) == 1:
                    raise QuadgenError(
                        f"{error} The batch was down to one sentence of {len(live[0].source)} tokens. "
                        "Free some memory, or use fewer beams or a smaller model."
                    ) from None
                tokens = sum(sentence.tokens for sentence in live)
                max_tokens = tokens // 2
                logger.debug("%s Going on with half the batch.", error)
                while len(live) > 1 and tokens > max_tokens:
                    tokens -= live[-1].tokens
                    _release(engine, live[-1:])
                    waiting.appendleft(waiting_sentence(live.pop().number))
                continue
            finished = [sentence for sentence in live if not sentence.rows]
            live = [sentence for sentence in live if sentence.rows]
            _release(engine, finished)
            yield from ((sentence.number, sentence.result) for sentence in finished)
    finally:
        _release(engine, live)  # the engine outlives an interrupted call


def _admit(live: list[_Sentence], waiting: deque[_Sentence], max_rows: int, max_tokens: int) -> None:
    free_rows = max_rows - sum(len(sentence.rows) for sentence in live)
    free_tokens = max_tokens - sum(sentence.tokens for sentence in live)
    if free_rows < max_rows * _FREE_SHARE or free_tokens < max_tokens * _FREE_SHARE:
        return
    while waiting and free_rows and (waiting[0].tokens <= free_tokens or not live):
        live.append(waiting.popleft())
        free_rows, free_tokens = free_rows - 1, free_tokens - live[-1].tokens


def _encode(engine: Engine, sentences: Sequence[_Sentence], start: Callable[[int, Past], Search]) -> None:
    pasts = engine.encode([sentence.source for sentence in sentences]) if sentences else []
    for sentence, past in zip(sentences, pasts, strict=True):
        sentence.past = past
    for sentence in sentences:
        sentence.search = start(sentence.number, sentence.past)
        sentence.send(None)


def _step(engine: Engine, sentences: Sequence[_Sentence]) -> None:
    outputs = engine.step([row for sentence in sentences for row in sentence.rows]) if sentences else []
    first = 0
    for sentence in sentences:
        stop = first + len(sentence.rows)
        sentence.send(outputs[first:stop])
        first = stop


def _release(engine: Engine, sentences: Sequence[_Sentence]) -> None:
    for sentence in sentences:
        if sentence.past is not None:
            engine.release(sentence.past)
