"""A LoRA adapter, and the model that it lies over."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from quadgen.errors import QuadgenError, parsing
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.targets.tokenizer import WordTokenizer

WEIGHTS_FILE = "adapter_model.safetensors"
TOKENIZER_FILES = ["*config.json", "tokenizer.json", "special_tokens_map.json", "spiece.model"]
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
        with parsing(path := folder / "adapter_config.json"):
            config = json.loads(path.read_text(encoding="utf-8"))
            base, rank = config["base_model_name_or_path"], config["r"]
            return cls(folder, base, rank, config["lora_alpha"] / rank)

    @property
    def weights_file(self) -> Path:
        return self.folder / WEIGHTS_FILE

    @property
    def is_ours(self) -> bool:
        return (self.folder / model_folder.SETTINGS_FILE).is_file()

    def base_folder(self) -> Path:
        with self.loading_base():
            return hub.folder(self.base, model_folder.MODEL_FILES)

    @contextmanager
    def loading_base(self) -> Iterator[None]:
        try:
            yield
        except QuadgenError as error:
            remedy = "" if self.folder in hub.BUNDLED.values() else f" {_REMEDY}"
            raise QuadgenError(
                f"{self.folder} is an adapter over {self.base}, which did not load: {error}{remedy}"
            ) from error

    def check_base(self, digest: str) -> None:
        if self.is_ours and model_folder.Settings.read(self.folder).base_digest != digest:
            raise QuadgenError(
                f"{self.folder} is an adapter over {self.base}, whose weights have since changed. {_REMEDY}"
            )


def tokenizer_folder(name_or_folder: str | Path) -> Path:
    """An adapter may leave the tokenizer to its base, as the built-in model does."""
    folder = hub.folder(name_or_folder, TOKENIZER_FILES)
    if not model_folder.is_adapter(folder) or (folder / "tokenizer.json").is_file():
        return folder
    adapter = Adapter.find(model_folder.resolve(name_or_folder))
    assert adapter is not None
    with adapter.loading_base():
        return hub.folder(adapter.base, TOKENIZER_FILES)


def load_tokenizer(name_or_folder: str | Path) -> WordTokenizer:
    return WordTokenizer.load(tokenizer_folder(name_or_folder))
