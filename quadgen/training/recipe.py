"""A recipe: every setting of a training run."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from quadgen import resources
from quadgen.errors import QuadgenError, invalid
from quadgen.models.folder import SETTINGS_FILE, BaselineName
from quadgen.targets.template import Declaration, Template

logger = logging.getLogger(__name__)

DEFAULT_RECIPE = "default"
# A file with one of these stands alone. Any other is a list of changes to the default recipe.
_CHOOSE_THE_MODEL = {"system", "template", "base"}

_EVERY_SYSTEM = {"system", "base", "epochs", "lr", "batch_size", "accumulate", "seed", "lowercase", "split"}
_EVERY_SYSTEM |= {"dropout", "weight_decay", "train_embeddings", "precision"}
_BASELINE_SETTINGS: dict[BaselineName, set[str]] = {
    "extract-classify": {"lora"},
    "ote-mtl": {"vectors"},
    "cmla": {"vectors"},
    "csae": {"lora", "vectors"},
    "lcfs": {"lora", "vectors", "aspect_model", "variant", "focus_distance"},
    "ecpe": {"vectors", "variant"},
}
_ONLY_BASELINES = {"vectors", "aspect_model", "variant", "focus_distance"}
_VARIANTS: dict[str | None, list[str]] = {"lcfs": ["cdw", "cdm"], "ecpe": ["inter-ec", "inter-ce", "indep"]}


class Negatives(Declaration):
    """The wrong quads from which a verdict is learned."""

    recombined: NonNegativeInt = 4  # at most this many for a sentence
    mining_epochs: NonNegativeInt = 5  # of each of the first models, whose mistakes are collected


class Recipe(Declaration):
    system: BaselineName | None = None  # None: a T5 with a template
    template: str = "paraphrase"
    base: str = "google-t5/t5-small"
    epochs: PositiveInt = 16
    lr: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1
    seed: NonNegativeInt = 0
    lora: NonNegativeInt | None = None  # None: as the base is, an adapter or not
    contrastive: bool = False
    orders: PositiveInt | tuple[str, ...] = ()
    order_choice: Literal["dataset", "sentence", "prompt"] = "dataset"
    verdict: bool = False
    negatives: Negatives = Negatives()
    verdicts_per_epoch: PositiveInt | None = None  # drawn anew for each sentence. None: all of them
    syntax: bool = False
    max_unlabelled: PositiveInt = 10_000  # sentences
    beams: PositiveInt | None = None
    keep_by_share: bool = False
    teach_no_opinion: bool = False
    domain_column: str | None = None
    lowercase: bool | None = None
    split: bool = True
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    weight_decay: NonNegativeFloat = 0.0
    softmax: Literal["vocabulary", "batch"] = "vocabulary"
    train_embeddings: bool = False
    gradient_checkpointing: bool = False
    precision: Literal["auto", "fp32", "bf16", "int8"] = "auto"
    vectors: str | None = None
    aspect_model: str | None = None
    variant: str | None = None
    focus_distance: NonNegativeInt = 4

    # Those that came from a built-in recipe, and that the user may never have seen.
    _inherited: frozenset[str] = frozenset()

    @classmethod
    def load(cls, name_or_file: str | Path | None = None, **overrides: Any) -> Self:
        """Read a built-in recipe or a file. Overrides that are None are not given."""
        source = name_or_file or DEFAULT_RECIPE
        inherited, own = _declared(source)
        own |= {name: value for name, value in overrides.items() if value is not None}
        try:
            recipe = cls.model_validate(_overridden(inherited, own))
        except ValidationError as error:
            raise invalid(f"The recipe {source}, with the flags given,", error) from error
        recipe._inherited = frozenset(inherited.keys() - own.keys())
        recipe.refuse_idle_settings()
        return recipe

    def refuse_idle_settings(self) -> None:
        """Refuse a setting of the user's that the others leave with no effect."""
        has_verdict = not self.system and Template.load(self.template).verdict is not None
        # CSAE and LCFS also have word vectors, which do learn beside LoRA.
        lora_freezes = bool(self.lora) and self.system not in ("csae", "lcfs")
        unjudged = not (has_verdict or self.verdict) and "without a verdict. Remove it, or give --verdict"
        idle = {
            "train_embeddings": lora_freezes and "with LoRA. Remove it, or give --lora 0",
            "verdict": (has_verdict or self.beams in (None, 1))
            and "with one beam, or with a template that has its own. Remove it, or give --beams 4",
            "negatives": unjudged,
            "verdicts_per_epoch": unjudged,
            "keep_by_share": (has_verdict or self.beams in (None, 1))
            and "with one beam, or with a template that has a verdict. Remove it, or give --beams 4",
            "order_choice": self.order_choice == "sentence"
            and not isinstance(self.orders, int)
            and "without a number of orders to choose. Remove it, or give --orders 3",
            "vectors": self.system == "lcfs"
            and Path(self.aspect_model or self.base, SETTINGS_FILE).is_file()
            and "with an aspect model that is trained already. Remove it",
        }
        faults = [
            f"{name} has no effect {why}."
            for name, why in idle.items()
            if why
            and name not in self._inherited
            and getattr(self, name) != Recipe.model_fields[name].default
        ]
        if faults:
            raise QuadgenError(" ".join(faults))

    @field_validator("orders", mode="before")
    @classmethod
    def _split_orders(cls, orders: object) -> object:
        return (
            orders.replace(",", " ").split() if isinstance(orders, str) and not orders.isdigit() else orders
        )

    @model_validator(mode="after")
    def _check_system(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        allowed = _EVERY_SYSTEM | _BASELINE_SETTINGS[self.system] if self.system else given - _ONLY_BASELINES
        if unused := sorted(given - allowed):
            raise ValueError(f"{self.system or 'a generative model'} has no setting {', '.join(unused)}")
        if self.variant and self.chosen_variant not in (variants := _VARIANTS[self.system]):
            raise ValueError(f"{self.system} has the variants {', '.join(variants)}, not {self.variant}")
        if self.is_recurrent and self.precision not in ("auto", "fp32"):
            raise ValueError(f"{self.system} trains in fp32, not {self.precision}")
        return self

    @property
    def chosen_variant(self) -> str | None:
        return (self.variant or _VARIANTS[self.system][0]).lower() if self.system in _VARIANTS else None

    @property
    def is_recurrent(self) -> bool:
        """Whether this is a baseline over word vectors, with no pretrained encoder."""
        return self.system is not None and "lora" not in _BASELINE_SETTINGS[self.system]

    def identity(self) -> dict[str, Any]:
        """How a batch is computed may change on resuming, for instance after running out of memory."""
        return self.model_dump(exclude={"accumulate", "gradient_checkpointing", "precision", "softmax"})

    def baseline_rate(self) -> float:
        return self.lr or (1e-3 if self.is_recurrent else 5e-4 if self.lora else 3e-5)

    def learning_rate(self, model_width: int) -> float:
        is_small = model_width <= 512
        if self.lora:
            return self.lr or (2e-3 if is_small else 1.5e-3)
        return self.lr or (1e-3 if is_small else 3e-4)


def _declared(source: str | Path, chain: tuple[str, ...] = ()) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that come from built-in recipes, and those that the user's files give over them."""
    if str(source) in chain:
        raise QuadgenError(f"The recipe {source} extends itself. Give extends a built-in recipe.")
    declared = resources.read_declaration(source, resources.RECIPES)
    beside = Path(source).parent / str(declared.get("template"))
    if beside.suffix == ".toml" and beside.is_file():
        declared["template"] = str(beside)
    parent = declared.pop("extends", None)
    if not parent and not declared.keys() & _CHOOSE_THE_MODEL:
        logger.warning("%s names no template or base, so it changes the default recipe.", source)
        parent = DEFAULT_RECIPE
    inherited, own = _declared(str(parent), (*chain, str(source))) if parent else ({}, {})
    if source in resources.names(resources.RECIPES):
        return _overridden(inherited, declared), own
    return inherited, own | declared


def _overridden(built_in: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    changed = {name for name in overrides if overrides[name] != built_in.get(name)}
    is_baseline = "system" in built_in
    # A built-in recipe's learning rate suits one T5, tuned one way.
    if "lora" in changed or ("base" in changed and not is_baseline):
        built_in = built_in | {"lr": None}
    if "base" in changed and is_baseline:
        built_in = built_in | {"aspect_model": None}
    return built_in | overrides
