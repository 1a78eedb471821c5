"""The searches for one sentence's target, under the grammar. The model is asked only where there is a choice.

A search is a generator: it yields the rows that it wants scored, and is sent the engine's outputs for them.
So it knows nothing of the sentences that share its batch. `run_searches` runs many over one engine.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from numpy import logaddexp

from quadgen.errors import QuadgenError
from quadgen.t5.engine import Engine, OutOfMemory, Output, Past, Row
from quadgen.targets.grammar import ParsedQuad, State
from quadgen.targets.sentences import IndexedQuad

logger = logging.getLogger(__name__)

# A hypothesis this much less likely than the best is dropped, whatever the number of beams.
NEGLIGIBLE = 0.02
# The share of the beams that "no opinion" needs. On the built-in model's dev sentences, less loses well over
# a tenth of the opinions, and more gives a quad to over a quarter of those with none.
_SILENCE_SHARE = 0.4
# Sentences are let in once this share of the batch is free, so that the encoder has enough to work on.
_FREE_SHARE = 0.2
# A target is expected to be this many tokens longer than its source. It is only for sizing the batch.
_EXTRA_TARGET_TOKENS = 16


class Choice(NamedTuple):
    position: int
    legal: list[int]
    log_probs: list[float]
    taken: int  # index into both


class Hypothesis(NamedTuple):
    quads: tuple[ParsedQuad, ...]
    log_prob: float
    choices: tuple[Choice, ...]


NBest = list[Hypothesis]
Result = TypeVar("Result")
Searching = Generator[list[Row], Sequence[Output], Result]
Search = Searching[list[NBest]]


class _Beam(NamedTuple):
    state: State
    log_prob: float
    choices: tuple[Choice, ...]
    row: Row  # with no legal token once the target has ended
    # Set once the quad is complete. The row then holds only the choice between ending and going on.
    quads: tuple[ParsedQuad, ...] | None

    @property
    def hypothesis(self) -> Hypothesis:
        return Hypothesis(self.quads or (), self.log_prob, self.choices)


class _Candidate(NamedTuple):
    """A beam as it stands, or with one more token. Only the candidates that are kept walk the grammar."""

    log_prob: float
    beam: _Beam
    output: Output | None = None
    taken: int = 0


def greedy_search(state: State, past: Past, start_token: int) -> Search:
    """One hypothesis, with the likeliest token at every choice."""
    choices, log_prob = [], 0.0
    state, row = _follow(state, past, start_token)
    while legal := row.legal:
        [(past, log_probs)] = yield [row]
        taken = log_probs.index(max(log_probs))
        choices.append(Choice(state.length, legal, log_probs, taken))
        log_prob += log_probs[taken]
        state, row = _follow(state.after(legal[taken]), past, legal[taken])
    return [[Hypothesis(state.quads or (), log_prob, tuple(choices))]]


def path_search(state: State, past: Past, start_token: int, beams: int) -> Search:
    """One n-best list of targets that hold a quad each. They are not all rivals, so none is dropped."""
    found = yield from _search_quad(_beam(state, past, start_token), beams, math.inf)
    return [[beam.hypothesis for beam in found]]


def beam_search(
    state: State, past: Past, start_token: int, beams: int, negligible: float = NEGLIGIBLE
) -> Search:
    """An n-best list for each quad in turn, whose first hypothesis is the one that the next list continues.

    Among whole targets a short one would win, since every further quad adds its doubts. So the beams compare
    the ways to write one quad, the best of them decides whether another follows, and they start afresh.
    A list's probabilities are given the quads before it, and it includes the hypothesis that stops at those.
    """
    margin = -math.log(negligible) if negligible else math.inf
    start, n_bests = _beam(state, past, start_token), []
    stopping: NBest = []
    while True:
        found = _best_first((yield from _search_quad(start, beams, margin)))
        n_bests.append([beam.hypothesis for beam in found] + stopping)
        best = found[0]._replace(log_prob=0.0)
        if not best.row.legal:
            return n_bests
        [output] = yield [best.row]
        log_probs = output[1]
        start = _extended(best, output, log_probs.index(max(log_probs)))
        if start.quads == best.quads and not start.row.legal:
            return n_bests
        stopping = [best.hypothesis._replace(log_prob=p) for p in sorted(log_probs)[:-1]]


def verdicts(
    n_bests: Sequence[NBest], past: Past, question: Callable[[IndexedQuad], list[int]], answers: Sequence[int]
) -> Searching[dict[IndexedQuad, float]]:
    """Ask about every quad of the lists in one step, and give the log-odds of the first answer."""
    quads = candidates(n_bests)
    outputs = (yield [Row(past, question(quad), list(answers)) for quad in quads]) if quads else []
    return {quad: keep - drop for quad, (_, (keep, drop)) in zip(quads, outputs, strict=True)}


def candidates(n_bests: Sequence[NBest]) -> list[IndexedQuad]:
    hypotheses = (hypothesis for n_best in n_bests for hypothesis in n_best)
    return list(dict.fromkeys(found.placed for hypothesis in hypotheses for found in hypothesis.quads))


def normalised(log_probs: Sequence[float]) -> list[float]:
    """Each one's share of their total probability."""
    largest = max(log_probs)
    weights = [math.exp(log_prob - largest) for log_prob in log_probs]
    total = sum(weights)
    return [weight / total for weight in weights]


def _search_quad(start: _Beam, beams: int, margin: float) -> Searching[list[_Beam]]:
    """The likeliest ways to complete one more quad, the likeliest first."""
    kept = [start]
    while unfinished := [beam for beam in kept if beam.quads is None]:
        outputs = yield [beam.row for beam in unfinished]
        candidates = [_Candidate(beam.log_prob, beam) for beam in kept if beam.quads is not None]
        for beam, output in zip(unfinished, outputs, strict=True):
            candidates += _candidates(beam, output, margin)
        best = nlargest(beams, candidates, key=attrgetter("log_prob"))
        kept = [
            _extended(beam, output, taken) if output else beam
            for log_prob, beam, output, taken in best
            if log_prob >= best[0].log_prob - margin
        ]
    return kept


def _candidates(beam: _Beam, output: Output, margin: float) -> Iterator[_Candidate]:
    """Ending here and going on to another quad are one candidate: both say that this quad is complete."""
    legal, log_probs = beam.row.legal, output[1]
    quads, closers = beam.state.closing()
    if closers:
        total = beam.log_prob + float(logaddexp.reduce([log_probs[legal.index(token)] for token in closers]))
        row = beam.row._replace(legal=closers)
        yield _Candidate(total, beam._replace(log_prob=total, row=row, quads=quads))
    floor = max(log_probs) - margin
    for index, log_prob in enumerate(log_probs):
        if log_prob >= floor and legal[index] not in closers:
            yield _Candidate(beam.log_prob + log_prob, beam, output, index)


def _best_first(found: list[_Beam]) -> list[_Beam]:
    """A quad has many wordings and "no opinion" has one, so being the likeliest is not enough for that."""
    if not found[0].quads and normalised([beam.log_prob for beam in found])[0] <= _SILENCE_SHARE:
        return sorted(found, key=lambda beam: not beam.quads)
    return found


def _extended(beam: _Beam, output: Output, taken: int) -> _Beam:
    (past, log_probs), legal = output, beam.row.legal
    choices = (*beam.choices, Choice(beam.state.length, legal, log_probs, taken))
    token = legal[taken]
    return _beam(beam.state.after(token), past, token, beam.log_prob + log_probs[taken], choices)


def _beam(
    state: State, past: Past, token: int, log_prob: float = 0.0, choices: tuple[Choice, ...] = ()
) -> _Beam:
    state, row = _follow(state, past, token)
    if not row.legal:
        return _Beam(state, log_prob, choices, row, state.quads)
    quads, closers = state.closing()
    return _Beam(state, log_prob, choices, row, quads if len(closers) == len(row.legal) else None)


def _follow(state: State, past: Past, token: int) -> tuple[State, Row]:
    """From the state after a token, take every forced token up to the next choice or the end."""
    tokens = [token]
    while len(legal := state.legal()) == 1:
        tokens += legal
        state = state.after(legal[0])
    return state, Row(past, tokens, legal)


@dataclass(slots=True)
class _Sentence:
    number: int
    source: Sequence[int]
    tokens: int  # that the engine is expected to remember for it
    past: Past = None
    search: Searching[Any] | None = None
    rows: list[Row] = field(default_factory=list)  # that its search is waiting for
    result: Any = None

    def send(self, outputs: Sequence[Output] | None) -> None:
        assert self.search
        try:
            self.rows = next(self.search) if outputs is None else self.search.send(outputs)
        except StopIteration as stop:
            self.rows, self.result = [], stop.value


def run_searches(
    engine: Engine,
    sources: Sequence[Sequence[int]],
    start: Callable[[int, Past], Searching[Result]],
    beams: int,
) -> Iterator[tuple[int, Result]]:
    """Yield each source's number and result. A sentence that is finished makes room for the next.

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


def _encode(
    engine: Engine, sentences: Sequence[_Sentence], start: Callable[[int, Past], Searching[Any]]
) -> None:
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
