"""A template fitted to one task: what the writer, the parser and the grammar all work from."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

from quadgen import resources
from quadgen.errors import QuadgenError
from quadgen.quads import ELEMENTS, Element, Quad, Schema, label_key
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.template import Declaration, Part, Template, Verdict, initial
from quadgen.text import View, is_emoji


class Judge(Verdict):
    """How a model is asked about one quad, if its template has no verdict: `check QUAD ? true`."""

    keep: str = "true"
    drop: str = "false"
    before: str = "check"
    after: str = "?"
    weight: float = 0.5  # of its log-odds, beside a beam's log-probability


class TargetFormat(Declaration):
    """A model folder stores this whole, so that later changes to a template or a rule cannot reach it."""

    template: Template
    orders: tuple[str, ...]
    # Label, as the user spelled it, to its wording.
    categories: dict[str, str]
    sentiments: dict[str, str]
    lowercase: bool = False
    sees_emoji: bool = False
    # The input ends with the markers of the order that it asks for.
    prompted: bool = False
    judge: Judge | None = None

    @classmethod
    def fit(
        cls,
        template: Template,
        schema: Schema,
        *,
        orders: Sequence[str] = (),
        lowercase: bool = False,
        sees_emoji: bool = False,
        prompted: bool = False,
        judged: bool = False,
        spell: Callable[[list[str]], Iterable[Hashable]] = list,
    ) -> Self:
        possible = template.orders(schema.elements)
        orders = list(dict.fromkeys(order.upper() for order in orders)) or possible[:1]
        if wrong := [order for order in orders if order not in possible]:
            remedy = (
                f"An order names each of {', '.join(possible[0])} once."
                if template.reorderable
                else ("Its order is fixed: use --template marker.")
            )
            raise QuadgenError(f"The template {template.name} cannot write the order {wrong[0]}. {remedy}")

        def tokens(wording: str) -> Hashable:
            return tuple(spell(wording.split()))

        return cls(
            template=template,
            orders=tuple(orders),
            categories=one_to_one(category_wordings(template, schema.categories), tokens),
            sentiments=one_to_one(sentiment_wordings(template, schema.sentiments), tokens),
            lowercase=lowercase,
            sees_emoji=sees_emoji,
            prompted=prompted,
            judge=Judge() if judged and not template.verdict else None,
        )

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        elements = tuple(element for element in ELEMENTS if initial(element) in self.orders[0])
        return Schema(elements, tuple(self.categories), tuple(self.sentiments))

    @property
    def verdict(self) -> Verdict | None:
        return self.template.verdict or self.judge

    def labels(self, element: Element) -> dict[str, str]:
        return self.categories if element == "category" else self.sentiments

    def source(self, view: View) -> list[str]:
        """The words of a sentence as the model reads them."""
        return [word.lower() for word in view.words] if self.lowercase else view.words

    def prompt(self, order: str) -> list[str]:
        parts = self.template.parts(order) if self.prompted else []
        return [word for part in parts for word in f"{part.before} {part.after}".split()]

    def write(self, sentence: Sentence, order: str) -> list[list[str]]:
        """A sentence's targets, as words: one, or one a quad if the template has a verdict."""
        template, source = self.template, self.source(sentence.view)
        quads = sentence.quads
        if not quads:
            return [template.empty.split()]
        if template.quad_order == "position":
            quads = sorted(
                quads, key=lambda quad: max((stop for _, stop in quad.runs), default=len(source) + 1)
            )
        written = dict.fromkeys(self.write_quad(quad, source, template.parts(order)) for quad in quads)
        if template.verdict:
            return [self.wrap(f"{quad} {template.verdict.keep}") for quad in written]
        return [self.wrap(f" {template.separator} ".join(written))]

    def write_quad(self, quad: IndexedQuad, source: list[str], parts: list[Part]) -> str:
        return " ".join(
            f"{p.before} {self.value(quad, p.slot, source) if p.slot else ''} {p.after}" for p in parts
        )

    def question(self, quad: IndexedQuad, source: list[str]) -> list[str]:
        """The words that stand before a quad's verdict."""
        written = self.write_quad(quad, source, self.template.parts(self.orders[0]))
        before, after = (self.judge.before, self.judge.after) if self.judge else (self.template.prefix, "")
        return f"{before} {written} {after}".split()

    def wrap(self, quads: str) -> list[str]:
        return f"{self.template.prefix} {quads} {self.template.suffix}".split()

    def value(self, quad: IndexedQuad, element: Element, source: list[str]) -> str:
        """What fills one slot."""
        value = getattr(quad, element)
        if isinstance(value, str):
            return self._wordings[element, label_key(value)]
        return " ".join(source[slice(*value)]) if value else getattr(self.template.implicit, element)

    def quad(self, placed: IndexedQuad, view: View, confidence: float | None = None) -> Quad:
        """A quad as users see it: spans are slices of the original text."""
        aspect, opinion = (None if run is None else view.span(run) for run in (placed.aspect, placed.opinion))
        return Quad(aspect, placed.category, opinion, placed.sentiment, confidence, self.schema.elements)

    @cached_property
    def _wordings(self) -> dict[tuple[Element, str], str]:
        elements: tuple[Element, ...] = ("category", "sentiment")
        return {(e, label_key(label)): wording for e in elements for label, wording in self.labels(e).items()}


def has_emoji(sentences: Iterable[Sentence]) -> bool:
    return any(is_emoji(word) for sentence in sentences for word in sentence.view.words)


def is_lowercase(sentences: Iterable[Sentence]) -> bool:
    """Whether a corpus was lower-cased, so that a model trained on it must never see a capital."""
    return all(word == word.lower() for sentence in sentences for word in sentence.view.words)


def check_has_quads(schema: Schema) -> None:
    if not schema.has_quads:
        fitting = "cmla" if schema.unlinked else "ecpe"
        raise QuadgenError(f"The data has no quads that a template could write. It suits {fitting}.")


def category_wordings(template: Template, labels: Sequence[str]) -> dict[str, str]:
    keys = [label_key(label) for label in labels]
    if template.category_style == "natural":
        table = resources.read_declaration("category_wordings", resources.DATA)
        derived = [table.get(key, "the " + key.removesuffix(" general").replace("_", " ")) for key in keys]
    elif template.category_style == "short":
        derived = _shortest_beginnings([key.replace("_", " ").split() for key in keys])
    else:
        derived = keys
    return _overridden(dict(zip(labels, derived, strict=True)), template.categories)


def sentiment_wordings(template: Template, labels: Sequence[str]) -> dict[str, str]:
    return _overridden({label: label_key(label) for label in labels}, template.sentiments)


def one_to_one(wordings: Mapping[str, str], spell: Callable[[str], Hashable]) -> dict[str, str]:
    """Number the wordings that the model could not tell from an earlier one."""
    distinct: dict[str, str] = {}
    taken: set[Hashable] = set()
    for label, wording in wordings.items():
        candidate, number = wording or "label", 1
        while spell(candidate) in taken:
            number += 1
            candidate = f"{wording} {number}"
        taken.add(spell(candidate))
        distinct[label] = candidate
    return distinct


def _overridden(wordings: dict[str, str], overrides: Mapping[str, str]) -> dict[str, str]:
    by_key = {label_key(label): wording for label, wording in overrides.items()}
    return {label: by_key.get(label_key(label), wording) for label, wording in wordings.items()}


def _shortest_beginnings(names: list[list[str]]) -> list[str]:
    def shortest(name: list[str]) -> list[str]:
        beginnings = (name[:size] for size in range(1, len(name)))
        return next((b for b in beginnings if sum(other[: len(b)] == b for other in names) == 1), name)

    return [" ".join(shortest(name)) for name in names]
