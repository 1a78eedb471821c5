"""Fine-tuning T5 on targets: their token ids, and the task that the loop runs on them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from quadgen.models.adapter import Adapter
from quadgen.t5.training import PackedT5, filled
from quadgen.targets.format import TargetFormat
from quadgen.targets.sentences import Sentence
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training import lora
from quadgen.training.loop import Shard, Task, shuffled_batches
from quadgen.training.methods.contrastive import Contrastive
from quadgen.training.recipe import Recipe


class Target(NamedTuple):
    tokens: list[int]
    weights: list[float]  # of each token in the loss
    # Whether it says `keep`, and at which token. None if it holds no verdict.
    verdict: tuple[bool, int] | None = None

    @classmethod
    def of(cls, tokens: list[int]) -> Self:
        return cls(tokens, [1.0] * len(tokens))


class Example(NamedTuple):
    """A source, which is encoded once for all its targets."""

    source: list[int]
    targets: list[Target]
    sentence: Sentence

    @property
    def weight(self) -> float:
        return sum(sum(target.weights) for target in self.targets)

    def length(self) -> int:
        return len(self.source) + max(len(target.tokens) for target in self.targets)


# The examples of each epoch, which are equally many.
Epochs = Callable[[int], Sequence[Example]]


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
        examples.append(Example(source, list(map(Target.of, targets)), sentence))
    return examples


class Generation(Task[Example]):
    def __init__(
        self,
        model: Any,
        epochs: Epochs,
        recipe: Recipe,
        score_dev: Callable[[Any], float] | None = None,
        start: Adapter | None = None,
    ) -> None:
        super().__init__()
        self.epochs, self._recipe, self._score_dev = epochs, recipe, score_dev
        self._template_tokens = {
            token for e in epochs(0) for target in e.targets for token in set(target.tokens) - set(e.source)
        }
        torch.manual_seed(recipe.seed)
        self._lora = lora.Lora(model, recipe.lora, recipe.precision, start) if recipe.lora else None
        if not self._lora:
            # Most rows would get no gradient from the inputs, yet the optimiser would go through them all.
            for table in (model.get_input_embeddings(), model.lm_head):
                table.requires_grad_(recipe.train_embeddings)
        rate = model.config.dropout_rate if recipe.dropout is None else recipe.dropout
        self.t5 = PackedT5(model, rate, recipe.gradient_checkpointing)
        self.contrastive = Contrastive(model.config.d_model, rate) if recipe.contrastive else None

    def batches(self, epoch: int) -> list[list[Example]]:
        recipe = self._recipe
        # Sentences of one length tend to share labels, which would leave the contrastive loss few negatives.
        length = None if recipe.contrastive else Example.length
        return shuffled_batches(self.epochs(epoch), recipe.batch_size, f"{recipe.seed} {epoch}", length)

    def forward(self, shard: Shard[Example]) -> Tensor:
        examples = shard.items
        encoded = self.t5.encode([example.source for example in examples])
        states = self.t5.decode(
            encoded, [[target.tokens for target in example.targets] for example in examples]
        )
        targets = [target for example in examples for target in example.targets]
        weighted = chain.from_iterable(zip(target.tokens, target.weights, strict=True) for target in targets)
        scored = [(row, token, weight) for row, (token, weight) in enumerate(weighted) if weight]
        rows, labels, weights = map(list, zip(*scored, strict=True))
        as_tensor = partial(torch.tensor, device=states.device)
        logits, labels = self._logits(states.index_select(0, as_tensor(filled(rows))), labels, shard.batch)
        losses = F.cross_entropy(logits[: len(labels)].float(), as_tensor(labels), reduction="none")
        loss = (losses * as_tensor(weights)).sum() * bool(shard.mine)
        loss = loss / sum(example.weight for example in shard.batch)
        if self.contrastive:
            summaries = torch.stack([x.sum(dim=0) for x in encoded.packing.split(encoded.states.float())])
            sentences = [example.sentence for example in shard.part]
            contrast = self.contrastive(summaries[: len(shard.mine)], shard.mine, sentences)
            loss = loss + contrast * len(shard.part) / len(shard.batch) / shard.processes
        return loss

    def _logits(self, states: Tensor, labels: list[int], batch: list[Example]) -> tuple[Tensor, list[int]]:
        """The scores of the tokens that the softmax covers, and the labels' places among them."""
        head = self.t5.model.lm_head
        if self._recipe.softmax == "vocabulary":
            return head(states), labels
        written = (target.tokens for example in batch for target in example.targets)
        tokens = sorted(self._template_tokens.union(*(example.source for example in batch), *written))
        places = {token: place for place, token in enumerate(tokens)}
        weight = head.weight.index_select(0, torch.tensor(tokens, device=states.device))
        return F.linear(states, weight), [places[label] for label in labels]

    def dev_score(self) -> float | None:
        return self._score_dev(self.t5.model) if self._score_dev else None

    def save(self, folder: Path, *, as_adapter: bool) -> None:
        if self._lora and as_adapter:
            self._lora.save(folder)
            return
        if self._lora:
            self._lora.merge()
        self.t5.model.save_pretrained(folder)
