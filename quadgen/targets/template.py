"""A template as its TOML file declares it."""

import re
from itertools import permutations
from pathlib import Path
from typing import Literal, NamedTuple, Self, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from quadgen import resources
from quadgen.errors import QuadgenError, invalid
from quadgen.quads import ELEMENTS, Element

_SLOT = re.compile(r"\{(\w+)\}")


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Implicit(Declaration):
    aspect: str = "it"
    opinion: str = "NULL"


class Verdict(Declaration):
    keep: str
    drop: str


class Part(NamedTuple):
    """A piece of the pattern that moves, or is left out, together with its slot."""

    before: str
    slot: Element | None = None
    after: str = ""


class Template(Declaration):
    name: str
    pattern: tuple[str, ...]
    separator: str = ""
    prefix: str = ""
    suffix: str = ""
    empty: str = "none"
    implicit: Implicit = Implicit()
    sentiments: dict[str, str] = Field(default_factory=dict)
    categories: dict[str, str] = Field(default_factory=dict)
    category_style: Literal["plain", "natural", "short"] = "plain"
    quad_order: Literal["given", "position"] = "given"
    reorderable: bool = False
    verdict: Verdict | None = None

    @classmethod
    def load(cls, name_or_file: str | Path) -> Self:
        declared = resources.read_declaration(name_or_file, resources.TEMPLATES)
        try:
            return cls.model_validate({"name": Path(name_or_file).stem} | declared)
        except ValidationError as error:
            raise invalid(f"The template {name_or_file}", error) from error

    @field_validator("pattern", mode="before")
    @classmethod
    def _cut_after_each_slot(cls, pattern: object) -> object:
        return (
            [part for part in re.split(r"(?<=\})", pattern) if part] if isinstance(pattern, str) else pattern
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        slots = _SLOT.findall(" ".join(self.pattern))
        words = [self.empty, self.implicit.aspect, self.implicit.opinion]
        words += [*self.sentiments.values(), *self.categories.values()]
        words += [self.verdict.keep, self.verdict.drop] if self.verdict else []
        faults = {
            "the pattern's slots must be among {aspect}, {category}, {opinion} and {sentiment}, each at most "
            "once": not slots or not set(slots) <= set(ELEMENTS) or len(set(slots)) < len(slots),
            "a part of the pattern may hold one slot only": any(
                len(_SLOT.findall(p)) > 1 for p in self.pattern
            ),
            "in a reorderable pattern every part needs a slot": self.reorderable
            and len(slots) != len(self.pattern),
            "give a separator, to stand between quads": not self.separator.strip() and not self.verdict,
            "no wording may be blank": not all(word.strip() for word in words),
        }
        if any(faults.values()):
            raise ValueError("; ".join(fault for fault, found in faults.items() if found))
        return self

    def parts(self, order: str) -> list[Part]:
        """The pattern for the elements that `order` names by their initials, such as `AOS`."""
        parts = [Part(*cast("tuple[str, Element, str]", _SLOT.split(part))) for part in self.pattern]
        kept = [part for part in parts if part.slot is None or initial(part.slot) in order]
        return (
            sorted(kept, key=lambda part: order.index(initial(part.slot or ""))) if self.reorderable else kept
        )

    def orders(self, elements: tuple[Element, ...]) -> list[str]:
        """The orders in which this template can write a task's elements, its own first."""
        slots = [slot for slot in _SLOT.findall(" ".join(self.pattern)) if slot in elements]
        if not slots:
            raise QuadgenError(f"The template {self.name} has no slot for {' or '.join(elements)}. Add one.")
        own = "".join(map(initial, slots))
        return ["".join(order) for order in permutations(own)] if self.reorderable else [own]


def initial(element: str) -> str:
    return element[:1].upper()
