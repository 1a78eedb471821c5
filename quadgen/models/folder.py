"""What a model folder holds beside its weights and tokenizer: `quadgen.json`."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError

from quadgen.errors import QuadgenError, damaged, invalid
from quadgen.models import hub
from quadgen.models.calibration import Calibration
from quadgen.quads import Schema, label_key
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Declaration

SETTINGS_FILE = "quadgen.json"
# Version 2 added the baselines. A generative model is still written as version 1.
FORMAT_VERSION = 2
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


class _Stored(Declaration):
    def write(self, folder: Path) -> None:
        (folder / SETTINGS_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


class Settings(_Stored):
    """A generative model's."""

    format_version: int = 1
    targets: TargetFormat
    beams: PositiveInt = 1
    # With several beams, the share of their probability that a quad needs. None: the best beam's quads.
    # For paths, the share of the verdict's probability. None: a half.
    min_share: float | None = None
    # The categories of each domain.
    domains: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # By number of beams.
    calibrations: dict[int, Calibration] = Field(default_factory=dict)
    # For an adapter: which weights it was trained over.
    base_digest: str | None = None

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        return self.targets.schema

    def calibration(self, beams: int) -> Calibration:
        """The one fitted for these beams, or else for the next fewer."""
        fitted = [count for count in self.calibrations if count <= beams]
        return self.calibrations[max(fitted)] if fitted else Calibration()

    def narrowed(self, domain: str | None) -> TargetFormat:
        """The format with only one domain's categories."""
        if domain is None:
            return self.targets
        # "Hotels" and "hotel" are one domain.
        by_key = {label_key(name).removesuffix("s"): labels for name, labels in self.domains.items()}
        if (labels := by_key.get(label_key(domain).removesuffix("s"))) is None:
            known = f"It has {', '.join(self.domains)}" if self.domains else "It was trained without domains"
            raise QuadgenError(f"The model has no domain {domain}. {known}. Without one, any category fits.")
        categories = {label: self.targets.categories[label] for label in labels}
        return TargetFormat.model_validate(self.targets.model_dump() | {"categories": categories})

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not isinstance(settings := read_settings(folder), cls):
            raise QuadgenError(f"{folder} holds a baseline. Give a generative model.")
        return settings


class BaselineSettings(_Stored):
    format_version: int = FORMAT_VERSION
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

    def narrowed(self, domain: str | None) -> None:
        if domain is not None:
            raise QuadgenError(f"The model has no domain {domain}: {self.system} is trained without domains.")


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
    except (ValueError, TypeError) as error:
        raise damaged(path, error) from error


def resolve(name_or_folder: str | Path) -> Path:
    return hub.folder(name_or_folder, MODEL_FILES)


def model_files(folder: Path) -> list[Path]:
    """The files that make up the model, with the settings, which mark it as whole, first."""
    return [path for pattern in MODEL_FILES for path in sorted(folder.glob(pattern))]


def is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()
