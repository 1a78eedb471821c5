"""The output folder of a run: an unfinished run lives in `checkpoint/`, and the model appears when whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from quadgen import resuming
from quadgen.errors import QuadgenError, parsing
from quadgen.files import atomic_path, remove_partials, writing_to
from quadgen.models.folder import SETTINGS_FILE, model_files
from quadgen.training.recipe import Recipe

METRICS_FILE = "metrics.jsonl"
_CHECKPOINT_VERSION = 1
_IF_FULL = "Free some space, then use --resume."
_START_AGAIN = "Start again with --overwrite in place of --resume."


class Workspace:
    def __init__(self, out: Path) -> None:
        self.out = out
        self._folder = out / "checkpoint"
        self._identity, self._lock = self._folder / "run.json", self._folder / "run.lock"
        self._staged, self._metrics = self._folder / "staged", out / METRICS_FILE

    @property
    def is_finished(self) -> bool:
        return (self.out / SETTINGS_FILE).exists() and not self._identity.exists()

    def check(self, *, resume: bool, overwrite: bool) -> None:
        """Refuse to lose a model, or a stopped run's work, unasked."""
        if self.out.exists() and not self.out.is_dir():
            raise QuadgenError(f"{self.out} is a file. Give --out a folder.")
        if overwrite or (resume and self._identity.exists()):
            return
        if any(self._folder.glob("*.pt")):
            if resume:
                raise QuadgenError(f"{self._identity} is missing. {_START_AGAIN}")
            raise QuadgenError(
                f"{self.out} holds a stopped run. Finish it with --resume, or use --overwrite."
            )
        if present := model_files(self.out):
            raise QuadgenError(f"{present[0]} exists already. Give --out a new folder, or use --overwrite.")

    @contextmanager
    def claimed(self, identity: dict[str, Any], *, resume: bool) -> Iterator[None]:
        """Hold the folder for one run, which either goes on from an identical one or starts afresh."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock.touch()
        except OSError as error:
            raise QuadgenError(
                f"Cannot write in {self.out} ({error.strerror}). Give --out another folder."
            ) from error
        with self._locked():
            remove_partials(self._metrics)
            if resume and any(self._folder.glob("*.pt")):
                self._check_same(identity)
            else:
                self._clear()
                self._metrics.unlink(missing_ok=True)
                with atomic_path(self._identity, _IF_FULL) as path:
                    path.write_text(json.dumps(identity, indent=2), encoding="utf-8")
            yield

    def tidy(self) -> None:
        """Remove the checkpoints of a run that was killed just after its model appeared."""
        if self._lock.exists():
            with suppress(QuadgenError, OSError), self._locked():  # unless another run is at work here
                self._clear()

    def save_checkpoint(self, phase: str, state: dict[str, Any]) -> None:
        path = self._folder / f"{phase}.pt"
        with atomic_path(path, _IF_FULL) as partial, partial.open("wb") as file:
            torch.save({"format_version": _CHECKPOINT_VERSION} | state, file)

    def load_checkpoint(self, phase: str) -> dict[str, Any] | None:
        path = self._folder / f"{phase}.pt"
        if not path.exists():
            return None
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            version = state["format_version"]
        except Exception as error:  # which class depends on where the file ends
            raise QuadgenError(f"{path} is cut off or damaged. {_START_AGAIN}") from error
        if version > _CHECKPOINT_VERSION:
            raise QuadgenError(f"{path} was saved by a newer quadgen. Upgrade quadgen to resume it.")
        return state

    def read_metrics(self) -> list[dict[str, Any]]:
        with parsing(self._metrics, "Remove it."):
            lines = self._metrics.read_text(encoding="utf-8").splitlines() if self._metrics.exists() else []
            return [dict(json.loads(line)) for line in lines]

    def write_metrics(self, phase: str, epochs: list[dict[str, Any]]) -> None:
        """The file is written whole, so that an epoch done again after a kill stands in it once."""
        records = [record for record in self.read_metrics() if record["phase"] != phase]
        records += [{"phase": phase} | epoch for epoch in epochs]
        with atomic_path(self._metrics, _IF_FULL) as path:
            path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield a folder to save the model in. It then replaces any old one, its settings file last."""
        shutil.rmtree(self._staged, ignore_errors=True)
        try:
            with writing_to(self.out, _IF_FULL):
                self._staged.mkdir()
                yield self._staged
        except BaseException:
            shutil.rmtree(self._staged, ignore_errors=True)
            raise
        for path in model_files(self.out):
            path.unlink()
        for path in sorted(self._staged.iterdir(), key=lambda path: path.name == SETTINGS_FILE):
            shutil.copymode(self._staged / SETTINGS_FILE, path)  # safetensors lets only the owner read
            path.replace(self.out / path.name)
        self._clear()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        busy = f"Another run is training into {self.out}. Give --out another folder."
        with resuming.locked(self._lock, busy):
            yield
        with suppress(OSError):  # it holds files of the user's
            self._folder.rmdir()

    def _clear(self) -> None:
        # The identity goes first, since a model without one is finished whatever else is left.
        for path in (self._identity, *self._folder.glob("*.pt"), *self._folder.glob("*.partial")):
            path.unlink(missing_ok=True)
        shutil.rmtree(self._staged, ignore_errors=True)

    def _check_same(self, identity: dict[str, Any]) -> None:
        with parsing(self._identity, _START_AGAIN):
            # A setting that is newer than the stopped run had its default there.
            stored = Recipe().identity() | json.loads(self._identity.read_text(encoding="utf-8"))
        if changed := resuming.changes(stored, identity):
            raise QuadgenError(
                f"The stopped run in {self.out} differs from this one in: {', '.join(changed)}. "
                f"Resume with its settings, which are in {self._identity}, "
                "or start again with --overwrite in place of --resume."
            )
        for partial in self._folder.glob("*.partial"):
            partial.unlink()
