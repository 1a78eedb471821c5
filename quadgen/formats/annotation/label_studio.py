"""Label Studio: tasks to correct, their labelling config, and its full JSON export read back.

A quad is two regions joined by a relation: the aspect, labelled with the category, and the opinion, labelled
with the sentiment. Two marks below the review stand in for implicit terms.
"""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from quadgen.errors import QuadgenError
from quadgen.formats import json_text
from quadgen.formats.annotation.regions import SIDES, Region, quads_of
from quadgen.formats.records import placed
from quadgen.quads import ELEMENTS, Element, Quad, Review, Schema, Span, label_key
from quadgen.text import without_half_characters

logger = logging.getLogger(__name__)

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
        for side, label in SIDES.items()
    }
    json_text.write_array((_task(review, kind, schema, labels) for review in reviews), tasks)
    config.write_text(without_half_characters(_config(labels)), encoding="utf-8")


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
        for (side, label), span in zip(SIDES.items(), placed(quad, review), strict=True):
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


class Tasks:
    """Reads an export. `read_data` makes a review of a task's data."""

    def __init__(self, read_data: Callable[[Any, str], Review], with_labels: bool) -> None:
        self._read_data, self._with_labels = read_data, with_labels
        self._repeated = self._without_regions = 0

    def review_of(self, task: Mapping[str, Any], origin: str) -> Review:
        origin += f" (task {task['id']})" if "id" in task else ""
        try:
            data = task["data"]
            review = self._read_data({k: data[k] for k in data if k not in ("shown", "elements")}, origin)
            submitted = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
            if not (submitted and self._with_labels):
                return review
            self._repeated += len(submitted) > 1
            results = max(reversed(submitted), key=_precedence)["result"]
            quads = _quads(results, review.text, data)
        except (AttributeError, KeyError, TypeError, OverflowError) as error:
            raise QuadgenError(
                f'{origin}: not a task as Label Studio exports it ({error!r}). Export the project as "JSON".'
            ) from error
        except ValueError as error:
            raise QuadgenError(
                f"{origin}: {error}. Change that in Label Studio, and export again."
            ) from error
        if results and not quads:  # such as a sentiment for the whole review, which is not "no opinion"
            self._without_regions += 1
            return review
        return replace(review, quads=quads)

    def sum_up(self, source: str) -> None:
        if self._repeated:
            logger.info(
                "%s tasks have several annotations: taking the ground truth, or else the latest.",
                self._repeated,
            )
        if self._without_regions:
            logger.warning(
                "%s: tasks that label the whole review and mark no words count as not labelled: %s.",
                source,
                f"{self._without_regions:,}",
            )


def _precedence(annotation: Mapping[str, Any]) -> tuple[bool, str]:
    when = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), when


def _quads(results: Sequence[Mapping[str, Any]], text: str, data: Mapping[str, Any]) -> list[Quad]:
    if "shown" in data and data["shown"] != _shown(text):
        raise ValueError('"text" is no longer the review in "shown", which was labelled')
    shown = data.get("shown", text)
    regions: dict[str, Region] = {}
    for result in results:
        if "start" not in (value := result.get("value") or {}):
            continue
        region = regions.setdefault(result["id"], Region())  # the results for one region share its id
        if "labels" in value:
            start, end = _offsets(value, shown)
            region.words = shown[start:end]
            if start < len(text) < end:
                raise ValueError(f"the region {region.words!r} runs past the end of the review")
            region.span = Span(text[start:end], start, end) if start < len(text) else None
        for label in value.get("labels") or ():
            region.mark(label, result["from_name"])
        for label in value.get("choices") or ():
            region.choose(label, result["from_name"])
    relations = (each for each in results if each.get("type") == "relation")
    links = [(each["from_id"], each["to_id"], each.get("labels") or ()) for each in relations]
    return quads_of(
        regions, links, tuple(each for each in ELEMENTS if each in data.get("elements", "")) or None
    )


def _offsets(value: Mapping[str, Any], shown: str) -> tuple[int, int]:
    """In characters, without the spaces that a mouse picks up. Older exports count UTF-16 units."""
    given = int(value["start"]), int(value["end"])
    units = shown.encode("utf-16-le", "surrogatepass")
    start, end = (len(units[: 2 * offset].decode("utf-16-le", "replace")) for offset in given)
    words = (value.get("text") or shown[slice(*given)]).replace("\\n", "\n").split()
    # Label Studio writes a line break in `text` as a backslash and an n.
    pattern = re.compile(r"(?:\s|\\n)+".join(map(re.escape, words)))
    places = [
        (stop - len(shown[first:stop].lstrip()), first + len(shown[first:stop].rstrip()))
        for first, stop in (given, (start, end))
    ]
    pieces = {
        place: shown[slice(*place)] for place in places if words and 0 <= place[0] < place[1] <= len(shown)
    }
    exact = [place for place, piece in pieces.items() if pattern.fullmatch(piece)]
    # A region whose edge was dragged keeps its old words.
    resized = [place for place, piece in pieces.items() if pattern.search(piece) or piece in " ".join(words)]
    moved = sorted(
        (match.span() for match in pattern.finditer(shown) if words), key=lambda at: abs(at[0] - start)
    )
    if not (found := exact or resized or moved):
        raise ValueError(f"the region {value.get('text')!r} is not in the text")
    return found[0]
