"""Checkpoints through transformers and PEFT, for training and for adapters."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.adapter import Adapter, tokenizer_source
from quadgen.t5.layers import ACTIVATIONS
from quadgen.t5.weights import FAMILIES, Weights

_TOKENIZER_FILES = ["*config.json", "tokenizer.json", "special_tokens_map.json", "spiece.model"]


def load_tokenizer(name_or_folder: str | Path) -> Any:
    folder = hub.folder(name_or_folder, _TOKENIZER_FILES)
    if model_folder.is_adapter(folder):
        folder = hub.folder(tokenizer_source(model_folder.resolve(name_or_folder)), _TOKENIZER_FILES)
    # Without these, transformers makes up a vocabulary of 104 tokens and says nothing.
    if not any((folder / name).is_file() for name in ("tokenizer.json", "spiece.model")):
        raise QuadgenError(
            f"{name_or_folder} has no tokenizer.json or spiece.model. Give a T5 with its tokenizer."
        )
    if not model_folder.is_adapter(folder):
        _check_family(name_or_folder, folder)
    return transformers.AutoTokenizer.from_pretrained(folder)


def load_model(name_or_folder: str | Path) -> Any:
    """A T5 in fp32. An adapter comes merged into its base."""
    folder = hub.folder(name_or_folder, _TOKENIZER_FILES)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    if model_folder.is_adapter(folder) and (adapter := Adapter.find(model_folder.resolve(name_or_folder))):
        return _merged(adapter)
    _check_family(name_or_folder, folder)
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(name_or_folder, dtype=torch.float32)


def _merged(adapter: Adapter) -> Any:
    from peft import PeftModel

    with adapter.loading_base():
        base = load_model(adapter.base)
    adapter.check_base(Weights.of(base).digest)
    with warnings.catch_warnings(action="ignore"):  # that Flan-T5's embeddings, never tied, are not tied
        return PeftModel.from_pretrained(base, adapter.folder).merge_and_unload().requires_grad_(True)


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def described(config: dict[str, Any]) -> str:
    """For a message about a model of the wrong kind."""
    return f"is a {config['model_type']} model" if "model_type" in config else "has no config.json"


def _check_family(name: str | Path, folder: Path) -> None:
    config = read_config(folder)
    if config.get("model_type") not in FAMILIES or config.get("feed_forward_proj", "relu") not in ACTIVATIONS:
        raise QuadgenError(
            f"{name} {described(config)}. Give a T5, Flan-T5 or mT5, such as google-t5/t5-small."
        )
