"""Training a baseline: each of its stages is a task for the loop."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from quadgen.errors import QuadgenError
from quadgen.matching import Basis
from quadgen.models.baselines import storage
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.system import Stage, Start
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineName, BaselineSettings
from quadgen.scoring import score
from quadgen.t5.dropout import dropout
from quadgen.targets.format import is_lowercase
from quadgen.training.card import Trained, public_name
from quadgen.training.data import Corpus
from quadgen.training.devices import described
from quadgen.training.loop import Phase, Shard, Task, fit, shuffled_batches
from quadgen.training.lora import Lora
from quadgen.training.recipe import Recipe
from quadgen.training.tuning import calibration
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)

# An encoder works on its padding too, so batches are sorted more widely than T5's.
_BATCHES_A_BUCKET = 20


class BaselineRun:
    def __init__(
        self,
        recipe: Recipe,
        name: BaselineName,
        corpus: Corpus,
        workspace: Workspace,
        accelerator: Accelerator,
    ) -> None:
        self.recipe, self.corpus, self.workspace, self.accelerator = recipe, corpus, workspace, accelerator
        kind = storage.system_class(name)
        lowercase = recipe.lowercase
        if lowercase is None:
            lowercase = bool(corpus.sentences) and is_lowercase(corpus.sentences)
        settings = BaselineSettings(
            system=name,
            variant=recipe.chosen_variant,
            focus_distance=recipe.focus_distance if name == "lcfs" else None,
            labels=kind.schema(name, corpus.schema),
            lowercase=lowercase,
        )
        self.start = Start(
            recipe.base,
            recipe.vectors,
            recipe.aspect_model,
            corpus.train,
            corpus.sentences,
            recipe.split,
            lowercase,
        )
        torch.manual_seed(recipe.seed)
        self.system = kind.new(settings, self.start).eval()
        corpus.check_script(self.system.tokenizer, recipe.base, "google-bert/bert-base-multilingual-cased")
        self.identity = recipe.identity() | {"data": corpus.digest, "vectors": _digest(recipe.vectors)}

    def train(self) -> None:
        system = self.system.to(self.accelerator.device)
        self._epochs = {stage.name: self._fit(stage) for stage in system.stages(self.start)}

    def calibrate(self) -> Trained:
        recipe, system, dev = self.recipe, self.system, self.corpus.dev
        predicted = system.predict(dev, split=recipe.split)
        basis = Basis.of(dev, predicted, only=system.settings.schema.elements, terms=system.unlinked)
        settings = system.settings.model_copy(update={"calibration": calibration(dev, predicted, basis)})
        kept = ", ".join(f"{epoch} of {recipe.epochs} ({name})" for name, epoch in self._epochs.items())
        f1 = score(dev, predicted, basis).f1
        return Trained(settings, self._save, self._facts(), kept, recipe.baseline_rate(), f1)

    def _facts(self) -> dict[str, object]:
        recipe, settings = self.recipe, self.system.settings
        base, vectors = public_name(recipe.base), recipe.vectors and public_name(recipe.vectors)
        facts: dict[str, object] = {"System": " ".join(filter(None, (settings.system, settings.variant)))}
        if recipe.is_recurrent:
            facts["Word vectors"] = vectors or f"from {base}"
        else:
            facts["Base model"] = base
            facts["Tuning"] = f"LoRA of rank {recipe.lora}, merged" if recipe.lora else "full"
        if settings.system == "lcfs":
            facts["Aspect model"] = public_name(recipe.aspect_model or recipe.base)
        if settings.system == "csae" or "aspects" in self._epochs:
            facts["Dependency-based vectors"] = vectors or "from the training data"
        return facts | {"Training records": len(self.corpus.train)}

    def _save(self, folder: Path, settings: BaselineSettings) -> None:
        self.system.settings = settings
        storage.save(self.system, folder)

    def _fit(self, stage: Stage) -> int:
        """Train one stage, and say which epoch was kept."""
        recipe, accelerator = self.recipe, self.accelerator
        if not stage.examples:
            raise QuadgenError(f"The training data has no explicit terms, which {recipe.system} needs.")
        lr = recipe.baseline_rate() * stage.lr_factor
        logger.info(
            f"{stage.name.title()}: {len(stage.examples)} examples on {described(accelerator)}, "
            f"in {recipe.precision}, at a rate of {lr:g}."
        )
        phase = Phase.of(recipe, stage.name, lr, self.corpus.dev_noise)
        with _tunable(stage.model, recipe):
            task = _StageTask(stage, recipe, self.corpus, accelerator)
            progress = fit(task, phase, accelerator, self.workspace)
        accelerator.free_memory()
        return progress.best["epoch"]


class _StageTask(Task[object]):
    def __init__(self, stage: Stage, recipe: Recipe, corpus: Corpus, accelerator: Accelerator) -> None:
        super().__init__()
        self.model, self._stage, self._recipe, self._dev = stage.model, stage, recipe, corpus.dev
        self._autocast = accelerator.autocast

    def batches(self, epoch: int) -> list[list[object]]:
        size, seed = self._recipe.batch_size, f"{self._recipe.seed} {epoch}"
        return shuffled_batches(self._stage.examples, size, seed, lambda e: len(e.words), _BATCHES_A_BUCKET)

    def forward(self, shard: Shard[object]) -> Tensor:
        return self.model(shard.items) * bool(shard.mine) / len(shard.batch)

    def dev_score(self) -> float:
        with self._autocast():
            predicted = self._stage.predict(self._dev, split=self._recipe.split)
        return score(self._dev, predicted, Basis.of(self._dev, predicted, only=self._stage.elements)).f1


@contextmanager
def _tunable(model: nn.Module, recipe: Recipe) -> Iterator[None]:
    """Choose which weights learn. LoRA's are merged into their encoder at the end."""
    torch.manual_seed(recipe.seed)
    adapters = []
    for module in list(model.modules()):
        if isinstance(module, WordVectors):
            module.requires_grad_(recipe.train_embeddings)
        elif isinstance(module, Encoder) and recipe.lora:
            adapters.append(Lora(module.model, recipe.lora, recipe.precision))
        elif isinstance(module, Encoder):
            module.model.get_input_embeddings().requires_grad_(recipe.train_embeddings)
        elif isinstance(module, nn.Dropout):
            module.p = module.p if recipe.dropout is None else recipe.dropout
            module.forward = partial(_quick_dropout, module)  # type: ignore[method-assign]
    yield
    for adapter in adapters:
        adapter.merge()


def _quick_dropout(layer: nn.Dropout, x: Tensor) -> Tensor:
    return dropout(x, layer.p) if layer.training else x


def _digest(vectors: str | None) -> str | None:
    """A checkpoint holds no frozen weights, so a resumed run must read the same ones."""
    if vectors is None or not Path(vectors).is_file():
        return None
    with Path(vectors).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
