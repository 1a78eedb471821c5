"""A BERT or RoBERTa over words."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from quadgen.errors import QuadgenError, parsing
from quadgen.models import hub, pretrained
from quadgen.models.baselines.layers import Words, padded, real
from quadgen.targets.tokenizer import WordTokenizer

_FAMILIES = ("bert", "roberta", "xlm-roberta")
_POSITIONS = 512
# For a sentence and a part of it, beside the special tokens and the two positions that RoBERTa skips.
_TOKENS_A_SENTENCE = (_POSITIONS - 6) // 2


class Encoded(NamedTuple):
    states: Tensor  # [rows, tokens, size]
    mask: Tensor  # [rows, tokens]
    # Where each word of a row's sentence begins among its tokens, and then where the last one ends.
    edges: list[list[int]]

    def words(self) -> Tensor:
        """The state of each word's first token: [rows, words, size]."""
        firsts = padded([row[:-1] for row in self.edges], 0, self.states.device)
        return self.states.take_along_dim(firsts[..., None], dim=1)


class Encoder(nn.Module):
    def __init__(self, model: Any, tokenizer: Tokenizer, specials: dict[str, str]) -> None:
        super().__init__()
        self.model, self.size, self._specials = model, model.config.hidden_size, specials
        self.tokenizer = WordTokenizer(tokenizer, specials["sep"], specials["unk"])
        self._cls = tokenizer.get_vocab()[specials["cls"]]

    @classmethod
    def pretrained(cls, base: str) -> Self:
        folder = hub.folder(base, ["*config.json", "tokenizer.json", "vocab.*", "merges.txt"])
        config = pretrained.read_config(folder)
        if config.get("model_type") not in _FAMILIES or config["max_position_embeddings"] < _POSITIONS:
            raise QuadgenError(
                f"{base} {pretrained.described(config)}. A baseline needs a BERT, RoBERTa or XLM-R of "
                f"{_POSITIONS} positions, such as google-bert/bert-base-uncased."
            )
        # Without these, transformers makes up a vocabulary and says nothing.
        if not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.txt", "vocab.json")):
            raise QuadgenError(
                f"{base} has no tokenizer.json or vocabulary. Give a model with its tokenizer."
            )
        model = pretrained.load_checkpoint(transformers.AutoModel, base, add_pooling_layer=False)
        with parsing(folder):
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        specials = {name: str(getattr(tokenizer, f"{name}_token")) for name in ("cls", "sep", "unk")}
        return cls(model, tokenizer.backend_tokenizer, specials)

    @classmethod
    def from_shape(cls, shape: dict[str, Any], tokenizer: Tokenizer) -> Self:
        config = transformers.AutoConfig.for_model(**shape["config"])
        model = transformers.AutoModel.from_config(config, add_pooling_layer=False, trust_remote_code=False)
        return cls(model, tokenizer, shape["specials"])

    def shape(self) -> dict[str, Any]:
        config = {k: v for k, v in self.model.config.to_diff_dict().items() if not k.startswith("_")}
        return {"config": config, "specials": self._specials}

    def forward(
        self, sentences: Sequence[Words], seconds: Sequence[Words] = (), *, closing_cls: bool = False
    ) -> Encoded:
        """`[CLS] sentence [SEP]`, or with `seconds`, `[CLS] sentence [SEP] second [SEP]`."""
        spelled, sep = [self._spell(words) for words in sentences], self.tokenizer.end
        rows = [[self._cls, *chain(*words), self._cls if closing_cls else sep] for words in spelled]
        device, segments = self.model.device, [[0] * len(row) for row in rows]
        for row, segment, second in zip(rows, segments, seconds, strict=False):
            row += [*chain(*self._spell(second)), sep]
            segment += [min(1, self.model.config.type_vocab_size - 1)] * (len(row) - len(segment))
        mask = real(rows, device)
        states = self.model(
            input_ids=padded(rows, self.model.config.pad_token_id, device),
            attention_mask=mask,
            token_type_ids=padded(segments, 0, device),
        ).last_hidden_state
        return Encoded(states, mask, [list(accumulate(map(len, words), initial=1)) for words in spelled])

    def _spell(self, words: Words) -> list[tuple[int, ...]]:
        """A sentence of too many tokens keeps every word, and loses the ends of the longest."""
        spelled = [self.tokenizer.word(word) for word in words]
        while sum(map(len, spelled)) > _TOKENS_A_SENTENCE:
            most = max(map(len, spelled)) - 1
            spelled = [tokens[:most] for tokens in spelled]
        return spelled
