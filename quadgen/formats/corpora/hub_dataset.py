"""Labelled data from the `datasets` library: an object, or a name on the Hugging Face Hub."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.source import Row

_DEV_NAMES = ("dev", "validation", "valid", "val")
_NAME = re.compile(r"(\w[\w.-]*/\w[\w-]*(?:\.\d[\w-]*)*)(?:/(\w+))?")


def is_name(source: str) -> bool:
    """`owner/name` or `owner/name/split`. A mistyped path is not sent to the Hub."""
    return bool(_NAME.fullmatch(source)) and not Path(source.partition("/")[0]).exists()


def load(source: str, split: str) -> tuple[Any, str]:
    """The dataset, and the split that the name asks for or else `split`."""
    import datasets

    name, named_split = _NAME.findall(source)[0]
    try:
        return datasets.load_dataset(name), named_split or split
    except Exception as error:  # a class for each way in which the network, the Hub or the files can fail
        raise QuadgenError(
            f"{source} is not a file or a name in `quadgen data list`, and could not be loaded from the "
            f"Hugging Face Hub: {error}"
        ) from error


def rows(dataset: Any, split: str, name: str) -> Iterator[Row]:
    splits = dataset.values() if isinstance(dataset, Mapping) else [dataset]
    if not all(hasattr(each, "with_format") for each in splits):
        raise QuadgenError(
            f"Cannot read reviews from an object of type {type(dataset).__name__}. Give a file, a dataset's "
            "name, a datasets.Dataset or a list of Review objects."
        )
    if isinstance(dataset, Mapping):
        present = [each for each in (split, *_DEV_NAMES * (split in _DEV_NAMES)) if each in dataset]
        if not present:
            raise QuadgenError(
                f'{name} has no split "{split}". Name one of {", ".join(dataset)} after a slash.'
            )
        dataset = dataset[present[0]]
    features = dataset.features or {}
    for number, cells in enumerate(dataset.with_format(None), 1):
        yield _with_label_names(cells, features), f"{name}, row {number}"


def _with_label_names(value: Any, feature: Any) -> Any:
    """A `ClassLabel` is stored as a number, and -1 for no label."""
    if isinstance(value, int) and hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    if isinstance(value, dict) and isinstance(feature, Mapping):
        return {key: _with_label_names(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_label_names(item, getattr(feature, "feature", None)) for item in value]
    return value
