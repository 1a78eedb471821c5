"""A small BERT that turns names, phrases and quads into vectors whose dot product says how alike they are.

It runs on plain tensors, since importing transformers would double the start-up of every worker.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from tokenizers import Encoding
from torch import Tensor

from quadgen import resources
from quadgen.models import hub
from quadgen.quads import Span
from quadgen.t5.layers import Linear, fastest_precision, linear
from quadgen.t5.weights import Updates, read_updates
from quadgen.targets.tokenizer import read_tokenizer
from quadgen.text import without_half_characters

BASE = "sentence-transformers/all-MiniLM-L6-v2"
ADAPTER_FILE = resources.DATA / "encoder" / "adapter_model.safetensors"
_BASE_FILES = ["config.json", "model.safetensors", "tokenizer.json"]
_MAX_TOKENS = 256
_TOKENS_A_BATCH = 1024  # so that a layer's states stay in the CPU's cache


class Passage(NamedTuple):
    """A text, and the spans of it that matter most. Their offsets count from the text's start."""

    text: str
    spans: tuple[Span, ...] = ()


class PhraseEncoder:
    def __init__(self, product: Callable[[str, Tensor], Linear]) -> None:
        """`product` makes a linear layer of a weight's name and its pretrained value."""
        folder = hub.folder(BASE, _BASE_FILES)
        self._config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self._tensors = load_file(folder / "model.safetensors")
        self._tokenizer = read_tokenizer(folder / "tokenizer.json")
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._products = {
            (layer := name.removesuffix(".weight")): product(layer, weight)
            for name, weight in self._tensors.items()
            if name.startswith("encoder.") and weight.dim() == 2
        }

    @classmethod
    def with_updates(cls, updates: Updates) -> Self:
        precision = fastest_precision(torch.device("cpu"))

        def product(name: str, weight: Tensor) -> Linear:
            updated = weight.addmm(*updates[name]) if name in updates else weight
            return linear(updated, precision, many_rows=True)

        return cls(product)

    @torch.inference_mode()
    def encode(self, passages: Sequence[str | Passage]) -> Tensor:
        """A unit vector for each: [passages, width]."""
        return self.forward([Passage(each) if isinstance(each, str) else each for each in passages])

    def forward(self, passages: Sequence[Passage]) -> Tensor:
        """The mean state of the text plus that of each span. A text is read once for all its passages."""
        rows: dict[str, list[int]] = {}
        for row, passage in enumerate(passages):
            rows.setdefault(passage.text, []).append(row)
        tokenized = ((self._tokenizer.encode(without_half_characters(text)), text) for text in rows)
        waiting = sorted(tokenized, key=lambda pair: len(pair[0]))
        vectors = torch.empty(len(passages), self._config["hidden_size"])
        while waiting:
            width = len(waiting[-1][0])
            batch = [waiting.pop() for _ in range(min(len(waiting), _TOKENS_A_BATCH // width))]
            states = self._states([tokens.ids for tokens, _ in batch], width)
            places = [(i, row) for i, (_, text) in enumerate(batch) for row in rows[text]]
            weights = torch.tensor([_pooling(batch[i][0], passages[row].spans, width) for i, row in places])
            texts, targets = map(list, zip(*places, strict=True))
            vectors[targets] = torch.bmm(weights[:, None], states[texts])[:, 0]
        return F.normalize(vectors)

    def _states(self, texts: list[list[int]], width: int) -> Tensor:
        """[texts, width, hidden], for texts sorted by length. They are padded only at the end."""
        real = torch.arange(width) < torch.tensor([len(ids) for ids in texts])[:, None]
        places, padded = real.flatten().nonzero()[:, 0], real.flatten().cumsum(0) - 1
        x = self._tensors["embeddings.word_embeddings.weight"][[token for ids in texts for token in ids]]
        x += self._tensors["embeddings.position_embeddings.weight"][places % width]
        x = self._norm("embeddings", x + self._tensors["embeddings.token_type_embeddings.weight"][0])
        lengths = Counter(map(len, texts))
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            parts = [self._linear(f"{layer}.attention.self.{name}", x) for name in ("query", "key", "value")]
            mixed = self._attend(parts, lengths)
            x = self._norm(
                f"{layer}.attention.output", x + self._linear(f"{layer}.attention.output.dense", mixed)
            )
            hidden = F.gelu(self._linear(f"{layer}.intermediate.dense", x))
            x = self._norm(f"{layer}.output", x + self._linear(f"{layer}.output.dense", hidden))
        return x.index_select(0, padded).view(len(texts), width, -1)

    def _attend(self, parts: list[Tensor], lengths: Counter[int]) -> Tensor:
        """Texts of one length go together and need no mask, which is slow on such short rows."""
        sizes = [length * count for length, count in lengths.items()]
        mixed = []
        for (length, count), *group in zip(lengths.items(), *(x.split(sizes) for x in parts), strict=True):
            heads = (count, length, self._config["num_attention_heads"], -1)
            query, key, value = (x.view(heads).transpose(1, 2) for x in group)
            result = F.scaled_dot_product_attention(query, key, value)
            mixed.append(result.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(mixed)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return self._products[name](x).add_(self._tensors[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = (self._tensors[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return F.layer_norm(x, weight.shape, weight, bias, self._config["layer_norm_eps"])


def _pooling(tokens: Encoding, spans: Sequence[Span], width: int) -> list[float]:
    weights = [1 / len(tokens)] * len(tokens) + [0.0] * (width - len(tokens))
    offsets = tokens.offsets
    for span in spans:
        inside = [
            i for i, (start, end) in enumerate(offsets) if start < (span.end or 0) and end > (span.start or 0)
        ]
        for index in inside:
            weights[index] += 1 / len(inside)
    return weights


@cache
def load(*, tuned: bool = True) -> PhraseEncoder:
    """The encoder as tuned to match quads with category names, or as it was pretrained."""
    return PhraseEncoder.with_updates(read_updates(ADAPTER_FILE, 1.0) if tuned else {})
