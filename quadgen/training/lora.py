"""LoRA layers in a T5 or an encoder: new ones, or those of an adapter to go on from."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from quadgen.models import pretrained
from quadgen.models.adapter import Adapter
from quadgen.t5 import int8
from quadgen.t5.layers import Linear
from quadgen.t5.weights import read_updates

# Every linear layer of the two stacks: PEFT by itself would adapt only q and v.
_T5_LAYERS = r".*\.(q|k|v|o|wi|wi_0|wi_1|wo)"
_ENCODER_LAYERS = r".*\.(query|key|value|dense)"


class Lora:
    """Puts LoRA layers into a model. `start` fills their first ranks."""

    @torch.no_grad()
    def __init__(self, model: Any, rank: int, precision: str, start: Adapter | None = None) -> None:
        from peft import LoraConfig, get_peft_model

        is_t5 = model.config.is_encoder_decoder
        config = LoraConfig(
            r=rank,
            lora_alpha=rank,
            target_modules=_T5_LAYERS if is_t5 else _ENCODER_LAYERS,
            task_type="SEQ_2_SEQ_LM" if is_t5 else None,
        )
        self._adapted = get_peft_model(model, config)
        for name, (up, down) in read_updates(start.weights_file, start.scale).items() if start else ():
            layer = model.get_submodule(name)
            layer.lora_A["default"].weight[: len(down)] = down
            layer.lora_B["default"].weight[:, : len(down)] = up
        _convert_frozen(model, precision)

    def save(self, folder: Path) -> None:
        self._adapted.save_pretrained(folder, save_embedding_layers=False)

    def merge(self) -> None:
        """Add the layers into the model's own weights, and take them out."""
        pretrained.merged(self._adapted)


def _convert_frozen(model: Any, precision: str) -> None:
    """Multiply by copies of the frozen weights, made once. The adapter stays in fp32."""
    for layer in model.modules():
        base = getattr(layer, "base_layer", None)
        # A GPU casts quickly, and has little memory for copies.
        if base is None or base.weight.device.type != "cpu" or precision == "fp32":
            continue
        if precision == "bf16":
            frozen: Linear = partial(F.linear, weight=base.weight.bfloat16(), bias=base.bias)
        else:
            frozen = int8_product(base.weight, base.bias)
        layer.forward = partial(_adapted, frozen, layer.lora_A["default"], layer.lora_B["default"])


def _adapted(frozen: Linear, down: Linear, up: nn.Linear, x: Tensor) -> Tensor:
    """PEFT's layer without its passes to scale by 1 and to add, which took a tenth of a step."""
    rows = x.flatten(0, -2)
    result = frozen(rows)
    return result.addmm_(down(rows).to(result.dtype), up.weight.T.to(result.dtype)).view(*x.shape[:-1], -1)


def int8_product(weight: Tensor, bias: Tensor | None = None) -> Linear:
    """A frozen layer for [rows, width] that passes gradients back to its input, also in int8."""
    kernel = int8.best_kernel(many_rows=True)
    both_ways = (int8.Int8Linear(each, kernel) for each in (weight, weight.T))
    return partial(_FrozenProduct.apply, *both_ways, bias)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, forwards: Linear, backwards: Linear, bias: Tensor | None, x: Tensor) -> Tensor:
        context.backwards = backwards
        # The adapter is added in place, which autograd forbids for a view.
        result = forwards(x).detach()
        return result if bias is None else result.add_(bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        return None, None, None, context.backwards(gradients[0])
