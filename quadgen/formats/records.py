"""quadgen's own record: a review and its quads, or a document and its pairs, as a JSON object."""

import re
from collections.abc import Mapping
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.json_text import plain
from quadgen.formats.tables.columns import number, whole_number
from quadgen.quads import ELEMENTS, PAIR_ELEMENTS, SPAN_ELEMENTS, Pair, Quad, Review, Span
from quadgen.spans import with_offsets
from quadgen.text import View

_KEYS = ("row", "text", "fields", "quads", "skipped")
_QUAD = '{"aspect": "soup", "category": "food quality", "opinion": "cold", "sentiment": "negative"}'
_PAIR = '{"emotion": "she was glad", "cause": "the rain had stopped"}'


def to_record(review: Review) -> dict[str, Any]:
    record: dict[str, Any] = {} if review.row is None else {"row": review.row}
    record["text"] = review.text
    record["fields"] = plain(review.fields)
    labels = None if review.labels is None else [_label_record(label) for label in review.labels]
    record["quads" if review.pairs is None else "pairs"] = labels
    if review.skipped is not None:
        record["skipped"] = review.skipped
    return record


def _label_record(label: Quad | Pair) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for element in label.elements:
        value = getattr(label, element)
        record[element] = _span_record(value) if isinstance(value, Span) else value
    if label.confidence is not None:
        record["confidence"] = label.confidence
    if isinstance(label, Quad) and label.evidence:
        record["evidence"] = _span_record(label.evidence)
    return record


def _span_record(span: Span) -> dict[str, Any]:
    if span.start is None:
        return {"text": span.text}
    return {"text": span.text, "start": span.start, "end": span.end}


def from_record(record: Mapping[str, Any], origin: str = "") -> Review:
    """Read a record. Keys that are not quadgen's own join `fields`."""
    try:
        return _review(record, origin)
    except ValueError as error:
        raise QuadgenError(f"{origin or 'A record'}: {error}") from error


def _review(record: Mapping[str, Any], origin: str) -> Review:
    if not isinstance(record, Mapping) or not isinstance(record.get("text"), str):
        raise ValueError('there is no "text". Write each record as {"text": "...", "quads": [...]}.')
    text, quads, row, skipped = (record.get(key) for key in ("text", "quads", "row", "skipped"))
    assert isinstance(text, str)
    if not isinstance(quads, list | None):
        raise ValueError(f'"quads" is {quads!r:.60}. Make it a list, [] for no opinion, or null.')
    fields = {key: value for key, value in record.items() if key not in _KEYS}
    if isinstance(record.get("fields"), Mapping):
        fields |= record["fields"]
    elif record.get("fields") is not None:
        fields["fields"] = record["fields"]
    if row is not None and (row := whole_number(row)) is None:
        fields["row"] = record["row"]
    if has_pairs(record):
        pairs = [_pair(pair, text) for pair in fields.pop("pairs")]
        return Review(text, None, row, fields, origin=origin, pairs=pairs)
    quads = None if quads is None or (skipped and not quads) else [_quad(quad, text) for quad in quads]
    # A review that someone has since labelled is no longer skipped.
    return Review(text, quads, row, fields, str(skipped) if skipped and not quads else None, origin=origin)


def _quad(record: Any, text: str) -> Quad:
    if not isinstance(record, Mapping):
        raise ValueError(f"the quad {record!r:.60} is not an object. Write it as {_QUAD}.")
    record = {key.strip().lower(): value for key, value in record.items()}
    values: dict[Any, Any] = {}
    for element in ELEMENTS:
        if element in SPAN_ELEMENTS and element in record:
            values[element] = _span(record[element], text)
        elif (label := record.get(element)) is not None:
            if not isinstance(label, str | int) or not str(label).strip():
                raise ValueError(f"the {element} is {label!r:.60}. Give a label in quotes, as in {_QUAD}.")
            values[element] = str(label).strip()
    unknown = record.keys() - {*ELEMENTS, "confidence", "evidence"}
    # Beside a missing element, an unknown key is likely to be that element under another name.
    if not values or (unknown and not record.keys() >= {*ELEMENTS}):
        raise ValueError(f"a quad has the keys {', '.join(record) or '{}'}. Write it as {_QUAD}.")
    match record.get("evidence"):
        case {"text": str(sentence)} as given:
            evidence = evidence_of(sentence, text, values, whole_number(given.get("start")))
        case str(sentence):
            evidence = evidence_of(sentence, text, values)
        case _:
            evidence = None
    confidence = number(record.get("confidence"))
    return Quad(**values, confidence=confidence, elements=tuple(values), evidence=evidence)


def evidence_of(sentence: str, text: str, quad: Mapping[str, Any], start: int | None = None) -> Span | None:
    """A quad's sentence. A table holds only its words, so it is looked for round the quad's spans."""
    if not sentence.strip():
        return None
    if start is None or start < 0 or not text.startswith(sentence, start):
        reach = max((span.end or 0 for span in quad.values() if isinstance(span, Span)), default=0)
        start = text.find(sentence, max(0, reach - len(sentence)))
    return Span(sentence) if start < 0 else Span(sentence, start, start + len(sentence))


def is_record(cells: Mapping[str, Any]) -> bool:
    if has_pairs(cells):
        return bool(cells["pairs"]) or "fields" in cells  # an empty list alone could be anybody's
    return isinstance(cells.get("quads", ""), list | None)


def has_pairs(record: Mapping[str, Any]) -> bool:
    """Whether this is a record of pairs, and not one with a user's own column of that name."""
    pairs = record.get("pairs")
    if "quads" in record or not isinstance(pairs, list):
        return False
    return not pairs or (
        isinstance(pairs[0], Mapping) and any(key.strip().lower() in PAIR_ELEMENTS for key in pairs[0])
    )


def _pair(record: Any, text: str) -> Pair:
    values = {key.strip().lower(): v for key, v in record.items()} if isinstance(record, Mapping) else {}
    emotion, cause = (_span(values.get(element), text) for element in PAIR_ELEMENTS)
    if emotion is None or cause is None:
        raise ValueError(f"the pair {record!r:.60} lacks an emotion or a cause. Write it as {_PAIR}.")
    return Pair(emotion, cause, number(values.get("confidence")))


def _span(value: Any, text: str) -> Span | None:
    if value is None:
        return None
    if isinstance(value, str):
        return span_of(value, text)
    if isinstance(value, Mapping) and isinstance(value.get("text"), str):
        return span_of(value["text"], text, value.get("start"), value.get("end"))
    raise ValueError(
        f'the span {value!r:.60} has no text. Write it as "soup", as '
        '{"text": "soup", "start": 4, "end": 8}, or as null if it is implicit.'
    )


def span_of(words: str, text: str, start: Any = None, end: Any = None) -> Span | None:
    """A span with its offsets if they hold. People correct the words and leave the offsets, so words win."""
    start, end = whole_number(start), whole_number(end)
    if start is not None and start >= 0 and end == start + len(words) and text.startswith(words, start):
        return Span(words, start, end)
    words = words.strip()
    if is_placeholder(words) and not (words[:1].isalpha() and re.search(rf"\b{words}\b", text)):
        return None
    return Span(words)


def placed(quad: Quad, review: Review) -> tuple[Span | None, Span | None]:
    """The quad's aspect and opinion with offsets, for the formats that need them."""
    spans = quad.aspect, quad.opinion
    if all(span.start is not None for span in quad.spans):
        return spans
    found = with_offsets(View.of(review.text), *spans)
    for span, place in zip(spans, found, strict=True):
        if span and not place:
            raise QuadgenError(
                f"{review.origin}: {span.text!r} is not in the review as whole words, and this format "
                "needs its place. Correct the label; `quadgen data check --all` lists all such spans."
            )
    return found


def is_placeholder(words: str) -> bool:
    """Whether this is one of the things that people and programs write for "nothing"."""
    return words.lower() in ("", "-", "–", "—", "null", "none", "implicit", "(implicit)", "n/a", "na", "nan")
