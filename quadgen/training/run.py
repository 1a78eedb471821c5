"""A whole training run: from a recipe and labelled data to a model folder."""

import logging
import random
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from quadgen import pretrained
from quadgen.allocator import tune_allocator
from quadgen.calibration import Calibration
from quadgen.decoding.layers import Precision
from quadgen.decoding.t5 import T5
from quadgen.decoding.weights import Weights
from quadgen.errors import QuadgenError
from quadgen.extractor import Extractor
from quadgen.model_folder import Settings
from quadgen.scoring import quad_key, score
from quadgen.targets.format import TargetFormat, has_emoji, is_lowercase
from quadgen.targets.spelling import Speller
from quadgen.targets.template import Template
from quadgen.training import negatives, orders
from quadgen.training.card import model_card
from quadgen.training.corpus import Corpus
from quadgen.training.devices import start_accelerator
from quadgen.training.examples import Example, examples_of
from quadgen.training.loop import Phase, fit
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)

_CALIBRATED_BEAMS = (1, 2, 4)
_PATH_BEAMS = 6


def train(
    recipe: Recipe,
    data: Any,
    out: str | Path,
    *,
    dev: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    trackers: Sequence[str] = (),
    **reading: Any,
) -> None:
    """Fine-tune a model and save it in `out`. `data` and `dev` are anything that `read_labelled` takes."""
    workspace = Workspace(Path(out))
    if resume and workspace.is_finished and not overwrite:
        logger.info("%s is finished already, and stays as it is.", out)
        return
    workspace.check(resume=resume, overwrite=overwrite)
    if recipe.lora and Path(recipe.base).resolve() == workspace.out.resolve():
        raise QuadgenError(
            "An adapter needs its base model, and would replace it. Give --out another folder."
        )
    tune_allocator()
    accelerator = start_accelerator(recipe.precision, workspace.out, trackers)
    if not accelerator.is_main_process:
        logging.getLogger("quadgen").setLevel(logging.ERROR)
    run = _Run(recipe, Corpus.read(data, dev, split=recipe.split, **reading), workspace, accelerator)
    with ExitStack() as stack:
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            stack.enter_context(workspace.claimed(run.identity, resume=resume))
        accelerator.wait_for_everyone()
        run.train()
    accelerator.end_training()


class _Run:
    def __init__(
        self, recipe: Recipe, corpus: Corpus, workspace: Workspace, accelerator: Accelerator
    ) -> None:
        self.recipe, self.corpus, self.workspace, self.accelerator = recipe, corpus, workspace, accelerator
        template = Template.load(recipe.template)
        # An adapter names its base, which must be found from any working directory.
        self.base = str(Path(recipe.base).resolve()) if Path(recipe.base).is_dir() else recipe.base
        self.tokenizer = pretrained.load_tokenizer(self.base)
        self.speller = Speller(self.tokenizer.backend_tokenizer)
        corpus.check(self.speller, recipe.base)
        self.form = TargetFormat.fit(
            template,
            corpus.schema,
            orders=template.orders(corpus.schema.elements)
            if isinstance(recipe.orders, int)
            else recipe.orders,
            lowercase=is_lowercase(corpus.sentences) if recipe.lowercase is None else recipe.lowercase,
            sees_emoji=has_emoji(corpus.sentences),
            prompted=recipe.order_choice == "prompt",
            spell=self.speller.words,
        )
        if isinstance(recipe.orders, int) and recipe.orders > len(self.form.orders):
            raise QuadgenError(
                f"The template {template.name} can write these elements in {len(self.form.orders)} order(s), "
                f"not {recipe.orders}. Ask for fewer, or use --template marker."
            )
        self.beams = recipe.beams or (_PATH_BEAMS if template.verdict else 1)
        self.precision: Precision = "bf16" if accelerator.mixed_precision == "bf16" else "fp32"
        # How a batch is computed may change on resuming, for instance after running out of memory.
        settings = recipe.model_dump(exclude={"accumulate", "gradient_checkpointing", "precision"})
        self.identity = settings | {
            "template": template.model_dump(),
            "base": self.base,
            "data": corpus.digest,
        }

    def train(self) -> None:
        recipe = self.recipe
        self.accelerator.init_trackers("quadgen", {name: str(value) for name, value in recipe})
        model = pretrained.load_model(self.base).to(self.accelerator.device)
        base_digest = pretrained.digest(model) if recipe.lora else None
        lr = recipe.learning_rate(model.config.d_model)
        phase = Phase("training", recipe.epochs, lr, recipe.seed, recipe.accumulate, recipe.weight_decay)
        examples = self._examples(model)
        if self.form.template.verdict:
            examples = self._with_negatives(examples, phase)
        processes = self.accelerator.num_processes
        where = f"{processes} processes" if processes > 1 else f"the {self.accelerator.device.type} device"
        size = len(self.corpus.sentences)
        logger.info(
            "Training with %d sentences on %s, in %s, at a rate of %g.", size, where, self.precision, lr
        )
        task = Generation(model, examples, recipe, self._dev_f1)
        best = fit(task, phase, self.accelerator, self.workspace.checkpoint(phase.name)).best
        if not self.accelerator.is_main_process:
            return
        calibrations = self._calibrations(self._extractor(model))
        with self.workspace.publishing() as folder:
            task.save(folder)
            self.tokenizer.save_pretrained(folder)
            (folder / "README.md").write_text(
                model_card(recipe, self.form, self.corpus, best, lr), encoding="utf-8"
            )
            settings = Settings(
                targets=self.form, beams=self.beams, calibrations=calibrations, base_digest=base_digest
            )
            settings.write(folder)
        logger.info(
            "Saved epoch %d, with dev F1 %.2f, in %s.", best["epoch"], best["dev_f1"], self.workspace.out
        )

    def _examples(self, model: Any) -> list[Example]:
        """Write the targets. A recipe that asks for a number of orders narrows the format to the best."""
        sentences, count = self.corpus.sentences, self.recipe.orders
        chosen = [list(self.form.orders)] * len(sentences)
        if isinstance(count, int) and count < len(self.form.orders):
            entropy = orders.entropies(
                model, sentences, self.form, self.speller, exact=self.precision == "fp32"
            )
            overall = orders.ranked(self.form.orders, entropy.sum(dim=0))
            if self.recipe.order_choice == "sentence":
                chosen = [orders.ranked(self.form.orders, row)[:count] for row in entropy]
            else:
                chosen = [overall[:count]] * len(sentences)
            used = {order for some in chosen for order in some}
            self.form = self.form.model_copy(
                update={"orders": tuple(order for order in overall if order in used)}
            )
            logger.info("Orders: %s.", " ".join(self.form.orders))
        pairs = zip(sentences, chosen, strict=True)
        return [example for pair in pairs for example in examples_of(*pair, self.form, self.speller)]

    def _with_negatives(self, examples: list[Example], phase: Phase) -> list[Example]:
        wanted, chance = self.recipe.negatives, random.Random(self.recipe.seed)
        wrong = [
            negatives.recombined(example.sentence.quads, wanted.recombined, chance) for example in examples
        ]
        if wanted.mining_epochs:
            model = pretrained.load_model(self.base)
            first = replace(phase, name="mining", epochs=min(wanted.mining_epochs, phase.epochs))
            task = Generation(model, examples, self.recipe)
            fit(task, first, self.accelerator, self.workspace.checkpoint(first.name))
            sentences = [example.sentence for example in examples]
            mined = negatives.mined(self._extractor(model).decoder, sentences, self.form, self.beams)
            wrong = [some + more for some, more in zip(wrong, mined, strict=True)]
            self.accelerator.free_memory()
        pairs = zip(examples, wrong, strict=True)
        return [negatives.with_negatives(*pair, self.form, self.speller) for pair in pairs]

    def _extractor(self, model: Any) -> Extractor:
        t5 = T5(Weights.of(model), self.precision, self.accelerator.device)
        return Extractor(t5, self.speller, Settings(targets=self.form, beams=self.beams))

    def _dev_f1(self, model: Any) -> float:
        dev = self.corpus.dev
        elements = self.form.schema.elements
        gold = [replace(r, quads=[replace(quad, elements=elements) for quad in r.quads or ()]) for r in dev]
        return score(gold, self._extractor(model).predict(dev, split=self.recipe.split)).f1

    def _calibrations(self, extractor: Extractor) -> dict[int, Calibration]:
        dev, elements = self.corpus.dev, self.form.schema.elements
        fitted = {}
        for beams in sorted({*_CALIBRATED_BEAMS, self.beams}):
            raw, right = [], []
            for gold, found in zip(
                dev, extractor.predict(dev, beams=beams, split=self.recipe.split), strict=True
            ):
                keys = {quad_key(quad, elements) for quad in gold.quads or ()}
                raw += [quad.confidence or 0.0 for quad in found.quads or ()]
                right += [quad_key(quad, elements) in keys for quad in found.quads or ()]
            fitted[beams] = Calibration.fit(raw, right)
        return fitted
