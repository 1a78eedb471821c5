"""Precision, recall and F1 of quads, micro-averaged, and a test between two systems."""

import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import product, zip_longest
from typing import Any, Self

import numpy as np

from quadgen.errors import QuadgenError
from quadgen.quads import (
    PAIR_ELEMENTS,
    SPAN_ELEMENTS,
    Element,
    Pair,
    Quad,
    Review,
    Schema,
    Span,
    label_key,
    listed_terms,
)
from quadgen.text import View, is_word

# Sharing one of these does not make two spans alike.
_FUNCTION_WORDS = {"a", "an", "the", "this", "that", "these", "those", "my", "your", "his", "her", "its"}
_FUNCTION_WORDS |= {
    "our",
    "their",
    "i",
    "it",
    "we",
    "you",
    "they",
    "of",
    "to",
    "in",
    "on",
    "at",
    "for",
    "with",
}
_FUNCTION_WORDS |= {"by", "from", "as", "and", "or", "but", "is", "are", "was", "were", "be", "been", "am"}
_FUNCTION_WORDS |= {
    "'s",
    "'re",
    "'m",
    "'ve",
    "has",
    "have",
    "had",
    "do",
    "does",
    "did",
    "very",
    "so",
    "really",
}

_Labels = Sequence[Quad | Pair]
# The gold and the predicted labels of one record.
_Record = tuple[_Labels, _Labels]


@dataclass(frozen=True)
class Basis:
    """What is compared: these elements together or, for `terms`, each explicit span by itself."""

    elements: tuple[Element, ...]
    terms: bool = False
    loose: bool = False

    @classmethod
    def of(
        cls,
        gold: Sequence[Review],
        *systems: Sequence[Review],
        only: Sequence[Element] = (),
        terms: bool = False,
    ) -> Self:
        """The gold's elements, or `only` some. If a system lists terms, all are compared on its terms."""
        # Gold in which no review holds an opinion suits any task.
        has = Schema.of_any(gold if any(review.labels for review in gold) else systems[-1])
        if extra := [element for element in only if element not in has.elements]:
            raise QuadgenError(f"The gold has no {extra[0]}. It has {', '.join(has.elements)}.")
        elements = tuple(element for element in has.elements if element in only or not only)
        listed = [own for own in map(listed_terms, systems) if own]
        shared = (e for e in elements if e in SPAN_ELEMENTS and (only or all(e in own for own in listed)))
        if (terms or has.unlinked or (listed and len(has.elements) > 1)) and (kinds := tuple(shared)):
            return cls(kinds, terms=True)
        return cls(elements)

    def keys(self, labels: _Labels) -> set[Hashable]:
        if not self.terms:
            return {quad_key(label, self.elements) for label in labels}
        spans = ((element, getattr(label, element)) for label in labels for element in self.elements)
        return {(element, _element_key(span)) for element, span in spans if span}

    def loosened(self) -> Self:
        """Spans need only share a word, and the category is left out."""
        elements = tuple(element for element in self.elements if element != "category")
        if not elements:
            raise QuadgenError("A loose match leaves out the category, so there is nothing to compare.")
        return replace(self, elements=elements, loose=True)

    def hits(self, gold: _Labels, predicted: _Labels) -> list[bool]:
        """For each predicted label, whether it is right. A loose match takes each gold label once."""
        matched = self.matched(gold, predicted)
        return [self.keys([label]) <= matched for label in predicted]

    def matched(self, gold: _Labels, predicted: _Labels) -> set[Hashable]:
        """The keys of the predicted labels that are right."""
        if not self.loose:
            return self.keys(gold) & self.keys(predicted)
        from scipy.optimize import linear_sum_assignment

        truths, guesses = self._words(gold), self._words(predicted)
        agree = np.array(
            [
                all(a & b for a, b in zip(g, t, strict=True))
                for g in guesses.values()
                for t in truths.values()
            ],
            bool,
        ).reshape(len(guesses), len(truths))
        keys = list(guesses)
        pairs = zip(*linear_sum_assignment(agree, maximize=True), strict=True)
        return {keys[guess] for guess, truth in pairs if agree[guess, truth]}

    def _words(self, labels: _Labels) -> dict[Hashable, list[set[Any]]]:
        """By key, what each element must share with its match."""
        if self.terms:
            spans = ((element, getattr(label, element)) for label in labels for element in self.elements)
            return {(e, _element_key(span)): [{e}, _shareable(span)] for e, span in spans if span}
        return {
            quad_key(label, self.elements): [_shareable(getattr(label, e)) for e in self.elements]
            for label in labels
        }

    @property
    def code(self) -> str:
        if self.elements[0] in PAIR_ELEMENTS:
            return ",".join(self.elements)
        return "".join(element[0] for element in self.elements).upper() + ",terms" * self.terms

    def __str__(self) -> str:
        return f"{' and '.join(self.elements)} terms" if self.terms else ", ".join(self.elements)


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


def quad_key(quad: Quad | Pair, elements: Sequence[Element]) -> Hashable:
    """What two quads share if they count as the same. Offsets and confidence play no part."""
    return tuple(_element_key(getattr(quad, element)) for element in elements)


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
        if truth.text != guess.text and _unspaced(truth.text) != _unspaced(guess.text):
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
        rows.append((len(basis.matched(*record)), len(predicted), len(gold)))
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def _by_explicitness(records: Sequence[_Record], basis: Basis) -> dict[str, Counts]:
    """Whole quads, gold and predicted alike sorted by which of their own terms are implicit."""
    terms = [element for element in basis.elements if element in SPAN_ELEMENTS and not basis.terms]

    def only(quads: _Labels, kinds: tuple[str, ...]) -> _Labels:
        return [
            q for q in quads if kinds == tuple("explicit" if getattr(q, t) else "implicit" for t in terms)
        ]

    return {
        ", ".join(f"{kind} {term}" for kind, term in zip(kinds, terms, strict=True)): Counts.of(
            ((only(gold, kinds), only(predicted, kinds)) for gold, predicted in records), basis
        )
        for kinds in product(("explicit", "implicit"), repeat=len(terms))
        if terms
    }


def _element_key(value: Span | str | None) -> str | None:
    if value is None:
        return None
    return _unspaced(value.text) if isinstance(value, Span) else label_key(value)


def _shareable(value: Span | str | None) -> set[Any]:
    if not isinstance(value, Span):
        return {_element_key(value)}
    words = set(View.of(value.text.casefold()).words)
    return set(filter(is_word, words)) - _FUNCTION_WORDS or words


def _unspaced(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
