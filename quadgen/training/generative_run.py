"""Training a T5 on a template's targets: orders, negatives, the phases and the model folder."""

import logging
import random
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor

from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub, pretrained
from quadgen.models.adapter import Adapter
from quadgen.models.folder import Settings
from quadgen.models.generative import Decoder, Generative
from quadgen.t5.inference import T5
from quadgen.t5.layers import Precision
from quadgen.t5.weights import Weights
from quadgen.targets.format import check_has_quads
from quadgen.targets.grammar import Grammar
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.card import Trained, public_name
from quadgen.training.data import Corpus, fit_format
from quadgen.training.devices import described
from quadgen.training.loop import Phase, fit
from quadgen.training.methods import orders, verdicts
from quadgen.training.recipe import Recipe
from quadgen.training.task import Example, Generation, examples_of
from quadgen.training.tuning import Dev
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)

_PATH_BEAMS = 6


def starting_point(recipe: Recipe) -> tuple[Recipe, Adapter | None]:
    """An adapter of ours is trained further over its own base, so that the result does not need it."""
    start = _adapter(recipe.base)
    if start is None or not start.is_ours or recipe.lora == 0:
        return recipe, None
    if recipe.lora and recipe.lora < start.rank:
        raise QuadgenError(
            f"{recipe.base} is an adapter of rank {start.rank}, which --lora {recipe.lora} cannot hold. "
            f"Give {start.rank} or more, or start afresh with --base {start.base}."
        )
    return recipe.model_copy(update={"base": start.base, "lora": recipe.lora or start.rank}), start


def _adapter(base: str) -> Adapter | None:
    return Adapter.find(hub.folder(base, [model_folder.SETTINGS_FILE, "config.json", "adapter_*"]))


class GenerativeRun:
    def __init__(
        self,
        recipe: Recipe,
        start: Adapter | None,
        corpus: Corpus,
        workspace: Workspace,
        accelerator: Accelerator,
        decoding: Precision,
        rankings: orders.Rankings,
    ) -> None:
        check_has_quads(corpus.schema)
        self.recipe, self.start, self.corpus, self.workspace = recipe, start, corpus, workspace
        self.accelerator, self.decoding, self.rankings = accelerator, decoding, rankings
        # An adapter names its base, which must be found from any working directory.
        self.base = str(Path(recipe.base).resolve()) if Path(recipe.base).is_dir() else recipe.base
        # Over someone else's adapter, ours would name only the T5 beneath both. That model is saved whole.
        self.saves_adapter = bool(recipe.lora) and _adapter(self.base) is None
        self.hf_tokenizer = pretrained.load_tokenizer(self.base)
        self.tokenizer = WordTokenizer(self.hf_tokenizer.backend_tokenizer)
        corpus.check_script(self.tokenizer, recipe.base, "google/mt5-small")
        corpus.check_length(self.tokenizer)
        self.target_format = fit_format(recipe, corpus.schema, corpus.own_sentences, self.tokenizer)
        # A grammar's faults are reported before any work.
        Grammar(self.target_format, self.tokenizer.word, self.tokenizer.end)
        template = self.target_format.template
        self.beams = recipe.beams or (_PATH_BEAMS if template.verdict else 1)
        self.domains = corpus.domains(recipe.domain_column) if recipe.domain_column else {}
        elements = self.target_format.schema.elements
        gold = [replace(r, quads=[replace(q, elements=elements) for q in r.quads or ()]) for r in corpus.dev]
        self.dev = Dev(gold, recipe.split)
        self.identity = recipe.identity() | {
            "template": template.model_dump(),
            "base": self.base,
            "data": corpus.digest,
        }

    def train(self) -> None:
        recipe = self.recipe
        model = pretrained.load_model(self.base).to(self.accelerator.device)
        self._base_digest = Weights.of(model).digest
        if self.start:
            self.start.check_base(self._base_digest)
        self._lr = recipe.learning_rate(model.config.d_model)
        phase = Phase.of(recipe, "training", self._lr, self.corpus.dev_noise)
        examples = self._examples(model)
        if self.target_format.template.verdict:
            examples = self._with_negatives(examples, phase)
        logger.info(
            f"Training {recipe.base} to write the {self.target_format.template.name} template, with "
            f"{len(self.corpus.sentences)} sentences on {described(self.accelerator)}, "
            f"in {recipe.precision}, at a rate of {self._lr:g}."
        )
        self._task = Generation(model, examples, recipe, self._dev_f1, self.start)
        self._epoch = fit(self._task, phase, self.accelerator, self.workspace).best["epoch"]

    def calibrate(self) -> Trained:
        recipe = self.recipe
        settings, f1 = self.dev.tune(
            partial(Generative, self._t5(self._task.t5.model), self.tokenizer),
            Settings(
                targets=self.target_format,
                beams=self.beams,
                domains=self.domains,
                base_digest=self._base_digest if self.saves_adapter else None,
            ),
            by_share=recipe.keep_by_share,
        )
        facts = {
            "Base model": public_name(recipe.base),
            "Tuning": self._tuning(),
            "Template": self.target_format.template.name,
            "Training sentences": len(self.corpus.sentences),
        }
        return Trained(settings, self._save, facts, f"{self._epoch} of {recipe.epochs}", self._lr, f1)

    def _tuning(self) -> str:
        if not self.recipe.lora:
            return "full"
        tuning = f"LoRA of rank {self.recipe.lora}" + ("" if self.saves_adapter else ", merged")
        if self.start and self.start.folder in hub.BUNDLED.values():
            return f"{tuning}, from {public_name(self.start.folder)}"
        return f"{tuning}, from an earlier adapter" if self.start else tuning

    def _save(self, folder: Path, settings: Settings) -> None:
        self._task.save(folder, as_adapter=self.saves_adapter)
        self.hf_tokenizer.save_pretrained(folder)
        settings.write(folder)

    def _examples(self, model: Any) -> list[Example]:
        """Write the targets. A recipe that asks for a number of orders narrows the format to the best."""
        sentences, count = self.corpus.sentences, self.recipe.orders
        chosen = [list(self.target_format.orders)] * len(sentences)
        if isinstance(count, int) and count < len(self.target_format.orders):
            entropy = self._entropies(model)
            overall = orders.ranked(self.target_format.orders, entropy.sum(dim=0))
            if self.recipe.order_choice == "sentence":
                chosen = [orders.ranked(self.target_format.orders, row)[:count] for row in entropy]
            else:
                chosen = [overall[:count]] * len(sentences)
            used = {order for some in chosen for order in some}
            self.target_format = self.target_format.model_copy(
                update={"orders": tuple(order for order in overall if order in used)}
            )
            logger.info("Orders: %s.", " ".join(self.target_format.orders))
        pairs = zip(sentences, chosen, strict=True)
        return [
            example for pair in pairs for example in examples_of(*pair, self.target_format, self.tokenizer)
        ]

    def _entropies(self, model: Any) -> Tensor:
        """From the first process: two GPUs could round a near tie apart, and then write other targets."""
        entropy = None
        if self.accelerator.is_main_process:
            sequences = orders.value_sequences(self.corpus.sentences, self.target_format, self.tokenizer)
            exact = self.recipe.precision != "bf16"
            entropy = orders.remembered_entropies(self.rankings, self.base, model, sequences, exact=exact)
        return broadcast_object_list([entropy])[0]

    def _with_negatives(self, examples: list[Example], phase: Phase) -> list[Example]:
        wanted, chance = self.recipe.negatives, random.Random(self.recipe.seed)
        wrong = [
            verdicts.recombined(example.sentence.quads, wanted.recombined, chance) for example in examples
        ]
        if wanted.mining_epochs:
            model = pretrained.load_model(self.base).to(self.accelerator.device)
            first = replace(phase, name="mining", epochs=min(wanted.mining_epochs, phase.epochs))
            task = Generation(model, examples, self.recipe, start=self.start)
            fit(task, first, self.accelerator, self.workspace)
            sources = [self.target_format.source(example.sentence.view) for example in examples]
            mined = Decoder(self._t5(model), self.target_format, self.tokenizer).accepted_paths(
                sources, self.beams
            )
            wrong = [[*some, *more] for some, more in zip(wrong, mined, strict=True)]
            self.accelerator.free_memory()
        pairs = zip(examples, wrong, strict=True)
        return [verdicts.with_negatives(*pair, self.target_format, self.tokenizer) for pair in pairs]

    def _t5(self, model: Any) -> T5:
        return T5(Weights.of(model), self.decoding, self.accelerator.device)

    def _dev_f1(self, model: Any) -> float:
        """Greedy decoding ranks epochs as well as beams do, except that each path needs a beam."""
        settings = Settings(
            targets=self.target_format, beams=self.beams if self.target_format.template.verdict else 1
        )
        return self.dev.best_share(Generative(self._t5(model), self.tokenizer, settings))[1]
