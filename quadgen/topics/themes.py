"""Themes: opinions that mean much the same, grouped and named in the reviewers' own words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quadgen.topics.phrases import Phrase, key

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]

# Where a phrase has no theme.
GENERAL, OTHER = -1, -2

MAX_ENCODED = 30_000  # phrases of all lists together; a core encodes about 500 a second
_MAX_CLUSTERED = 3_000  # phrases of one list: clustering takes the square of this in time and memory
_MAX_THEMES = 150  # the largest clusters, which then take in the other phrases
_LINK = 0.46  # two clusters join while the mean similarity of their phrases is at least this
_FIT = 0.52  # the least similarity of a phrase to the centre of its theme
_VERDICT = 0.7  # a phrase this near to one of `_VERDICTS` is general
_VERDICTS = ("good", "great", "excellent", "love it", "bad", "terrible", "worst", "hate it", "disappointed")
_SHRINKAGE = 0.04  # by which an estimate of a phrase's highest similarity falls short
_BATCH = 10_000
_NAME_CANDIDATES = 8
_MAX_NAME = 40  # characters
_MAX_PHRASE = 200


class Themes(NamedTuple):
    names: list[str]
    # For each phrase an index into `names`, or GENERAL or OTHER; and how typical it is there, up to 1.
    theme_of: dict[Phrase, tuple[int, float]]


def by_word(phrases: Counter[Phrase]) -> Themes:
    """A theme for each aspect, or for each opinion where there is no aspect. This needs no model."""
    terms = {phrase: phrase.subject or phrase.remark for phrase in phrases}
    spellings = _spellings((terms[phrase], count) for phrase, count in phrases.items() if terms[phrase])
    position = {term: index for index, term in enumerate(spellings)}
    return Themes(
        [_commonest(counts) for counts in spellings.values()],
        {phrase: (position[key(term)] if term else GENERAL, 1.0) for phrase, term in terms.items()},
    )


def by_meaning(phrases: Counter[Phrase], encode: Encode, limit: int = MAX_ENCODED) -> Themes:
    """Cluster the phrases' vectors. Past `limit` distinct phrases, the rest are placed by their words."""
    counts: Counter[str] = Counter()
    for phrase, count in phrases.items():
        if phrase.text:
            counts[phrase.text] += count
    if not counts:
        return by_word(phrases)
    texts = _sampled(counts)
    encoded, rest = texts[:limit], texts[limit:]
    subject_of = {
        phrase.text: phrase.subject.lower()[:_MAX_PHRASE] for phrase in sorted(phrases) if phrase.subject
    }
    vectors = encode(encoded)
    weights = np.array([counts[text] for text in encoded])

    verdicts = (vectors @ encode(_VERDICTS).T).max(axis=1) * [text not in subject_of for text in encoded]
    sample = np.flatnonzero(verdicts < _VERDICT)[:_MAX_CLUSTERED]
    if not len(sample):
        return Themes([], dict.fromkeys(phrases, (GENERAL, 1.0)))
    subjects = [subject_of.get(encoded[row], "") for row in sample]
    centres = _centres(vectors[sample], weights[sample], _similarities(vectors[sample], subjects, encode))

    scores = np.column_stack([vectors @ centres.T, verdicts])
    placements = chain.from_iterable(map(_placed, chain([scores], _estimated(rest, encoded, scores))))
    placed = {"": (GENERAL, 1.0)} | dict(zip(texts, placements, strict=True))
    return _named({phrase: placed[phrase.text] for phrase in phrases}, phrases, centres, encode)


def load_encoder() -> Encode:
    from quadgen.topics import encoder  # torch is slow to import

    model = encoder.load()
    return lambda texts: model.encode([text[:_MAX_PHRASE] for text in texts]).numpy()


def _sampled(counts: Counter[str]) -> list[str]:
    """The texts as a draw of opinions at random would meet them, whatever the order of the input."""
    texts = sorted(counts)
    waits = np.random.default_rng(0).exponential(1 / np.array([counts[text] for text in texts]))
    return [texts[index] for index in waits.argsort()]


def _similarities(vectors: Vectors, subjects: list[str], encode: Encode) -> Vectors:
    """Unlike subjects count against a pair, or "screen stopped working" would join "fan stopped working"."""
    similarities = vectors @ vectors.T
    named = [row for row, subject in enumerate(subjects) if subject]
    if named:
        distinct, rows = np.unique([subjects[row] for row in named], return_inverse=True)
        of_subjects, pairs = encode(distinct.tolist())[rows], np.ix_(named, named)
        mixed = (similarities[pairs] + of_subjects @ of_subjects.T) / 2
        similarities[pairs] = np.minimum(similarities[pairs], mixed)
    return similarities


def _centres(vectors: Vectors, weights: NDArray[np.int_], similarities: Vectors) -> Vectors:
    """The unit centres of the largest clusters: [themes, width]."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.preprocessing import normalize

    if len(vectors) == 1:
        return vectors
    clustering = AgglomerativeClustering(
        n_clusters=None, distance_threshold=1 - _LINK, metric="precomputed", linkage="average"
    )
    labels = clustering.fit_predict((1 - similarities).clip(min=0))
    largest = np.argsort(-np.bincount(labels, weights), kind="stable")[:_MAX_THEMES]
    # The root keeps one common word from being the whole of a theme's meaning.
    shares = (labels == largest[:, None]) * np.sqrt(weights)
    return normalize(shares @ vectors).astype(np.float32)


def _placed(scores: NDArray[np.floating]) -> Iterator[tuple[int, float]]:
    """`scores` is [phrases, themes + 1]: the similarity to each centre, and last to a mere verdict."""
    fits, nearest = scores[:, :-1].max(axis=1), scores[:, :-1].argmax(axis=1)
    labels = np.select([scores[:, -1] >= _VERDICT, fits < _FIT], [GENERAL, OTHER], nearest)
    return zip(labels.tolist(), fits.clip(0, 1).tolist(), strict=True)


def _estimated(
    texts: list[str], known: list[str], scores: NDArray[np.floating]
) -> Iterator[NDArray[np.floating]]:
    """Scores for `texts`, a batch at a time, from a linear model of the words of those that were encoded."""
    if not texts:
        return
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(TfidfVectorizer(token_pattern=r"\S+", preprocessor=key), Ridge(alpha=0.3))
    model.fit(known, scores)
    for start in range(0, len(texts), _BATCH):
        yield model.predict(texts[start : start + _BATCH]) + _SHRINKAGE


def _named(
    placed: Mapping[Phrase, tuple[int, float]], phrases: Counter[Phrase], centres: Vectors, encode: Encode
) -> Themes:
    """Name each cluster by a term that is both common and central. Clusters of one name become one theme."""
    terms: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for phrase, (label, _) in placed.items():
        if label >= 0:
            terms[label] += [(term, phrases[phrase]) for term in (phrase.subject, phrase.remark) if term]
    names: dict[str, str] = {}
    position = {GENERAL: GENERAL, OTHER: OTHER}
    for label in sorted(terms):
        counts = {_commonest(each): each.total() for each in _spellings(terms[label]).values()}
        short = [term for term in counts if len(term) <= _MAX_NAME] or list(counts)
        candidates = sorted(short, key=lambda term: (-counts[term], len(term), term))[:_NAME_CANDIDATES]
        fits = (encode(candidates) @ centres[label]).clip(min=0)
        name = candidates[np.argmax(fits**3 * np.sqrt([counts[term] for term in candidates]))]
        names.setdefault(key(name), name)
        position[label] = list(names).index(key(name))
    return Themes(
        list(names.values()), {phrase: (position[label], fit) for phrase, (label, fit) in placed.items()}
    )


def _spellings(terms: Iterable[tuple[str, int]]) -> dict[str, Counter[str]]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for term, count in terms:
        spellings[key(term)][term] += count
    return spellings


def _commonest(spellings: Counter[str]) -> str:
    """A capital may only mark the start of a sentence, so `Pizza` is shown only if nobody wrote `pizza`."""
    return max(spellings, key=lambda term: (term.islower(), spellings[term], term))
