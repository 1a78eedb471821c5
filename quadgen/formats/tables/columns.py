"""What a table's columns mean: which holds the reviews, and which the labels."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.quads import ELEMENTS, SPAN_ELEMENTS, Element

Sample = Sequence[Mapping[str, Any]]
SAMPLE_ROWS = 200  # how many of the first rows are looked at to tell the columns apart

OFFSETS = tuple(f"{element}_{edge}" for element in SPAN_ELEMENTS for edge in ("start", "end"))
OWN = ("row", *ELEMENTS, "confidence", "evidence", *OFFSETS, "skipped")
NO_OPINION = "none"
RENAMED = "input_"  # goes before the name of a user's column that clashes with one of quadgen's

_TEXT_NAME = re.compile(
    r"(?:(?:customer|user|guest|full|raw|product|original|your) ?)*"
    r"(?:(?:review|text|comment|feedback|body|content|sentence|message|verbatim)s? ?)+"
)
_LABEL_NAMES: dict[Element, re.Pattern[str]] = {
    "aspect": re.compile(r"(?:aspect|opinion target|target)(?: ?term)?s?"),
    "category": re.compile(r"(?:aspect ?)?categor(?:y|ies)"),
    "opinion": re.compile(r"opinions?|(?:opinion|sentiment) ?(?:term|word|phrase|expression)s?"),
    "sentiment": re.compile(r"sentiments?|(?:sentiment ?)?polarity"),
}
_PARTS = re.compile(r"(?:review ?)?(?:title|headline|summary)")
_SIDES = frozenset({"pros", "cons", "likes", "dislikes", "liked", "disliked", "positive", "negative"})
_RATING = re.compile(r"(?:out of|of|stars?|n/?a|[\W\d_])*", re.IGNORECASE)
# Scripts without spaces count a word a character.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|(?<!\S)\S*[^\W\d]\S*")
_PROSE_WORDS = 3


class Fields(dict[str, Any]):
    """A row's other columns. They remember the review column and any types, for a table to put back."""

    text_column = "text"
    text_position = 0
    arrow_schema: bytes | None = None  # serialised, as fields are pickled and pyarrow is slow to import

    @classmethod
    def beside(cls, text_columns: Sequence[str], cells: Mapping[str, Any]) -> "Fields":
        """Columns that were joined stay, as the review alone does not say where each ends."""
        fields = cls(cells)
        if len(text_columns) == 1:
            fields.text_column = name = text_columns[0]
            fields.text_position = list(cells).index(name) if name in cells else 0
            fields.pop(name, None)
        return fields

    def restore_names(self, has_evidence: bool) -> None:
        """Undo `renamed`. A table without quadgen's `evidence` did not rename the user's."""
        items = [
            (name.removeprefix(RENAMED), cell)
            if clashes(name) and (has_evidence or not key(name).endswith("evidence"))
            else (name, cell)
            for name, cell in self.items()
        ]
        self.clear()
        self.update(items)


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What the spellings of a column name share: `reviewText` and `Review_Text ` are `review text`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def text_of(cell: Any) -> str:
    return "" if cell is None or cell != cell else str(cell)  # only NaN differs from itself


def review_text(cells: Mapping[str, Any], names: Sequence[str], origin: str) -> str:
    """One column as it is, or several with a blank line between them, which ends a sentence."""
    parts = []
    for name in names:
        if isinstance(cell := cells.get(name), list | dict):
            raise QuadgenError(f'{origin}: "{name}" holds {cell!r:.60}. Give each review as one string.')
        try:
            parts.append(cell.decode() if isinstance(cell, bytes) else text_of(cell))
        except UnicodeError as error:
            raise QuadgenError(f'{origin}: "{name}" holds bytes that are not UTF-8. Export text.') from error
    return parts[0] if len(parts) == 1 else "\n\n".join(filter(None, map(str.strip, parts)))


def is_blank(cell: Any) -> bool:
    return not (cell if type(cell) is str else text_of(cell)).strip()


def number(cell: Any) -> float | None:
    """A spreadsheet may have saved it again as text, with a decimal comma or a percent sign."""
    text = text_of(cell).strip()
    try:
        value = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def whole_number(cell: Any) -> int | None:
    if cell is None or type(cell) is int:
        return cell
    value = number(cell)
    return int(value) if value is not None and value.is_integer() else None


def names_text(name: str) -> bool:
    return len(name) < 40 and bool(_TEXT_NAME.fullmatch(key(name)))


def is_part_of_review(name: str) -> bool:
    return bool(_PARTS.fullmatch(key(name))) or key(name) in _SIDES


@lru_cache(maxsize=4096)
def element_named(name: str) -> Element | None:
    return next((element for element, names in _LABEL_NAMES.items() if names.fullmatch(key(name))), None)


def looks_like_name(cell: str) -> bool:
    """A few words or a survey's question, rather than a number or a sentence."""
    cell = cell.strip()
    return cell.endswith("?") or (0 < len(_WORD.findall(cell[:100])) <= 4 and not cell.endswith((".", "!")))


def is_prose(cell: str) -> bool:
    return _count_words(cell) >= _PROSE_WORDS


def is_own_table(names: Iterable[str]) -> bool:
    """Whether quadgen wrote a table with these columns, of which a person may since have deleted some."""
    keys = set(map(key, names))
    return keys >= {"row", "sentiment"} and not keys.isdisjoint({"skipped", "aspect start"})


def is_whole_own_table(names: Collection[str]) -> bool:
    """Whether it is beyond doubt. An export from another tool may well have `row` and `sentiment`."""
    return {"row", "sentiment", "confidence", "skipped"} <= set(names) and any(n in names for n in OFFSETS)


def renamed(name: str) -> str:
    return RENAMED + name if clashes(name) else name


@lru_cache(maxsize=4096)
def clashes(name: str) -> bool:
    """Whether a user's column would be taken for one of quadgen's, or for one that was renamed."""
    while name.startswith(RENAMED):
        name = name.removeprefix(RENAMED)
    return key(name).replace(" ", "_") in ("text", *OWN)


def names_in(sample: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for cells in sample for name in cells))


def printable(text: str) -> str:
    """Show as text what a terminal would obey, such as an escape code."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listed(names: Collection[str]) -> str:
    shown = [f'"{printable(name[:60])}"' for name in names][:40]
    return ", ".join(shown) + (", ..." if len(names) > len(shown) else "") or "none"


def find_column(wanted: str, names: Sequence[str], source: str) -> str:
    matches = [name for name in names if name == wanted] or [n for n in names if key(n) == key(wanted)]
    if len(matches) != 1:
        raise QuadgenError(
            f"{source} has no column {listed([wanted])}. Give --text-column one of these: {listed(names)}."
        )
    return matches[0]


def review_column(names: Sequence[str], sample: Sample) -> str | None:
    """The column of the reviews, if it is plain which it is: by its name first, then by what it holds."""
    values = {name: [cell for row in sample if not is_blank(cell := row.get(name))] for name in names}
    words = {name: fmean(map(_count_words, cells)) if cells else 0 for name, cells in values.items()}
    prose = [name for name in names if words[name] >= _PROSE_WORDS]
    # `Review` may hold the stars.
    named = [name for name in names if names_text(name) and (words[name] >= 0.5 or not values[name])]
    explicit = [name for name in named if {"text", "body"} & set(key(name).split())]
    if named_prose := [name for name in named if name in prose]:
        explicit = [name for name in explicit if name in prose or not values[name] or words[name] > 1]
        exact = [name for name in explicit if key(name) == "text"]
        chosen = _only(exact) or _only(explicit) or _only(named_prose)
        # `Review Text` is the text of a `Review`, but a bare `Text` beside one might be anything.
        reviews = [name for name in named_prose if "review" in key(name)]
        return chosen if not reviews or "review" in key(chosen or "") else None
    if explicit or not prose:
        return _only(explicit) or _only(named) or _only([name for name in names if key(name) == "text"])
    # A review in two parts must not be half read, however short one of them is.
    is_one_side = not _SIDES.isdisjoint(word for name in names for word in key(name).split())
    return None if named or is_one_side else _only(prose)


def _count_words(cell: Any) -> int:
    if not isinstance(cell, str) or (len(cell) < 30 and _RATING.fullmatch(cell)):
        return 0
    return len(_WORD.findall(cell[:200]))


def _only(names: Sequence[str]) -> str | None:
    return names[0] if len(names) == 1 else None
