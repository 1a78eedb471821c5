"""The sentences that a language model wrote and labelled for this project, and lists joined from them."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from quadgen.quads import Quad, Review, Span
from quadgen.text import View, letters

_HERE = Path(__file__).parent
_SIGNS = {"+": "positive", "-": "negative", "0": "neutral"}
_SHORT_CATEGORIES = {
    "ease": "ease of use",
    "comfort": "comfort and fit",
    "service": "customer service",
    "clean": "cleanliness",
    "safety": "safety and privacy",
    "ads": "ads and spam",
}
_MAX_CLAUSE_WORDS = 7
_MIN_LETTERS_TO_MISSPELL = 5
_HEADINGS = {"positive": ("Pros", "Pros", "Likes", "Positives"), "negative": ("Cons", "Cons", "Dislikes")}


def read(path: Path, long_names: Mapping[str, str] = _SHORT_CATEGORIES) -> Iterator[Review]:
    """Lines of `sentence ## aspect|opinion|sign|category ## ...`, under headings that give their kind."""
    kind = ""
    for line in filter(None, path.read_text(encoding="utf-8").splitlines()):
        if line.startswith("# "):
            kind = line[2:].strip()
            continue
        text, *labels = line.strip().split(" ## ")
        yield Review(text, [quad(*label.split("|"), long_names) for label in labels], fields={"kind": kind})


def quad(
    aspect: str, opinion: str, sign: str, category: str, long_names: Mapping[str, str] = _SHORT_CATEGORIES
) -> Quad:
    name = long_names.get(category, category)
    return Quad(Span(aspect) if aspect else None, name, Span(opinion), _SIGNS[sign])


def check_set(name: str = "check") -> list[Review]:
    """`check`, or `cases`: sentences of the kinds that users' reviews showed to be hard."""
    return list(read(_HERE / f"{name}.txt"))


def checked() -> set[str]:
    return {letters(review.text) for review in check_set() + check_set("cases")}


def written(folder: str = "written") -> list[Review]:
    held_out = checked()
    reviews = (review for path in sorted((_HERE / folder).glob("*.txt")) for review in read(path))
    return [review for review in reviews if letters(review.text) not in held_out]


def lists(reviews: list[Review], count: int, seed: str) -> list[Review]:
    """Three to six short clauses of one opinion each, with mixed sentiments."""
    chance = random.Random(seed)
    clauses: dict[str | None, list[Review]] = {"positive": [], "negative": []}
    for review in reviews:
        words = View.of(review.text.rstrip(".! ")).words
        if len(review.quads or ()) == 1 and len(words) <= _MAX_CLAUSE_WORDS:
            [only] = review.quads or ()
            if only.aspect and only.sentiment in clauses and all(word[0].isalpha() for word in words):
                clauses[only.sentiment].append(review)
    joined = []
    for _ in range(count):
        parts = [chance.choice(chance.choice(list(clauses.values()))) for _ in range(chance.randint(3, 6))]
        *others, last = (part.text.rstrip(".! ") for part in parts)
        text = ", ".join(others) + chance.choice([" and ", ", and ", " but ", ", "]) + last + "."
        joined.append(Review(text, [each for part in parts for each in part.quads or ()]))
    return joined


def misspelled(reviews: list[Review], count: int, seed: str) -> list[Review]:
    """Sentences whose one opinion is a single word, with a slip in that word."""
    chance = random.Random(seed)
    by_word: dict[str, list[Review]] = {}
    for review in (review for review in reviews if len(review.quads or ()) == 1):
        word = review.quads[0].opinion.text
        if word.isalpha() and len(word) >= _MIN_LETTERS_TO_MISSPELL and review.text.count(word) == 1:
            by_word.setdefault(word, []).append(review)
    made = []
    # Common words come up more often, but not as often as they occur.
    for word in chance.choices(list(by_word), [len(uses) ** 0.5 for uses in by_word.values()], k=count):
        review, at = chance.choice(by_word[word]), chance.randrange(1, len(word) - 1)
        before, letter, following, after = word[:at], word[at], word[at + 1], word[at + 2 :]
        vowel = chance.choice("aeiou") if letter in "aeiou" else ""
        slip = (
            before
            + chance.choice([following, vowel + following, following + letter, 2 * letter + following])
            + after
        )
        [only] = review.quads
        aspect = only.aspect and Span(only.aspect.text.replace(word, slip))
        made.append(
            Review(review.text.replace(word, slip), [replace(only, aspect=aspect, opinion=Span(slip))])
        )
    return made


def pros_and_cons(reviews: list[Review], count: int, seed: str) -> list[Review]:
    """Bare aspects under a heading, which is then the only word that holds the opinion."""
    chance = random.Random(seed)
    aspects = [q.aspect.text for r in reviews for q in r.quads or () if q.aspect and q.category != "overall"]
    made = []
    for _ in range(count):
        sentiment = chance.choice(list(_HEADINGS))
        heading, items = chance.choice(_HEADINGS[sentiment]), chance.sample(aspects, chance.randint(1, 4))
        before, between = chance.choice([(" ", ", "), ("\n- ", "\n- "), ("\n* ", "\n* ")])
        quads = [Quad(Span(item), None, Span(heading), sentiment) for item in items]
        made.append(Review(f"{heading}:{before}{between.join(items)}", quads))
    return made
