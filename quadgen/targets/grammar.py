"""The automaton that says which tokens may come next in a sentence's target, and what they mean.

A target is a walk through *stages*, each a trie: literal text, a label's wordings, or the runs of whole
words in the sentence. Several walks can be alive at once, since `is` may continue a span or begin the next
literal. They are kept in order of precedence: an implicit word before a span, and a shorter span first.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

from quadgen.errors import QuadgenError
from quadgen.quads import SPAN_ELEMENTS
from quadgen.spans import closest
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad

Token = TypeVar("Token", bound=Hashable)

# A model that has written the same quad again this often is going round in a circle.
_MAX_REPEATS = 3
# A sentence may have this many more quads than words.
_SPARE_QUADS = 8


class Trie:
    """A node. `value` is not None where something may end, and the keys of `children` may come next."""

    __slots__ = ("children", "value")

    def __init__(self) -> None:
        self.children: dict[Hashable, Any] = {}
        self.value: Any = None

    @classmethod
    def of(cls, entries: Iterable[tuple[Sequence[Hashable], Any]]) -> "Trie":
        root = Trie()
        for tokens, value in entries:
            node = root
            for token in tokens:
                node = node.children.setdefault(token, Trie())
            node.value = value
        return root

    def child(self, token: Hashable) -> "Trie":
        return self.children[token]


class SpanTrie(Trie):
    """Its `value` is every run of words that the tokens so far spell.

    It is grown only where it is walked: until then, a child is just its cursors. A cursor is a run's first
    word, its current word, and how many tokens of that word have been read.
    """

    __slots__ = ("_words",)

    def __init__(self, words: Sequence[Sequence[Hashable]], cursors: Iterable[tuple[int, int, int]]) -> None:
        super().__init__()
        self._words = words
        for first, word, read in cursors:
            if read == len(words[word]):
                word, read = word + 1, 0
                self.value = (*(self.value or ()), (first, word))
            if word < len(words):
                self.children.setdefault(words[word][read], []).append((first, word, read + 1))

    @classmethod
    def of_words(cls, words: Sequence[Sequence[Hashable]]) -> Self:
        return cls(words, ((first, first, 0) for first in range(len(words))))

    def child(self, token: Hashable) -> Trie:
        if isinstance(cursors := self.children[token], list):
            self.children[token] = SpanTrie(self._words, cursors)
        return self.children[token]


@dataclass(eq=False)
class _Stage:
    trie: Trie | None  # None: the sentence's own words
    slot: str | None = None
    closes_quad: bool = False
    opens_another: bool = False
    following: list["_Stage"] = field(default_factory=list)


class ParsedQuad(NamedTuple):
    """A quad on a walk. Each span has every place where its words occur, and none if it is implicit."""

    values: dict[str, Any]
    end: int  # how many tokens of the target lie before the quad's end

    @property
    def placed(self) -> IndexedQuad:
        values = self.values
        aspect, opinion = closest(values.get("aspect", ()), values.get("opinion", ()))
        return IndexedQuad(aspect, values.get("category"), opinion, values.get("sentiment"))


class _Walk(NamedTuple):
    stage: _Stage
    node: Trie
    values: dict[str, Any]
    quads: tuple[ParsedQuad, ...]


class Limits(NamedTuple):
    """No quad begins once a target has this many different quads, or this many tokens."""

    quads: int
    tokens: float

    def are_reached(self, quads: Sequence[ParsedQuad]) -> bool:
        if not quads:
            return False
        return quads[-1].end >= self.tokens or (len(quads) >= self.quads and _distinct(quads) >= self.quads)


def _distinct(quads: Sequence[ParsedQuad]) -> int:
    return len({tuple(quad.values.values()) for quad in quads})


class State(NamedTuple):
    """Where a target stands after some tokens. `quads` is None until it has ended."""

    walks: list[_Walk]
    spans: SpanTrie
    limits: Limits
    length: int = 0
    quads: tuple[ParsedQuad, ...] | None = None

    def legal(self) -> list[Any]:
        if len(self.walks) == 1:
            return list(self.walks[0].node.children)
        tokens: dict[Hashable, Any] = {}
        for walk in self.walks:
            tokens |= walk.node.children
        return list(tokens)

    def after(self, token: Hashable) -> "State":
        length = self.length + 1
        walks: dict[tuple[_Stage, Trie], _Walk] = {}
        for stage, node, values, quads in self.walks:
            if token not in node.children:
                continue
            child = node.child(token)
            if child.value is not None:
                if not stage.following:
                    return State([], self.spans, self.limits, length, quads)
                filled, found = values | {stage.slot: child.value} if stage.slot else values, quads
                if stage.closes_quad:
                    filled, found = {}, (*quads, ParsedQuad(filled, length))
                for following in stage.following:
                    if not (following.opens_another and self._full(found)):
                        root = following.trie or self.spans
                        walks.setdefault((following, root), _Walk(following, root, filled, found))
            if child.children:
                walks.setdefault((stage, child), _Walk(stage, child, values, quads))
        return State(list(walks.values()), self.spans, self.limits, length)

    def closing(self) -> tuple[tuple[ParsedQuad, ...], list[Any]]:
        """Where the target may end or go on to another quad: its quads, and the tokens for both."""
        for separator in self.walks:
            if separator.stage.opens_another:
                for ending in self.walks:
                    if not ending.stage.following:
                        return ending.quads, list(ending.node.children | separator.node.children)
        return (), []

    def _full(self, quads: tuple[ParsedQuad, ...]) -> bool:
        is_circling = len(quads) > _MAX_REPEATS and len(quads) - _distinct(quads) >= _MAX_REPEATS
        return is_circling or self.limits.are_reached(quads)


def first_difference(a: Sequence[Token], b: Sequence[Token]) -> int:
    return next(place for place, (ours, theirs) in enumerate(zip(a, b, strict=False)) if ours != theirs)


class Grammar(Generic[Token]):
    """Built once for a format. `spell` gives a word's tokens, and `end` is the token that ends a target."""

    def __init__(
        self,
        target_format: TargetFormat,
        spell: Callable[[str], Sequence[Token]],
        end: Token,
        max_tokens: float = math.inf,
    ) -> None:
        self._format, self._spell, self._max_tokens = target_format, spell, max_tokens
        template = target_format.template
        ending = [*self._tokens(template.suffix), end]
        self._ending = _Stage(Trie.of([(ending, True)]))
        self._empty = _Stage(Trie.of([([*self._tokens(template.empty), end], True)]))
        self._openings = {order: self._stages(order) for order in target_format.orders}
        # The tokens that say "this quad is complete", whether or not another follows.
        self.closers = frozenset([ending[0], *self._tokens(template.separator)[:1]])
        # The two tokens at which a quad to keep and a quad to drop part.
        self.verdict_tokens: tuple[Token, ...] = ()
        if verdict := target_format.verdict:
            keep, drop = ([*self._tokens(word), *ending] for word in (verdict.keep, verdict.drop))
            if keep == drop:
                raise QuadgenError(f"The verdicts {verdict.keep} and {verdict.drop} read alike. Reword one.")
            place = first_difference(keep, drop)
            self.verdict_tokens = keep[place], drop[place]

    def start(self, source: Sequence[str], orders: Iterable[str] | None = None) -> State:
        """The state before the first token, for a sentence's words as the model reads them."""
        spans = SpanTrie.of_words([self._spell(word) for word in source])
        stages = [
            self._empty,
            *(stage for order in orders or self._openings for stage in self._openings[order]),
        ]
        walks = [_Walk(stage, stage.trie or spans, {}, ()) for stage in stages]
        return State(walks, spans, self.limits(source))

    def limits(self, source: Sequence[str]) -> Limits:
        return Limits(len(source) + _SPARE_QUADS, self._max_tokens)

    def _stages(self, order: str) -> list[_Stage]:
        template = self._format.template
        steps: list[list[_Stage]] = []  # each a list of alternatives
        for part in template.parts(order):
            steps += [self._literal(part.before), self._slot(part.slot), self._literal(part.after)]
        if verdict := template.verdict:
            steps.append([self._choice("verdict", {"keep": verdict.keep, "drop": verdict.drop})])
        steps = [step for step in steps if step]
        for step, following in zip(steps, [*steps[1:], [self._ending]], strict=True):
            for stage in step:
                stage.following = list(following)
        for stage in steps[-1]:
            stage.closes_quad = True
        if not verdict:
            [separator] = self._literal(template.separator)
            separator.opens_another, separator.following = True, steps[0]
            for stage in steps[-1]:
                stage.following.append(separator)
        prefix = self._literal(template.prefix)
        for stage in prefix:
            stage.following = steps[0]
        return prefix or steps[0]

    def _slot(self, element: Any) -> list[_Stage]:
        if element is None:
            return []
        if element in SPAN_ELEMENTS:
            implicit = getattr(self._format.template.implicit, element)
            return [self._choice(element, {(): implicit}), _Stage(None, element)]
        return [self._choice(element, self._format.labels(element))]

    def _choice(self, slot: str, wordings: Mapping[Any, str]) -> _Stage:
        return _Stage(Trie.of((self._tokens(wording), value) for value, wording in wordings.items()), slot)

    def _literal(self, text: str) -> list[_Stage]:
        return [_Stage(Trie.of([(self._tokens(text), True)]))] if text.strip() else []

    def _tokens(self, text: str) -> list[Token]:
        return [token for word in text.split() for token in self._spell(word)]
