"""The vocabulary of every other module: spans, quads, reviews and label sets."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from quadgen.errors import QuadgenError

Element = Literal["aspect", "category", "opinion", "sentiment", "emotion", "cause"]
ELEMENTS: tuple[Element, ...] = ("aspect", "category", "opinion", "sentiment")
SPAN_ELEMENTS: tuple[Element, ...] = ("aspect", "opinion")
PAIR_ELEMENTS: tuple[Element, ...] = ("emotion", "cause")


@dataclass(frozen=True, slots=True)
class Span:
    """A piece of a review. Labelled data may give the words alone, without offsets."""

    text: str
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Quad:
    """One opinion. An aspect or opinion that is in `elements` and is None is implicit."""

    aspect: Span | None = None
    category: str | None = None
    opinion: Span | None = None
    sentiment: str | None = None
    confidence: float | None = None
    elements: tuple[Element, ...] = field(default=ELEMENTS, repr=False)
    # For a prediction, the sentence that it came from.
    evidence: Span | None = field(default=None, compare=False, repr=False)

    @property
    def spans(self) -> list[Span]:
        return [span for span in (self.aspect, self.opinion) if span is not None]

    @property
    def is_term(self) -> bool:
        """Whether this is an aspect or an opinion by itself, as a tagger gives them."""
        return len(self.elements) == len(self.spans) == 1


@dataclass(frozen=True, slots=True)
class Pair:
    """A clause that tells of an emotion, and the clause that gives its cause."""

    emotion: Span
    cause: Span
    confidence: float | None = None
    elements: ClassVar[tuple[Element, ...]] = PAIR_ELEMENTS

    @property
    def spans(self) -> list[Span]:
        return [self.emotion, self.cause]


@dataclass(frozen=True, slots=True)
class Review:
    """One input record. `quads` is empty for no opinion, and None if not labelled or not read."""

    text: str
    quads: list[Quad] | None = None
    row: int | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    skipped: str | None = None
    # A line of a benchmark format, which is never split into sentences.
    whole: bool = field(default=False, compare=False, repr=False)
    # Where it was read, for messages: "train.txt, line 7".
    origin: str = field(default="", compare=False, repr=False)
    # What a document of the emotion-cause task has in place of quads.
    pairs: list[Pair] | None = None

    @property
    def labels(self) -> Sequence[Quad | Pair] | None:
        return self.quads if self.pairs is None else self.pairs


def listed_terms(reviews: Iterable[Review]) -> tuple[Element, ...]:
    """The kinds of term in reviews whose labels are nothing but terms."""
    quads = [quad for review in reviews for quad in review.quads or ()]
    kinds = {quad.elements[0] for quad in quads} if all(quad.is_term for quad in quads) else ()
    return tuple(kind for kind in SPAN_ELEMENTS if kind in kinds)


def with_category(elements: tuple[Element, ...]) -> tuple[Element, ...]:
    return tuple(element for element in ELEMENTS if element in elements or element == "category")


def label_key(label: str) -> str:
    """What two spellings of one label share: `FOOD#QUALITY` and `food quality` have the same key."""
    return " ".join(unicodedata.normalize("NFKC", label).replace("#", " ").lower().split()).removesuffix(".")


@dataclass(frozen=True, slots=True)
class Schema:
    """The elements that a task has, and its labels as the user spelled them."""

    elements: tuple[Element, ...] = ELEMENTS
    categories: tuple[str, ...] = ()
    sentiments: tuple[str, ...] = ()
    # Aspects and opinions are listed one by one, with nothing to say which belong together.
    unlinked: bool = False

    @property
    def has_quads(self) -> bool:
        """Whether a record's labels all have the same elements of a quad, as templates and tables need."""
        return not self.unlinked and self.elements != PAIR_ELEMENTS

    @classmethod
    def of_any(cls, reviews: Sequence[Review]) -> Self:
        """`of`, for labels that may also be pairs of clauses or unlinked terms."""
        if any(review.pairs is not None for review in reviews):
            return cls(PAIR_ELEMENTS)
        if listed_terms(reviews) == SPAN_ELEMENTS:
            return cls(SPAN_ELEMENTS, unlinked=True)
        return cls.of(reviews)

    @classmethod
    def of(cls, reviews: Iterable[Review]) -> Self:
        """Collect the schema of labelled reviews. The first spelling of a label stands for the others."""
        elements: tuple[Element, ...] | None = None
        categories: dict[str, str] = {}
        sentiments: dict[str, str] = {}
        for review in reviews:
            for quad in review.quads or ():
                elements = elements or quad.elements
                if quad.elements != elements:
                    raise QuadgenError(
                        f"{review.origin or repr(review.text)}: a quad has {', '.join(quad.elements)}, but "
                        f"earlier ones have {', '.join(elements)}. Give every quad the same elements, "
                        "with null for an implicit aspect or opinion."
                    )
                for label, seen in ((quad.category, categories), (quad.sentiment, sentiments)):
                    if label is not None:
                        seen.setdefault(label_key(label), label)
        return cls(
            elements or ELEMENTS, tuple(sorted(categories.values())), tuple(sorted(sentiments.values()))
        )
