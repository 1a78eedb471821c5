"""The labelled data of a run: read, divided and checked before any time is spent on it."""

import hashlib
import json
import logging
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from quadgen import resources
from quadgen.errors import QuadgenError
from quadgen.formats import read_labelled, to_record
from quadgen.formats.reading import name_of
from quadgen.languages import main_languages
from quadgen.quads import PAIR_ELEMENTS, Review, Schema, label_key
from quadgen.targets.format import TargetFormat, check_has_quads, has_emoji, is_lowercase
from quadgen.targets.sentences import Sentence, labelled_sentences
from quadgen.targets.template import Template
from quadgen.targets.tokenizer import MAX_SOURCE_TOKENS, WordTokenizer
from quadgen.training.recipe import Recipe

logger = logging.getLogger(__name__)

_MIN_TO_HOLD_OUT = 50
_MAX_HELD_OUT = 1000
_MIN_TO_RANK_EPOCHS = 100  # dev reviews
# A little more than real reviews have, since a few kinds of sentence must stand for all.
_SENTENCES_TO_ONE_WITHOUT = 5


@dataclass(frozen=True)
class Corpus:
    schema: Schema
    reviews: list[Review]
    train: list[Review]  # those of `reviews` that are not held out
    own_sentences: list[Sentence]
    dev: list[Review]
    dev_is_held_out: bool  # False where there was too little data, and it is the training data itself
    languages: tuple[str, ...]
    digest: str
    added_sentences: Sequence[Sentence] = ()

    @classmethod
    def read(cls, train: Any, dev: Any = None, *, split: bool = True, **reading: Any) -> Self:
        train_name, dev_name = name_of(train), name_of(dev)
        reviews = read_labelled(train, split="train", **reading)
        labelled = _labelled(reviews)
        if not any(review.labels for review in labelled):
            raise QuadgenError(f"{train_name} has no quads to learn from. Give --train a labelled file.")
        schema = Schema.of_any(labelled)
        if dev is not None:
            held = _labelled(read_labelled(dev, split="dev", **reading))
            if not any(review.labels for review in held):
                raise QuadgenError(f"{dev_name} has no quads to score against. Give --dev a labelled file.")
            # Differing elements are refused now, and not after the first epoch.
            if (scored := Schema.of_any(held).elements) != schema.elements:
                raise QuadgenError(
                    f"{dev_name} has {', '.join(scored)}, but --train has {', '.join(schema.elements)}. "
                    "Give both the same elements, with null for an implicit aspect or opinion."
                )
        else:
            held = _hold_out(labelled)
            texts = {review.text for review in held}
            reviews = [review for review in reviews if review.text not in texts]
        has_pairs = schema.elements == PAIR_ELEMENTS
        sentences = [] if has_pairs else labelled_sentences(reviews, split=split)
        if not has_pairs and not any(sentence.quads for sentence in sentences):
            raise QuadgenError(
                f"{train_name} has no quad whose spans are in its text. Copy spans from the text exactly."
            )
        labels = [(r.text, to_record(r).get("pairs" if has_pairs else "quads")) for r in (*reviews, *held)]
        digest = hashlib.sha256(json.dumps(labels).encode()).hexdigest()
        languages = main_languages(review.text for review in labelled)
        scored_on = held or labelled
        return cls(schema, labelled, _labelled(reviews), sentences, scored_on, bool(held), languages, digest)

    @property
    def sentences(self) -> list[Sentence]:
        return [*self.own_sentences, *self.added_sentences]

    @property
    def dev_error(self) -> float:
        """About the standard error of a dev F1, in points."""
        return 50 / math.sqrt(len(self.dev))

    @property
    def dev_noise(self) -> float:
        """The points of F1 by which a small dev set can favour an epoch by chance: two standard errors."""
        return 2 * self.dev_error if len(self.dev) < _MIN_TO_RANK_EPOCHS else 0.0

    def with_no_opinion(self) -> Self:
        """Add sentences that hold no opinion, if there are too few to learn from."""
        wanted = len(self.sentences) // _SENTENCES_TO_ONE_WITHOUT
        present = sum(not sentence.quads for sentence in self.sentences)
        if 2 * present >= wanted:
            return self
        if "en" not in self.languages:
            logger.warning(
                "Few of the sentences hold no opinion, and those that quadgen would add are in English. "
                "Label some of your own as having none, or the model will find a quad in most sentences."
            )
            return self
        # None of these was in the built-in model's training: what it knows by heart would teach it nothing.
        texts = (resources.DATA / "no_opinion.txt").read_text(encoding="utf-8").splitlines()
        added = random.Random(0).sample(texts, min(wanted - present, len(texts)))
        logger.info("Adding %d sentences with no opinion, so that the model learns to pass them.", len(added))
        more = labelled_sentences([Review(text, []) for text in added], split=False)
        return replace(self, added_sentences=more)

    def domains(self, column: str) -> dict[str, tuple[str, ...]]:
        """The categories that occur with each value of a column."""
        spelled = {label_key(label): label for label in self.schema.categories}
        found: dict[str, set[str]] = defaultdict(set)
        for review in self.reviews:
            for quad in review.quads or ():
                if (domain := review.fields.get(column)) and quad.category:
                    found[label_key(str(domain))].add(spelled[label_key(quad.category)])
        if not found:
            raise QuadgenError(f"No review with a category has a value under {column}. Check domain_column.")
        return {domain: tuple(sorted(found[domain])) for domain in sorted(found)}

    def check_script(self, tokenizer: WordTokenizer, base: str, multilingual: str) -> None:
        unread = [sentence for sentence in self.sentences if not tokenizer.can_read(sentence.view.words)]
        if 2 * len(unread) > len(self.sentences):
            raise QuadgenError(
                f"The tokenizer of {base} cannot spell {len(unread)} of the {len(self.sentences)} training "
                f"sentences (the first is {unread[0].origin}). "
                f"Use a multilingual model: --base {multilingual}."
            )

    def check_length(self, tokenizer: WordTokenizer) -> None:
        for sentence in self.sentences:
            if len(tokenizer.words(sentence.view.words)) > MAX_SOURCE_TOKENS:
                raise QuadgenError(
                    f"{sentence.origin}: over {MAX_SOURCE_TOKENS:,} tokens that cannot be split (a quad "
                    "has no span or reaches across them, or splitting is off). Make it several reviews."
                )


def fit_format(
    recipe: Recipe, schema: Schema, sentences: Sequence[Sentence], tokenizer: WordTokenizer | None
) -> TargetFormat:
    """The recipe's template, fitted to the data. For a number of orders, it has all that there are."""
    check_has_quads(schema)
    template = Template.load(recipe.template)
    possible = template.orders(schema.elements)
    if isinstance(recipe.orders, int) and recipe.orders > len(possible):
        raise QuadgenError(
            f"The template {template.name} can write these elements in {len(possible)} order(s), "
            f"not {recipe.orders}. Ask for fewer, or use --template marker."
        )
    return TargetFormat.fit(
        template,
        schema,
        orders=possible if isinstance(recipe.orders, int) else recipe.orders,
        lowercase=is_lowercase(sentences) if recipe.lowercase is None else recipe.lowercase,
        sees_emoji=has_emoji(sentences),
        prompted=recipe.order_choice == "prompt",
        judged=recipe.verdict,
        spell=tokenizer.words if tokenizer else list,
    )


def _labelled(reviews: list[Review]) -> list[Review]:
    return [review for review in reviews if review.labels is not None]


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
    logger.info("With no --dev, %d reviews are held out to check the epochs and set confidence.", len(chosen))
    return [review for review in labelled if review.text in chosen]
