"""Checkpoints through transformers and PEFT, for training and for adapters."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from quadgen import hub, model_folder
from quadgen.decoding.layers import ACTIVATIONS
from quadgen.decoding.weights import FAMILIES
from quadgen.errors import QuadgenError

_TOKENIZER_FILES = ["*config.json", "tokenizer.json", "special_tokens_map.json", "spiece.model"]


def load_tokenizer(name_or_folder: str | Path) -> Any:
    folder = hub.folder(name_or_folder, _TOKENIZER_FILES)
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
    if model_folder.is_adapter(folder):
        return _merged(model_folder.resolve(name_or_folder))
    _check_family(name_or_folder, folder)
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(name_or_folder, dtype=torch.float32)


def digest(model: Any) -> str:
    """Tells one checkpoint from another by a matrix that any fine-tuning changes."""
    weight = model.decoder.block[-1].layer[-1].DenseReluDense.wo.weight
    return hashlib.sha256(weight.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def _merged(folder: Path) -> Any:
    from peft import PeftModel

    name = json.loads((folder / "adapter_config.json").read_text(encoding="utf-8"))["base_model_name_or_path"]
    remedy = "Put that model back, or give its place in base_model_name_or_path of adapter_config.json."
    if not (folder / "adapter_model.safetensors").is_file():
        raise QuadgenError(f"{folder} has no adapter_model.safetensors. Copy the whole model folder.")
    try:
        base = load_model(name)
    except QuadgenError as error:
        raise QuadgenError(
            f"{folder} is an adapter over {name}, which did not load: {error} {remedy}"
        ) from error
    is_ours = (folder / model_folder.SETTINGS_FILE).is_file()
    if is_ours and model_folder.Settings.read(folder).base_digest != digest(base):
        raise QuadgenError(f"{folder} is an adapter over {name}, whose weights have since changed. {remedy}")
    with warnings.catch_warnings(action="ignore"):  # that Flan-T5's embeddings, never tied, are not tied
        return PeftModel.from_pretrained(base, folder).merge_and_unload().requires_grad_(True)


def _check_family(name: str | Path, folder: Path) -> None:
    path = folder / "config.json"
    config = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    if config.get("model_type") not in FAMILIES or config.get("feed_forward_proj", "relu") not in ACTIVATIONS:
        found = f"is a {config['model_type']} model" if "model_type" in config else "has no config.json"
        raise QuadgenError(f"{name} {found}. Give a T5, Flan-T5 or mT5, such as google-t5/t5-small.")
