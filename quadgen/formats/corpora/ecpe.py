"""The emotion-cause corpus: a line `id clauses`, a line of `(emotion, cause)`, then a line a clause."""

import re
from collections.abc import Iterator
from itertools import accumulate, dropwhile, islice, pairwise

from quadgen.errors import QuadgenError
from quadgen.formats.source import Source
from quadgen.quads import Pair, Review, Span

_HEADING = re.compile(r"\s*(\d{1,9})\s+(\d{1,6})\s*")
_PAIR = r"\(\s*(\d{1,6})\s*,\s*(\d{1,6})\s*\)"
_PAIRS = re.compile(rf"\s*(?:{_PAIR}[,\s]*)+")
_CLAUSE = re.compile(r"\s*(\d{1,6}),[^,]*,[^,]*,(.*)")
_SHAPE = (
    "A document is `id clauses`, then `(emotion, cause), ...`, then `1,null,null,the words` for each clause."
)


def recognises(head: list[str]) -> bool:
    return any(_PAIRS.fullmatch(pairs) and _CLAUSE.fullmatch(clause) for pairs, clause in pairwise(head))


def read(source: Source) -> Iterator[Review]:
    """A document's text has a clause on each line."""
    lines = dropwhile(lambda line: _is_title(line[0]), source.lines())
    for line, origin in lines:
        name, count = _parts(_HEADING, line, origin, "an id and a number of clauses").groups()
        body = list(islice(lines, int(count) + 1))
        if len(body) <= int(count):
            raise QuadgenError(f"{origin}: the file ends before this document's {count} clauses. {_SHAPE}")
        linked = re.findall(_PAIR, _parts(_PAIRS, *body[0], "a list of pairs")[0])
        words = [_parts(_CLAUSE, *line, "a clause")[2].strip() for line in body[1:]]
        starts = accumulate((len(clause) + 1 for clause in words), initial=0)
        clauses = [Span(text, start, start + len(text)) for text, start in zip(words, starts, strict=False)]
        if not all(0 < int(number) <= len(words) and words[int(number) - 1] for p in linked for number in p):
            raise QuadgenError(f"{body[0][1]}: a pair names a clause that is not there. They count from 1.")
        pairs = [Pair(clauses[int(emotion) - 1], clauses[int(cause) - 1]) for emotion, cause in linked]
        yield Review("\n".join(words), fields={"id": name}, whole=True, origin=origin, pairs=pairs)


def _is_title(line: str) -> bool:
    return not any(pattern.fullmatch(line) for pattern in (_HEADING, _PAIRS, _CLAUSE))


def _parts(pattern: re.Pattern[str], line: str, origin: str, what: str) -> re.Match[str]:
    if not (found := pattern.fullmatch(line)):
        raise QuadgenError(f"{origin}: {line!r:.60} is not {what}. {_SHAPE}")
    return found
