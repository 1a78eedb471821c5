"""What to know about labelled data before training on it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from quadgen.quads import SPAN_ELEMENTS, Review, Schema, label_key
from quadgen.text import View

UnknownCharacters = Callable[[str], list[str]]


def describe(sets: Mapping[str, Sequence[Review]], unknown: UnknownCharacters | None) -> Iterator[str]:
    """The lines of a report on each set, and on what the sets share."""
    for name, reviews in sets.items():
        yield name
        yield from (f"  {line}" for line in _describe_set(reviews, unknown))
        yield ""
    for (name, reviews), (other_name, others) in combinations(sets.items(), 2):
        yield f"{other_name} against {name}"
        yield from (f"  {line}" for line in _compare(others, reviews))
        yield ""


def _describe_set(reviews: Sequence[Review], unknown: UnknownCharacters | None) -> Iterator[str]:
    schema = Schema.of_any(reviews)
    quads = [quad for review in reviews for quad in review.labels or ()]
    texts = Counter(filter(None, (_letters(review.text) for review in reviews)))
    yield f"reviews: {len(reviews):,}"
    yield f"  with no opinion: {sum(review.labels == [] for review in reviews):,}"
    yield f"  not labelled: {sum(review.labels is None for review in reviews):,}"
    yield f"  repeating an earlier text: {texts.total() - len(texts):,}"
    yield f"{'quads' if schema.has_quads else 'labels'} ({', '.join(schema.elements)}): {len(quads):,}"
    for element in SPAN_ELEMENTS:
        if element in schema.elements and schema.has_quads:
            yield f"  with an implicit {element}: {sum(getattr(quad, element) is None for quad in quads):,}"
    for title, element, labels in (
        ("sentiments", "sentiment", schema.sentiments),
        ("categories", "category", schema.categories),
    ):
        if labels:
            spelling = {label_key(label): label for label in labels}
            counts = Counter(spelling[label_key(getattr(quad, element))] for quad in quads)
            yield from _section(title, [f"{count:>6,}  {label}" for label, count in counts.most_common()])
    yield from _section("spans not in their text", list(_lost_spans(reviews)))
    if unknown:
        characters = Counter(char for review in reviews for char in set("".join(View.of(review.text).words)))
        lacking = set(unknown("".join(characters)))
        shown = " ".join(f"{char} ({count:,})" for char, count in characters.most_common() if char in lacking)
        yield f"characters that the tokenizer lacks (in how many reviews): {shown or 'none'}"


def _lost_spans(reviews: Iterable[Review]) -> Iterator[str]:
    for review in reviews:
        view = View.of(review.text)
        for quad in review.labels or ():
            yield from (f"{review.origin}: {span.text!r}" for span in quad.spans if not view.locate(span))


def _compare(reviews: Sequence[Review], earlier: Sequence[Review]) -> Iterator[str]:
    origins = {_letters(review.text): review.origin for review in earlier}
    shared = [(review, text) for review in reviews if (text := _letters(review.text)) and text in origins]
    yield from _section(
        "reviews in both", [f"{review.origin} = {origins[text]}" for review, text in shared], 10
    )
    known, schema = Schema.of_any(earlier), Schema.of_any(reviews)
    keys = set(map(label_key, known.categories + known.sentiments))
    unseen = [label for label in schema.categories + schema.sentiments if label_key(label) not in keys]
    yield from _section("labels that are new", unseen)


def _section(title: str, lines: Sequence[str], limit: int | None = None) -> Iterator[str]:
    yield f"{title}: {len(lines):,}"
    yield from (f"  {line}" for line in lines[:limit])
    if limit and len(lines) > limit:
        yield f"  and {len(lines) - limit:,} more"


def _letters(text: str) -> str:
    """What a sentence keeps when it is lower-cased or split into words in another way."""
    return "".join(filter(str.isalnum, text.lower()))
