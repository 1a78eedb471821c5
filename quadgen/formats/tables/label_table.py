"""Labels in a table of one row a quad: as quadgen writes it, and as people make and correct it."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import dropwhile, groupby, takewhile
from typing import Any, NamedTuple

from quadgen.errors import QuadgenError
from quadgen.formats.records import evidence_of, is_placeholder, span_of
from quadgen.formats.source import BadRow, ReadOptions, Row
from quadgen.formats.spool import temporary_spool
from quadgen.formats.tables import columns
from quadgen.formats.tables.columns import NO_OPINION, Fields, Sample, is_blank, text_of
from quadgen.quads import ELEMENTS, SPAN_ELEMENTS, Element, Quad, Review

logger = logging.getLogger(__name__)

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def recognises(names: Sequence[str], sample: Sample, options: ReadOptions) -> bool:
    """`Category` and `Sentiment` are common in a plain export, whose rows must each stay a review."""
    if columns.is_whole_own_table(names) or (columns.is_own_table(names) and options.labels != "ignored"):
        return True
    found = {element: name for element, name in _meanings(names).items() if element in ELEMENTS}
    if len(found) < 2 or not set(options.columns).isdisjoint(found.values()):
        return False
    if options.labels == "required" or set(map(columns.key, names)) == {"text", *found}:
        return True
    if spans := [found[element] for element in SPAN_ELEMENTS if element in found]:
        others = [name for name in names if name not in found.values()]
        if any(_share_within(span, text, sample) > 0.5 for span in spans for text in others):
            return True
    # Failing that, the labels must be whole: each row has both a category and a sentiment, or neither.
    labels = [name for name in found.values() if name not in spans]
    is_whole = all(len({is_blank(cells.get(name)) for name in labels}) < 2 for cells in sample)
    return options.labels == "optional" and is_whole


def could_be_export(names: Sequence[str]) -> bool:
    """Whether one row with half its labels, however far down, would show that these are not labels."""
    return set(ELEMENTS) & _meanings(names).keys() == {"category", "sentiment"} and not columns.is_own_table(
        names
    )


def _share_within(part: str, whole: str, sample: Sample) -> float:
    """How often a column's words, where it has any, are a piece of another column."""
    pairs = [
        (text_of(cells.get(part)).strip().lower(), text_of(cells.get(whole)).lower()) for cells in sample
    ]
    inside = [words in text for words, text in pairs if len(words) > 1 and not is_placeholder(words)]
    return sum(inside) / len(inside) if inside else 0


def review_column(names: Sequence[str], sample: Sample) -> str | None:
    """The column that holds the labelled words, or failing that, the one that looks like reviews."""
    if "text" in names and columns.is_own_table(names):
        return "text"
    meanings = _meanings(names)
    spans = [meanings[element] for element in SPAN_ELEMENTS if element in meanings]
    others = [name for name in names if name not in meanings.values()]
    hits = {name: sum(_share_within(span, name, sample) for span in spans) for name in others}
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
    from_row = dropwhile(lambda name: columns.key(name) != "row", names)
    meanings.pop("evidence", None)
    for name in takewhile(lambda name: columns.key(name) != "skipped", from_row) if own else ():
        if columns.key(name) == "evidence":
            meanings["evidence"] = name
    for name in () if own else names:
        if element := columns.element_named(name):
            meanings.setdefault(element, name)
    return meanings


def _refuse_doubtful(sample: Sample, meanings: Mapping[str, str], texts: Sequence[str], source: str) -> None:
    """A column of labels that went unread would be trained on as if it said nothing."""
    names = [name for name in columns.names_in(sample) if name not in (*texts, *meanings.values())]
    others = {columns.key(name): name for name in names}
    for element in ELEMENTS:
        if element in meanings:
            twins = [name for name in names if columns.element_named(name) == element]
            cause = f'"{meanings[element]}" and {columns.listed(twins)} could each be the {element}'
        else:
            twins = [others[key] for key in get_close_matches(element, others, cutoff=0.75)]
            twins += [name for key, name in others.items() if key.startswith(f"{element} ")]
            if element in SPAN_ELEMENTS:
                wordy = [name for name in names if any(map(str.isalpha, text_of(sample[0].get(name))))]
                twins += [name for name in wordy if _share_within(name, texts[0], sample) > 0.9]
            cause = f'there is no column "{element}", but there is {columns.listed(dict.fromkeys(twins))}'
        if twins:
            raise QuadgenError(f"{source}: {cause}. Name the right column {element}, and no other like it.")


class _Part(NamedTuple):
    """One row: a review with at most one quad, and its labels as they were typed."""

    review: Review
    labels: tuple[str, ...] = ()


def read(
    rows: Iterable[Row | BadRow], sample: Sample, texts: Sequence[str], source: str, with_labels: bool
) -> Iterator[Review]:
    """Without labels, the rows make the same reviews, and a slip in a label stops nothing."""
    names = columns.names_in(sample)
    meanings = _meanings(names)
    if not with_labels:
        logger.info("%s has a row for each quad. Each review is read once, without its labels.", source)
    elif not columns.is_own_table(names):
        _refuse_doubtful(sample, meanings, texts, source)
    with temporary_spool() as spool:
        labels: set[str] = set()
        in_order, previous = True, None
        for row in rows:
            if isinstance(row, BadRow):
                part, previous = _Part(row.review), None
            else:
                part = _part(*row, meanings, texts, previous, with_labels)
            review = part.review
            spool.append(part)
            labels.update(element for quad in review.quads or () for element in quad.elements)
            in_order &= review.row is not None and (previous is None or _follows(review, previous))
            if previous and review.row is not None:
                _refuse_different_texts(review, previous)
            previous = review
        # A category or sentiment column that is blank throughout is not part of the task.
        elements = tuple(element for element in ELEMENTS if element in labels)
        runs = ([part.review for part in run] for _, run in groupby(spool, lambda part: part.review.row))
        has_spans = any(element in meanings for element in SPAN_ELEMENTS)
        for parts in runs if in_order else _gather(list(spool), has_spans):
            yield _joined(parts, elements)


def _refuse_different_texts(part: Review, previous: Review) -> None:
    is_same_row = part.row == previous.row and part.text != previous.text and part.fields == previous.fields
    if is_same_row and _letters(part.text) != _letters(previous.text):
        raise QuadgenError(
            f"{part.origin}: the review differs from the one above, which has the same row number. "
            "Make the two texts the same, or clear the number if this is another review."
        )


def _letters(text: str) -> str:
    """What stays the same when a text is pasted again with other spaces, quote marks or accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES)
    return "".join(text.split())


def _follows(part: Review, previous: Review) -> bool:
    return (part.row or 0) > (previous.row or 0) or (part.row, part.text) == (previous.row, previous.text)


def _part(
    cells: Mapping[str, Any],
    origin: str,
    meanings: Mapping[str, str],
    texts: Sequence[str],
    previous: Review | None,
    with_labels: bool,
) -> _Part:
    own = {meaning: text_of(cells.get(name)) for meaning, name in meanings.items()}
    text, fields = columns.review_text(cells, texts, origin), Fields.beside(texts, cells)
    for name in meanings.values():
        fields.pop(name, None)
    if "row" in own:
        fields.restore_names("evidence" in own)
    row = columns.whole_number(own.get("row"))
    labels = tuple(own[element].strip() for element in ELEMENTS if element in own)
    if not any(labels):
        return _Part(Review(text, None, row, fields, own.get("skipped", "").strip() or None, origin=origin))
    # People write a review once, or merge its cells, and list its quads below.
    if is_blank(text) and previous and row in (None, previous.row) and not _disagree(fields, previous.fields):
        text, row = previous.text, previous.row
    quads = _quads(own, text, origin) if with_labels else None
    if quads and is_blank(text) and (row is None or quads[0].spans):
        raise QuadgenError(f'{origin}: the row has labels but no review. Fill in "{texts[0]}".')
    return _Part(Review(text, quads, row, fields, origin=origin), labels)


def _disagree(fields: Mapping[str, Any], others: Mapping[str, Any]) -> bool:
    """Whether both fill in a column, and differently. A note on one row does not part it from another."""
    return any(
        cell != others.get(name) and not is_blank(cell) and not is_blank(others.get(name))
        for name, cell in fields.items()
    )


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
    confidence = columns.number(own.get("confidence"))
    evidence = evidence_of(own.get("evidence", ""), text, values)
    return [Quad(**values, confidence=confidence, elements=tuple(values), evidence=evidence)]


@dataclass
class _Group:
    """The rows of one review so far."""

    parts: list[Review] = field(default_factory=list)
    fields_by_labels: dict[tuple[str, ...], Mapping[str, Any]] = field(default_factory=dict)

    def is_another_review(self, part: _Part, has_spans: bool) -> bool:
        """Two people may write the same words. Without spans, any other id or date tells them apart."""
        earlier = self.fields_by_labels.get(part.labels)
        if has_spans:
            return earlier is not None and earlier != part.review.fields
        return earlier is not None or any(_disagree(part.review.fields, p.fields) for p in self.parts[:1])


def _gather(parts: Sequence[_Part], has_spans: bool) -> list[list[Review]]:
    """Bring each review's rows together, however the table was sorted."""
    groups: list[list[Review]] = []
    texts = [_letters(part.review.text) for part in parts]
    numbers = [part.review.row for part in parts]
    numbered = {key: _Group() for key in zip(numbers, texts, strict=True) if key[0] is not None}
    # A row that someone has added has no number, and joins the review with its text: the one above, if any.
    latest = {text: group for (_, text), group in reversed(numbered.items())}
    for part, number, text in zip(parts, numbers, texts, strict=True):
        group = latest.get(text) if number is None else numbered[number, text]
        if group is None or (number is None and (not text or group.is_another_review(part, has_spans))):
            group = _Group()
        if not group.parts:
            groups.append(group.parts)
        group.parts.append(part.review)
        group.fields_by_labels.setdefault(part.labels, part.review.fields)
        latest[text] = group
    groups = [sorted(group, key=lambda part: part.row is None) for group in groups]
    return sorted(groups, key=lambda group: (group[0].row is None, group[0].row or 0))


def _joined(parts: Sequence[Review], elements: tuple[Element, ...]) -> Review:
    first = parts[0]
    if isinstance(first.fields, dict) and any(part.fields != first.fields for part in parts):
        for name in columns.names_in(part.fields for part in parts):  # such as a note on each row
            cells = {text_of(cell): cell for part in parts if not is_blank(cell := part.fields.get(name))}
            if cells:
                first.fields[name] = "; ".join(cells) if len(cells) > 1 else cells.popitem()[1]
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
