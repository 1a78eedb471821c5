"""The ACOS format: the sentence, then a tab and `start,end CATEGORY sentiment start,end` for each quad."""

import re
from collections.abc import Iterator

from quadgen.formats import benchmark
from quadgen.formats.source import Source
from quadgen.quads import Quad, Review

_SHAPE = "the sentence, then for each quad a tab and a label such as 0,1 FOOD#QUALITY 2 3,4"
_LABEL = r"(-?\d+),(-?\d+) +(\S[^\t]*?) +([012]) +(-?\d+),(-?\d+)"
_SENTIMENTS = ("negative", "neutral", "positive")


def recognises(head: list[str]) -> bool:
    return benchmark.mostly(r"\t *-?\d+,-?\d+ [^\t]+ -?\d+,-?\d+", [line for line in head if "\t" in line])


def read(source: Source) -> Iterator[Review]:
    return benchmark.read_lines(source, _parse, _SHAPE)


def _parse(line: str) -> tuple[str, list[Quad]]:
    text, *labels = line.split("\t")
    words = benchmark.Words(text)
    quads = []
    for label in filter(None, map(str.strip, labels)):
        parts = re.fullmatch(_LABEL, label)
        if not parts:
            raise ValueError(f"the label {label!r:.80} is malformed")
        aspect = words.span(int(parts[1]), int(parts[2]))
        opinion = words.span(int(parts[5]), int(parts[6]))
        quads.append(Quad(aspect, parts[3], opinion, _SENTIMENTS[int(parts[4])]))
    return text, quads
