"""What a model folder holds beside its weights and tokenizer: `quadgen.json`."""

import json
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, ValidationError

from quadgen import hub
from quadgen.calibration import Calibration
from quadgen.errors import QuadgenError, invalid
from quadgen.quads import Schema, label_key
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Declaration

SETTINGS_FILE = "quadgen.json"
FORMAT_VERSION = 1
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
    "tokenizer_config.json",
    "special_tokens_map.json",
    "spiece.model",
]


class Settings(Declaration):
    format_version: int = FORMAT_VERSION
    targets: TargetFormat
    beams: PositiveInt = 1
    # With several beams, the share of their probability that a quad needs. None: the best beam's quads.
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
            return cls.model_validate(stored)
        except ValidationError as error:
            raise invalid(path, error) from error
        except (ValueError, TypeError) as error:
            raise QuadgenError(f"{path} is damaged ({error}). Copy the model again.") from error

    def write(self, folder: Path) -> None:
        (folder / SETTINGS_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def resolve(name_or_folder: str | Path) -> Path:
    return hub.folder(name_or_folder, MODEL_FILES)


def model_files(folder: Path) -> list[Path]:
    """The files that make up the model, with the settings, which mark it as whole, first."""
    return [path for pattern in MODEL_FILES for path in sorted(folder.glob(pattern))]


def is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()
