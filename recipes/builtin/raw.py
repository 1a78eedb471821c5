"""Raw reviews with stars: which are kept out of training, and a model's labels as far as the stars agree."""

import gzip
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from quadgen.batch.progress import progress
from quadgen.batch.workers import Workers
from quadgen.models.folder import Settings, model_files
from quadgen.quads import Review
from quadgen.text import letters
from recipes.builtin.labelled import split_sentences

LEFT_OUT = "rides"
_SENTIMENT_OF_STARS = {1: "negative", 5: "positive"}
_SENTIMENT_OF_COLUMN = {"pros": "positive", "cons": "negative"}
# Shorter ones that a model passes over are mostly noise, or in another language.
_MIN_WORDS_TO_FORCE = 5


def reviews(folder: Path) -> Iterator[Review]:
    """Each text, with its `source`, its `stars`, and the sentiment `expected` from those or its column."""
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            for record in map(json.loads, file):
                stars = record.get("stars")
                for column in ("text", *_SENTIMENT_OF_COLUMN):
                    if text := record.get(column):
                        expected = _SENTIMENT_OF_COLUMN.get(column) or _SENTIMENT_OF_STARS.get(stars)
                        source = path.name.partition(".")[0]
                        yield Review(text, fields={"source": source, "stars": stars, "expected": expected})


def is_held_out(review: Review) -> bool:
    return review.fields["source"] == LEFT_OUT or crc32(letters(review.text).encode()) % 10 == 0


@cache
def training_sentences(folder: Path) -> list[Review]:
    """Distinct sentences. Stars speak for a sentence only if it is its review's only one."""
    everything = list(reviews(folder))
    seen = {"", *(letters(review.text) for review in everything if is_held_out(review))}
    found = []
    for review in (review for review in everything if not is_held_out(review)):
        parts = split_sentences(review.text)
        for text in parts:
            if (key := letters(text)) not in seen:
                seen.add(key)
                expected = review.fields["expected"] if len(parts) == 1 else None
                found.append(Review(text, fields={**review.fields, "expected": expected}))
    return found


def labelled_by(model: Path, sentences: Sequence[Review]) -> Iterator[Review]:
    with Workers(model) as workers:
        results = progress(workers.predict(sentences, split=False), "Labelling", len(sentences))
        yield from (review for review in results if not review.skipped)


def agrees(review: Review) -> bool:
    expected = review.fields["expected"]
    return expected is None or any(quad.sentiment == expected for quad in review.quads or ())


def missed_complaints(model: Path, labelled: Sequence[Review]) -> list[Review]:
    """One-star sentences that got no quad, labelled again under a grammar that allows only a complaint."""
    missed = [
        review
        for review in labelled
        if review.fields["expected"] == "negative"
        and not review.quads
        and len(review.text.split()) >= _MIN_WORDS_TO_FORCE
    ]
    settings = Settings.read(model)
    targets = settings.targets
    # A model never says this, so it cannot stay silent.
    template = targets.template.model_copy(update={"empty": "zq"})
    only_negative = {"template": template, "sentiments": {"negative": targets.sentiments["negative"]}}
    with TemporaryDirectory() as name:
        for path in model_files(model)[1:]:
            Path(name, path.name).symlink_to(path.resolve())
        settings.model_copy(update={"targets": targets.model_copy(update=only_negative)}).write(Path(name))
        return list(labelled_by(Path(name), missed))
