"""The one training loop: any task, on a CPU, one GPU or many, resumable to the same weights."""

import logging
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor, nn
from tqdm import tqdm

from quadgen.errors import QuadgenError
from quadgen.training.recipe import Recipe
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

CHECKPOINT_SECONDS = 600
REPORT_SECONDS = 30  # between lines of progress, where there is no terminal for a bar
_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Shard(Generic[Item]):
    """One process's work in one forward pass."""

    batch: list[Item]  # all of an optimiser step
    part: list[Item]  # what all processes take in this pass
    mine: range  # indices into `part`
    processes: int

    @property
    def items(self) -> list[Item]:
        """Never none: a process with nothing to do must still take part in the backward pass."""
        return [self.part[index] for index in self.mine] or self.part[:1]


class Task(nn.Module, ABC, Generic[Item]):
    @abstractmethod
    def batches(self, epoch: int) -> list[list[Item]]:
        """The same on every process and in every run, and equally many in each epoch."""

    @abstractmethod
    def forward(self, shard: Shard[Item]) -> Tensor:
        """This share of the loss. The shares of a batch add up to its loss."""

    @abstractmethod
    def dev_score(self) -> float | None:
        """Higher is better. With None, the last epoch is kept."""


@dataclass(frozen=True)
class Phase:
    name: str
    epochs: int
    lr: float
    seed: int = 0
    accumulate: int = 1
    weight_decay: float = 0.0
    # The latest epoch whose dev score is within this of the highest is kept.
    dev_noise: float = 0.0
    # Taken off the dev scores of the first half, when the rate is high and a lead is mostly luck.
    early_handicap: float = 0.0

    @classmethod
    def of(cls, recipe: Recipe, name: str, lr: float, dev_noise: float) -> Self:
        return cls(name, recipe.epochs, lr, recipe.seed, recipe.accumulate, recipe.weight_decay, dev_noise)

    def standing(self, record: dict[str, Any]) -> float:
        """An epoch's score for comparing it with the others."""
        return record["dev_f1"] - self.early_handicap * (2 * record["epoch"] <= self.epochs)


@dataclass
class Progress:
    """How far a phase has come. A checkpoint stores these fields by name."""

    step: int = 0
    # The loss, examples and seconds of each step of this epoch.
    recent: list[tuple[float, int, float]] = field(default_factory=list)
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def add(self, loss: float, examples: int, seconds: float) -> None:
        self.step += 1
        self.recent.append((loss, examples, seconds))

    def close_epoch(self, score: float | None, weights: dict[str, Any], phase: Phase) -> None:
        losses, examples, seconds = map(sum, zip(*self.recent, strict=True))
        record = {
            "epoch": len(self.epochs) + 1,
            "loss": losses / len(self.recent),
            "dev_f1": score,
            "examples": examples,
            "seconds": seconds,
        }
        self.epochs.append(record)
        self.recent = []
        if score is None or phase.standing(record) >= max(map(phase.standing, self.epochs)) - phase.dev_noise:
            self.best = record
            self.best_weights = {
                name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()
            }


def shuffled_batches(
    examples: Sequence[Item],
    size: int,
    seed: str,
    length: Callable[[Item], int] | None,
    batches_a_bucket: int = 8,
) -> list[list[Item]]:
    """With `length`, examples are sorted within buckets, which saves most of the padding and still mixes."""
    chance = random.Random(seed)
    order = chance.sample(examples, len(examples))
    if length:
        bucket = size * batches_a_bucket
        for first in range(0, len(order), bucket):
            order[first : first + bucket] = sorted(order[first : first + bucket], key=length)
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    chance.shuffle(batches)
    return batches


def fit(task: Task[Any], phase: Phase, accelerator: Accelerator, workspace: Workspace) -> Progress:
    """Train, going on from the checkpoint if there is one, and leave the task with its best weights."""
    task.to(accelerator.device)
    weights = {name: weight for name, weight in task.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(weights.values(), phase.lr, weight_decay=phase.weight_decay, fused=True)
    progress = _restored(workspace.load_checkpoint(phase.name), weights, optimizer)
    prepared = accelerator.prepare_model(task)
    steps = len(task.batches(0))
    total, saved_at = steps * phase.epochs, time.monotonic()

    def save_checkpoint() -> None:
        nonlocal saved_at
        if accelerator.is_main_process:
            detached = {name: weight.detach() for name, weight in weights.items()}
            state = {"weights": detached, "optimizer": optimizer.state_dict(), "progress": vars(progress)}
            workspace.save_checkpoint(phase.name, state)
        saved_at = time.monotonic()

    with _Reporter(phase, progress, steps, accelerator) as reporter:
        for epoch in range(len(progress.epochs), phase.epochs):
            for batch in task.batches(epoch)[len(progress.recent) :]:
                started, done = time.monotonic(), epoch * steps + len(progress.recent)
                optimizer.param_groups[0]["lr"] = phase.lr * (1 - done / total)
                # Seeding each step leaves no random state for a checkpoint to keep.
                place = f"{phase.seed} {progress.step} {accelerator.process_index}"
                torch.manual_seed(random.Random(place).getrandbits(32))
                loss = _step(prepared.train(), batch, optimizer, phase.accumulate, accelerator)
                if not math.isfinite(loss):
                    raise QuadgenError(
                        f"The loss or its gradient became NaN or infinite at step {progress.step + 1} (epoch "
                        f"{epoch + 1}). The usual causes are a learning rate that is too high (it is "
                        f"{phase.lr:g}: lower --lr) and damaged weights in the base model."
                    )
                progress.add(loss, len(batch), time.monotonic() - started)
                reporter.after_step()
                if len(progress.recent) < steps and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    save_checkpoint()
            score = task.eval().dev_score() if accelerator.is_main_process else None
            progress.close_epoch(broadcast_object_list([score])[0], weights, phase)
            if accelerator.is_main_process:
                reporter.after_epoch()
                workspace.write_metrics(phase.name, progress.epochs)
            save_checkpoint()

    task.eval().load_state_dict(progress.best_weights, strict=False)
    return progress


@torch.no_grad()
def _restored(
    checkpoint: dict[str, Any] | None, weights: dict[str, Any], optimizer: torch.optim.Optimizer
) -> Progress:
    if checkpoint is None:
        return Progress()
    for name, weight in weights.items():
        weight.copy_(checkpoint["weights"][name])
    optimizer.load_state_dict(checkpoint["optimizer"])
    return Progress(**checkpoint["progress"])


def _step(
    model: Any, batch: list[Any], optimizer: torch.optim.AdamW, parts: int, accelerator: Accelerator
) -> float:
    processes, size = accelerator.num_processes, math.ceil(len(batch) / parts)
    total = torch.zeros((), device=accelerator.device)
    for first in range(0, len(batch), size):
        part = batch[first : first + size]
        with accelerator.no_sync(model) if first + size < len(batch) else nullcontext():
            loss = model(
                Shard(batch, part, range(accelerator.process_index, len(part), processes), processes)
            )
            accelerator.backward(loss * processes)  # gradients are averaged over the processes
        total += loss.detach()
    norm = nn.utils.get_total_norm([weight.grad for weight in model.parameters() if weight.grad is not None])
    # The fused step divides by this as it goes, which saves clipping's own pass over the gradients.
    optimizer.grad_scale = (norm / _MAX_GRADIENT_NORM).clamp(min=1.0)  # type: ignore[attr-defined]
    optimizer.step()
    optimizer.zero_grad()
    return float(accelerator.reduce(total, "sum")) if norm.isfinite() else math.nan


class _Reporter(tqdm):
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, phase: Phase, progress: Progress, steps: int, accelerator: Accelerator) -> None:
        hidden = None if accelerator.is_main_process else True
        super().__init__(
            desc=phase.name, total=steps * phase.epochs, initial=progress.step, unit="step", disable=hidden
        )
        self._phase, self._progress, self._steps, self._accelerator = phase, progress, steps, accelerator
        self._reported_at = time.monotonic()

    def after_step(self) -> None:
        epoch, recent = len(self._progress.epochs) + 1, self._progress.recent
        if not self.disable:
            self.set_postfix(epoch=epoch, loss=f"{recent[-1][0]:.3f}", refresh=False)
            self.update()
        elif time.monotonic() - self._reported_at >= REPORT_SECONDS:
            loss, _, seconds = (sum(values) / len(recent) for values in zip(*recent, strict=True))
            left = (self._phase.epochs - epoch + 1) * self._steps - len(recent)
            logger.info(
                f"Epoch {epoch}/{self._phase.epochs}, step {len(recent)}/{self._steps}: loss {loss:.4f}, "
                f"about {math.ceil(left * seconds / 60)} min of training left"
            )
            self._reported_at = time.monotonic()

    def after_epoch(self) -> None:
        phase, record = self._phase, self._progress.epochs[-1]
        tracked = {f"{phase.name}/{name}": value for name, value in record.items() if value is not None}
        self._accelerator.log(tracked, self._progress.step)
        score = "" if record["dev_f1"] is None else f", dev F1 {record['dev_f1']:.2f}"
        pace = record["examples"] / record["seconds"]
        with tqdm.external_write_mode():
            logger.info(
                f"Epoch {record['epoch']}/{phase.epochs}: loss {record['loss']:.4f}{score}, "
                f"{pace:.1f} examples/s"
            )
        self._reported_at = time.monotonic()
