"""Reviews that lie inside a record. A path such as `reviews.text` goes through objects and arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import BadRow, Row
from quadgen.formats.tables import columns


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A value for each path, to tell the columns apart by. An array's first item stands for all."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if value and isinstance(value, list) and (_is_plural(key) or isinstance(value[0], dict)):
            value = value[0]
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        elif value != []:
            flat[f"{prefix}{key}"] = value
    return flat


def _is_plural(key: str) -> bool:
    """Strings under "reviews" are a review each. Under "text" they might be one review's paragraphs."""
    name = key.rpartition(".")[2]
    return columns.names_text(name) and name.lower().endswith("s")


def spread(rows: Iterable[Row | BadRow], paths: Sequence[str]) -> Iterator[Row | BadRow]:
    """Rows that have the paths as keys: one for each item of an array on the way, with what is round it."""
    for row in rows:
        if isinstance(row, BadRow) or all(isinstance(row[0].get(path), str) for path in paths):
            yield row
            continue
        records, origin = [row[0]], row[1]
        for path in paths:
            parts = [part for record in records for part in _along(record, path)]
            if len(records) > 1 and len(parts) != len(records):
                raise QuadgenError(
                    f"{origin}: the paths go through different arrays. Give those of one array."
                )
            records = parts
        yield from ((record, origin) for record in records)


def _along(record: dict[str, Any], path: str) -> Iterator[dict[str, Any]]:
    steps = (
        key for key in record if f"{path}.".startswith(f"{key}.") and isinstance(record[key], dict | list)
    )
    key = path if path in record else next(steps, path)
    value = record.get(key)
    if isinstance(value, list) and (_is_plural(key) or key != path):
        for item in value:
            yield from _along(record | {key: item}, path)
    elif isinstance(value, dict) and key != path:
        others = {name: cell for name, cell in record.items() if name != key}
        yield from _along(others | {f"{key}.{name}": cell for name, cell in value.items()}, path)
    else:
        yield record


def unwrapped(document: dict[str, Any], paths: Sequence[str], source: str) -> list[Any] | None:
    """The records of a file that is one object: by column, or in the one array that has reviews.

    None if the object is a record itself, or if the paths start from it.
    """
    values = list(document.values())
    if len(values) > 1 and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        if not any(isinstance(item, dict) for value in values for item in value[:1]):
            return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    # pandas writes each column as an object from row numbers to cells.
    elif values and all(isinstance(v, dict) and v and "".join(v).isdigit() for v in values):
        numbers = columns.names_in(values)
        return [{name: cells.get(number) for name, cells in document.items()} for number in numbers]

    arrays = {path: items for path, items in _arrays(document) if _has_reviews(path, items, paths)}
    own = [key for key, value in document.items() if isinstance(value, str)]
    if not arrays or not set(paths).isdisjoint(own):
        return None
    if len(named := [path for path in arrays if "reviews" in columns.key(path).split()]) == 1:
        return arrays[named[0]]
    # The "message" of a web service's answer is not a review if it only says "OK".
    rivals = [
        key
        for key in own
        if columns.names_text(key) and (key != "message" or columns.is_prose(document[key]))
    ]
    if len(arrays) > 1 or (rivals and not paths):
        raise QuadgenError(
            f"{source}: the reviews could be in {columns.listed([*rivals, *arrays])}. Give --text-column the "
            "path to their text, such as results.text."
        )
    return next(iter(arrays.values()))


def _arrays(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, value


def _has_reviews(path: str, items: list[Any], paths: Sequence[str]) -> bool:
    sample = [flattened(item) for item in items[: columns.SAMPLE_ROWS] if isinstance(item, dict)]
    names, key = columns.names_in(sample), path.rpartition(".")[2]
    if paths:
        return columns.key(paths[0]) in map(columns.key, names)
    if not sample:
        return columns.names_text(key) or key.lower() in ("data", "items", "records", "results", "rows")
    return any(map(columns.names_text, names)) or any(
        isinstance(cell, str) and columns.is_prose(cell) for cells in sample for cell in cells.values()
    )
