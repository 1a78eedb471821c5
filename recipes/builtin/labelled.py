"""The public labelled sets as single sentences, with their spans marked in one way.

The opinion is a short phrase with its negation. The aspect is implicit if it is a pronoun or stands in
another sentence. A sentence with a label that cannot be brought to that form is left out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from xml.etree import ElementTree
from zlib import crc32

from quadgen.formats import read_labelled
from quadgen.formats.corpora import registry
from quadgen.quads import Element, Quad, Review, Span
from quadgen.targets.format import category_wordings
from quadgen.targets.sentences import IndexedQuad, place
from quadgen.targets.template import Template
from quadgen.text import Run, View, letters

TRIPLET: tuple[Element, ...] = ("aspect", "opinion", "sentiment")
MEMD = [f"memd/{domain}" for domain in ("restaurant", "hotel", "books", "clothing", "laptop")]
DMASTE = [f"dmaste/{domain}" for domain in ("beauty", "electronics", "fashion", "home")]
WHOLE_REVIEWS = [*DMASTE, "phones/english", "roast/phones", "shoes/acosi"]

_UNRELATED = ("ecpe", "semeval14", "gerest")
_MAX_SENTENCE_WORDS = 50
_MAX_OPINION_WORDS = 5
# DMASTE's longer opinions are events. The other sets' are whole clauses.
_MAX_EVENT_WORDS = 9
PRONOUNS = {"it", "its", "they", "them", "this", "these", "that", "those", "he", "she", "him", "her", "you"}
PRONOUNS |= {"i", "we", "one", "ones", "this one"}
_LEAD_INS = PRONOUNS | {"is", "are", "was", "were", "am", "'s", "'re", "'m", "a", "an", "the", "and", "but"}
_NEGATIONS = {"not", "n't", "never", "no", "too", "hardly"}
_BETWEEN = {"very", "so", "that", "really", "as", "be", "a", "the", "at", "all", "even", "too", "been"}


def sentences(name: str, split: str = "train") -> list[Review]:
    """One set's usable sentences. Only DMASTE's unlabelled ones can be trusted to hold no opinion."""
    found = (each for review in read_labelled(f"{name}/{split}") for each in converted(review, name))
    return list({letters(r.text): r for r in found if r.quads or name in DMASTE}.values())


def scored_sentences(split: str) -> list[Review]:
    """Dev or test sentences on which confidence is fitted and checked.

    A third have a complaint, as in the files that users bring. The public sets have half as many.
    """
    found = [review for name in DMASTE + MEMD for review in sentences(name, split)]
    complaints = [review for review in found if has_complaint(review)]
    rest = [review for review in found if not has_complaint(review)]
    return as_triplets(Random(0).sample(complaints, 400) + Random(0).sample(rest, 800))


def has_complaint(review: Review) -> bool:
    return any(quad.sentiment == "negative" for quad in review.quads or ())


def as_triplets(reviews: Iterable[Review]) -> list[Review]:
    return [
        Review(
            r.text, [Quad(q.aspect, None, q.opinion, q.sentiment, elements=TRIPLET) for q in r.quads or ()]
        )
        for r in reviews
    ]


def with_worded_categories(reviews: list[Review]) -> list[Review]:
    """Each sentiment becomes its target's words for category and sentiment, such as "food quality great".

    The built-in models write no category, but a model trained from one must, and starts better if it has
    seen some. So both kinds of target share a pass, and `install` keeps only the plain sentiments.
    """
    template = Template.load("compact")
    wordings = category_wordings(template, sorted({q.category for r in reviews for q in r.quads}))

    def worded(quad: Quad) -> Quad:
        return replace(quad, sentiment=f"{wordings[quad.category]} {template.sentiments[quad.sentiment]}")

    return [Review(review.text, list(map(worded, review.quads))) for review in reviews]


def converted(review: Review, name: str) -> Iterator[Review]:
    view = View.of(review.text)
    placed = [place(quad, view) for quad in review.quads or ()]
    quads = [quad for quad in placed if isinstance(quad, IndexedQuad) and quad.runs]
    if len(quads) < len(placed) or not view.words:
        return
    for first, stop in view.sentences() if name in WHOLE_REVIEWS else [(0, len(view.words))]:
        inside = [q for q in quads if first < (q.opinion or q.runs[0])[1] and q.runs[-1][0] < stop]
        marked = [_marked(quad, view, (first, stop), name) for quad in inside]
        if all(marked) and stop - first <= _MAX_SENTENCE_WORDS:
            start = view.starts[first]
            moved = [
                replace(q, aspect=_moved(q.aspect, start), opinion=_moved(q.opinion, start))
                for q in marked
                if q
            ]
            yield Review(review.text[start : view.ends[stop - 1]], moved)


def _moved(span: Span | None, by: int) -> Span | None:
    return span and Span(span.text, (span.start or 0) - by, (span.end or 0) - by)


def _marked(quad: IndexedQuad, view: View, sentence: Run, name: str) -> Quad | None:
    # phones marks "recommend" as an aspect, and Shoes labels the circumstances of a purchase.
    if (quad.category or "").startswith(("Buyer Attitude", "contextofuse")):
        return None
    if not quad.opinion or quad.sentiment == "conflict" or not _within(quad.opinion, sentence):
        return None
    words = [word.lower() for word in view.words]
    first, stop = quad.opinion
    while stop - first > 1 and words[first] in _LEAD_INS and words[first + 1] != "n't":
        first += 1
    before = first - 1
    while before > max(sentence[0], first - 3) and words[before] in _BETWEEN - _NEGATIONS:
        before -= 1
    if before >= sentence[0] and words[before] in _NEGATIONS and words[first] not in ("only", "just"):
        first = before
    if words[first] == "n't" and first > sentence[0]:
        first -= 1
    aspect = quad.aspect
    if aspect and (not _within(aspect, sentence) or " ".join(words[slice(*aspect)]) in PRONOUNS):
        aspect = None
    if stop - first > (_MAX_EVENT_WORDS if name in DMASTE else _MAX_OPINION_WORDS):
        return None
    if aspect and name not in DMASTE and _within(aspect, (first, stop)):
        return None
    return Quad(aspect and _span(view, aspect), quad.category, _span(view, (first, stop)), quad.sentiment)


def _span(view: View, run: Run) -> Span:
    start, end = view.starts[run[0]], view.ends[run[1] - 1]
    return Span(view.text[start:end], start, end)


def _within(inner: Run, outer: Run) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def semeval(folder: Path) -> Iterator[tuple[str, bool]]:
    """Each sentence of SemEval-2016 as it was typed, and whether it holds an opinion."""
    for name in ("restaurants_train.xml", "laptops_train.xml"):
        for sentence in ElementTree.parse(folder / name).iter("sentence"):
            if not sentence.get("OutOfScope"):
                yield sentence.findtext("text", ""), sentence.find("Opinions/Opinion") is not None


def semeval_no_opinion(folder: Path, split: str) -> list[Review]:
    """A sentence's letters decide its split, so that no two spellings of it can be parted."""
    splits = ["test"] * 5 + ["dev"] * 2 + ["train"] * 13
    texts = {letters(text): text for text, has_opinion in semeval(folder) if not has_opinion}
    return [Review(text, []) for key, text in texts.items() if splits[crc32(key.encode()) % 20] == split]


@cache
def benchmark_sentences() -> frozenset[str]:
    """The letters of every dev and test text of the benchmarks, and of each sentence in it."""
    return frozenset(letters(part) for text in _scored_texts() for part in (text, *split_sentences(text)))


def _scored_texts() -> list[str]:
    return [
        review.text
        for name, benchmark in registry.benchmarks().items()
        for split in benchmark.splits.keys() - {"train"}
        if not name.startswith(_UNRELATED)
        for review in read_labelled(f"{name}/{split}")
    ]


def split_sentences(text: str) -> list[str]:
    view = View.of(text)
    return [_span(view, run).text for run in view.sentences()]
