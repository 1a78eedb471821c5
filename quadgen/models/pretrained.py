"""Checkpoints through transformers and PEFT, for training and for adapters."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from quadgen.errors import QuadgenError, damaged, parsing
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.adapter import TOKENIZER_FILES, Adapter, tokenizer_folder
from quadgen.t5.weights import FAMILIES, Weights

# Of a T5's or a BERT's layer. Other weights may be spare, such as those of a pretraining head.
_LAYER_WEIGHT = re.compile(r"\.\d+\.(layer\.0\.SelfAttention\.q|attention\.self\.query)\.")


def load_tokenizer(name_or_folder: str | Path) -> Any:
    folder = tokenizer_folder(name_or_folder)
    # Without these, transformers makes up a vocabulary of 104 tokens and says nothing.
    if not any((folder / name).is_file() for name in ("tokenizer.json", "spiece.model")):
        raise QuadgenError(
            f"{name_or_folder} has no tokenizer.json or spiece.model. Give a T5 with its tokenizer."
        )
    if not model_folder.is_adapter(folder):
        _check_family(name_or_folder, folder)
    with parsing(folder):
        return transformers.AutoTokenizer.from_pretrained(folder)


def load_model(name_or_folder: str | Path) -> Any:
    """A T5 in fp32. An adapter comes merged into its base."""
    folder = hub.folder(name_or_folder, TOKENIZER_FILES)
    if not model_folder.is_adapter(folder):
        _check_family(name_or_folder, folder)  # before gigabytes are downloaded
    if adapter := Adapter.find(model_folder.resolve(name_or_folder)):
        return _with_adapter(adapter)
    return load_checkpoint(transformers.AutoModelForSeq2SeqLM, name_or_folder)


def load_checkpoint(auto_class: Any, name_or_folder: str | Path, **options: Any) -> Any:
    """transformers is given a folder, so that it never asks the Hub for anything itself."""
    folder = model_folder.resolve(name_or_folder)
    if not any(folder.glob("model*.safetensors")):
        folder = hub.folder(name_or_folder, ["config.json", "pytorch_model*"])
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        model, found = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            use_kernels=False,  # or on a GPU it would download code and run it
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
    except (OSError, SafetensorError) as error:
        raise damaged(folder, error) from error
    # transformers makes up the weights that it lacks, drops spare layers, and only logs it.
    spare = filter(_LAYER_WEIGHT.search, found["unexpected_keys"])
    if wrong := sorted({*found["missing_keys"], *spare, *(name for name, *_ in found["mismatched_keys"])}):
        raise QuadgenError(
            f"The weights in {folder} do not match its config.json (the first is {wrong[0]}). "
            "Copy the model again."
        )
    model.name_or_path = str(name_or_folder)  # which PEFT saves as an adapter's base
    return model


def merged(adapted: Any) -> Any:
    """The model inside a PEFT model, with the adapter added to its weights."""
    with warnings.catch_warnings(action="ignore"):  # that Flan-T5's embeddings, never tied, are not tied
        return adapted.merge_and_unload()


def _with_adapter(adapter: Adapter) -> Any:
    from peft import PeftModel

    with adapter.loading_base():
        base = load_model(adapter.base)
    adapter.check_base(Weights.of(base).digest)
    try:
        with warnings.catch_warnings(action="ignore"):
            adapted = PeftModel.from_pretrained(base, adapter.folder)
    except (SafetensorError, RuntimeError, ValueError) as error:
        raise damaged(adapter.folder, error) from error
    return merged(adapted).requires_grad_(True)


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    with parsing(path):
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}


def described(config: dict[str, Any]) -> str:
    """For a message about a model of the wrong kind."""
    return f"is a {config['model_type']} model" if "model_type" in config else "has no config.json"


def _check_family(name: str | Path, folder: Path) -> None:
    config = read_config(folder)
    if config.get("model_type") not in FAMILIES:
        raise QuadgenError(
            f"{name} {described(config)}. Give a T5, Flan-T5 or mT5, such as google-t5/t5-small."
        )
