"""The two kinds of trie that the grammar walks: fixed wordings, and a sentence's runs of whole words."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from quadgen.text import Run


class Trie:
    """A node. `value` is not None where something may end."""

    value: Any = None

    @classmethod
    def of(cls, entries: Iterable[tuple[Sequence[Hashable], Any]]) -> "Trie":
        root = Trie()
        for tokens, value in entries:
            node = root
            for token in tokens:
                node = node.children.setdefault(token, Trie())
            node.value = value
        return root

    @cached_property
    def children(self) -> dict[Hashable, "Trie"]:
        return {}


class SpanTrie(Trie):
    """Grown only where it is walked. Its `value` is every run of words that the tokens so far spell."""

    def __init__(self, words: Sequence[Sequence[Hashable]]) -> None:
        self._words = words
        # The run's first word, then the word and the token within it that would come next.
        self._cursors: list[tuple[int, int, int]] = []

    @classmethod
    def of_words(cls, words: Sequence[Sequence[Hashable]]) -> Self:
        root = cls(words)
        root._cursors = [(first, first, 0) for first in range(len(words))]
        return root

    @cached_property
    def children(self) -> dict[Hashable, Trie]:
        words = self._words
        children: dict[Hashable, Any] = {}
        for first, word, offset in self._cursors:
            token = words[word][offset]
            child = children.get(token) or children.setdefault(token, SpanTrie(words))
            if offset + 1 < len(words[word]):
                child._cursors.append((first, word, offset + 1))
                continue
            run: Run = (first, word + 1)
            child.value = (*(child.value or ()), run)
            if word + 1 < len(words):
                child._cursors.append((first, word + 1, 0))
        return children
