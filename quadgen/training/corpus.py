"""The labelled data of a run: read, divided and checked before any time is spent on it."""

import hashlib
import json
import logging
import random
from dataclasses import dataclass
from typing import Any, Self

from quadgen.errors import QuadgenError
from quadgen.formats import read_labelled, to_record
from quadgen.quads import Review, Schema
from quadgen.targets.sentences import Sentence, labelled_sentences
from quadgen.targets.spelling import MAX_SOURCE_TOKENS, Speller

logger = logging.getLogger(__name__)

_MIN_TO_HOLD_OUT = 50
_MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Corpus:
    schema: Schema
    sentences: list[Sentence]
    dev: list[Review]
    dev_is_held_out: bool  # False where there was too little data, and it is the training data itself
    digest: str

    @classmethod
    def read(cls, train: Any, dev: Any = None, *, split: bool = True, **reading: Any) -> Self:
        reviews = read_labelled(train, split="train", **reading)
        labelled = [review for review in reviews if review.quads is not None]
        if not any(review.quads for review in labelled):
            raise QuadgenError(f"{train} has no quads to learn from. Give --train a labelled file.")
        schema = Schema.of(labelled)
        if dev is not None:
            held = [
                review for review in read_labelled(dev, split="dev", **reading) if review.quads is not None
            ]
            if not any(review.quads for review in held):
                raise QuadgenError(f"{dev} has no quads to score against. Give --dev a labelled file.")
            Schema.of(labelled + held)  # refuses differing elements now, and not after the first epoch
        else:
            held = _hold_out(labelled)
            texts = {review.text for review in held}
            reviews = [review for review in reviews if review.text not in texts]
        sentences = labelled_sentences(reviews, split=split)
        if not any(sentence.quads for sentence in sentences):
            raise QuadgenError(
                f"No quad of {train} has its spans in its text. Copy spans from the text exactly."
            )
        records = json.dumps([(r.text, to_record(r)["quads"]) for r in (*reviews, *held)])
        return cls(
            schema, sentences, held or labelled, bool(held), hashlib.sha256(records.encode()).hexdigest()
        )

    def check(self, speller: Speller, base: str) -> None:
        unread = [sentence for sentence in self.sentences if not speller.can_read(sentence.view.words)]
        if 2 * len(unread) > len(self.sentences):
            raise QuadgenError(
                f"The tokenizer of {base} cannot spell {len(unread)} of the {len(self.sentences)} training "
                f"sentences (the first is {unread[0].origin}). "
                "Use a multilingual model: --base google/mt5-small."
            )
        for sentence in self.sentences:
            if len(speller.words(sentence.view.words)) > MAX_SOURCE_TOKENS:
                raise QuadgenError(
                    f"{sentence.origin}: over {MAX_SOURCE_TOKENS:,} tokens that cannot be split (a quad "
                    "has no span or reaches across them, or splitting is off). Make it several reviews."
                )


def _hold_out(labelled: list[Review]) -> list[Review]:
    """A tenth of the texts, the same for every seed so that runs can be compared."""
    texts = list(dict.fromkeys(review.text for review in labelled))
    if len(texts) < _MIN_TO_HOLD_OUT:
        logger.warning(
            "With no --dev and under %d reviews, none is held out: F1 and confidence come from the training "
            "data, and will flatter the model.",
            _MIN_TO_HOLD_OUT,
        )
        return []
    chosen = set(random.Random(0).sample(texts, min(len(texts) // 10, _MAX_HELD_OUT)))
    logger.info("With no --dev, %d reviews are held out to choose the epoch and set confidence.", len(chosen))
    return [review for review in labelled if review.text in chosen]
