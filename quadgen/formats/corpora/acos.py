"""The ACOS format: the sentence, then a tab and `start,end CATEGORY sentiment start,end` for each quad."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from quadgen.formats.corpora import benchmark
from quadgen.formats.source import BadRow, Source
from quadgen.quads import ELEMENTS, Quad, Review

logger = logging.getLogger(__name__)

_SHAPE = "the sentence, then for each quad a tab and a label such as 0,1 FOOD#QUALITY 2 3,4"
_LABEL = re.compile(r"(-?\d+),(-?\d+) (.+) ([012]) (-?\d+),(-?\d+)")
_LABEL_END = re.compile(r" [012] -?\d+,-?\d+\s*$")


def recognises(head: list[str]) -> bool:
    return benchmark.mostly(r"\t\"? *-?\d+,-?\d+ [^\t]+ -?\d+,-?\d+", [line for line in head if "\t" in line])


def read(source: Source) -> Iterator[Review | BadRow]:
    bare = []
    for review in benchmark.read_lines(source, _parse, _SHAPE):
        if isinstance(review, Review) and not review.quads:
            bare.append(review.origin)
        yield review
    if bare:  # nothing in this format tells such a sentence from a title
        logger.info(
            "Lines without labels, read as sentences with no opinion: %s, from %s.", len(bare), bare[0]
        )


def _parse(line: str) -> tuple[str, list[Quad]]:
    text, *labels = map(_unquoted, line.split("\t"))
    if not labels and _LABEL_END.search(text):
        raise ValueError("there is no tab before the labels")
    words = benchmark.Words(text)
    quads = []
    for label in filter(None, map(str.strip, labels)):
        parts = _LABEL.fullmatch(" ".join(label.split()))
        if not parts:
            raise ValueError(f"the label {label!r:.80} is malformed")
        aspect = words.span(parts[1], parts[2])
        opinion = words.span(parts[5], parts[6])
        quads.append(Quad(aspect, parts[3], opinion, benchmark.SENTIMENTS[int(parts[4])]))
    return text, quads


def _unquoted(cell: str) -> str:
    """A spreadsheet puts quotes round cells. In a pre-split sentence, a quote mark stands alone."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?! )(?:[^"]|"")+"', cell) else cell


def write(reviews: Iterable[Review], path: Path) -> None:
    benchmark.write_lines(map(_line, reviews), path)


def _line(review: Review) -> str:
    quads = benchmark.quads_to_write(review, ELEMENTS, "ACOS")
    words, runs = benchmark.split_into_words(review)
    cells = [" ".join(words)]
    for quad, (aspect, opinion) in zip(quads, runs, strict=True):
        parts = (quad.category or "").split()
        category = "#".join(parts).upper() if len(parts) > 1 else quad.category
        sentiment = benchmark.sentiment_number(quad, review, "ACOS")
        cells.append(f"{aspect[0]},{aspect[1]} {category} {sentiment} {opinion[0]},{opinion[1]}")
    return "\t".join(cells)
