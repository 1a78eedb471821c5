"""From sentences to what a recipe trains on: their targets, with any verdicts and trees."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.methods import trees, verdicts
from quadgen.training.recipe import Recipe
from quadgen.training.task import Example, examples_of


@dataclass(frozen=True)
class ExampleWriter:
    recipe: Recipe
    target_format: TargetFormat
    tokenizer: WordTokenizer

    def plain(self, sentences: Sequence[Sentence], orders: Sequence[Sequence[str]]) -> list[Example]:
        """Each sentence in its own orders."""
        pairs = zip(sentences, orders, strict=True)
        return [e for pair in pairs for e in examples_of(*pair, self.target_format, self.tokenizer)]

    def gold(self, plain: list[Example], mistakes: Sequence[Sequence[IndexedQuad]]) -> list[Example]:
        return self._with_trees(self._with_verdicts(plain, mistakes) if self.target_format.verdict else plain)

    def self_labelled(self, sentences: Sequence[Sentence]) -> list[Example]:
        """In a random order. A judge learns nothing from labels that it has approved itself."""
        count, orders = self.recipe.orders, self.target_format.orders
        mixed = random.Random(self.recipe.seed).sample(sentences, len(sentences))
        examples = self.plain(mixed, [orders[:count] if isinstance(count, int) else orders] * len(mixed))
        if self.target_format.template.verdict:  # with only right paths, the model would unlearn `drop`
            examples = self._with_verdicts(examples, [()] * len(examples))
        return self._with_trees(examples)

    def of_epoch(self, examples: list[Example], epoch: int) -> list[Example]:
        if not self.target_format.verdict:
            return examples
        if count := self.recipe.verdicts_per_epoch:
            chance = random.Random(f"{self.recipe.seed} {epoch}")
            # A right path also teaches the model to write its quad, so none is left out.
            answers = (True, False) if self.target_format.judge else (False,)
            examples = [verdicts.sampled(example, count, answers, chance) for example in examples]
        return verdicts.balanced(examples)

    def _with_verdicts(
        self, examples: list[Example], mistakes: Sequence[Sequence[IndexedQuad]]
    ) -> list[Example]:
        limit, chance = self.recipe.negatives.recombined, random.Random(self.recipe.seed)
        judged = []
        for example, mined in zip(examples, mistakes, strict=True):
            wrong = [*verdicts.recombined(example.sentence.quads, limit, chance), *mined]
            judged.append(verdicts.with_verdicts(example, wrong, self.target_format, self.tokenizer))
        return judged

    def _with_trees(self, examples: list[Example]) -> list[Example]:
        if not self.recipe.syntax:
            return examples
        return trees.with_trees(examples, self.tokenizer, lowercase=self.target_format.lowercase)
