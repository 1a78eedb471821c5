"""The model card that a run writes. It gives no path and no review, since a model folder is often shared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadgen.models import hub
from quadgen.models.folder import BaselineSettings, Settings
from quadgen.training.data import Corpus
from quadgen.training.recipe import Recipe


@dataclass(frozen=True)
class Trained:
    """A calibrated model of either kind, ready to be published."""

    settings: Settings | BaselineSettings
    save: Callable[[Path, Any], None]  # writes it to a folder, with the settings that it is given
    facts: Mapping[str, object]  # the lines of the card that only this kind has
    epoch: str
    lr: float
    f1: float


def model_card(trained: Trained, recipe: Recipe, corpus: Corpus) -> str:
    schema = trained.settings.schema
    scored_on = "dev reviews, which also chose the epoch" if corpus.dev_is_held_out else "training reviews"
    facts = {
        **trained.facts,
        "Epoch kept": trained.epoch,
        "Learning rate, batch size, seed": f"{trained.lr:g}, {recipe.batch_size}, {recipe.seed}",
        "Exact-match F1": f"{trained.f1:.2f} on {len(corpus.dev)} {scored_on}",
        "Languages": ", ".join(corpus.languages) or "any",
        "Categories": ", ".join(schema.categories) or "none",
        "Sentiments": ", ".join(schema.sentiments) or "none",
    }
    is_on_hub = "Base model" in facts and not _is_local(recipe.base) and recipe.base not in hub.BUNDLED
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


def public_name(source: str | Path) -> str:
    """A model or a file as a card names it. A built-in model's own card says what it learned from."""
    for name, folder in hub.BUNDLED.items():
        if source in (name, folder):
            return f"{name} (see data/{folder.name}/README.md in quadgen for its training data)"
    return Path(source).resolve().name if _is_local(source) else str(source)


def _is_local(source: str | Path) -> bool:
    return Path(source).expanduser().exists()
