"""Everything that a stopped run needs to go on, in one file that is replaced whole or not at all."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from quadgen.errors import QuadgenError

_FORMAT_VERSION = 1


@dataclass
class Progress:
    step: int = 0
    # The loss, examples and seconds of each step of this epoch.
    recent: list[tuple[float, int, float]] = field(default_factory=list)
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def add(self, loss: float, examples: int, seconds: float) -> None:
        self.step += 1
        self.recent.append((loss, examples, seconds))

    def close_epoch(self, score: float | None, weights: dict[str, Any]) -> None:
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
        if score is None or not self.best or score >= self.best["dev_f1"]:
            self.best = record
            self.best_weights = {
                name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()
            }


def save_checkpoint(
    path: Path, weights: dict[str, Any], optimizer: torch.optim.Optimizer, progress: Progress
) -> None:
    state = {
        "format_version": _FORMAT_VERSION,
        "weights": {name: weight.detach() for name, weight in weights.items()},
        "optimizer": optimizer.state_dict(),
        "progress": vars(progress),
    }
    # A fixed name, so that what a kill leaves behind is overwritten and does not pile up.
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
    except (OSError, RuntimeError) as error:
        partial.unlink(missing_ok=True)
        raise QuadgenError(
            f"Could not write {path} ({error}). Free some disk space, then use --resume."
        ) from error
    partial.replace(path)


@torch.no_grad()
def load_checkpoint(path: Path, weights: dict[str, Any], optimizer: torch.optim.Optimizer) -> Progress:
    state = torch.load(path, map_location="cpu", weights_only=True)
    if state["format_version"] > _FORMAT_VERSION:
        raise QuadgenError(f"{path} was saved by a newer quadgen. Upgrade quadgen to resume it.")
    for name, weight in weights.items():
        weight.copy_(state["weights"][name])
    optimizer.load_state_dict(state["optimizer"])
    return Progress(**state["progress"])
