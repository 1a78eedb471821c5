"""Label Studio: tasks to correct, their labelling config, and its full JSON export read back.

A quad is two regions joined by a relation: the aspect, labelled with the category, and the opinion, labelled
with the sentiment. Two marks below the review stand in for implicit terms.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from quadgen.errors import QuadgenError
from quadgen.formats import json_text
from quadgen.formats.placing import placed
from quadgen.formats.records import from_record
from quadgen.formats.tables.columns import Row
from quadgen.quads import ELEMENTS, Element, Quad, Review, Schema, Span, label_key

logger = logging.getLogger(__name__)

# The span of each of a quad's two regions, and the label that it carries.
_SIDES: dict[Element, Element] = {"aspect": "category", "opinion": "sentiment"}
_MARKS = {"aspect": "[no aspect word]", "opinion": "[no opinion word]"}
_COLOURS = {"positive": "#2e9e5b", "neutral": "#8a8a8a", "negative": "#d64545"}
_HELP = (
    "Mark each aspect with its category and each opinion with its sentiment, then link the two with a "
    "relation. Where the review has no word for one of them, mark the brackets below it. "
    "For a review with no opinion, submit nothing marked."
)


def write(reviews: Iterable[Review], tasks: Path, config: Path) -> None:
    """Predictions become Label Studio's predictions, which count as labels only once someone submits them."""
    reviews = list(reviews)
    schema = Schema.of(reviews)
    predicted = any(quad.confidence is not None for review in reviews for quad in review.quads or ())
    kind = "predictions" if predicted or not any(review.quads for review in reviews) else "annotations"
    usual = set(schema.sentiments) <= set(_COLOURS)
    choices = {
        "category": schema.categories or ("general",),
        "sentiment": _COLOURS if usual else schema.sentiments,
    }
    labels = {
        label: {label_key(each): each for each in choices[label]} if label in schema.elements else {"": side}
        for side, label in _SIDES.items()
    }
    json_text.write_array((_task(review, kind, schema, labels) for review in reviews), tasks)
    config.write_text(_config(labels), encoding="utf-8")


def _config(labels: Mapping[Element, Mapping[str, str]]) -> str:
    lines = ["<View>", f'  <Header value={quoteattr(_HELP)} size="5"/>']
    for name, values in labels.items():
        lines.append(f'  <Labels name="{name}" toName="review">')
        for value in values.values():
            colour = f' background="{_COLOURS[value]}"' if value in _COLOURS else ""
            lines.append(f"    <Label value={quoteattr(value)}{colour}/>")
        lines.append("  </Labels>")
    return "\n".join([*lines, '  <Text name="review" value="$shown"/>', "</View>", ""])


def _shown(text: str) -> str:
    # A browser may count a Windows line end as one character, which would shift every offset after it.
    return text.replace("\r", " ") + "\n\n" + "   ".join(_MARKS.values())


def _task(review: Review, kind: str, schema: Schema, labels: Mapping[Element, Mapping[str, str]]) -> Any:
    shown = _shown(review.text)
    data = {"text": review.text, "shown": shown, "row": review.row, "fields": json_text.plain(review.fields)}
    task: dict[str, Any] = {"data": data | {"elements": " ".join(schema.elements)}}
    if review.quads is None:
        return task
    regions: dict[tuple[Any, ...], str] = {}
    relations = []
    for quad in review.quads:
        ids = []
        for (side, label), span in zip(_SIDES.items(), placed(quad, review), strict=True):
            start = shown.rindex(_MARKS[side])
            place = (span.start, span.end) if span else (start, start + len(_MARKS[side]))
            value = labels[label][label_key(getattr(quad, label) or "")]
            ids.append(regions.setdefault((label, value, *place), f"r{len(regions)}"))
        relations.append({"type": "relation", "from_id": ids[0], "to_id": ids[1], "direction": "right"})
    results = [
        {"id": name, "type": "labels", "from_name": label, "to_name": "review"}
        | {"value": {"start": start, "end": end, "text": shown[start:end], "labels": [value]}}
        for (label, value, start, end), name in regions.items()
    ]
    entry: dict[str, Any] = {"result": [*results, *relations]}
    if kind == "predictions":
        entry["model_version"] = "quadgen"
        if confidences := [quad.confidence for quad in review.quads if quad.confidence is not None]:
            entry["score"] = min(confidences)
    return task | {kind: [entry]}


def recognises(record: Mapping[str, Any]) -> bool:
    data = record.get("data")
    return isinstance(data, dict) and ("annotations" in record or "predictions" in record or "shown" in data)


def refuse_short_export(names: Sequence[str], source: str) -> None:
    if "annotation_id" in names and "annotator" in names:
        raise QuadgenError(
            f"{source} is one of Label Studio's short exports, which leave out the relations. "
            'Export the project again as "JSON".'
        )


def read(tasks: Iterable[Row]) -> Iterator[Review]:
    repeated = 0
    for task, origin in tasks:
        origin += f" (task {task['id']})" if "id" in task else ""
        try:
            submitted = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
            repeated += len(submitted) > 1
            yield _review(task["data"], max(reversed(submitted), key=_precedence, default=None), origin)
        except (AttributeError, KeyError, TypeError) as error:
            raise QuadgenError(
                f'{origin}: not a task as Label Studio exports it ({error!r}). Export the project as "JSON".'
            ) from error
    if repeated:
        logger.info(
            "%s tasks have several annotations: taking the ground truth, or else the latest.", repeated
        )


def _precedence(annotation: Mapping[str, Any]) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), annotation.get("updated_at") or annotation.get(
        "created_at"
    ) or ""


@dataclass
class _Region:
    words: str = ""
    span: Span | None = None
    side: str | None = None
    labels: dict[str, str] = field(default_factory=dict)


def _review(data: Mapping[str, Any], annotation: Mapping[str, Any] | None, origin: str) -> Review:
    review = from_record({key: data[key] for key in data if key not in ("shown", "elements")}, origin)
    if annotation is None:
        return review
    if "shown" in data and data["shown"] != _shown(review.text):
        raise QuadgenError(
            f'{origin}: "text" is no longer the review in "shown", which was labelled. Restore it.'
        )
    elements = tuple(each for each in ELEMENTS if each in data.get("elements", ELEMENTS))
    try:
        regions = _regions(annotation["result"], review.text, data.get("shown", review.text))
        quads = [
            _quad(aspect, opinion, elements) for aspect, opinion in _pairs(annotation["result"], regions)
        ]
    except ValueError as error:
        raise QuadgenError(
            f"{origin}: {error}. Correct the task in Label Studio and export again."
        ) from error
    return replace(review, quads=quads)


def _regions(results: Iterable[Mapping[str, Any]], text: str, shown: str) -> dict[str, _Region]:
    """The results for one region share its id."""
    regions: dict[str, _Region] = {}
    for result in results:
        value = result.get("value") or {}
        if "start" not in value:
            continue
        region = regions.setdefault(result["id"], _Region())
        control = result["from_name"].lower()
        chosen = value.get("labels") or value.get("choices") or []
        if result["type"] == "labels":
            start, end = _offsets(value, shown)
            region.words = shown[start:end]
            if start < len(text) < end:
                raise ValueError(f"the region {region.words!r} runs past the end of the review")
            region.span = Span(text[start:end], start, end) if start < len(text) else None
            sides = [side for side, label in _SIDES.items() if label == control]
            region.side = next((each.lower() for each in (*sides, *chosen) if each.lower() in _SIDES), None)
        if len(chosen) > 1 and control in _SIDES.values():
            raise ValueError(f"a region has several labels at once ({', '.join(chosen)})")
        if chosen:
            region.labels[control] = chosen[0]
    return regions


def _offsets(value: Mapping[str, Any], shown: str) -> tuple[int, int]:
    """In characters, without the spaces that a mouse picks up. Older exports count UTF-16 units."""
    given = int(value["start"]), int(value["end"])
    units = shown.encode("utf-16-le", "surrogatepass")
    start, end = (len(units[: 2 * offset].decode("utf-16-le", "replace")) for offset in given)
    words = (value.get("text") or shown[slice(*given)]).replace("\\n", "\n").split()
    # Label Studio writes a line break in `text` as a backslash and an n.
    pattern = re.compile(r"(?:\s|\\n)+".join(map(re.escape, words)))
    for first, stop in (given, (start, end)):
        piece = shown[first:stop]
        if words and pattern.fullmatch(piece.strip()):
            return stop - len(piece.lstrip()), first + len(piece.rstrip())
    found = [match.span() for match in pattern.finditer(shown) if words]
    if not found:
        raise ValueError(f"the region {value.get('text')!r} is not in the text")
    return min(found, key=lambda place: abs(place[0] - start))


def _pairs(results: Iterable[Mapping[str, Any]], regions: Mapping[str, _Region]) -> list[list[_Region]]:
    links = [(each["from_id"], each["to_id"]) for each in results if each.get("type") == "relation"]
    if not links and len(regions) == 2:
        first, second = regions
        links = [(first, second)]  # with one aspect and one opinion, the link goes without saying
    linked = {name for link in links for name in link}
    for name, region in regions.items():
        if name not in linked:
            raise ValueError(f"the region {region.words!r} is not linked to another by a relation")
    pairs = [sorted((regions[name] for name in link), key=lambda each: each.side or "") for link in links]
    for first_end, second_end in pairs:
        if (first_end.side, second_end.side) != tuple(_SIDES):
            raise ValueError(f"{first_end.words!r} and {second_end.words!r} are not an aspect and an opinion")
    return pairs


def _quad(aspect: _Region, opinion: _Region, elements: tuple[Element, ...]) -> Quad:
    values: dict[Any, Any] = {"aspect": aspect.span, "opinion": opinion.span} | aspect.labels | opinion.labels
    if missing := [element for element in elements if element not in values]:
        raise ValueError(f"{aspect.words!r} and {opinion.words!r} have no {missing[0]}")
    return Quad(**{element: values[element] for element in elements}, elements=elements)
