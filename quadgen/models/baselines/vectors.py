"""Static word vectors: from an encoder's input embeddings, or from a GloVe or word2vec text file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers
from torch import Tensor, nn

from quadgen.errors import QuadgenError
from quadgen.formats.source import opened
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.layers import Words, real
from quadgen.targets.tokenizer import WordTokenizer

_UNKNOWN = "[UNK]"
# A file's words come by frequency. Beyond these, only those of the training data are worth their room.
_COMMON_WORDS = 100_000
_SPREAD = 0.4  # about that of GloVe's numbers


class WordVectors(nn.Module):
    """A word's vector is the mean of its tokens' rows."""

    def __init__(self, table: Tensor, tokenizer: Tokenizer, unknown: str = _UNKNOWN) -> None:
        super().__init__()
        self.table, self.size = nn.EmbeddingBag.from_pretrained(table, freeze=False), table.shape[1]
        self.tokenizer, self._unknown = WordTokenizer(tokenizer, unknown, unknown), unknown

    @classmethod
    def new(cls, base: str, file: str | None, size: int, sentences: Iterable[Words]) -> Self:
        return cls.of_encoder(base, size) if file is None else cls.read(file, {*chain(*sentences)})

    @classmethod
    @torch.no_grad()
    def of_encoder(cls, base: str, size: int) -> Self:
        """The first principal components of its input embeddings."""
        encoder = Encoder.pretrained(base)
        table = nn.functional.normalize(encoder.model.get_input_embeddings().weight.double())
        table = table - table.mean(dim=0)
        table = table @ torch.linalg.eigh(table.T @ table).eigenvectors[:, -size:]
        return cls(standardised(table), encoder.tokenizer.backend, encoder.shape()["specials"]["unk"])

    @classmethod
    def of_words(cls, vectors: Mapping[str, Tensor]) -> Self:
        """Words are looked up in lower case. An unknown one is all zeros."""
        vocabulary = {word: number for number, word in enumerate([_UNKNOWN, *vectors])}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, _UNKNOWN))
        tokenizer.normalizer = normalizers.Lowercase()
        rows = list(vectors.values())
        return cls(torch.stack([torch.zeros_like(rows[0]), *rows]), tokenizer)

    @classmethod
    def read(cls, path: str, used: Collection[str]) -> Self:
        """Of two spellings that differ only in case, the first counts."""
        wanted, vectors, size = {word.lower() for word in used}, dict[str, Tensor](), 0
        with opened(path, "utf-8") as source:
            for line, origin in source.lines():
                cells = [*filter(None, line.replace("\t", " ").split(" "))]  # other spaces may be words
                if not size and not _is_vector(cells):
                    continue  # word2vec's line of counts, or a title
                size = size or len(cells) - 1
                word = " ".join(cells[:-size]).lower()  # GloVe has a few with spaces
                if len(cells) <= size or (len(cells) > size + 1 and _is_vector(cells[-size - 2 :])):
                    raise _not_a_vector(origin, size)
                if word not in vectors and (len(vectors) < _COMMON_WORDS or word in wanted):
                    vectors[word] = _numbers(cells[-size:], origin)
        if not wanted & vectors.keys():
            raise QuadgenError(
                f"{path} has a vector for no word of the training data. Give a text file in that language, "
                "with a word and its numbers on each line."
            )
        return cls.of_words(vectors)

    @classmethod
    def from_shape(cls, shape: dict[str, Any], tokenizer: Tokenizer) -> Self:
        return cls(torch.empty(shape["table"]), tokenizer, shape["unknown"])

    def shape(self) -> dict[str, Any]:
        return {"table": list(self.table.weight.shape), "unknown": self._unknown}

    def knows(self, word: str) -> bool:
        return self.tokenizer.backend.token_to_id(word) is not None

    def forward(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """The vectors, [sentences, words, size], and which of them are not padding."""
        spelled, device = [*map(self.tokenizer.word, chain(*sentences))], self.table.weight.device
        starts = [*accumulate(map(len, spelled[:-1]), initial=0)]
        vectors = self.table(*(torch.tensor(x, device=device) for x in ([*chain(*spelled)], starts)))
        mask = real(sentences, device)
        return vectors.new_zeros(*mask.shape, self.size).index_put((mask,), vectors), mask


def standardised(components: Tensor) -> Tensor:
    """A component's sign is arbitrary. Fixing it lets a run be resumed on another machine."""
    signs = components.pow(3).sum(dim=0).sign()
    return (components * signs * _SPREAD / components.square().mean().sqrt().clamp(min=1e-9)).float()


def _is_vector(cells: list[str]) -> bool:
    try:
        return len([*map(float, cells[1:])]) > 1
    except ValueError:
        return False


def _numbers(cells: list[str], origin: str) -> Tensor:
    try:
        return torch.from_numpy(np.asarray_chkfinite(np.array(cells, dtype=np.float32)))
    except ValueError as error:
        raise _not_a_vector(origin, len(cells)) from error


def _not_a_vector(origin: str, size: int) -> QuadgenError:
    return QuadgenError(f"{origin}: this is not a word and {size} numbers, as the first line is. Mend it.")
