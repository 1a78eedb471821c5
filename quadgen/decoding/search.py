"""Beam search under the grammar; one beam is greedy. The model is asked only where there is a choice."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

import torch

from quadgen.t5.cache import Cache, Lease
from quadgen.t5.inference import T5, Row
from quadgen.targets.grammar import State

# A hypothesis this much less likely than the best is dropped, whatever the number of beams.
NEGLIGIBLE = 0.02
# How many hypotheses a step should hold: a CPU wants their keys in its cache, a GPU wants to be full.
_ROWS = {"cpu": 112, "cuda": 2048}


class Job(NamedTuple):
    source: list[int]
    state: State


class Choice(NamedTuple):
    position: int
    legal: list[int]
    log_probs: list[float]
    taken: int  # index into both


class Hypothesis(NamedTuple):
    state: State
    log_prob: float
    choices: tuple[Choice, ...]
    row: Row | None  # None once it has ended


@dataclass
class _Beam:
    job: int
    lease: Lease
    hypotheses: list[Hypothesis]  # the likeliest first

    @property
    def rows(self) -> list[Row]:
        return [hypothesis.row for hypothesis in self.hypotheses if hypothesis.row]


@torch.inference_mode()
def search(
    model: T5, jobs: Iterable[Job], beams: int = 1, negligible: float = NEGLIGIBLE
) -> Iterator[tuple[int, list[Hypothesis]]]:
    """Yield each job's number and its finished hypotheses, the likeliest first, as they become ready."""
    cache, waiting = model.new_cache(), enumerate(jobs)
    wanted = _ROWS.get(model.device.type, _ROWS["cpu"])
    margin = -math.log(negligible) if negligible else math.inf
    live: list[_Beam] = []
    while True:
        rows = [row for beam in live for row in beam.rows]
        # Long sentences fill the cache as surely as many rows do.
        room = min(20 * (wanted - len(rows)), 40 * wanted - sum(len(beam.lease.source) for beam in live))
        if room >= 4 * wanted:
            admitted = _admit(model, cache, _take(waiting, min(room, 6 * wanted)))
            live += admitted
            rows += [row for beam in admitted for row in beam.rows]
        if not live:
            return
        scores = deque(model.step(rows, cache))
        unfinished = []
        for beam in live:
            _advance(beam, scores, cache, beams, margin)
            if beam.rows:
                unfinished.append(beam)
            else:
                cache.release(beam.lease)
                yield beam.job, beam.hypotheses
        live = unfinished


def _take(waiting: Iterator[tuple[int, Job]], tokens: int) -> list[tuple[int, Job]]:
    taken = []
    while tokens > 0 and (job := next(waiting, None)):
        taken.append(job)
        tokens -= len(job[1].source)
    return taken


def _admit(model: T5, cache: Cache, jobs: Sequence[tuple[int, Job]]) -> list[_Beam]:
    leases = model.encode([job.source for _, job in jobs], cache) if jobs else []
    return [
        _Beam(number, lease, [_run_forced(job.state, model.shape.start_token, 0.0, (), [], lease, cache)])
        for (number, job), lease in zip(jobs, leases, strict=True)
    ]


def _advance(beam: _Beam, scores: deque[list[float]], cache: Cache, beams: int, margin: float) -> None:
    """Keep the likeliest of the ended hypotheses and of every way to continue the others."""
    candidates: list[tuple[float, Hypothesis, list[float], int]] = []
    for hypothesis in beam.hypotheses:
        log_probs = scores.popleft() if hypothesis.row else [0.0]
        floor = max(log_probs) - margin
        candidates += [
            (hypothesis.log_prob + log_prob, hypothesis, log_probs, index)
            for index, log_prob in enumerate(log_probs)
            if log_prob >= floor
        ]
    kept = nlargest(beams, candidates, key=itemgetter(0))
    beam.hypotheses = []
    for log_prob, hypothesis, log_probs, index in kept:
        if log_prob < kept[0][0] - margin:
            break
        state, _, choices, row = hypothesis
        if row:
            token, choices = row.legal[index], (*choices, Choice(state.length, row.legal, log_probs, index))
            hypothesis = _run_forced(
                state.after(token), token, log_prob, choices, row.slots, beam.lease, cache
            )
        beam.hypotheses.append(hypothesis)


def _run_forced(
    state: State,
    token: int,
    log_prob: float,
    choices: tuple[Choice, ...],
    slots: list[int],
    lease: Lease,
    cache: Cache,
) -> Hypothesis:
    """Follow the grammar from a token to the next choice, or to the end."""
    tokens = [token]
    while len(legal := state.legal()) == 1:
        tokens += legal
        state = state.after(legal[0])
    row = Row(tokens, slots + cache.take(lease, len(tokens)), lease.source, legal) if legal else None
    return Hypothesis(state, log_prob, choices, row)
