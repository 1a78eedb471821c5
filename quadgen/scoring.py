"""Precision, recall and F1 of quads, micro-averaged, and a test between two systems."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import product, zip_longest
from typing import Any, Self

import numpy as np

from quadgen.errors import QuadgenError
from quadgen.matching import Basis, Labels, unspaced
from quadgen.quads import SPAN_ELEMENTS, Pair, Quad, Review, label_key

# The gold and the predicted labels of one record.
_Record = tuple[Labels, Labels]


@dataclass(frozen=True)
class Counts:
    """How many quads were right, predicted and in the gold. Rates run from 0 to 100."""

    hits: int
    predicted: int
    gold: int

    @classmethod
    def of(cls, records: Iterable[_Record], basis: Basis) -> Self:
        return cls(*_count_each(records, basis).sum(axis=0).tolist())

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


def score(gold: Sequence[Review], predicted: Sequence[Review], basis: Basis | None = None) -> Scores:
    """Score records paired by position, by default on the elements that the gold has."""
    basis = basis or Basis.of(gold, predicted)
    records = _pair_up(gold, predicted, basis)
    match = "match:loose|case:ignored" if basis.loose else "match:exact|case:kept"
    return Scores(
        **asdict(Counts.of(records, basis)),
        signature=f"elements:{basis.code}|{match}"
        f"|space:ignored|repeats:once|average:micro|quadgen:{version('quadgen')}",
        records=len(records),
        unlabelled=len(gold) - len(records),
        skipped=sum(g.labels is not None and p.labels is None for g, p in zip(gold, predicted, strict=True)),
        by_element={e: Counts.of(records, replace(basis, elements=(e,))) for e in basis.elements},
        by_explicitness=_by_explicitness(records, basis),
    )


def sentiment_counts(gold: Sequence[Review], classified: Sequence[Review]) -> dict[str, Counts]:
    """For each sentiment, how a classifier did on the gold's own quads. Each mention of an aspect counts."""
    verdicts = [
        (label_key(truth.sentiment or ""), guess and label_key(guess.sentiment or ""))
        for given, found in zip(gold, classified, strict=True)
        for truth, guess in zip_longest(given.quads or (), found.quads or ())
    ]
    return {
        label: Counts(
            verdicts.count((label, label)),
            sum(guess == label for _, guess in verdicts),
            sum(truth == label for truth, _ in verdicts),
        )
        for label in sorted({label for verdict in verdicts for label in verdict if label})
    }


def paired_bootstrap(
    gold: Sequence[Review],
    baseline: Sequence[Review],
    candidate: Sequence[Review],
    *,
    samples: int = 1000,
    seed: int = 0,
    runs: int = 1,
    basis: Basis | None = None,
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
    basis = basis or Basis.of(gold, baseline, candidate)
    systems = [_count_each(_pair_up(gold, system, basis), basis) for system in (baseline, candidate)]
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


def _pair_up(gold: Sequence[Review], predicted: Sequence[Review], basis: Basis) -> list[_Record]:
    for number, (truth, guess) in enumerate(zip(gold, predicted, strict=False), start=1):
        if truth.text != guess.text and unspaced(truth.text) != unspaced(guess.text):
            raise QuadgenError(
                f"Record {number} has another text in the predictions than in the gold:\n"
                f"  {truth.origin or 'gold'}: {truth.text[:200]!r}\n"
                f"  {guess.origin or 'predicted'}: {guess.text[:200]!r}\n"
                "Records are paired by position. Predict on the gold file itself, and keep its order."
            )
        for label in guess.labels or () if truth.labels is not None else ():
            _check_elements(label, basis, guess.origin or f"Record {number}")
    if len(gold) != len(predicted):
        raise QuadgenError(
            f"The gold has {len(gold):,} records and the predictions have {len(predicted):,}. "
            "Records are paired by position. Predict on the gold file itself, and keep every record."
        )
    if all(review.labels is None for review in gold):
        raise QuadgenError("The gold has no labelled record. Give a file of reviews with their quads.")
    if all(review.labels is None and not review.skipped for review in predicted):
        raise QuadgenError("The predictions are reviews with no quads. Run `quadgen predict` on them first.")
    return [(g.labels, p.labels or ()) for g, p in zip(gold, predicted, strict=True) if g.labels is not None]


def _check_elements(label: Quad | Pair, basis: Basis, origin: str) -> None:
    missing = [element for element in basis.elements if element not in label.elements]
    if missing and not (basis.terms and isinstance(label, Quad) and label.is_term):
        shared = ",".join(element for element in basis.elements if element not in missing)
        remedy = f", or compare only what both have: --elements {shared}" if shared else ""
        raise QuadgenError(
            f"{origin}: a predicted {type(label).__name__.lower()} has no {' or '.join(missing)}, but the "
            f"gold has {', '.join(basis.elements)}. Use a model trained on all of these{remedy}. "
            "An implicit aspect or opinion is written as null, not left out."
        )


def _count_each(records: Iterable[_Record], basis: Basis) -> np.ndarray:
    """Hits, predicted and gold for each record, its labels taken as sets: (records, 3)."""
    rows = []
    for record in records:
        gold, predicted = map(basis.keys, record)
        # Pairing labels loosely is slow, so it is done only where both sides have some.
        hits = basis.matched(*record) if basis.loose and gold and predicted else gold & predicted
        rows.append((len(hits), len(predicted), len(gold)))
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def _by_explicitness(records: Sequence[_Record], basis: Basis) -> dict[str, Counts]:
    """Whole quads, gold and predicted alike sorted by which of their own terms are implicit."""
    terms = [element for element in basis.elements if element in SPAN_ELEMENTS and not basis.terms]
    if not terms:
        return {}
    by_kinds: dict[tuple[str, ...], list[_Record]] = {
        kinds: [] for kinds in product(("explicit", "implicit"), repeat=len(terms))
    }
    for record in records:
        parts: dict[tuple[str, ...], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for side, labels in enumerate(record):
            for label in labels:
                kinds = tuple("explicit" if getattr(label, term) else "implicit" for term in terms)
                parts[kinds][side].append(label)
        for kinds, part in parts.items():
            by_kinds[kinds].append(part)
    return {
        ", ".join(f"{kind} {term}" for kind, term in zip(kinds, terms, strict=True)): Counts.of(some, basis)
        for kinds, some in by_kinds.items()
    }


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
