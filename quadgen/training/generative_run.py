"""Training a T5 on a template's targets: orders, negatives, the phases and the model folder."""

import logging
import random
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from quadgen.decoding.decoder import Decoder
from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub, pretrained
from quadgen.models.adapter import Adapter
from quadgen.models.folder import Settings
from quadgen.models.generative import Generative
from quadgen.t5.inference import T5
from quadgen.t5.layers import Precision
from quadgen.t5.weights import Weights
from quadgen.targets.format import TargetFormat, check_has_quads, has_emoji, is_lowercase
from quadgen.targets.grammar import Grammar
from quadgen.targets.template import Template
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.training.card import generative_card
from quadgen.training.data import Corpus
from quadgen.training.devices import described
from quadgen.training.examples import Example, examples_of
from quadgen.training.loop import Phase, fit
from quadgen.training.methods import orders, verdicts
from quadgen.training.recipe import Recipe
from quadgen.training.task import Generation
from quadgen.training.tuning import Dev
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)

_PATH_BEAMS = 6


def starting_point(recipe: Recipe) -> tuple[Recipe, Adapter | None]:
    """An adapter of ours is trained further over its own base, so that the result does not need it."""
    folder = hub.folder(recipe.base, [model_folder.SETTINGS_FILE, "config.json", "adapter_*"])
    start = Adapter.find(folder) if (folder / model_folder.SETTINGS_FILE).is_file() else None
    if start is None or recipe.lora == 0:
        return recipe, None
    if recipe.lora and recipe.lora < start.rank:
        raise QuadgenError(
            f"{recipe.base} is an adapter of rank {start.rank}, which --lora {recipe.lora} cannot hold. "
            f"Give {start.rank} or more, or start afresh with --base {start.base}."
        )
    return recipe.model_copy(update={"base": start.base, "lora": recipe.lora or start.rank}), start


class GenerativeRun:
    def __init__(
        self,
        recipe: Recipe,
        start: Adapter | None,
        corpus: Corpus,
        workspace: Workspace,
        accelerator: Accelerator,
        decoding: Precision,
    ) -> None:
        check_has_quads(corpus.schema)
        self.recipe, self.start, self.workspace, self.accelerator = recipe, start, workspace, accelerator
        self.corpus = corpus.with_no_opinion() if recipe.teach_no_opinion else corpus
        self.decoding = decoding
        template = Template.load(recipe.template)
        # An adapter names its base, which must be found from any working directory.
        self.base = str(Path(recipe.base).resolve()) if Path(recipe.base).is_dir() else recipe.base
        self.hf_tokenizer = pretrained.load_tokenizer(self.base)
        self.tokenizer = WordTokenizer(self.hf_tokenizer.backend_tokenizer)
        corpus.check_script(self.tokenizer, recipe.base, "google/mt5-small")
        corpus.check_length(self.tokenizer)
        self.target_format = TargetFormat.fit(
            template,
            corpus.schema,
            orders=template.orders(corpus.schema.elements)
            if isinstance(recipe.orders, int)
            else recipe.orders,
            lowercase=is_lowercase(corpus.sentences) if recipe.lowercase is None else recipe.lowercase,
            sees_emoji=has_emoji(corpus.sentences),
            prompted=recipe.order_choice == "prompt",
            spell=self.tokenizer.words,
        )
        if isinstance(recipe.orders, int) and recipe.orders > len(self.target_format.orders):
            raise QuadgenError(
                f"The template {template.name} can write these elements in {len(self.target_format.orders)} order(s), "
                f"not {recipe.orders}. Ask for fewer, or use --template marker."
            )
        Grammar(
            self.target_format, self.tokenizer.word, self.tokenizer.end
        )  # its faults are reported before any work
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
        base_digest = Weights.of(model).digest
        if self.start:
            self.start.check_base(base_digest)
        lr = recipe.learning_rate(model.config.d_model)
        phase = Phase("training", recipe.epochs, lr, recipe.seed, recipe.accumulate, recipe.weight_decay)
        examples = self._examples(model)
        if self.target_format.template.verdict:
            examples = self._with_negatives(examples, phase)
        size, where = len(self.corpus.sentences), described(self.accelerator)
        logger.info(
            "Training with %d sentences on %s, in %s, at a rate of %g.", size, where, recipe.precision, lr
        )
        task = Generation(model, examples, recipe, self._dev_f1, self.start)
        best = fit(task, phase, self.accelerator, self.workspace.checkpoint(phase.name)).best
        if not self.accelerator.is_main_process:
            return
        settings, f1 = self.dev.tune(
            partial(Generative, self._t5(model), self.tokenizer),
            Settings(
                targets=self.target_format,
                beams=self.beams,
                domains=self.domains,
                base_digest=base_digest if recipe.lora else None,
            ),
            by_share=recipe.keep_by_share,
        )
        used = recipe.model_copy(update={"lr": lr})
        card = generative_card(used, self.target_format, self.corpus, self.start, best["epoch"], f1)
        with self.workspace.publishing() as folder:
            task.save(folder)
            self.hf_tokenizer.save_pretrained(folder)
            (folder / "README.md").write_text(card, encoding="utf-8")
            settings.write(folder)
        logger.info("Saved epoch %d, with dev F1 %.2f, in %s.", best["epoch"], f1, self.workspace.out)

    def _examples(self, model: Any) -> list[Example]:
        """Write the targets. A recipe that asks for a number of orders narrows the format to the best."""
        sentences, count = self.corpus.sentences, self.recipe.orders
        chosen = [list(self.target_format.orders)] * len(sentences)
        if isinstance(count, int) and count < len(self.target_format.orders):
            entropy = orders.entropies(
                model, sentences, self.target_format, self.tokenizer, exact=self.recipe.precision != "bf16"
            )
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

    def _with_negatives(self, examples: list[Example], phase: Phase) -> list[Example]:
        wanted, chance = self.recipe.negatives, random.Random(self.recipe.seed)
        wrong = [
            verdicts.recombined(example.sentence.quads, wanted.recombined, chance) for example in examples
        ]
        if wanted.mining_epochs:
            model = pretrained.load_model(self.base).to(self.accelerator.device)
            first = replace(phase, name="mining", epochs=min(wanted.mining_epochs, phase.epochs))
            task = Generation(model, examples, self.recipe, start=self.start)
            fit(task, first, self.accelerator, self.workspace.checkpoint(first.name))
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
