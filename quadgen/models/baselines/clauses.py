"""A document as clauses of words."""

from collections.abc import Callable
from itertools import pairwise

from quadgen.text import MAX_SENTENCE_WORDS, View

_MARKS = frozenset(",.;:!?，。；：！？")
_MAX_WORD_CHARACTERS = 6


def with_known_words(view: View, knows: Callable[[str], bool]) -> View:
    """A view has Chinese as characters. Join those that touch, each time to the longest known word."""
    words, starts, ends, first = [], [], [], 0
    while first < len(view.words):
        last = first
        for index in range(first + 1, min(first + _MAX_WORD_CHARACTERS, len(view.words))):
            if view.ends[index - 1] != view.starts[index] or view.words[index].isascii():
                break
            if knows("".join(view.words[first : index + 1])):
                last = index
        words.append("".join(view.words[first : last + 1]))
        starts.append(view.starts[first])
        ends.append(view.ends[last])
        first = last + 1
    return View(view.text, words, starts, ends)


def clauses_of(document: View, *, at_marks: bool) -> list[View]:
    """Cut at line breaks and at punctuation, which belongs to no clause. A very long one is cut further."""
    clauses: list[View] = []
    first, words = 0, document.words
    for index in range(len(words) + 1):
        is_mark = at_marks and index < len(words) and _is_mark(document, index)
        if is_mark or index == len(words) or _begins_line(document, index):
            cuts = [*range(first, index, MAX_SENTENCE_WORDS), index]
            clauses += map(document.part, pairwise(cuts))
            first = index + is_mark
    return clauses


def _begins_line(document: View, index: int) -> bool:
    return index > 0 and "\n" in document.text[document.ends[index - 1] : document.starts[index]]


def _is_mark(document: View, index: int) -> bool:
    """Not the point in 3.5, or the colon in 10:30."""
    start = document.starts[index]
    around = document.text[start - 1 : start + 2 : 2] if start else ""
    return document.words[index] in _MARKS and not (
        document.words[index].isascii() and len(around) == 2 and around.isdigit()
    )
