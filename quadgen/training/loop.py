"""The one training loop: any task, on a CPU, one GPU or many, resumable to the same weights."""

import json
import logging
import math
import random
import time
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor, nn
from tqdm import tqdm

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path
from quadgen.training.checkpoint import Progress, load_checkpoint, save_checkpoint

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

METRICS_FILE = "metrics.jsonl"
CHECKPOINT_SECONDS = 600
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


def fit(task: Task[Any], phase: Phase, accelerator: Accelerator, checkpoint: Path) -> Progress:
    """Train, going on from the checkpoint if there is one, and leave the task with its best weights."""
    task.to(accelerator.device)
    weights = {name: weight for name, weight in task.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(weights.values(), phase.lr, weight_decay=phase.weight_decay, fused=True)
    progress = load_checkpoint(checkpoint, weights, optimizer) if checkpoint.exists() else Progress()
    prepared = accelerator.prepare_model(task)
    steps = len(task.batches(0))
    total, saved_at = steps * phase.epochs, time.monotonic()
    hidden = None if accelerator.is_main_process else True

    with tqdm(desc=phase.name, total=total, initial=progress.step, unit="step", disable=hidden) as bar:
        for epoch in range(progress.step // steps, phase.epochs):
            for batch in task.batches(epoch)[progress.step % steps :]:
                started = time.monotonic()
                optimizer.param_groups[0]["lr"] = phase.lr * (1 - progress.step / total)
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
                bar.set_postfix(epoch=epoch + 1, loss=f"{loss:.3f}", refresh=False)
                bar.update()
                epoch_ended = progress.step % steps == 0
                if epoch_ended:
                    score = task.eval().dev_score() if accelerator.is_main_process else None
                    progress.close_epoch(broadcast_object_list([score])[0], weights)
                    _report(phase, progress, accelerator)
                if accelerator.is_main_process and (
                    epoch_ended or time.monotonic() - saved_at > CHECKPOINT_SECONDS
                ):
                    save_checkpoint(checkpoint, weights, optimizer, progress)
                    saved_at = time.monotonic()

    task.eval().load_state_dict(progress.best_weights, strict=False)
    return progress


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


def _report(phase: Phase, progress: Progress, accelerator: Accelerator) -> None:
    if not accelerator.is_main_process:
        return
    record, step = progress.epochs[-1], progress.step
    accelerator.log(
        {f"{phase.name}/{name}": value for name, value in record.items() if value is not None}, step
    )
    score = "" if record["dev_f1"] is None else f", dev F1 {record['dev_f1']:.2f}"
    pace = record["examples"] / record["seconds"]
    with tqdm.external_write_mode():
        logger.info(
            f"Epoch {record['epoch']}/{phase.epochs}: loss {record['loss']:.4f}{score}, {pace:.1f} examples/s"
        )
    # Written whole, so that an epoch done again after a kill stands in it once.
    log = Path(accelerator.project_dir) / METRICS_FILE
    earlier = map(json.loads, log.read_text(encoding="utf-8").splitlines() if log.exists() else [])
    records = [line for line in earlier if line["phase"] != phase.name]
    records += [{"phase": phase.name} | epoch for epoch in progress.epochs]
    with atomic_path(log) as path:
        path.write_text("".join(json.dumps(line) + "\n" for line in records), encoding="utf-8")
