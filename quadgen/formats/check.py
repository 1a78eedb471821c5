"""What to know about labelled data before training on it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from quadgen.formats.source import BAD_ROW
from quadgen.formats.tables.columns import printable
from quadgen.quads import SPAN_ELEMENTS, Review, Schema, Span, label_key
from quadgen.spans import locate
from quadgen.text import View, without_markup

UnknownCharacters = Callable[[str], list[str]]
_SHOWN = 20  # lines of each list
_WORD_EDGES = ' \n.,!?;:()"'
_LOOSE_APOSTROPHE = re.compile(r"`| '|' ")  # it may join words across a space, as in "isn ' t"
_ORDINARY = re.compile(r"[^\W_][\w '/,-]*")
_NOT_LETTERS = re.compile(r"[\W_]+")


@dataclass
class Check:
    """Describes sets of reviews, and counts on the way the faults that would spoil training or a score."""

    unknown: UnknownCharacters | None = None
    in_full: bool = False
    faults: Counter[str] = field(default_factory=Counter)

    def lines(self, sets: Mapping[str, Sequence[Review]]) -> Iterator[str]:
        """A report on each set, and on what the sets share."""
        texts = {name: [_letters(review.text) for review in reviews] for name, reviews in sets.items()}
        schemas = {name: Schema.of_any(reviews) for name, reviews in sets.items()}
        for name, reviews in sets.items():
            yield from _block(name, self._describe(reviews, texts[name], schemas[name]))
        for earlier, later in combinations(sets, 2):
            origins = {
                text: review.origin for review, text in zip(sets[earlier], texts[earlier], strict=True)
            }
            pairs = zip(sets[later], texts[later], strict=True)
            shared = [
                f"{review.origin} = {origins[text]}" for review, text in pairs if text and text in origins
            ]
            known = set(map(label_key, _labels(schemas[earlier])))
            unseen = [label for label in _labels(schemas[later]) if label_key(label) not in known]
            lines = [*self._faults("reviews in both", shared), *self._list("labels that are new", unseen)]
            yield from _block(f"{later} against {earlier}", lines)

    def _describe(self, reviews: Sequence[Review], texts: Sequence[str], schema: Schema) -> Iterator[str]:
        quads = [quad for review in reviews for quad in review.labels or ()]
        written = [review for review in reviews if review.text.strip()]
        bad = [review for review in reviews if (review.skipped or "").startswith(BAD_ROW)]
        yield f"reviews: {len(reviews):,}"
        yield f"  empty: {len(reviews) - len(written) - len(bad):,}"
        yield f"  with no opinion: {sum(review.labels == [] for review in written):,}"
        yield f"  not labelled: {sum(review.labels is None for review in written):,}"
        yield f"  repeating an earlier text: {sum(map(bool, texts)) - len(set(texts) - {''}):,}"
        yield f"{'quads' if schema.has_quads else 'labels'} ({', '.join(schema.elements)}): {len(quads):,}"
        for element in SPAN_ELEMENTS:
            if element in schema.elements and schema.has_quads:
                yield f"  with an implicit {element}: {sum(getattr(q, element) is None for q in quads):,}"
        for title, element, labels in (
            ("sentiments", "sentiment", schema.sentiments),
            ("categories", "category", schema.categories),
        ):
            spelling = {label_key(label): label for label in labels}
            counts: Counter[str] = Counter()
            for label, count in Counter(getattr(quad, element) for quad in quads if labels).items():
                counts[spelling[label_key(label)]] += count
            if labels:
                yield from self._list(
                    title, [f"{count:>6,}  {label}" for label, count in counts.most_common()]
                )
        if bad:
            yield from self._faults("bad rows", [f"{review.origin}: {review.skipped}" for review in bad])
        lost = [f"{review.origin}: {span.text!r}" for review in reviews for span in lost_spans(review)]
        yield from self._faults("spans not in their text", lost)
        if self.unknown:
            characters = Counter(char for r in reviews for char in set("".join(View.of(r.text).words)))
            lacking = set(self.unknown("".join(characters)))
            shown = [f"{char} ({count:,})" for char, count in characters.most_common() if char in lacking]
            yield from self._list("characters that the tokenizer lacks (in how many reviews)", shown)

    def _faults(self, title: str, lines: Sequence[str]) -> Iterator[str]:
        self.faults += Counter({title: len(lines)})
        return self._list(title, lines)

    def _list(self, title: str, lines: Sequence[str]) -> Iterator[str]:
        shown = lines if self.in_full else lines[:_SHOWN]
        yield f"{title}: {len(lines):,}"
        yield from (f"  {line}" for line in shown)
        if len(lines) > len(shown):
            yield f"  and {len(lines) - len(shown):,} more, which --all lists"


def lost_spans(review: Review) -> list[Span]:
    """The labelled spans that are not whole words of the text."""
    spans = [span for label in review.labels or () for span in label.spans]
    # Making a view is slow, and most spans do not need one.
    plain = without_markup(review.text)[0] if spans else ""
    doubtful = [span for span in spans if not _stands_alone(span.text, plain)]
    view = View.of(review.text) if doubtful else None
    return [span for span in doubtful if view and not locate(view, span)]


def _stands_alone(words: str, text: str) -> bool:
    """Whether these are ordinary words that the text has between spaces or punctuation."""
    if not _ORDINARY.fullmatch(words):
        return False
    start = text.find(words)
    while start >= 0:
        end = start + len(words)
        if text[start - 1 : start] in _WORD_EDGES and text[end : end + 1] in _WORD_EDGES:
            return not _LOOSE_APOSTROPHE.search(text, max(start - 3, 0), end + 3)
        start = text.find(words, end)
    return False


def _block(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield from map(printable, [title, *(f"  {line}" for line in lines), ""])


def _labels(schema: Schema) -> tuple[str, ...]:
    return schema.categories + schema.sentiments


def _letters(text: str) -> str:
    """What a sentence keeps when it is lower-cased or split into words in another way."""
    return _NOT_LETTERS.sub("", text.lower())
