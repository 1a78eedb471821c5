"""What the user asks of a prediction, checked once for the command line and for Python."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from quadgen.errors import QuadgenError
from quadgen.quads import label_key

OTHER = "other"
MAX_BEAMS = 100
MAX_CATEGORIES = 1000
_DECORATION = re.compile(r"^(?:[ *•`-]|\d+[.)] )+|\*\*")
_NAME_COLUMN = re.compile(r"name|category(?:[ _]name)?", re.IGNORECASE)


class Category(NamedTuple):
    name: str
    description: str = ""


Categories = Iterable[str | Category] | Mapping[str, str]


@dataclass(frozen=True)
class PredictOptions:
    beams: int | None = None  # None: the model's own
    split: bool = True
    min_confidence: float = 0.0
    domain: str | None = None
    categories: tuple[Category, ...] | None = None

    def __post_init__(self) -> None:
        beams, least = self.beams, self.min_confidence
        if beams is not None and not (isinstance(beams, Integral) and 1 <= beams <= MAX_BEAMS):
            raise QuadgenError(f"beams must be a whole number from 1 to {MAX_BEAMS}, not {beams!r}.")
        if not (isinstance(least, Real) and 0 <= least <= 1):
            raise QuadgenError(f"The least confidence is between 0 and 1, such as 0.5, not {least!r}.")
        if not isinstance(self.split, bool):
            raise QuadgenError(f"split is True or False, not {self.split!r}.")
        if not isinstance(self.domain, str | None):
            raise QuadgenError(f'domain is one name, such as "hotel", not {self.domain!r}.')
        if self.domain is not None and self.categories is not None:
            raise QuadgenError("A domain is a list of categories too. Give a domain or categories, not both.")

    def as_flags(self) -> dict[str, Any]:
        """For a journal, which must say what a resumed run has changed."""
        return {
            "--beams": self.beams or "not given",
            "--no-split": "not given" if self.split else "given",
            "--min-confidence": self.min_confidence,
            "--domain": self.domain or "not given",
            "the list of categories": [list(category) for category in self.categories or ()],
        }


def category_list(categories: Categories) -> tuple[Category, ...]:
    """From names, each perhaps "name: description", or from a mapping of names to descriptions."""
    if isinstance(categories, str | bytes) or not isinstance(categories, Iterable):
        raise QuadgenError(f'categories is a list of names, such as ["price", "set-up"], not {categories!r}.')
    entries: Iterable[Any] = categories.items() if isinstance(categories, Mapping) else categories
    found: dict[str, Category] = {}
    for entry in entries:
        parts = entry.split(":", 1) if isinstance(entry, str) else entry
        if not (
            isinstance(parts, list | tuple) and 0 < len(parts) < 3 and all(isinstance(p, str) for p in parts)
        ):
            raise QuadgenError(f"The category {entry!r} is not text.")
        category = Category(*map(str.strip, parts))
        if not category.name:
            raise QuadgenError(f'The category {entry!r} has no name. Write "name" or "name: description".')
        if found.setdefault(label_key(category.name), category).description != category.description:
            raise QuadgenError(
                f"The category {category.name!r} is given twice. What follows a colon is a description, "
                "so give each its own name."
            )
    if not 0 < len(found) <= MAX_CATEGORIES:
        raise QuadgenError(f"Give from 1 to {MAX_CATEGORIES:,} categories, not {len(found):,}.")
    return tuple(found.values())


def with_other(categories: tuple[Category, ...]) -> tuple[Category, ...]:
    has_it = any(label_key(category.name) == OTHER for category in categories)
    return categories if has_it else (*categories, Category(OTHER))


def read_categories(path: Path) -> tuple[Category, ...]:
    """A name a line, or a spreadsheet's names and descriptions. Bullets and a header are passed over."""
    try:
        rows = _rows(path)
        for number, cells in enumerate(rows):
            names = [index for index, cell in enumerate(cells) if _NAME_COLUMN.fullmatch(cell)]
            keys = [cell.lower() for cell in cells]
            if names and "description" in keys:
                wanted = names[0], keys.index("description")
                rows = [[": ".join("".join(row[i : i + 1]) for i in wanted)] for row in rows[number + 1 :]]
                break
        lines = [": ".join(filter(None, cells)) for cells in rows]
        has_heading = bool(lines) and lines[0].lower().rstrip(":") in ("category", "categories")
        return category_list(lines[has_heading:])
    except UnicodeDecodeError as error:
        raise QuadgenError(f"{path} is not text in UTF-8. Save it so, with a name a line.") from error
    except csv.Error as error:
        raise QuadgenError(f"{path} is not a well-formed table ({error}). Check its quote marks.") from error
    except QuadgenError as error:
        raise QuadgenError(f"{path}: {error}") from error


def _rows(path: Path) -> list[list[str]]:
    """The cells of each line that has any. Outside a CSV file, a comma is part of the words."""
    text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    separators = "[,;\t]" if path.suffix.lower() == ".csv" else "\t"
    if found := re.search(separators, re.sub(r'"[^"]*"', "", text)):
        rows = list(csv.reader(io.StringIO(text), delimiter=found[0], skipinitialspace=True, strict=True))
    else:
        rows = [[re.sub(r'^"(.*)"$', r"\1", line.strip())] for line in text.splitlines()]
    tidied = ([_DECORATION.sub("", " ".join(cell.split())).strip(" ,;") for cell in row] for row in rows)
    return list(filter(any, tidied))
