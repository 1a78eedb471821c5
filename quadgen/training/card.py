"""The model card that a run writes. It gives no path and no review, since a model folder is often shared."""

from collections.abc import Mapping
from pathlib import Path

from quadgen.models import hub
from quadgen.models.adapter import Adapter
from quadgen.models.folder import BaselineSettings
from quadgen.quads import Schema
from quadgen.targets.format import TargetFormat
from quadgen.training.data import Corpus
from quadgen.training.recipe import Recipe


def generative_card(
    recipe: Recipe, target_format: TargetFormat, corpus: Corpus, start: Adapter | None, epoch: int, f1: float
) -> str:
    facts = {
        "Base model": _name(recipe.base),
        "Tuning": f"LoRA of rank {recipe.lora}{_going_on(start)}" if recipe.lora else "full",
        "Template": target_format.template.name,
        "Training sentences": len(corpus.sentences),
        "Epoch kept": f"{epoch} of {recipe.epochs}",
    }
    return _card(recipe, target_format.schema, corpus, facts, f1)


def baseline_card(
    recipe: Recipe, settings: BaselineSettings, corpus: Corpus, epochs: Mapping[str, int], f1: float
) -> str:
    facts: dict[str, object] = {"System": " ".join(filter(None, (settings.system, settings.variant)))}
    if recipe.is_recurrent:
        facts["Word vectors"] = _name(recipe.vectors) if recipe.vectors else f"from {_name(recipe.base)}"
    else:
        facts["Base model"] = _name(recipe.base)
        facts["Tuning"] = f"LoRA of rank {recipe.lora}, merged" if recipe.lora else "full"
    if settings.system == "lcfs":
        facts["Aspect model"] = _name(recipe.aspect_model or recipe.base)
    if settings.system == "csae" or "aspects" in epochs:
        facts["Dependency-based vectors"] = (
            _name(recipe.vectors) if recipe.vectors else "from the training data"
        )
    facts["Training records"] = len(corpus.train)
    facts["Epoch kept"] = ", ".join(f"{epoch} of {recipe.epochs} ({name})" for name, epoch in epochs.items())
    return _card(recipe.model_copy(update={"lr": recipe.baseline_rate()}), settings.schema, corpus, facts, f1)


def _card(recipe: Recipe, schema: Schema, corpus: Corpus, own: Mapping[str, object], f1: float) -> str:
    scored_on = "dev reviews, which also chose the epoch" if corpus.dev_is_held_out else "training reviews"
    facts = {
        **own,
        "Learning rate, batch size, seed": f"{recipe.lr:g}, {recipe.batch_size}, {recipe.seed}",
        "Exact-match F1": f"{f1:.2f} on {len(corpus.dev)} {scored_on}",
        "Categories": ", ".join(schema.categories) or "none",
        "Sentiments": ", ".join(schema.sentiments) or "none",
    }
    is_on_hub = "Base model" in facts and not _is_local(recipe.base)
    lines = [
        "---",
        "library_name: quadgen",
        *([f"base_model: {recipe.base}"] if is_on_hub else []),
        "tags: [aspect-based-sentiment-analysis]",
        "---",
        "",
        "# A quadgen model",
        "",
        f"It finds ({', '.join(schema.elements)}) in reviews.",
        "",
        "    quadgen predict reviews.csv --model THIS_FOLDER",
        "",
        *(f"- {name}: {value}" for name, value in facts.items()),
    ]
    if not recipe.system and all(sentence.quads for sentence in corpus.sentences):
        lines += [
            "",
            "Every training sentence held an opinion, so it will find one in most sentences that do not.",
        ]
    return "\n".join(lines) + "\n"


def _is_local(source: str) -> bool:
    return Path(source).expanduser().exists()


def _name(source: str) -> str:
    return Path(source).resolve().name if _is_local(source) else source


def _going_on(start: Adapter | None) -> str:
    if start and start.folder == hub.BUILT_IN_FOLDER:
        return ", from quadgen's built-in model, which learned from MEMD-ABSA and SemEval-2016"
    return ", from an earlier adapter" if start else ""
