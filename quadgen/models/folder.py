"""What a model folder holds beside its weights and tokenizer: `quadgen.json`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, PositiveInt, ValidationError

from quadgen.errors import QuadgenError, damaged, invalid
from quadgen.models import hub
from quadgen.models.calibration import Calibration
from quadgen.models.options import Category, PredictOptions, category_list, with_other
from quadgen.quads import SPAN_ELEMENTS, Schema, label_key, with_category
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Declaration

SETTINGS_FILE = "quadgen.json"
# Each version only adds settings, whose defaults are right for the versions before it.
FORMAT_VERSION = 3
GENERAL = "general"
MODEL_FILES = [
    SETTINGS_FILE,
    "README.md",
    "config.json",
    "generation_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "adapter_config.json",
    "adapter_model.safetensors",
    "tokenizer.json",
    # The baselines' parts, by name: a pattern would let --overwrite take a user's own files too.
    *(
        f"tokenizer.{part}.json"
        for part in ("terms", "pairs", "vectors", "aspects", "dependencies", "sentiments")
    ),
    "tokenizer_config.json",
    "special_tokens_map.json",
    "spiece.model",
]


BaselineName = Literal["extract-classify", "ote-mtl", "cmla", "csae", "lcfs", "ecpe"]


Listed = TypeVar("Listed")


class _Stored(Declaration):
    format_version: int = FORMAT_VERSION
    # Those of the training data. With none, text in any language is read.
    languages: tuple[str, ...] = ()

    def write(self, folder: Path) -> None:
        current = self.model_copy(update={"format_version": FORMAT_VERSION})
        (folder / SETTINGS_FILE).write_text(current.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        raise NotImplementedError

    def categories_by_name(self, options: PredictOptions) -> tuple[Category, ...] | None:
        """The list from which the phrase encoder chooses, or None if the model's own categories stand."""
        if options.categories and not set(SPAN_ELEMENTS) & set(self.schema.elements):
            raise QuadgenError("This model finds no aspect or opinion, which categories by name need.")
        return options.categories and with_other(options.categories)


class Settings(_Stored):
    """A generative model's."""

    targets: TargetFormat
    beams: PositiveInt = 1
    # With several beams, the share of their probability that a quad needs. None: the best beam's quads.
    # For paths, the share of the verdict's probability. None: a half.
    min_share: float | None = None
    # The categories of each domain.
    domains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # For a T5 that writes no categories: each domain's names and descriptions, and the `general` ones.
    category_lists: dict[str, dict[str, str]] = Field(default_factory=dict)
    # For the built-in models. A user's labels may mark spans in the very ways that this mends.
    tidy_spans: bool = False
    # By number of beams. A sentiment with enough dev quads has its own.
    calibrations: dict[int, Calibration] = Field(default_factory=dict)
    sentiment_calibrations: dict[int, dict[str, Calibration]] = Field(default_factory=dict)
    # For an adapter: which weights it was trained over.
    base_digest: str | None = None

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        schema = self.targets.schema
        if not self.category_lists:
            return schema
        return replace(
            schema, elements=with_category(schema.elements), categories=tuple(self.category_lists[GENERAL])
        )

    def calibration(self, beams: int, sentiment: str | None = None) -> Calibration:
        """The one fitted for these beams, or else for the next fewer."""
        fitted = max((count for count in self.calibrations if count <= beams), default=0)
        pooled = self.calibrations.get(fitted, Calibration())
        return self.sentiment_calibrations.get(fitted, {}).get(sentiment or "", pooled)

    def check(self, options: PredictOptions) -> None:
        self.narrowed(options.domain)
        self.categories_by_name(options)

    def categories_by_name(self, options: PredictOptions) -> tuple[Category, ...] | None:
        if options.categories or not self.category_lists:
            return super().categories_by_name(options)
        return category_list(_of_domain(self.category_lists, options.domain or GENERAL))

    def narrowed(self, domain: str | None) -> TargetFormat:
        """The format with only one domain's categories."""
        if domain is None or self.category_lists:
            return self.targets
        categories = {label: self.targets.categories[label] for label in _of_domain(self.domains, domain)}
        return TargetFormat.model_validate(self.targets.model_dump() | {"categories": categories})

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not isinstance(settings := read_settings(folder), cls):
            raise QuadgenError(f"{folder} holds a baseline. Give a generative model.")
        return settings


class BaselineSettings(_Stored):
    system: BaselineName
    variant: str | None = None
    focus_distance: int | None = None
    labels: Schema
    lowercase: bool = False
    calibration: Calibration = Calibration()
    # What each encoder and table of word vectors is built from, by the name in its tokenizer's file.
    parts: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        return self.labels

    def check(self, options: PredictOptions) -> None:
        if options.beams not in (None, 1):
            raise QuadgenError(f"{self.system} has no beam search. Leave out the beams.")
        if options.domain is not None:
            _of_domain({}, options.domain)
        self.categories_by_name(options)


def _of_domain(domains: Mapping[str, Listed], domain: str) -> Listed:
    # "Hotels" and "hotel" are one domain.
    by_key = {label_key(name).removesuffix("s"): labels for name, labels in domains.items()}
    if (labels := by_key.get(label_key(domain).removesuffix("s"))) is None:
        known = f"It has {', '.join(domains)}" if domains else "It was trained without domains"
        raise QuadgenError(f"The model has no domain {domain}. {known}. Or give categories of your own.")
    return labels


def read_settings(folder: Path) -> Settings | BaselineSettings:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise QuadgenError(
            f"{folder} has no {SETTINGS_FILE}, so it is not a finished quadgen model. "
            "Make one with `quadgen train`, or finish a stopped run with --resume."
        )
    try:
        stored = dict(json.loads(path.read_text(encoding="utf-8")))
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise QuadgenError(f"{folder} was saved by a newer quadgen. Upgrade quadgen to use it.")
        return (BaselineSettings if "system" in stored else Settings).model_validate(stored)
    except ValidationError as error:
        raise invalid(path, error) from error
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(path, error) from error


def resolve(name_or_folder: str | Path) -> Path:
    return hub.folder(name_or_folder, MODEL_FILES)


def model_files(folder: Path) -> list[Path]:
    """The files that make up the model, with the settings, which mark it as whole, first."""
    return [path for pattern in MODEL_FILES for path in sorted(folder.glob(pattern))]


def is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()
