"""A language model's labels for real sentences. real/ holds their digests and offsets, not their text."""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from quadgen.formats import read_labelled
from quadgen.quads import Review
from recipes.builtin import raw, sentences
from recipes.builtin.labelled import MEMD, split_sentences

_FOLDER = Path(__file__).with_name("real")
# Their sentences without labels may hold an opinion all the same.
_PARTLY_LABELLED = ("oats/hotels", "oats/food", "phones/english")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def real_sentences(data: Path, name: str = "drawn") -> list[Review]:
    """Lines of `digest ## aspect|opinion|sign|category ## ...`, where a span is `start:end`."""
    candidates = _held_out(data) if name == "held-out" else _candidates(data)
    texts = {digest(text): text for text in candidates}
    lines = (_FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    reviews = []
    for key, *labels in (line.split(" ## ") for line in lines):
        quads = [
            sentences.quad(_cut(texts[key], aspect), _cut(texts[key], opinion), sign, category)
            for aspect, opinion, sign, category in (label.split("|") for label in labels)
        ]
        reviews.append(Review(texts[key], quads))
    return reviews


def held_out(data: Path, split: str) -> list[Review]:
    """Sentences of the raw reviews that no model trained on. Every other one is `dev`, the rest `test`."""
    return real_sentences(data, "held-out")[("dev", "test").index(split) :: 2]


def raw_sentences(data: Path) -> list[Review]:
    """Only those from raw reviews, which are of none of the public sets' domains."""
    texts = {review.text for review in raw.training_sentences(data / "raw")}
    drawn = [review for review in real_sentences(data) if review.text in texts]
    return drawn + real_sentences(data, "doubtful")


def _candidates(data: Path) -> Iterator[str]:
    yield from (review.text for review in raw.training_sentences(data / "raw"))
    for name in _PARTLY_LABELLED:
        yield from (text for r in read_labelled(f"{name}/train") for text in split_sentences(r.text))
    # MEMD gives an event no opinion words.
    yield from (review.text for name in MEMD for review in read_labelled(f"{name}/train"))


def _held_out(data: Path) -> Iterator[str]:
    reviews = filter(raw.is_held_out, raw.reviews(data / "raw"))
    return (text for review in reviews for text in split_sentences(review.text))


def _cut(text: str, span: str) -> str:
    return span and text[slice(*map(int, span.split(":")))]
