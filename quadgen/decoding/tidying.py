"""Mending the built-in models' English spans where they would tell a reader nothing."""

from collections.abc import Sequence
from itertools import islice, takewhile

from quadgen.targets.sentences import IndexedQuad
from quadgen.text import Run, is_word

_UNFINISHED = frozenset({"n't", "not", "never", "dont", "doesnt", "didnt", "cant", "wont", "wish"})
_INTENSIFIERS = frozenset({"very", "so", "too", "really", "extremely", "highly"})
_CLAUSE_STARTS = frozenset({"and", "but", "or", "so", "because", "when", "if", "i"})
_NOT_LAST = frozenset({"a", "an", "the", "my", "your", "to", "of", "for", "with", "me", "you"})
_MAX_ADDED_WORDS = 4


def tidied(quad: IndexedQuad, words: Sequence[str], implicit_opinion: str) -> IndexedQuad:
    """`words` are in lower case, as these models read them."""
    if quad.opinion is None:
        # The word for an implicit opinion may be the opinion itself: "I plugged it in, and nothing".
        if implicit_opinion not in words:
            return quad
        return quad._replace(opinion=(place := words.index(implicit_opinion), place + 1))
    if quad.opinion == quad.aspect:  # a bare item of a list
        return quad._replace(opinion=None)
    first, stop = quad.opinion
    if quad.aspect and quad.aspect[0] == stop and _INTENSIFIERS.issuperset(words[first:stop]):
        return quad._replace(aspect=None, opinion=(first, quad.aspect[1]))
    return quad._replace(opinion=_finished(quad.opinion, words))


def _finished(run: Run, words: Sequence[str]) -> Run:
    """A run that stops at "doesn't", "won't even" or "wish" gains what is negated or wished for."""
    first, stop = run
    if words[stop - 1] not in _UNFINISHED and list(words[max(first, stop - 2) : stop]) != ["n't", "even"]:
        return run
    following = takewhile(lambda word: is_word(word) and word not in _CLAUSE_STARTS, words[stop:])
    added = list(islice(following, _MAX_ADDED_WORDS))
    while added and added[-1] in _NOT_LAST:
        added.pop()
    return first, stop + len(added)
