"""A T5, Flan-T5 or mT5 checkpoint as plain tensors and the few numbers that give its shape."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from quadgen.errors import QuadgenError

FAMILIES = ("t5", "mt5")


@dataclass(frozen=True)
class Shape:
    heads: int
    head_size: int
    encoder_layers: int
    decoder_layers: int
    feed_forward: str
    epsilon: float
    buckets: int
    max_distance: int
    output_scale: float
    start_token: int

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        # Newer configs always claim tied embeddings, and have a field for the scale. mT5 never scales.
        scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        return cls(
            heads=config["num_heads"],
            head_size=config["d_kv"],
            encoder_layers=config["num_layers"],
            decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
            feed_forward=config.get("feed_forward_proj", "relu"),
            epsilon=config["layer_norm_epsilon"],
            buckets=config["relative_attention_num_buckets"],
            max_distance=config.get("relative_attention_max_distance", 128),
            output_scale=config["d_model"] ** -0.5 if scaled and config["model_type"] == "t5" else 1.0,
            start_token=config.get("decoder_start_token_id") or 0,
        )


@dataclass(frozen=True)
class Weights:
    shape: Shape
    tensors: Mapping[str, Tensor]  # named as transformers names them

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Map a full checkpoint's files. Importing transformers to do it would triple the start-up time."""
        files = sorted(folder.glob("model*.safetensors"))
        if not files:
            raise QuadgenError(f"{folder} has no model.safetensors. Copy the whole model folder.")
        try:
            shape = Shape.of(json.loads((folder / "config.json").read_text(encoding="utf-8")))
            return cls(shape, {name: tensor for file in files for name, tensor in load_file(file).items()})
        except (SafetensorError, ValueError, KeyError) as error:
            raise QuadgenError(f"{folder} is damaged ({error}). Copy the model again.") from error

    @classmethod
    @torch.no_grad()
    def of(cls, model: Any) -> Self:
        """The weights of a live transformers model, with any LoRA update added and the model left alone."""
        tensors = dict(model.state_dict())
        for name, module in model.named_modules():
            if hasattr(module, "lora_A"):
                tensors[f"{name}.weight"] = module.base_layer.weight + module.get_delta_weight("default")
        return cls(Shape.of(model.config.to_dict()), tensors)

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[f"{name}.weight"]

    @property
    def output(self) -> Tensor:
        return self.tensors.get("lm_head.weight", self["shared"])
