"""Training a T5 on a template's targets: orders, negatives, the phases and the model folder."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor

from quadgen.decoding.selection import Scored
from quadgen.errors import QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub, pretrained, syntax
from quadgen.models.adapter import Adapter
from quadgen.models.folder import Settings
from quadgen.models.generative import Decoder, Generative, segments
from quadgen.t5.inference import T5
from quadgen.t5.layers import Precision
from quadgen.t5.weights import Weights
from quadgen.targets.format import check_has_quads
from quadgen.targets.grammar import Grammar
from quadgen.targets.sentences import IndexedQuad, Sentence
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import View
from quadgen.training.card import Trained, public_name
from quadgen.training.data import Corpus, fit_format
from quadgen.training.devices import described, in_shares
from quadgen.training.examples import ExampleWriter
from quadgen.training.loop import Phase, Progress, fit
from quadgen.training.methods import orders, self_training, verdicts
from quadgen.training.methods.self_training import Unlabelled
from quadgen.training.recipe import Recipe
from quadgen.training.task import Example, Generation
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
        if recipe.syntax:
            syntax.parser()  # a missing spaCy is reported before any work
        self.unlabelled: Unlabelled | None = None
        self._own_labels = 0
        self.identity = recipe.identity() | {
            "template": template.model_dump(),
            "base": self.base,
            "data": corpus.digest,
        }

    def add_unlabelled(self, source: Any, **reading: Any) -> None:
        settings = Settings(targets=self.target_format, languages=self.corpus.languages)
        read = partial(segments, tokenizer=self.tokenizer, settings=settings, split=self.recipe.split)
        self.unlabelled = Unlabelled.read(source, self.corpus, read, self.recipe.max_unlabelled, **reading)
        self.identity["unlabelled"] = self.unlabelled.digest

    def train(self) -> None:
        recipe = self.recipe
        model = pretrained.load_model(self.base).to(self.accelerator.device)
        self._base_digest = Weights.of(model).digest
        if self.start:
            self.start.check_base(self._base_digest)
        self._lr = recipe.learning_rate(model.config.d_model)
        phase = Phase.of(recipe, "training", self._lr, self.corpus.dev_noise)
        if not phase.dev_noise:  # which already favours late epochs
            phase = replace(phase, early_handicap=self.corpus.dev_error)
        chosen = self._choose_orders(model)
        self._writer = writer = ExampleWriter(recipe, self.target_format, self.tokenizer)
        plain = writer.plain(self.corpus.sentences, chosen)
        examples = writer.gold(plain, self._mistakes(plain, phase))
        logger.info(
            f"Training {recipe.base} to write the {self.target_format.template.name} template, with "
            f"{len(self.corpus.sentences)} sentences on {described(self.accelerator)}, "
            f"in {recipe.precision}, at a rate of {self._lr:g}."
        )
        self._task = Generation(model, partial(writer.of_epoch, examples), recipe, self._dev_f1, self.start)
        progress = fit(self._task, phase, self.accelerator, self.workspace)
        self._epoch = f"{progress.best['epoch']} of {phase.epochs}"
        if self.unlabelled:
            self._self_train(self.unlabelled, examples, phase, progress)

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
        if self._own_labels:
            facts["Raw sentences that it labelled and learned from"] = self._own_labels
        return Trained(settings, self._save, facts, self._epoch, self._lr, f1)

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

    def _choose_orders(self, model: Any) -> list[list[str]]:
        """Each sentence's orders. A recipe that asks for a number of them narrows the format to the best."""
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
        return chosen

    def _entropies(self, model: Any) -> Tensor:
        """From the first process: two GPUs could round a near tie apart, and then write other targets."""
        entropy = None
        if self.accelerator.is_main_process:
            sequences = orders.value_sequences(self.corpus.sentences, self.target_format, self.tokenizer)
            exact = self.recipe.precision != "bf16"
            entropy = orders.remembered_entropies(self.rankings, self.base, model, sequences, exact=exact)
        return broadcast_object_list([entropy])[0]

    def _mistakes(self, examples: list[Example], phase: Phase) -> list[list[IndexedQuad]]:
        """A model errs little on what it has learned, so each half is mined by one that saw the other."""
        found: dict[int, list[IndexedQuad]] = {}
        epochs = min(self.recipe.negatives.mining_epochs, phase.epochs) if self.target_format.verdict else 0
        halves = verdicts.halves([e.sentence for e in examples], self.recipe.seed) if epochs else []
        for half in (0, 1) if any(halves) else ():
            seen = [example for example, its in zip(examples, halves, strict=True) if its != half]
            unseen = {number: examples[number].sentence for number, its in enumerate(halves) if its == half}
            mining = replace(phase, name=f"mining-{half + 1}", epochs=epochs)
            found.update(zip(unseen, self._mine(seen, list(unseen.values()), mining), strict=True))
        return [found.get(number, []) for number in range(len(examples))]

    def _mine(self, seen: list[Example], unseen: list[Sentence], phase: Phase) -> list[list[IndexedQuad]]:
        logger.info("Training on %d sentences, to collect mistakes on the other %d.", len(seen), len(unseen))
        model = pretrained.load_model(self.base).to(self.accelerator.device)
        task = Generation(model, lambda _: seen, self.recipe, start=self.start)
        fit(task, phase, self.accelerator, self.workspace)
        unjudged = self.target_format.model_copy(update={"judge": None})
        decoder = Decoder(self._t5(model), unjudged, self.tokenizer)
        sources = [self.target_format.source(sentence.view) for sentence in unseen]
        mined = in_shares(partial(decoder.candidates, beams=self.beams), sources, self.accelerator)
        self.accelerator.free_memory()
        return mined

    def _self_train(self, raw: Unlabelled, gold: list[Example], first: Phase, before: Progress) -> None:
        """Each further epoch has all the gold, and its own share of the model's labels."""
        labels = raw.labelled_by(self._labeller(), self.accelerator, self.workspace)
        sentences = raw.trusted(labels, self.corpus.sentences)
        if not sentences:
            logger.warning("The model trusts none of its labels for the raw sentences, so it stays as it is.")
            return
        phase = self_training.phase_after(first)
        shares = self_training.shares(self._writer.self_labelled(sentences), phase.epochs)
        logger.info("Training again, with %d of the %d raw sentences added.", len(sentences), len(labels))
        self._task.epochs = lambda epoch: self._writer.of_epoch(gold + shares[epoch], first.epochs + epoch)
        after = fit(self._task, phase, self.accelerator, self.workspace).best
        if after["dev_f1"] >= before.best["dev_f1"] - phase.dev_noise:
            self._epoch += f", then {after['epoch']} of {phase.epochs} with raw sentences"
            self._own_labels = len(sentences)
        else:
            logger.warning("The raw sentences lowered dev F1, so the model from before them is kept.")
            self._task.load_state_dict(before.best_weights, strict=False)

    def _labeller(self) -> Callable[[Sequence[View]], list[Scored]]:
        decoder = Decoder(self._t5(self._task.t5.model), self.target_format, self.tokenizer)
        source = self.target_format.source
        return lambda views: decoder.decode(list(map(source, views)), self.beams, [None])[0]

    def _t5(self, model: Any) -> T5:
        return T5(Weights.of(model), self.decoding, self.accelerator.device)

    def _dev_f1(self, model: Any) -> float:
        """Greedy decoding ranks epochs as well as beams do, except that each path needs a beam."""
        settings = Settings(
            targets=self.target_format, beams=self.beams if self.target_format.template.verdict else 1
        )
        return self.dev.best_share(Generative(self._t5(model), self.tokenizer, settings))[1]
