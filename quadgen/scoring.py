"""Exact-match precision, recall and F1 of quads, micro-averaged, and a test between two systems."""

import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import product
from typing import Any, Self

import numpy as np

from quadgen.errors import QuadgenError
from quadgen.quads import SPAN_ELEMENTS, Element, Quad, Review, Schema, Span, label_key

# The gold and the predicted quads of one record.
_Pair = tuple[Sequence[Quad], Sequence[Quad]]


@dataclass(frozen=True)
class Counts:
    """How many quads were right, predicted and in the gold. Rates run from 0 to 100."""

    hits: int
    predicted: int
    gold: int

    @classmethod
    def of(cls, pairs: Iterable[_Pair], elements: Sequence[Element]) -> Self:
        return cls(*_count_each(pairs, elements).sum(axis=0).tolist())

    @property
    def precision(self) -> float:
        return _percent(self.hits, self.predicted)

    @property
    def recall(self) -> float:
        return _percent(self.hits, self.gold)

    @property
    def f1(self) -> float:
        return _percent(2 * self.hits, self.predicted + self.gold)

    def to_dict(self) -> dict[str, Any]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **asdict(self)}


@dataclass(frozen=True)
class Scores(Counts):
    """The counts of whole quads, with breakdowns and a signature of how they were computed."""

    signature: str
    records: int
    # Gold records that nobody labelled, which are left out.
    unlabelled: int
    # Scored records that the model did not read, which count as having no quads.
    skipped: int
    by_element: Mapping[str, Counts]
    by_explicitness: Mapping[str, Counts]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "by_element": {name: counts.to_dict() for name, counts in self.by_element.items()},
            "by_explicitness": {name: counts.to_dict() for name, counts in self.by_explicitness.items()},
        }


@dataclass(frozen=True)
class Comparison:
    """Two systems' F1 on the same records. `difference` and its 95% `interval` are candidate - baseline."""

    baseline: float
    candidate: float
    difference: float
    interval: tuple[float, float]
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def quad_key(quad: Quad, elements: Sequence[Element]) -> Hashable:
    """What two quads share if they count as the same. Offsets and confidence play no part."""
    return tuple(_element_key(getattr(quad, element)) for element in elements)


def score(gold: Sequence[Review], predicted: Sequence[Review]) -> Scores:
    """Score records paired by position, on the elements that the gold has."""
    elements = _scored_elements(gold, predicted)
    pairs = _pair_up(gold, predicted, elements)
    return Scores(
        **asdict(Counts.of(pairs, elements)),
        signature=f"elements:{''.join(element[0] for element in elements).upper()}|match:exact|case:kept"
        f"|space:ignored|repeats:once|average:micro|quadgen:{version('quadgen')}",
        records=len(pairs),
        unlabelled=len(gold) - len(pairs),
        skipped=sum(g.quads is not None and p.quads is None for g, p in zip(gold, predicted, strict=True)),
        by_element={element: Counts.of(pairs, [element]) for element in elements},
        by_explicitness=_by_explicitness(pairs, elements),
    )


def paired_bootstrap(
    gold: Sequence[Review],
    baseline: Sequence[Review],
    candidate: Sequence[Review],
    *,
    samples: int = 1000,
    seed: int = 0,
    runs: int = 1,
) -> Comparison:
    """Draw records with replacement, the same for both systems, to see how much their gap in F1 varies.

    The p-value is two-sided: how often a drawn gap is as far from the real gap as the real gap is from 0.
    To pool several `runs` of each system, put them end to end and repeat the gold. A record is then drawn
    with all its runs, since they are not independent evidence.
    """
    if samples < 1:
        raise QuadgenError(f"The bootstrap needs at least one sample, not {samples}. A thousand is usual.")
    if runs < 1 or list(gold) != list(gold[: len(gold) // runs]) * runs:
        raise QuadgenError(f"With runs={runs}, the gold must be the same records {runs} times over.")
    elements = _scored_elements(gold, candidate)
    systems = [_count_each(_pair_up(gold, system, elements), elements) for system in (baseline, candidate)]
    counts = np.stack(systems, axis=1).reshape(runs, -1, 2, 3).sum(axis=0)  # (records, 2 systems, 3)

    def both_f1(records: np.ndarray) -> list[float]:
        return [Counts(*totals).f1 for totals in records.sum(axis=0).tolist()]

    baseline_f1, candidate_f1 = both_f1(counts)
    difference = candidate_f1 - baseline_f1
    random = np.random.default_rng(seed)
    gaps = np.diff([both_f1(random.choice(counts, len(counts))) for _ in range(samples)])
    low, high = np.percentile(gaps, [2.5, 97.5]).tolist()
    as_extreme = int(np.sum(np.abs(gaps - difference) >= abs(difference)))
    return Comparison(baseline_f1, candidate_f1, difference, (low, high), (as_extreme + 1) / (samples + 1))


def _scored_elements(gold: Sequence[Review], predicted: Sequence[Review]) -> tuple[Element, ...]:
    # Gold in which no review holds an opinion suits any task.
    return Schema.of(gold if any(review.quads for review in gold) else predicted).elements


def _pair_up(gold: Sequence[Review], predicted: Sequence[Review], elements: Sequence[Element]) -> list[_Pair]:
    for number, (truth, guess) in enumerate(zip(gold, predicted, strict=False), start=1):
        if truth.text != guess.text and _unspaced(truth.text) != _unspaced(guess.text):
            raise QuadgenError(
                f"Record {number} has another text in the predictions than in the gold:\n"
                f"  {truth.origin or 'gold'}: {truth.text[:200]!r}\n"
                f"  {guess.origin or 'predicted'}: {guess.text[:200]!r}\n"
                "Records are paired by position. Predict on the gold file itself, and keep its order."
            )
        for quad in guess.quads or ():
            if truth.quads is not None and (missing := [e for e in elements if e not in quad.elements]):
                raise QuadgenError(
                    f"{guess.origin or f'Record {number}'}: a predicted quad has no {' or '.join(missing)}, "
                    f"but the gold has {', '.join(elements)}. Use a model trained on all of these, or gold "
                    "with fewer elements. An implicit aspect or opinion is written as null, not left out."
                )
    if len(gold) != len(predicted):
        raise QuadgenError(
            f"The gold has {len(gold):,} records and the predictions have {len(predicted):,}. "
            "Records are paired by position. Predict on the gold file itself, and keep every record."
        )
    if all(review.quads is None for review in gold):
        raise QuadgenError("The gold has no labelled record. Give a file of reviews with their quads.")
    if all(review.quads is None and not review.skipped for review in predicted):
        raise QuadgenError("The predictions are reviews with no quads. Run `quadgen predict` on them first.")
    return [(g.quads, p.quads or ()) for g, p in zip(gold, predicted, strict=True) if g.quads is not None]


def _count_each(pairs: Iterable[_Pair], elements: Sequence[Element]) -> np.ndarray:
    """Hits, predicted and gold for each record, its quads taken as sets: (records, 3)."""
    rows = []
    for pair in pairs:
        gold, predicted = ({quad_key(quad, elements) for quad in quads} for quads in pair)
        rows.append((len(gold & predicted), len(predicted), len(gold)))
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def _by_explicitness(pairs: Sequence[_Pair], elements: Sequence[Element]) -> dict[str, Counts]:
    """Whole quads, gold and predicted alike sorted by which of their own terms are implicit."""
    terms = [element for element in elements if element in SPAN_ELEMENTS]

    def only(quads: Sequence[Quad], kinds: tuple[str, ...]) -> list[Quad]:
        return [
            q for q in quads if kinds == tuple("explicit" if getattr(q, t) else "implicit" for t in terms)
        ]

    return {
        ", ".join(f"{kind} {term}" for kind, term in zip(kinds, terms, strict=True)): Counts.of(
            ((only(gold, kinds), only(predicted, kinds)) for gold, predicted in pairs), elements
        )
        for kinds in product(("explicit", "implicit"), repeat=len(terms))
        if terms
    }


def _element_key(value: Span | str | None) -> str | None:
    if value is None:
        return None
    return _unspaced(value.text) if isinstance(value, Span) else label_key(value)


def _unspaced(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
