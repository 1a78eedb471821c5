"""Token ids to train on, and their batches."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import Sentence
from quadgen.targets.tokenizer import WordTokenizer

# Sorting within a few batches' worth saves most of the padding, and still mixes them anew each epoch.
_BATCHES_A_BUCKET = 8

Item = TypeVar("Item")


class Target(NamedTuple):
    tokens: list[int]
    scored: int  # the loss covers this many, at the end


class Example(NamedTuple):
    """A source, which is encoded once for all its targets."""

    source: list[int]
    targets: list[Target]
    sentence: Sentence

    @property
    def scored(self) -> int:
        return sum(target.scored for target in self.targets)

    def length(self) -> int:
        return len(self.source) + max(len(target.tokens) for target in self.targets)


def examples_of(
    sentence: Sentence, orders: Sequence[str], target_format: TargetFormat, tokenizer: WordTokenizer
) -> list[Example]:
    examples = []
    for group in [[order] for order in orders] if target_format.prompted else [orders]:
        written = dict.fromkeys(
            tuple(words) for order in group for words in target_format.write(sentence, order)
        )
        targets = [tokenizer.sequence(words) for words in written]
        source = tokenizer.sequence([*target_format.source(sentence.view), *target_format.prompt(group[0])])
        examples.append(Example(source, [Target(tokens, len(tokens)) for tokens in targets], sentence))
    return examples


def shuffled_batches(
    examples: Sequence[Item],
    size: int,
    seed: str,
    length: Callable[[Item], int] | None,
    batches_a_bucket: int = _BATCHES_A_BUCKET,
) -> list[list[Item]]:
    """With `length`, a batch holds examples of like length."""
    chance = random.Random(seed)
    order = chance.sample(examples, len(examples))
    if length:
        bucket = size * batches_a_bucket
        for first in range(0, len(order), bucket):
            order[first : first + bucket] = sorted(order[first : first + bucket], key=length)
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    chance.shuffle(batches)
    return batches
