"""A LoRA adapter that quadgen saved, and the model that it lies over."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from quadgen.errors import QuadgenError, damaged
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.targets.tokenizer import WordTokenizer

WEIGHTS_FILE = "adapter_model.safetensors"
_REMEDY = "Put that model back, or give its place in base_model_name_or_path of adapter_config.json."


@dataclass(frozen=True)
class Adapter:
    folder: Path
    base: str
    rank: int
    scale: float

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        if not model_folder.is_adapter(folder):
            return None
        if not (folder / WEIGHTS_FILE).is_file():
            raise QuadgenError(f"{folder} has no {WEIGHTS_FILE}. Copy the whole model folder.")
        try:
            config = json.loads((folder / "adapter_config.json").read_text(encoding="utf-8"))
            base, rank = config["base_model_name_or_path"], config["r"]
            return cls(folder, base, rank, config["lora_alpha"] / rank)
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(folder, error) from error

    @property
    def weights_file(self) -> Path:
        return self.folder / WEIGHTS_FILE

    def base_folder(self) -> Path:
        with self.loading_base():
            return hub.folder(self.base, model_folder.MODEL_FILES)

    @contextmanager
    def loading_base(self) -> Iterator[None]:
        try:
            yield
        except QuadgenError as error:
            remedy = "" if self.folder == hub.BUILT_IN_FOLDER else f" {_REMEDY}"
            raise QuadgenError(
                f"{self.folder} is an adapter over {self.base}, which did not load: {error}{remedy}"
            ) from error

    def check_base(self, digest: str) -> None:
        is_ours = (self.folder / model_folder.SETTINGS_FILE).is_file()
        if is_ours and model_folder.Settings.read(self.folder).base_digest != digest:
            raise QuadgenError(
                f"{self.folder} is an adapter over {self.base}, whose weights have since changed. {_REMEDY}"
            )


def tokenizer_source(folder: Path) -> str | Path:
    """An adapter may leave the tokenizer to its base, as the built-in model does."""
    adapter = Adapter.find(folder)
    return adapter.base if adapter and not (folder / "tokenizer.json").is_file() else folder


def load_tokenizer(name_or_folder: str | Path) -> WordTokenizer:
    folder = hub.folder(name_or_folder, ["tokenizer.json"])
    return WordTokenizer.load(hub.folder(tokenizer_source(folder), ["tokenizer.json"]))
