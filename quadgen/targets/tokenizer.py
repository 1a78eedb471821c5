"""Words to token ids, one word at a time, so that a word's tokens never depend on its neighbours."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from quadgen.errors import QuadgenError, damaged
from quadgen.text import without_half_characters

MAX_SOURCE_TOKENS = 1024
# A longer "word" is a link or a stuck key. The model reads its beginning, and a span still holds all of it.
_MAX_WORD_TOKENS = 16
_WORD_START = "▁"


class WordTokenizer:
    def __init__(self, tokenizer: Tokenizer, end: str = "</s>", unknown: str = "<unk>") -> None:
        self.backend = Tokenizer.from_str(tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        end_id, unknown_id = tokenizer.token_to_id(end), tokenizer.token_to_id(unknown)
        if end_id is None or unknown_id is None:
            raise QuadgenError(f"The tokenizer lacks {end} or {unknown}, so it is not this model's.")
        self.end, self.unknown = end_id, unknown_id
        # RoBERTa's tokens hold the space before a word.
        self._space = " " if isinstance(tokenizer.pre_tokenizer, ByteLevel) else ""
        self._word_start = tokenizer.token_to_id(_WORD_START)
        self.word = lru_cache(maxsize=100_000)(self._spell)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "tokenizer.json"
        if not path.is_file():
            raise QuadgenError(f"{folder} has no tokenizer.json. Copy it from the base model.")
        return cls(read_tokenizer(path))

    def words(self, words: Iterable[str]) -> list[int]:
        return [token for word in words for token in self.word(word)]

    def sequence(self, words: Iterable[str]) -> list[int]:
        """A whole input or target."""
        return [*self.words(words), self.end]

    def unknown_characters(self, text: str) -> list[str]:
        return [char for char in dict.fromkeys(text) if self.unknown in self._encode(char)]

    def can_read(self, words: Iterable[str]) -> bool:
        """Whether at least half of the letters are in words that the model can read."""
        return (
            sum(len(word) if self._is_read(word) else -len(word) for word in words if word[0].isalpha()) >= 0
        )

    def _is_read(self, word: str) -> bool:
        return word.isascii() or self.unknown not in self.word(word)

    def _encode(self, word: str) -> list[int]:
        spaced = self._space * word[:1].isalnum() + without_half_characters(word)
        return self.backend.encode(spaced, add_special_tokens=False).ids

    def _spell(self, word: str) -> tuple[int, ...]:
        tokens = self._encode(word)
        if self.unknown in tokens:
            # "jalapeno" tells the model more than "jalape<unk>o".
            bare = self._encode("".join(_BARE.get(c, c) for c in _decomposed(word)))
            tokens = tokens if self.unknown in bare else bare
        # In running text, which the model was pretrained on, these follow their word without a space.
        if len(tokens) > 1 and tokens[0] == self._word_start and not word.isalnum():
            tokens = tokens[1:]
        return tuple(tokens[:_MAX_WORD_TOKENS]) or (self.unknown,)


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # the only class that tokenizers raises
        raise damaged(path, error) from error


_BARE = {"ø": "o", "Ø": "O", "æ": "ae", "Æ": "Ae", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i"}


def _decomposed(word: str) -> Iterable[str]:
    return (char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char))
