"""LoRA layers in a T5: new ones, or those of an adapter to go on from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from quadgen.adapter import Adapter
from quadgen.decoding.layers import Linear, linear
from quadgen.decoding.weights import read_updates

# Every linear layer of the two stacks: PEFT by itself would adapt only q and v.
_LAYERS = r".*\.(q|k|v|o|wi|wi_0|wi_1|wo)"


@torch.no_grad()
def adapt(model: nn.Module, rank: int, start: Adapter | None = None) -> Callable[[Path], None]:
    """Put LoRA layers into the model, and return what saves them. `start` fills their first ranks."""
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=_LAYERS, task_type="SEQ_2_SEQ_LM")
    adapted = get_peft_model(model, config)
    for name, (up, down) in read_updates(start).items() if start else ():
        layer: Any = model.get_submodule(name)
        layer.lora_A["default"].weight[: len(down)] = down
        layer.lora_B["default"].weight[:, : len(down)] = up
    return partial(adapted.save_pretrained, save_embedding_layers=False)


@torch.no_grad()
def convert_frozen(model: nn.Module, precision: str) -> None:
    """Multiply by copies of the frozen weights, made once. The adapter stays in fp32."""
    for name, layer in model.named_modules():
        # A GPU casts quickly, and has little memory for copies.
        if not name.endswith(".base_layer") or layer.weight.device.type != "cpu":
            continue
        if precision == "bf16":
            layer.forward = partial(nn.functional.linear, weight=layer.weight.bfloat16())
        elif precision == "int8":
            forwards = linear(layer.weight, "int8")
            backwards = linear(layer.weight.T.contiguous(), "int8")
            layer.forward = partial(_FrozenProduct.apply, forwards, backwards)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, forwards: Linear, backwards: Linear, x: Tensor) -> Tensor:
        context.backwards = backwards
        return torch.mul(*forwards(x))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        return None, None, torch.mul(*context.backwards(gradients[0]))
