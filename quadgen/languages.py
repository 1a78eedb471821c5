"""Which languages a model was trained on, and whether a text is clearly in another."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

# A text is foreign if each of the model's languages is this much less likely than the likeliest.
# At a tenth, "Awesome" is.
_FOREIGN_ODDS = 0.01
_SAMPLE_TEXTS = 2000
_SAMPLE_CHARS = 1000
# Short texts are often misjudged, so a language must have this share of a corpus to count.
_MIN_SHARE = 0.1


def main_languages(texts: Iterable[str]) -> tuple[str, ...]:
    """The ISO 639 codes of a corpus's languages, the commonest first. Longer texts count for more."""
    corpus = list(texts)
    characters: Counter[str] = Counter()
    for text in corpus[:: len(corpus) // _SAMPLE_TEXTS + 1]:
        sample = text[:_SAMPLE_CHARS]
        characters[_identifier().classify(sample)[0]] += len(sample)
    total = characters.total()
    return tuple(code for code, count in characters.most_common() if count > _MIN_SHARE * total)


def is_foreign(text: str, languages: Collection[str]) -> bool:
    """With no `languages`, as for a model that recorded none, nothing is foreign."""
    if not languages:
        return False
    ranked = _identifier().rank(text[:_SAMPLE_CHARS])
    own = next((chance for code, chance in ranked if code in languages), 1.0)
    return own < _FOREIGN_ODDS * ranked[0][1]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
