"""What annotation tools share: a quad is two labelled regions of the text, joined by a relation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from quadgen.formats.corpora.benchmark import CODES, SENTIMENTS
from quadgen.formats.tables.columns import element_named, key
from quadgen.quads import ELEMENTS, Element, Quad, Span

# The span of each of a quad's two regions, and the label that it carries.
SIDES: dict[Element, Element] = {"aspect": "category", "opinion": "sentiment"}
_NEEDED = (
    "A quad needs a region labelled Aspect or with its category, linked to one labelled Opinion or with its "
    'sentiment. Choices on a region must be named "category" and "sentiment"'
)
Link = tuple[Any, Any, Sequence[str]]  # the ids of its two regions, and its own labels


@dataclass
class Region:
    words: str = ""
    span: Span | None = None  # None for an implicit term
    side: Element | None = None
    labels: dict[Element, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)  # choices that may or may not be its category
    controls: set[Element | None] = field(default_factory=set)

    def mark(self, label: str, control: str = "") -> None:
        """Take the label with which the region was drawn."""
        self.controls.add(element := element_named(control))
        if element not in SIDES.values():
            if (side := element_named(label)) in SIDES:
                self.side = side
                return
            element = "sentiment" if element == "opinion" or _is_sentiment(label) else "category"
        self.side = self.side or ("aspect" if element == "category" else "opinion")
        if key(label) != self.side:  # a task without this element has the side's name as its one label
            self._set(element, label)

    def choose(self, label: str, control: str) -> None:
        """Take a choice that was made for the region."""
        self.controls.add(element := element_named(control))
        if element == "category":
            self._set(element, label)
        elif element == "sentiment" or _is_sentiment(label):
            self._set("sentiment", label)
        else:
            self.unknown.append(f"{control}: {label}")

    def _set(self, element: Any, label: str) -> None:
        if self.labels.setdefault(element, label) != label:
            raise ValueError(
                f"a region has several labels at once ({self.labels[element]}, {label}). {_NEEDED}"
            )


def _is_sentiment(label: str) -> bool:
    return key(label) in SENTIMENTS or key(label).upper() in CODES


def quads_of(
    regions: Mapping[Any, Region], links: Sequence[Link], elements: tuple[Element, ...] | None = None
) -> list[Quad]:
    """Raises ValueError for what is not quads. Without `elements`, a quad has those that were labelled."""
    if not links and len(regions) == 2:
        first, second = regions
        links = [(first, second, ())]  # with one aspect and one opinion, the link goes without saying
    linked = {name for link in links for name in link[:2]}
    for name, region in regions.items():
        if name not in linked:
            raise ValueError(f"the region {region.words!r} is not linked to another by a relation")
    quads = []
    for first, second, labels in links:
        aspect, opinion = sorted((regions[first], regions[second]), key=lambda region: region.side or "")
        both = f"{aspect.words!r} and {opinion.words!r}"
        if (aspect.side, opinion.side) != tuple(SIDES):
            raise ValueError(f"{both} are not an aspect and an opinion. {_NEEDED}")
        unknown = aspect.unknown + opinion.unknown
        if unknown and "category" not in aspect.controls | opinion.controls:
            raise ValueError(f"{both} have the choice {unknown[0]!r}, which is no part of a quad. {_NEEDED}")
        values: dict[Any, Any] = {"aspect": aspect.span, "opinion": opinion.span}
        if on_relation := next(filter(_is_sentiment, labels), None):
            values["sentiment"] = on_relation
        values |= aspect.labels | opinion.labels
        if missing := [element for element in elements or () if element not in values]:
            raise ValueError(f"{both} have no {missing[0]}")
        kept = elements or tuple(element for element in ELEMENTS if element in values)
        quads.append(Quad(**{element: values[element] for element in kept}, elements=kept))
    return quads
