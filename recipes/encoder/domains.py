"""Quads with the names of their categories, by domain."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from quadgen.formats import read_labelled
from quadgen.models.options import OTHER, Category
from quadgen.quads import Review, label_key
from quadgen.topics.categories import passage
from quadgen.topics.encoder import Passage
from recipes.builtin import labels, sentences
from recipes.builtin.corpus import unseen

_HERE = Path(__file__).parent
GROUPS = tomllib.loads((_HERE / "groups.toml").read_text(encoding="utf-8"))
WORDINGS = tomllib.loads((_HERE / "wordings.toml").read_text(encoding="utf-8"))
BUILT_IN = tomllib.loads((_HERE.parent / "builtin" / "categories.toml").read_text(encoding="utf-8"))
SETS = {name: [f"memd/{name}"] for name in ("restaurant", "books", "clothing", "laptop")}
SETS |= {"hotel": ["memd/hotel", "oats/hotels"], "phone": ["phones/english", "roast/phones"]}
SETS |= {"food": ["oats/food"], "shoes": ["shoes/acosi"], "venues": ["fsqp/all"]}
# The lists that a language model wrote for other kinds of review: each name, with its other wordings.
WRITTEN = {
    domain: names
    for path in sorted(_HERE.glob("written/*.toml"))
    for domain, names in tomllib.loads(path.read_text(encoding="utf-8")).items()
}

Example = tuple[Passage, str]


def name_of(domain: str, category: str | None) -> str | None:
    key = label_key(category or "")
    return next((name for pattern, name in GROUPS[domain].items() if fnmatchcase(key, pattern)), None)


def categories(domain: str) -> tuple[Category, ...]:
    described = BUILT_IN.get(domain) or dict.fromkeys(WRITTEN.get(domain) or GROUPS[domain].values(), "")
    return tuple(Category(*entry) for entry in described.items() if entry[0] != OTHER)


def examples(domain: str, reviews: Iterable[Review]) -> list[Example]:
    """A quad with no span could stand anywhere in its review, and is left out."""
    named = (
        (quad, review.text, name_of(domain, quad.category) if domain in GROUPS else quad.category)
        for review in reviews
        for quad in review.quads or ()
    )
    found = [(passage(quad, text), name) for quad, text, name in named if name]
    return [example for example in found if example[0].spans]


def wordings(domain: str, name: str) -> list[str]:
    return WRITTEN.get(domain, WORDINGS).get(name, [])


def training_examples(domain: str, data: Path) -> list[Example]:
    if domain == "general":
        return examples(domain, unseen(sentences.written() + labels.raw_sentences(data)))
    if domain in WRITTEN:
        return examples(domain, (review for review in _written() if review.fields["kind"] == domain))
    return examples(domain, unseen(review for name in SETS[domain] for review in read_labelled(name)))


@cache
def _written() -> list[Review]:
    return [review for path in sorted(_HERE.glob("written/*.txt")) for review in sentences.read(path, {})]
