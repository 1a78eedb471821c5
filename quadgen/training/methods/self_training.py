"""Self-training: a first model labels the user's raw sentences, and learns from those that it trusts."""

import hashlib
import json
import logging
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any, Self

from accelerate import Accelerator

from quadgen.decoding.selection import Scored
from quadgen.errors import QuadgenError
from quadgen.formats import read_reviews
from quadgen.formats.reading import name_of
from quadgen.quads import Review
from quadgen.targets.sentences import IndexedQuad, Sentence, labelled_sentences
from quadgen.text import Segments, View, letters
from quadgen.training.data import Corpus
from quadgen.training.devices import in_shares
from quadgen.training.loop import Phase
from quadgen.training.task import Example
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)

_CHECKPOINT = "labels"
_SENTENCES_A_CHECKPOINT = 500  # for each process
_TRUSTED_SHARE = 0.5  # of the sentences that get a quad
# Of the first learning rate. The whole of it undoes what the first phase settled on.
_RATE_SHARE = 1 / 3


@dataclass(frozen=True)
class Unlabelled:
    views: list[View]

    @classmethod
    def read(
        cls, source: Any, corpus: Corpus, segments: Callable[[Review], Segments], limit: int, **reading: Any
    ) -> Self:
        """Up to `limit` distinct sentences of random reviews. None is in the labelled or dev data."""
        texts = [review.text for review in read_reviews(source, **reading)]
        labelled = [Review(review.text, []) for review in (*corpus.reviews, *corpus.dev)]
        known = {_key(s.view) for split in (True, False) for s in labelled_sentences(labelled, split=split)}
        views: dict[str, View] = {}
        for text in random.Random(0).sample(texts, len(texts)):
            for view in segments(Review(text)).views:
                if (key := _key(view)) not in known:
                    views.setdefault(key, view)
            if len(views) > limit:
                logger.info("Using %d sentences of the raw reviews, drawn at random (max_unlabelled).", limit)
                break
        if not views:
            raise QuadgenError(
                f"{name_of(source)} has no sentence to learn from: each is in the labelled data already, or "
                "is empty or in another language. Give --unlabelled a file of other reviews like those."
            )
        return cls(list(views.values())[:limit])

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([view.words for view in self.views]).encode()).hexdigest()

    def labelled_by(
        self, label: Callable[[Sequence[View]], list[Scored]], accelerator: Accelerator, workspace: Workspace
    ) -> list[Scored]:
        """The labels are saved as they come, so a resumed run goes on with the same ones."""
        stored = (workspace.load_checkpoint(_CHECKPOINT) or {}).get("labels", [])
        size = _SENTENCES_A_CHECKPOINT * accelerator.num_processes
        while waiting := self.views[len(stored) : len(stored) + size]:
            logger.info("Labelling raw sentences: %d of %d are done.", len(stored), len(self.views))
            labels = in_shares(label, waiting, accelerator)
            stored += [[(tuple(quad), score) for quad, score in scored.items()] for scored in labels]
            if accelerator.is_main_process:
                workspace.save_checkpoint(_CHECKPOINT, {"labels": stored})
        return [{IndexedQuad(*quad): score for quad, score in scored} for scored in stored]

    def trusted(self, labels: Sequence[Scored], gold: Sequence[Sentence]) -> list[Sentence]:
        """The sentences whose most doubtful quad is the least doubtful, and some that got no quad.

        Silence has no score, and is often a missed opinion. So it stays no commoner than in the gold.
        """
        pairs = list(zip(self.views, labels, strict=True))
        found = sorted((pair for pair in pairs if pair[1]), key=lambda pair: -min(pair[1].values()))
        kept = found[: round(len(found) * _TRUSTED_SHARE)]
        silent = sum(not sentence.quads for sentence in gold)
        kept += [pair for pair in pairs if not pair[1]][: len(kept) * silent // (len(gold) - silent)]
        # Gold labels mostly follow the text, and a template may write them in the order given.
        return [Sentence(view, sorted(quads, key=lambda quad: sorted(quad.runs))) for view, quads in kept]


def phase_after(first: Phase) -> Phase:
    """Half as many epochs, at a lower rate."""
    return replace(first, name="self-training", epochs=math.ceil(first.epochs / 2), lr=first.lr * _RATE_SHARE)


def shares(examples: Sequence[Example], epochs: int) -> list[list[Example]]:
    """Every epoch must be as long as the first, so the last may begin the list again."""
    size = math.ceil(len(examples) / epochs)
    return [list(islice(cycle(examples), n * size, (n + 1) * size)) for n in range(epochs)]


def _key(view: View) -> str:
    return letters("".join(view.words))
