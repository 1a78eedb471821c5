"""The MEMD-ABSA format: JSON objects with `raw_words` and `quadruples`, counted in words."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats import json_text
from quadgen.formats.corpora import benchmark
from quadgen.formats.corpora.benchmark import CODES, Words
from quadgen.quads import ELEMENTS, Quad, Review, label_key


def recognises(names: Sequence[str]) -> bool:
    return "raw_words" in names and "quadruples" in names


def review_of(record: Mapping[str, Any], origin: str) -> Review:
    try:
        if not isinstance(record["raw_words"], str):
            raise ValueError("raw_words is not a text")
        words = Words(record["raw_words"])
        quads = [_quad(label, words) for label in record["quadruples"]]
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise QuadgenError(
            f"{origin}: {cause}. A MEMD record has raw_words and quadruples, each with an aspect and an "
            "opinion (from, to), a category, and the sentiment POS, NEU or NEG."
        ) from error
    return Review(words.text, quads, whole=True, origin=origin)


def _quad(label: Mapping[str, Any], words: Words) -> Quad:
    aspect, opinion = (words.span(label[name]["from"], label[name]["to"]) for name in ("aspect", "opinion"))
    code = label_key(str(label["sentiment"])).upper()
    if code not in CODES or not isinstance(label["category"], str):
        raise ValueError(f"the labels are {label['category']!r:.60} and {label['sentiment']!r:.60}")
    return Quad(aspect, label["category"], opinion, CODES[code])


def write(reviews: Iterable[Review], path: Path) -> None:
    json_text.write_array(map(_record, reviews), path)


def _record(review: Review) -> dict[str, Any]:
    quads = benchmark.quads_to_write(review, ELEMENTS, "MEMD")
    words, runs = benchmark.split_into_words(review)

    def term(run: benchmark.Run) -> dict[str, Any]:
        return {
            "from": run[0],
            "to": run[1],
            "term": ["NULL"] if run == benchmark.IMPLICIT else words[slice(*run)],
        }

    labels = [
        {
            "aspect": term(aspect),
            "category": quad.category,
            "opinion": term(opinion),
            "sentiment": list(CODES)[benchmark.sentiment_number(quad, review, "MEMD")],
        }
        for quad, (aspect, opinion) in zip(quads, runs, strict=True)
    ]
    return {"raw_words": " ".join(words), "task": "ACOS", "quadruples": labels}
