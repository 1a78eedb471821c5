"""Labels in a table of one row a quad: as quadgen writes it, and as people make and correct it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import dropwhile, groupby, takewhile
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.records import is_placeholder, span_of, with_evidence
from quadgen.formats.spool import temporary_spool
from quadgen.formats.tables import columns
from quadgen.formats.tables.columns import NO_OPINION, Fields, Row, is_blank, text_of
from quadgen.quads import ELEMENTS, SPAN_ELEMENTS, Element, Quad, Review
from quadgen.text import View


def recognises(names: Sequence[str]) -> bool:
    """A lone `Category` or `Sentiment` is common in a plain export, and does not make it labelled."""
    return columns.is_own_table(names) or len(set(map(columns.element_named, names)) - {None}) > 1


def review_column(names: Sequence[str], sample: Sequence[Mapping[str, Any]]) -> str | None:
    """The column that holds the labelled words, or failing that, the one that looks like reviews."""
    if "text" in names and columns.is_own_table(names):
        return "text"
    meanings = _meanings(names)
    others = [name for name in names if name not in meanings.values()]
    hits = dict.fromkeys(others, 0)
    for cells in sample:
        spans = [text_of(cells.get(meanings.get(element, ""))).strip().lower() for element in SPAN_ELEMENTS]
        for name in others:
            text = text_of(cells.get(name)).lower()
            hits[name] += sum(len(span) > 1 and span in text for span in spans)
    likely = [name for name in others if 2 * hits[name] >= max(hits.values())]
    return likely[0] if len(likely) == 1 and hits[likely[0]] else columns.review_column(likely, sample)


def _meanings(names: Sequence[str]) -> dict[str, str]:
    """The column for each of quadgen's own names. The exact name comes before a synonym."""
    own = columns.is_own_table(names)
    meanings: dict[str, str] = {}
    for name in names:
        exact = columns.key(name).replace(" ", "_")
        if exact in (columns.OWN if own else (*ELEMENTS, *columns.OFFSETS)):
            meanings.setdefault(exact, name)
    # The user's columns stand before `row`, where an older table may have one of this name.
    own_part = takewhile(lambda name: name != "skipped", dropwhile(lambda name: name != "row", names))
    if meanings.pop("evidence", None) and "evidence" in own_part:
        meanings["evidence"] = "evidence"
    for name in () if own else names:
        if element := columns.element_named(name):
            meanings.setdefault(element, name)
    return meanings


def _refuse_doubtful(names: Sequence[str], meanings: Mapping[str, str], source: str) -> None:
    others = {columns.key(name): name for name in names if name not in meanings.values()}
    for element in ELEMENTS:
        if element in meanings:
            twins = [name for name in others.values() if columns.element_named(name) == element]
            cause = f'"{meanings[element]}" and {columns.listed(twins)} could each be the {element}'
        else:
            twins = [others[key] for key in get_close_matches(element, others, cutoff=0.75)]
            twins += [name for key, name in others.items() if key.startswith(f"{element} ")]
            cause = f'there is no column "{element}", but there is {columns.listed(set(twins))}'
        if twins:
            raise QuadgenError(f"{source}: {cause}. Name the right column {element}, and no other like it.")


def read(rows: Iterable[Row], names: Sequence[str], text_column: str, source: str) -> Iterator[Review]:
    meanings = _meanings(names)
    if not columns.is_own_table(names):
        _refuse_doubtful([name for name in names if name != text_column], meanings, source)
    sheet = _Sheet(meanings, text_column)
    with temporary_spool() as spool:
        labels: set[str] = set()
        in_order, previous = True, None
        for cells, origin in rows:
            part = sheet.part(cells, origin, previous)
            spool.append(part)
            if (
                previous
                and part.row is not None
                and (part.row, part.fields) == (previous.row, previous.fields)
            ):
                _refuse_different_texts(part, previous)
            labels.update(element for quad in part.quads or () for element in quad.elements)
            in_order &= part.row is not None and (previous is None or _follows(part, previous))
            previous = part
        # A category or sentiment column that is blank throughout is not part of the task.
        elements = tuple(element for element in ELEMENTS if element in labels)
        groups = (list(parts) for _, parts in groupby(spool, lambda part: part.row))
        for parts in groups if in_order else _gather(list(spool)):
            yield _joined(parts, elements)


def _refuse_different_texts(part: Review, previous: Review) -> None:
    if part.text != previous.text and _words(part) != _words(previous):
        raise QuadgenError(
            f"{part.origin}: the review differs from the one above, which has the same row number. "
            "Make the two texts the same, or clear the number if this is another review."
        )


def _words(part: Review) -> str:
    """What stays the same when a text is pasted again with other spaces, quote marks or accents."""
    return " ".join(View.of(part.text).words)


def _follows(part: Review, previous: Review) -> bool:
    return (part.row or 0) > (previous.row or 0) or (part.row, part.text) == (previous.row, previous.text)


@dataclass(frozen=True, slots=True)
class _Sheet:
    meanings: Mapping[str, str]
    text_column: str

    def part(self, cells: Mapping[str, Any], origin: str, previous: Review | None) -> Review:
        """One row, as a review with at most one quad."""
        own = {meaning: text_of(cells.get(name)) for meaning, name in self.meanings.items()}
        users = {name: cell for name, cell in cells.items() if name not in self.meanings.values()}
        text, fields = text_of(cells.get(self.text_column)), Fields.beside(self.text_column, users)
        if "row" in own:
            fields.restore_names("evidence" in own)
        review = Review(text, None, columns.whole_number(own.get("row")), fields, origin=origin)
        if all(is_blank(own.get(element)) for element in ELEMENTS):
            return replace(review, skipped=own.get("skipped", "").strip() or None)
        if is_blank(text) and previous and _continues(review, previous):
            review = replace(previous, skipped=None, origin=origin)
        quads = _quads(own, review.text, origin)
        if quads and is_blank(review.text) and (review.row is None or quads[0].spans):
            raise QuadgenError(f'{origin}: the row has labels but no review. Fill in "{self.text_column}".')
        return replace(review, quads=quads)


def _continues(part: Review, previous: Review) -> bool:
    """People write a review once, or merge its cells, and list its quads below."""
    same_fields = all(is_blank(cell) or cell == previous.fields.get(n) for n, cell in part.fields.items())
    return same_fields and part.row in (None, previous.row)


def _quads(own: Mapping[str, str], text: str, origin: str) -> list[Quad]:
    values: dict[Any, Any] = {}
    for element in ELEMENTS:
        if element in SPAN_ELEMENTS and element in own:
            values[element] = span_of(
                own[element], text, own.get(f"{element}_start"), own.get(f"{element}_end")
            )
        elif label := own.get(element, "").strip():
            values[element] = label
    if columns.key(values.get("sentiment", "")) == NO_OPINION:
        if any(map(values.get, SPAN_ELEMENTS)) or not is_placeholder(values.get("category", "")):
            raise QuadgenError(
                f"{origin}: the sentiment {NO_OPINION} means that there is no opinion, yet the row has other "
                "labels. Clear them, or give a sentiment."
            )
        return []
    quad = Quad(**values, confidence=columns.number(own.get("confidence")), elements=tuple(values))
    return [with_evidence(quad, own.get("evidence", ""), text)]


def _gather(parts: Sequence[Review]) -> list[list[Review]]:
    """Bring each review's rows together, however the table was sorted."""
    groups: list[list[Review]] = []
    texts = [_words(part) for part in parts]
    numbered: dict[tuple[int, str], list[Review]] = {
        (part.row, text): [] for part, text in zip(parts, texts, strict=True) if part.row is not None
    }
    # A row that someone has added has no number, and joins the review with its text: the one above, if any.
    latest = {text: group for (_, text), group in reversed(numbered.items())}
    for part, text in zip(parts, texts, strict=True):
        if part.row is not None:
            group = numbered[part.row, text]
        else:
            group = latest.get(text, [])
            # The same labels under another id or date: two people wrote the same words.
            if any(other.quads == part.quads and other.fields != part.fields for other in group):
                group = []
        if not group:
            groups.append(group)
        group.append(part)
        latest[text] = group
    groups = [sorted(group, key=lambda part: part.row is None) for group in groups]
    return sorted(groups, key=lambda group: (group[0].row is None, group[0].row or 0))


def _joined(parts: Sequence[Review], elements: tuple[Element, ...]) -> Review:
    first = parts[0]
    if all(part.quads is None for part in parts):
        return first
    quads = []
    for part in parts:
        for quad in part.quads or ():
            if quad.elements != elements:
                blank = " and ".join(element for element in elements if element not in quad.elements)
                raise QuadgenError(
                    f"{part.origin}: the {blank} is blank. Fill it in, or write only the sentiment "
                    f"{NO_OPINION} for a review with no opinion."
                )
            quads.append(quad if part.text == first.text else _without_offsets(quad))
    return replace(first, quads=quads, skipped=None)


def _without_offsets(quad: Quad) -> Quad:
    aspect, opinion = (span and replace(span, start=None, end=None) for span in (quad.aspect, quad.opinion))
    return replace(quad, aspect=aspect, opinion=opinion)
