"""A T5, Flan-T5 or mT5 checkpoint as plain tensors and the few numbers that give its shape."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from quadgen.errors import QuadgenError, damaged, invalid

FAMILIES = ("t5", "mt5")
# By layer, the two matrices whose product LoRA adds to its weight.
Updates = Mapping[str, tuple[Tensor, Tensor]]
# A checkpoint may store tied embeddings under any of these names.
_EMBEDDINGS = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")
_MT5_DEFAULTS = {
    "vocab_size": 250112,
    "d_ff": 1024,
    "num_layers": 8,
    "num_heads": 6,
    "feed_forward_proj": "gated-gelu",
}


def _stored_as(*names: str, default: Any) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class Shape(BaseModel, frozen=True):
    """A config as transformers reads it, with its other names for a setting, and its defaults."""

    vocabulary: PositiveInt = _stored_as("vocab_size", default=32128)
    width: PositiveInt = _stored_as("hidden_size", "d_model", default=512)
    hidden_width: PositiveInt = _stored_as("d_ff", default=2048)
    heads: PositiveInt = _stored_as("num_attention_heads", "num_heads", default=8)
    head_size: PositiveInt = _stored_as("head_dim", "d_kv", default=64)
    encoder_layers: PositiveInt = _stored_as("num_hidden_layers", "num_layers", default=6)
    decoder_layers: PositiveInt = _stored_as("num_decoder_layers", "num_layers", default=6)
    activation: str = Field(validation_alias="dense_act_fn")
    is_gated: bool = Field(validation_alias="is_gated_act")
    epsilon: float = _stored_as("layer_norm_epsilon", default=1e-6)
    buckets: PositiveInt = _stored_as("relative_attention_num_buckets", default=32)
    max_distance: PositiveInt = _stored_as("relative_attention_max_distance", default=128)
    # Newer configs always claim tied embeddings, and have a field of its own for the scale.
    scales_output: bool = _stored_as("scale_decoder_outputs", "tie_word_embeddings", default=True)
    start_token: NonNegativeInt = _stored_as("decoder_start_token_id", default=0)

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in config.items() if value is not None}
        if given.get("model_type") == "mt5":
            given = _MT5_DEFAULTS | given | {"scale_decoder_outputs": False}
        feed_forward = str(given.get("feed_forward_proj", "relu"))
        implied = {
            "dense_act_fn": "gelu_new"
            if feed_forward == "gated-gelu"
            else feed_forward.removeprefix("gated-"),
            "is_gated_act": feed_forward.startswith("gated-"),
        }
        return cls.model_validate(implied | given)

    @property
    def inner_width(self) -> int:
        return self.heads * self.head_size

    @property
    def output_scale(self) -> float:
        return self.width**-0.5 if self.scales_output else 1.0

    @property
    def feed_forward_inputs(self) -> list[str]:
        return ["wi_0", "wi_1"] if self.is_gated else ["wi"]

    def blocks(self, stack: str) -> list[str]:
        count = self.encoder_layers if stack == "encoder" else self.decoder_layers
        return [f"{stack}.block.{number}.layer" for number in range(count)]

    def sizes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The name and size of every weight but the embeddings."""
        inner, hidden = (self.inner_width, self.width), (self.hidden_width, self.width)
        attention = {"q": inner, "k": inner, "v": inner, "o": inner[::-1]}
        feed_forward = dict.fromkeys(self.feed_forward_inputs, hidden) | {"wo": hidden[::-1]}
        decoder = {"SelfAttention": attention, "EncDecAttention": attention, "DenseReluDense": feed_forward}
        encoder = {"SelfAttention": attention, "DenseReluDense": feed_forward}
        for stack, modules in (("encoder", encoder), ("decoder", decoder)):
            yield f"{stack}.final_layer_norm", (self.width,)
            yield f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias", (self.buckets, self.heads)
            for block, (number, module) in product(self.blocks(stack), enumerate(modules)):
                yield f"{block}.{number}.layer_norm", (self.width,)
                for name, size in modules[module].items():
                    yield f"{block}.{number}.{module}.{name}", size


@dataclass(frozen=True)
class Weights:
    shape: Shape
    tensors: Mapping[str, Tensor]  # named as transformers names them
    updates: Updates = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Map a full checkpoint's files. Importing transformers to do it would triple the start-up time."""
        files, config = sorted(folder.glob("model*.safetensors")), folder / "config.json"
        if not files or not config.is_file():
            missing = config.name if files else "model.safetensors"
            raise QuadgenError(f"{folder} has no {missing}. Copy the whole model folder.")
        try:
            shape = Shape.of(dict(json.loads(config.read_text(encoding="utf-8"))))
            weights = cls(shape, {name: tensor for file in files for name, tensor in load_file(file).items()})
        except ValidationError as error:
            raise invalid(config, error) from error
        except (SafetensorError, ValueError, TypeError, RecursionError) as error:
            raise damaged(folder, error) from error
        if mismatch := next(weights._mismatches(), None):
            raise QuadgenError(
                f"The weights in {folder} do not match its config.json: {mismatch}. Copy the model again."
            )
        return weights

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
    def embedding_names(self) -> list[str]:
        """Where the encoder's embeddings, the decoder's and the output layer are stored."""
        stored = [name for name in _EMBEDDINGS if f"{name}.weight" in self.tensors] or [_EMBEDDINGS[0]]
        return [name if name in stored else stored[0] for name in _EMBEDDINGS[1:]]

    @property
    def output(self) -> Tensor:
        return self[self.embedding_names[-1]]

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): t for name, t in self.tensors.items() if name.startswith(prefix)}

    def _mismatches(self) -> Iterator[str]:
        shape = self.shape
        for stack, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
            stored = len({name.partition(".")[0] for name in self.under(f"{stack}.block.")})
            if stored != layers:
                yield f"the {stack} has {stored} layers, not {layers}"
        embeddings = dict.fromkeys(self.embedding_names, (shape.vocabulary, shape.width))
        for name, size in chain(embeddings.items(), shape.sizes()):
            if f"{name}.weight" not in self.tensors:
                yield f"{name} is missing"
            elif (found := tuple(self.tensors[f"{name}.weight"].shape)) != size:
                yield f"{name} has the size {found}, not {size}"


def read_updates(file: Path, scale: float) -> Updates:
    try:
        stored = load_file(file)
        tensors = {name.removeprefix("base_model.model."): tensor.float() for name, tensor in stored.items()}
        return _updates(tensors, ".weight", scale)
    except (SafetensorError, KeyError) as error:
        raise damaged(file.parent, error) from error


def _updates(tensors: Mapping[str, Tensor], suffix: str, scale: float) -> Updates:
    layers = [name.partition(".lora_A")[0] for name in tensors if ".lora_A" in name]
    return {n: (tensors[f"{n}.lora_B{suffix}"] * scale, tensors[f"{n}.lora_A{suffix}"]) for n in layers}
