"""CSAE (Phan and Ogunbona 2020): aspect terms from context, parts of speech and dependencies."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from quadgen.decoding.selection import Scored
from quadgen.models import syntax
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.layers import Words, in_passes, padded
from quadgen.models.baselines.system import SentenceBaseline, Stage, Start
from quadgen.models.baselines.tagging import TAGS, tagged_terms, tagging_loss
from quadgen.models.baselines.vectors import WordVectors, standardised
from quadgen.models.folder import BaselineSettings
from quadgen.models.syntax import PARTS_OF_SPEECH, Tree
from quadgen.targets.sentences import IndexedQuad

_POS_SIZE, _POS_HEADS, _DEPENDENCY_SIZE = 48, 4, 100


class Parsed(NamedTuple):
    words: Words
    quads: list[IndexedQuad]
    tree: Tree


def parsed(start: Start) -> list[Parsed]:
    examples = start.examples()
    trees = syntax.parse([example.words for example in examples])
    return [Parsed(*example, trees[example.words]) for example in examples]


def contexts(words: Words, tree: Tree) -> Iterator[tuple[str, str]]:
    """Each word with each (modifier, relation) of it, and the inverse. A preposition joins its relation."""
    words = tuple(map(str.lower, words))
    for word, head, relation in zip(words, tree.heads, tree.relations, strict=True):
        if relation == "pobj" and tree.relations[head] == "prep":
            head, relation = tree.heads[head], f"prep_{words[head]}"
        if relation not in ("ROOT", "prep"):
            yield words[head], f"{word}/{relation}"
            yield word, f"{words[head]}/{relation}-1"


def dependency_vectors(sentences: Sequence[Parsed]) -> WordVectors:
    """The main directions of words' positive mutual information with their contexts, as skip-gram finds."""
    counts = Counter(pair for sentence in sentences for pair in contexts(sentence.words, sentence.tree))
    counts = counts or Counter([("", "")])
    words, seen = (
        {name: n for n, name in enumerate(dict.fromkeys(some))} for some in zip(*counts, strict=True)
    )
    places = torch.tensor([(words[word], seen[context]) for word, context in counts]).T
    together = torch.tensor([*counts.values()], dtype=torch.float64)
    by_word, by_context = (side.bincount(together)[side] for side in places)
    information = (together * together.sum() / (by_word * by_context)).log().relu()
    matrix = torch.sparse_coo_tensor(places, information, check_invariants=True)
    directions, strengths, _ = torch.svd_lowrank(matrix, min(_DEPENDENCY_SIZE, *matrix.shape))
    return WordVectors.of_words(dict(zip(words, standardised(directions * strengths.sqrt()), strict=True)))


class AspectTagger(nn.Module):
    def __init__(self, encoder: Encoder, dependencies: WordVectors) -> None:
        super().__init__()
        self.encoder, self.dependencies, self.dropout = encoder, dependencies, nn.Dropout(0.1)
        self.pos = nn.Embedding(len(PARTS_OF_SPEECH), _POS_SIZE)
        self.pos_attention = nn.MultiheadAttention(_POS_SIZE, _POS_HEADS, batch_first=True)
        self.output = nn.Linear(encoder.size + _POS_SIZE + dependencies.size, len(TAGS))

    @staticmethod
    def new_parts(base: str, start: Start) -> dict[str, Any]:
        sentences = parsed(start)
        if start.vectors is None:
            dependencies = dependency_vectors(sentences)
        else:
            dependencies = WordVectors.read(start.vectors, {word for s in sentences for word in s.words})
        return {"aspects": Encoder.pretrained(base), "dependencies": dependencies}

    def forward(self, examples: Sequence[Parsed]) -> Tensor:
        return tagging_loss(self._logits(examples), examples, "aspect")

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        trees = syntax.parse(sentences)
        return in_passes(self._decode, [Parsed(w, [], trees[w]) for w in sentences], lambda s: len(s.words))

    def _decode(self, sentences: list[Parsed]) -> list[Scored]:
        rows = zip(sentences, self._logits(sentences), strict=True)
        return [tagged_terms(logits[: len(sentence.words)], "aspect") for sentence, logits in rows]

    def _logits(self, sentences: Sequence[Parsed]) -> Tensor:
        words = [sentence.words for sentence in sentences]
        dependencies, mask = self.dependencies(words)
        pos = self.pos(padded([sentence.tree.tags for sentence in sentences], 0, mask.device))
        pos = self.pos_attention(pos, pos, pos, key_padding_mask=~mask, need_weights=False)[0]
        return self.output(self.dropout(torch.cat([self.encoder(words).words(), pos, dependencies], dim=2)))


class Csae(SentenceBaseline):
    gives = ("aspect",)

    def __init__(self, settings: BaselineSettings, parts: Mapping[str, Any]) -> None:
        super().__init__(settings, parts)
        syntax.parser()  # a missing spaCy is reported before any work
        self.tagger = AspectTagger(parts["aspects"], parts["dependencies"])

    @classmethod
    def new(cls, settings: BaselineSettings, start: Start) -> "Csae":
        return cls(settings, AspectTagger.new_parts(start.base, start))

    def stages(self, start: Start) -> Iterator[Stage]:
        yield self.stage("training", self.tagger, parsed(start))

    def find(self, sentences: Sequence[Words]) -> list[Scored]:
        return self.tagger.find(sentences)
