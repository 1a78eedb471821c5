"""Parts of speech and dependency trees, from spaCy."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from quadgen.errors import QuadgenError

_MODEL = "en_core_web_sm"
# Universal Dependencies' tags. A stored model knows them by their place here.
PARTS_OF_SPEECH = (
    *("X", "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB"),
)


class Tree(NamedTuple):
    """For each word. The root is its own head."""

    tags: Sequence[int]
    heads: Sequence[int]
    relations: Sequence[str]


@cache
def parser() -> Any:
    try:
        import spacy

        return spacy.load(_MODEL, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise QuadgenError(
            "csae, lcfs and training on syntax need spaCy and its English model. Run:\n"
            '  pip install "quadgen[baselines]"\n'
            f"  python -m spacy download {_MODEL}\n"
            f"The model is also on conda-forge, as spacy-model-{_MODEL}."
        ) from error


def parse(sentences: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], Tree]:
    return _parse(tuple(sentences))


# A chain's two models ask for the same sentences, and each epoch asks for the dev set.
@lru_cache(maxsize=2)
def _parse(sentences: tuple[tuple[str, ...], ...]) -> dict[tuple[str, ...], Tree]:
    language = parser()
    from spacy.tokens import Doc

    # Our words and not spaCy's, each list as one tree.
    docs = (Doc(language.vocab, list(w), sent_starts=[True] + [False] * (len(w) - 1)) for w in sentences)
    return {
        words: Tree(
            [PARTS_OF_SPEECH.index(word.pos_) if word.pos_ in PARTS_OF_SPEECH else 0 for word in doc],
            [word.head.i for word in doc],
            [word.dep_ for word in doc],
        )
        for words, doc in zip(sentences, language.pipe(docs), strict=True)
    }
