"""A recipe: every setting of a training run."""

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
from quadgen.errors import invalid
from quadgen.models.folder import BaselineName
from quadgen.targets.template import Declaration

DEFAULT_RECIPE = "default"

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
    """Wrong paths for a template with a verdict."""

    recombined: NonNegativeInt = 4  # at most this many for a sentence
    mining_epochs: NonNegativeInt = 5  # of the first model, whose mistakes are collected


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
    negatives: Negatives = Negatives()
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

    @classmethod
    def load(cls, name_or_file: str | Path | None = None, **overrides: Any) -> Self:
        """Read a built-in recipe or a file. Overrides that are None are not given."""
        source = name_or_file or DEFAULT_RECIPE
        declared = _overridden(
            _declared(source), {name: value for name, value in overrides.items() if value is not None}
        )
        try:
            return cls.model_validate(declared)
        except ValidationError as error:
            raise invalid(f"The recipe {source}, with the flags given,", error) from error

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
        # A stopped run of a release without `softmax` must still resume.
        unsaid = {"softmax"} if self.softmax == "vocabulary" else set()
        return self.model_dump(exclude={"accumulate", "gradient_checkpointing", "precision", *unsaid})

    def baseline_rate(self) -> float:
        return self.lr or (1e-3 if self.is_recurrent else 5e-4 if self.lora else 3e-5)

    def learning_rate(self, model_width: int) -> float:
        is_small = model_width <= 512
        if self.lora:
            return self.lr or (2e-3 if is_small else 1.5e-3)
        return self.lr or (1e-3 if is_small else 3e-4)


def _declared(source: str | Path) -> dict[str, Any]:
    declared = resources.read_declaration(source, resources.RECIPES)
    beside = Path(source).parent / str(declared.get("template"))
    if beside.suffix == ".toml" and beside.is_file():
        declared["template"] = str(beside)
    if not (parent := declared.pop("extends", None)):
        return declared
    # Only a built-in recipe may in turn extend one, so that no file can lead back to itself.
    is_built_in = parent in resources.names(resources.RECIPES)
    inherited = (
        _declared(parent) if is_built_in else resources.read_declaration(str(parent), resources.RECIPES)
    )
    return _overridden(inherited, declared)


def _overridden(declared: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    changed = {name for name in overrides if overrides[name] != declared.get(name)}
    is_baseline = "system" in declared
    # A learning rate suits one T5, tuned one way.
    if "lora" in changed or ("base" in changed and not is_baseline):
        declared = declared | {"lr": None}
    if "base" in changed and is_baseline:
        declared = declared | {"aspect_model": None}
    return declared | overrides
