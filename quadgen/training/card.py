"""The model card that a run writes beside its weights."""

from pathlib import Path

from quadgen import hub
from quadgen.adapter import Adapter
from quadgen.targets.format import TargetFormat
from quadgen.training.corpus import Corpus
from quadgen.training.recipe import Recipe


def model_card(
    recipe: Recipe, form: TargetFormat, corpus: Corpus, start: Adapter | None, epoch: int, f1: float
) -> str:
    """It gives no path and no review, since a model folder is often shared."""
    is_local = Path(recipe.base).exists()
    base = Path(recipe.base).resolve().name if is_local else recipe.base
    scored_on = "dev reviews, which also chose the epoch" if corpus.dev_is_held_out else "training reviews"
    facts = {
        "Base model": base,
        "Tuning": f"LoRA of rank {recipe.lora}{_going_on(start)}" if recipe.lora else "full",
        "Template": form.template.name,
        "Training sentences": len(corpus.sentences),
        "Epoch kept": f"{epoch} of {recipe.epochs}",
        "Learning rate, batch size, seed": f"{recipe.lr:g}, {recipe.batch_size}, {recipe.seed}",
        "Exact-match F1": f"{f1:.2f} on {len(corpus.dev)} {scored_on}",
        "Categories": ", ".join(form.categories) or "none",
        "Sentiments": ", ".join(form.sentiments) or "none",
    }
    lines = [
        "---",
        "library_name: quadgen",
        *([] if is_local else [f"base_model: {base}"]),
        "tags: [aspect-based-sentiment-analysis]",
        "---",
        "",
        "# A quadgen model",
        "",
        f"It finds ({', '.join(form.schema.elements)}) in reviews.",
        "",
        "    quadgen predict reviews.csv --model THIS_FOLDER",
        "",
        *(f"- {name}: {value}" for name, value in facts.items()),
    ]
    if all(sentence.quads for sentence in corpus.sentences):
        lines += [
            "",
            "Every training sentence held an opinion, so it will find one in most sentences that do not.",
        ]
    return "\n".join(lines) + "\n"


def _going_on(start: Adapter | None) -> str:
    if start and start.folder == hub.BUILT_IN_FOLDER:
        return ", from quadgen's built-in model, which learned from MEMD-ABSA and SemEval-2016"
    return ", from an earlier adapter" if start else ""
