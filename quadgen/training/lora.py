"""LoRA layers in a T5 or an encoder: new ones, or those of an adapter to go on from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from quadgen.models.adapter import Adapter
from quadgen.t5.layers import Linear, linear
from quadgen.t5.weights import read_updates

# Every linear layer of the two stacks: PEFT by itself would adapt only q and v.
_LAYERS = r".*\.(q|k|v|o|wi|wi_0|wi_1|wo)"
_ENCODER_LAYERS = r".*\.(query|key|value|dense)"


@torch.no_grad()
def adapt(model: nn.Module, rank: int, start: Adapter | None = None) -> Callable[[Path], None]:
    """Put LoRA layers into the model, and return what saves them. `start` fills their first ranks."""
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=_LAYERS, task_type="SEQ_2_SEQ_LM")
    adapted = get_peft_model(model, config)
    for name, (up, down) in read_updates(start.weights_file, start.scale).items() if start else ():
        layer: Any = model.get_submodule(name)
        layer.lora_A["default"].weight[: len(down)] = down
        layer.lora_B["default"].weight[:, : len(down)] = up
    return partial(adapted.save_pretrained, save_embedding_layers=False)


def adapt_encoder(model: nn.Module, rank: int, precision: str) -> Callable[[], None]:
    """Put LoRA layers into a BERT, and return what merges them into it."""
    from peft import LoraConfig, get_peft_model

    adapted = get_peft_model(model, LoraConfig(r=rank, lora_alpha=rank, target_modules=_ENCODER_LAYERS))
    convert_frozen(model, precision)

    def merge() -> None:
        for layer in adapted.merge_and_unload().modules():
            if isinstance(layer, nn.Linear):
                vars(layer).pop("forward", None)  # the copies are of the weights before the merge

    return merge


@torch.no_grad()
def convert_frozen(model: nn.Module, precision: str) -> None:
    """Multiply by copies of the frozen weights, made once. The adapter stays in fp32."""
    for name, layer in model.named_modules():
        # A GPU casts quickly, and has little memory for copies.
        if not name.endswith(".base_layer") or layer.weight.device.type != "cpu":
            continue
        if precision == "bf16":
            layer.forward = partial(nn.functional.linear, weight=layer.weight.bfloat16(), bias=layer.bias)
        elif precision == "int8":
            forwards = linear(layer.weight, "int8")
            backwards = linear(layer.weight.T.contiguous(), "int8")
            layer.forward = partial(_FrozenProduct.apply, forwards, backwards, layer.bias)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, forwards: Linear, backwards: Linear, bias: Tensor | None, x: Tensor) -> Tensor:
        context.backwards = backwards
        return _product(forwards, x) if bias is None else _product(forwards, x).add_(bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        return None, None, None, _product(context.backwards, gradients[0])


def _product(layer: Linear, x: Tensor) -> Tensor:
    values, scales = layer(x.flatten(0, -2))
    return values.unflatten(0, x.shape[:-1]) * scales.unflatten(0, x.shape[:-1])
