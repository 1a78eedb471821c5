"""A whole training run: from a recipe and labelled data to a model folder."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from quadgen.errors import QuadgenError
from quadgen.t5.allocator import tune_allocator
from quadgen.t5.layers import fastest_precision
from quadgen.training.card import Trained, model_card
from quadgen.training.data import Corpus
from quadgen.training.devices import join_processes, start_accelerator, training_precision
from quadgen.training.generative_run import GenerativeRun, starting_point
from quadgen.training.methods.orders import Rankings
from quadgen.training.recipe import Recipe
from quadgen.training.workspace import Workspace

logger = logging.getLogger(__name__)


class _Run(Protocol):
    identity: dict[str, Any]  # what a resumed run must share with the stopped one

    def train(self) -> None:
        """Every process takes part."""

    def calibrate(self) -> Trained:
        """Only the first process is asked."""


def train(
    recipe: Recipe,
    data: Any,
    out: str | Path,
    *,
    dev: Any = None,
    unlabelled: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    trackers: Sequence[str] = (),
    rankings: Rankings | None = None,
    **reading: Any,
) -> None:
    """Fine-tune a model and save it in `out`. `data` and `dev` are anything that `read_labelled` takes.

    `unlabelled` is anything that `read_reviews` takes: raw reviews for self-training.
    Runs that are given the same `rankings`, at first an empty dict, rank their element orders only once.
    """
    workspace = Workspace(Path(out))
    if resume and workspace.is_finished and not overwrite:
        workspace.tidy()
        logger.info("%s is finished already, and stays as it is.", out)
        return
    workspace.check(resume=resume, overwrite=overwrite)
    recipe, start = (recipe, None) if recipe.system else starting_point(recipe)
    recipe.refuse_idle_settings()  # only now is it known whether the base is an adapter
    if recipe.system and unlabelled is not None:
        raise QuadgenError(f"{recipe.system} cannot learn from --unlabelled. Use a generative recipe.")
    if recipe.lora and not recipe.system and Path(recipe.base).resolve() == workspace.out.resolve():
        raise QuadgenError(
            "An adapter needs its base model, and would replace it. Give --out another folder."
        )
    tune_allocator()
    asked = "fp32" if recipe.is_recurrent else recipe.precision
    precision = training_precision(asked, join_processes(), is_lora=bool(recipe.lora))
    accelerator = start_accelerator(precision, workspace.out, trackers)
    if not accelerator.is_main_process:
        logging.getLogger("quadgen").setLevel(logging.ERROR)
    # Dev is decoded as the finished model will be.
    decoding = fastest_precision(accelerator.device) if recipe.precision == "auto" else precision
    corpus = Corpus.read(data, dev, split=recipe.split, **reading)
    if recipe.teach_no_opinion:
        corpus = corpus.with_no_opinion()
    recipe = recipe.model_copy(update={"precision": precision})
    run: _Run
    if recipe.system:
        from quadgen.training.baseline_run import BaselineRun

        run = BaselineRun(recipe, recipe.system, corpus, workspace, accelerator)
    else:
        rankings = {} if rankings is None else rankings
        run = GenerativeRun(recipe, start, corpus, workspace, accelerator, decoding, rankings)
        if unlabelled is not None:
            run.add_unlabelled(unlabelled, **reading)
    with ExitStack() as stack:
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            stack.enter_context(workspace.claimed(run.identity, resume=resume))
        accelerator.wait_for_everyone()
        accelerator.init_trackers("quadgen", {name: str(value) for name, value in recipe})
        run.train()
        if accelerator.is_main_process:
            logger.info("Calibrating confidence on %d reviews.", len(corpus.dev))
            _publish(run.calibrate(), recipe, corpus, workspace)
    accelerator.end_training()


def _publish(trained: Trained, recipe: Recipe, corpus: Corpus, workspace: Workspace) -> None:
    card = model_card(trained, recipe, corpus)
    with workspace.publishing() as folder:
        trained.save(folder, trained.settings.model_copy(update={"languages": corpus.languages}))
        (folder / "README.md").write_text(card, encoding="utf-8")
    logger.info("Saved epoch %s, with dev F1 %.2f, in %s.", trained.epoch, trained.f1, workspace.out)
