"""The output folder of a run: an unfinished run lives in `checkpoint/`, and the model appears when whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path
from quadgen.models.folder import SETTINGS_FILE, model_files
from quadgen.training.loop import METRICS_FILE


class Workspace:
    def __init__(self, out: Path) -> None:
        self.out = out
        self._folder = out / "checkpoint"
        self._identity = self._folder / "run.json"

    def checkpoint(self, phase: str) -> Path:
        return self._folder / f"{phase}.pt"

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
            raise QuadgenError(
                f"{self.out} holds a stopped run. Finish it with --resume, or use --overwrite."
            )
        if present := model_files(self.out):
            raise QuadgenError(f"{present[0]} exists already. Give --out a new folder, or use --overwrite.")

    @contextmanager
    def claimed(self, identity: dict[str, Any], *, resume: bool) -> Iterator[None]:
        """Hold the folder for one run, which either goes on from an identical one or starts afresh."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._folder / "run.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise QuadgenError(
                f"Another run is training into {self.out}. Give --out another folder."
            ) from error
        try:
            if resume and any(self._folder.glob("*.pt")):
                self._check_same(identity)
            else:
                self._clear()
                (self.out / METRICS_FILE).unlink(missing_ok=True)
                with atomic_path(self._identity) as path:
                    path.write_text(json.dumps(identity, indent=2), encoding="utf-8")
            yield
        finally:
            lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        if not any(self._folder.iterdir()):
            self._folder.rmdir()

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield a folder to save the model in. It then replaces any old one, its settings file last."""
        staged = self._folder / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        yield staged
        for path in model_files(self.out):
            path.unlink()
        for path in sorted(staged.iterdir(), key=lambda path: path.name == SETTINGS_FILE):
            shutil.copymode(staged / SETTINGS_FILE, path)  # safetensors lets only the owner read
            path.replace(self.out / path.name)
        staged.rmdir()
        self._clear()

    def _clear(self) -> None:
        for path in (*self._folder.glob("*.pt"), *self._folder.glob("*.partial"), self._identity):
            path.unlink(missing_ok=True)

    def _check_same(self, identity: dict[str, Any]) -> None:
        before, now = json.loads(self._identity.read_text(encoding="utf-8")), json.loads(json.dumps(identity))
        if changed := [name for name in before if before[name] != now.get(name)]:
            raise QuadgenError(
                f"The stopped run in {self.out} differs from this one in: {', '.join(changed)}. "
                f"Resume with its settings, which are in {self._identity}, "
                "or start again with --overwrite in place of --resume."
            )
