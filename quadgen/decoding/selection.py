"""From finished hypotheses to quads with raw scores: greedy, beams, votes over orders, and paths."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, compress
from operator import itemgetter

from numpy import logaddexp

from quadgen.decoding.search import NEGLIGIBLE, Hypothesis, NBest, normalised
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run

Scored = dict[IndexedQuad, float]

# An opinion stays, whatever the threshold, if more than this share of the beams give it in some form.
_MAJORITY = 0.5


def by_own_tokens(hypothesis: Hypothesis, closers: Collection[int]) -> Scored:
    """Score each quad by the probability of its own tokens.

    The token after a quad makes two choices at once: that this quad stops here, and whether another
    follows. The first belongs to this quad and the second to the next.
    """
    scored: Scored = {}
    begin, stopped = 0, 1.0
    for found in hypothesis.quads:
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


def by_beam_share(
    n_bests: Sequence[NBest],
    min_share: float | None = None,
    log_odds: Mapping[IndexedQuad, float] | None = None,
) -> Scored:
    """Score each quad by its share of the probability of its own n-best list.

    The quads of the chosen target are kept. With `min_share`, a quad needs more than that share, except that
    an opinion is not lost for doubt about its exact form: a chosen quad with new spans stays if most of its
    list gives that opinion in some form. If nothing is left, the strongest chosen quad stays.

    A judge's `log_odds` reweigh the hypotheses first, so a lower beam's quad may become the chosen one.
    """
    target = {found.placed for found in n_bests[-1][0].quads}
    chosen: Scored = {}
    kept: Scored = {}
    begin = 0
    for n_best in n_bests:
        contents = [[found.placed for found in h.quads if found.end > begin] for h in n_best]
        begin = max((found.end for found in n_best[0].quads), default=0)
        if not target.issuperset(contents[0]):
            continue  # what looked like the quad's end was a part of its last span, so a later list has it
        bonuses = [sum(log_odds[quad] for quad in quads) if log_odds else 0.0 for quads in contents]
        weights = normalised([h.log_prob + bonus for h, bonus in zip(n_best, bonuses, strict=True)])
        best = contents[0]
        # Stopping, or saying "no opinion", stays the search's own choice. Only the threshold overrules it.
        if log_odds and best:
            _, best = max(compress(zip(weights, contents, strict=True), contents), key=itemgetter(0))
        for quad in dict.fromkeys(chain.from_iterable(contents)):
            share = sum(compress(weights, (quad in quads for quads in contents)))
            is_kept = min_share is not None and share > min_share
            if quad in best:
                chosen.setdefault(quad, share)
                if not any(_spans(quad) == _spans(other) for other in kept):
                    agree = (any(_same_opinion(quad, other) for other in quads) for quads in contents)
                    is_kept = is_kept or sum(compress(weights, agree)) > _MAJORITY
            if is_kept:
                kept.setdefault(quad, share)
    if min_share is None or not chosen:
        return chosen
    return kept or dict([max(chosen.items(), key=itemgetter(1))])


def _spans(quad: IndexedQuad) -> tuple[Run | None, Run | None]:
    return quad.aspect, quad.opinion


def _same_opinion(a: IndexedQuad, b: IndexedQuad) -> bool:
    """Whether two quads have the same spans, or share a word of their aspects or of their opinions."""
    pairs = zip(_spans(a), _spans(b), strict=True)
    return _spans(a) == _spans(b) or any(ours and _overlap(ours, theirs) for ours, theirs in pairs)


def by_vote(views: Sequence[Scored]) -> Scored:
    """Keep what at least half of the views give. If nothing has that many, the first view stands."""
    votes = Counter(quad for view in views for quad in view)
    kept = [quad for quad, count in votes.items() if 2 * count >= len(views)] or list(views[0])
    return {quad: sum(view.get(quad, 0.0) for view in views) / len(views) for quad in kept}


def accepted_paths(
    hypotheses: Sequence[Hypothesis], verdict_tokens: Sequence[int], min_share: float | None = None
) -> Scored:
    """The quads whose verdict gives "keep" over `min_share`, scored by that, the likeliest kept path first.

    By default the likelier verdict stands, as in the paper. It cannot save a path of negligible probability.
    """
    shares: Scored = {}
    kept_log_probs: dict[IndexedQuad, float] = {}
    for hypothesis in hypotheses:
        for found in hypothesis.quads:
            keep, drop, taken = _verdict(hypothesis, verdict_tokens)
            shares.setdefault(found.placed, math.exp(keep - logaddexp(keep, drop)))
            kept_log_probs.setdefault(found.placed, hypothesis.log_prob - taken + keep)
    ranked = sorted(shares, key=kept_log_probs.__getitem__, reverse=True)
    floor = max(kept_log_probs.values(), default=0.0) + math.log(NEGLIGIBLE)
    return {q: shares[q] for q in ranked if shares[q] > (min_share or 0.5) and kept_log_probs[q] >= floor}


def _verdict(path: Hypothesis, tokens: Sequence[int]) -> list[float]:
    """The log probabilities of "keep", of "drop" and of the one taken."""
    # Where a span stands right before the verdict, its next word is legal too.
    _, legal, log_probs, taken = next(c for c in reversed(path.choices) if set(tokens) <= set(c.legal))
    return [log_probs[index] for index in (*map(legal.index, tokens), taken)]


def by_paths(
    hypotheses: Sequence[Hypothesis], verdict_tokens: Sequence[int], min_share: float | None = None
) -> Scored:
    """The accepted paths without their near repeats. There are none if "no opinion" is the likeliest."""
    if not hypotheses[0].quads:
        return {}
    return without_overlaps(accepted_paths(hypotheses, verdict_tokens, min_share))


def without_overlaps(quads: Scored) -> Scored:
    kept: Scored = {}
    for quad, score in quads.items():
        if not any(_are_rivals(quad, other) for other in kept):
            kept[quad] = score
    return kept


def _are_rivals(a: IndexedQuad, b: IndexedQuad) -> bool:
    """Whether two paths are readings of one opinion."""
    if a.opinion and b.opinion:
        return _overlap(a.opinion, b.opinion) and (
            not a.aspect or not b.aspect or _overlap(a.aspect, b.aspect)
        )
    return a.opinion == b.opinion and a.category == b.category and _overlap(a.aspect, b.aspect)


def _overlap(a: Run | None, b: Run | None) -> bool:
    """An implicit term overlaps only another implicit term."""
    return a == b if a is None or b is None else a[0] < b[1] and b[0] < a[1]
