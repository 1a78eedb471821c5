"""From finished hypotheses to quads with raw scores: greedy, beams, votes over orders, and paths."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress

from numpy import logaddexp

from quadgen.decoding.search import Hypothesis
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run

Scored = dict[IndexedQuad, float]

# The share that "no opinion" needs. On the built-in model's dev sentences, less loses well over a tenth
# of the opinions, and more gives a quad to over a quarter of those with none.
_SILENCE_SHARE = 0.4


def by_own_tokens(hypothesis: Hypothesis, closers: Collection[int]) -> Scored:
    """Score each quad by the probability of its own tokens.

    The token after a quad makes two choices at once: that this quad stops here, and whether another
    follows. The first belongs to this quad and the second to the next.
    """
    scored: Scored = {}
    begin, stopped = 0, 1.0
    for found in hypothesis.state.quads or ():
        own = sum(c.log_probs[c.taken] for c in hypothesis.choices if begin <= c.position < found.end)
        probability, stopped = math.exp(own) / stopped, 1.0
        for position, legal, log_probs, _ in hypothesis.choices:
            if position == found.end:
                stopped = sum(
                    math.exp(p) for token, p in zip(legal, log_probs, strict=True) if token in closers
                )
        scored.setdefault(found.placed, min(probability * stopped, 1.0))
        begin = found.end
    return scored


def by_beam_share(hypotheses: Sequence[Hypothesis], min_share: float | None = None) -> Scored:
    """Score each quad by the share of probability that contains it.

    The best hypothesis's quads are kept. With `min_share`, so is every quad above it and no other, except
    that an opinion is not lost for doubt about its exact form: two spans that have the share stay with their
    likeliest labels, and if nothing is left and "no opinion" is weak, one quad of the best hypothesis stays.
    """
    weights = [math.exp(hypothesis.log_prob - hypotheses[0].log_prob) for hypothesis in hypotheses]
    contents = [[found.placed for found in hypothesis.state.quads or ()] for hypothesis in hypotheses]

    def share(holding: Iterable[bool]) -> float:
        return sum(compress(weights, holding)) / sum(weights)

    shares = {quad: share(quad in quads for quads in contents) for quad in chain.from_iterable(contents)}
    if min_share is None:
        return {quad: shares[quad] for quad in contents[0]}
    kept = {quad for quad in shares if shares[quad] > min_share}
    for spans in set(map(_spans, shares)):
        if share(spans in map(_spans, quads) for quads in contents) > min_share:
            kept.add(max((quad for quad in shares if _spans(quad) == spans), key=shares.__getitem__))
    if not kept and share(not quads for quads in contents) <= _SILENCE_SHARE:
        kept.add(max(next(filter(None, contents)), key=shares.__getitem__))
    return {quad: shares[quad] for quad in shares if quad in kept}


def _spans(quad: IndexedQuad) -> tuple[Run | None, Run | None]:
    return quad.aspect, quad.opinion


def by_vote(views: Sequence[Scored]) -> Scored:
    """Keep what at least half of the views give. If nothing has that many, the first view stands."""
    votes = Counter(quad for view in views for quad in view)
    kept = [quad for quad, count in votes.items() if 2 * count >= len(views)] or list(views[0])
    return {quad: sum(view.get(quad, 0.0) for view in views) / len(views) for quad in kept}


def accepted_paths(
    hypotheses: Sequence[Hypothesis], verdict_tokens: Sequence[int], min_share: float | None = None
) -> Scored:
    """The quads whose verdict gives "keep" over `min_share`, scored by that, the likeliest kept path first.

    By default the likelier verdict stands, as in the paper.
    """
    shares: Scored = {}
    kept_log_probs: dict[IndexedQuad, float] = {}
    for hypothesis in hypotheses:
        for found in hypothesis.state.quads or ():
            keep, drop, taken = _verdict(hypothesis, verdict_tokens)
            shares.setdefault(found.placed, math.exp(keep - logaddexp(keep, drop)))
            kept_log_probs.setdefault(found.placed, hypothesis.log_prob - taken + keep)
    ranked = sorted(shares, key=kept_log_probs.__getitem__, reverse=True)
    return {quad: shares[quad] for quad in ranked if shares[quad] > (min_share or 0.5)}


def _verdict(path: Hypothesis, tokens: Sequence[int]) -> list[float]:
    """The log probabilities of "keep", of "drop" and of the one taken."""
    # Where a span stands right before the verdict, its next word is legal too.
    _, legal, log_probs, taken = next(c for c in reversed(path.choices) if set(tokens) <= set(c.legal))
    return [log_probs[index] for index in (*map(legal.index, tokens), taken)]


def by_paths(
    hypotheses: Sequence[Hypothesis], verdict_tokens: Sequence[int], min_share: float | None = None
) -> Scored:
    """The accepted paths without their near repeats. There are none if "no opinion" is the likeliest."""
    if not hypotheses[0].state.quads:
        return {}
    return without_overlaps(accepted_paths(hypotheses, verdict_tokens, min_share))


def without_overlaps(quads: Scored) -> Scored:
    """Drop a quad if an earlier one has its category, one of its spans, and the other one overlapping."""
    kept: Scored = {}
    for quad, score in quads.items():
        if not any(
            quad.category == other.category
            and (
                (quad.opinion == other.opinion and _overlap(quad.aspect, other.aspect))
                or (quad.aspect == other.aspect and _overlap(quad.opinion, other.opinion))
            )
            for other in kept
        ):
            kept[quad] = score
    return kept


def _overlap(a: Run | None, b: Run | None) -> bool:
    """An implicit term overlaps only another implicit term."""
    return a == b if a is None or b is None else a[0] < b[1] and b[0] < a[1]
