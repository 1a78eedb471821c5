"""A T5, Flan-T5 or mT5 checkpoint as plain tensors and the few numbers that give its shape."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from quadgen.errors import QuadgenError, damaged

FAMILIES = ("t5", "mt5")
# By layer, the two matrices whose product LoRA adds to its weight.
Updates = Mapping[str, tuple[Tensor, Tensor]]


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
    updates: Updates = field(default_factory=dict)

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
            raise damaged(folder, error) from error

    @classmethod
    def of(cls, model: Any) -> Self:
        """The weights of a live transformers model, with those of any LoRA layers that quadgen gave it."""
        tensors = {name.replace(".base_layer", ""): tensor for name, tensor in model.state_dict().items()}
        return cls(Shape.of(model.config.to_dict()), tensors, _updates(tensors, ".default.weight", 1.0))

    def __getitem__(self, name: str) -> Tensor:
        weight = self.tensors[f"{name}.weight"]
        return weight.float().addmm(*self.updates[name]) if name in self.updates else weight

    @property
    def digest(self) -> str:
        """Tells one checkpoint from another by a matrix that any fine-tuning changes."""
        weight = self[f"decoder.block.{self.shape.decoder_layers - 1}.layer.2.DenseReluDense.wo"]
        return hashlib.sha256(weight.float().cpu().numpy().tobytes()).hexdigest()[:16]

    @property
    def output(self) -> Tensor:
        return self.tensors.get("lm_head.weight", self["shared"])


def read_updates(file: Path, scale: float) -> Updates:
    try:
        stored = load_file(file)
    except SafetensorError as error:
        raise damaged(file.parent, error) from error
    tensors = {name.removeprefix("base_model.model."): tensor.float() for name, tensor in stored.items()}
    return _updates(tensors, ".weight", scale)


def _updates(tensors: Mapping[str, Tensor], suffix: str, scale: float) -> Updates:
    layers = [name.partition(".lora_A")[0] for name in tensors if ".lora_A" in name]
    return {n: (tensors[f"{n}.lora_B{suffix}"] * scale, tensors[f"{n}.lora_A{suffix}"]) for n in layers}
