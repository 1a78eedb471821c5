"""doccano's export of a project with relations: JSON lines with `text`, `entities` and `relations`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.annotation.regions import Region, quads_of
from quadgen.formats.records import from_record
from quadgen.quads import Review, Span

_KEYS = ("entities", "relations")


def recognises(record: Mapping[str, Any]) -> bool:
    return all(isinstance(record.get(key), list) for key in _KEYS)


def review_of(record: Mapping[str, Any], origin: str) -> Review:
    review = from_record({key: value for key, value in record.items() if key not in _KEYS}, origin)
    try:
        regions = {entity["id"]: _region(entity, review.text) for entity in record["entities"]}
        links = [(each["from_id"], each["to_id"], [str(each.get("type"))]) for each in record["relations"]]
        # doccano exports a row that nobody has opened just as one with no opinion, so neither is labelled.
        return replace(review, quads=quads_of(regions, links) or None)
    except (AttributeError, KeyError, TypeError, OverflowError) as error:
        raise QuadgenError(
            f"{origin}: not a row as doccano exports it ({error!r}). Export it again."
        ) from error
    except ValueError as error:
        raise QuadgenError(f"{origin}: {error}. Change that in doccano, and export again.") from error


def _region(entity: Mapping[str, Any], text: str) -> Region:
    start, end = int(entity["start_offset"]), int(entity["end_offset"])
    if not (0 <= start < end <= len(text) and (words := text[start:end].strip())):
        raise ValueError(f"characters {start} to {end} are not words of a text of {len(text)}")
    start = text.index(words, start)
    region = Region(words, Span(words, start, start + len(words)))
    region.mark(entity["label"])
    return region
