"""A recipe: every setting of a training run."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError, field_validator

from quadgen import resources
from quadgen.errors import invalid
from quadgen.targets.template import Declaration

DEFAULT_RECIPE = "default"


class Negatives(Declaration):
    """Wrong paths for a template with a verdict."""

    recombined: NonNegativeInt = 4  # at most this many for a sentence
    mining_epochs: NonNegativeInt = 5  # of the first model, whose mistakes are collected


class Recipe(Declaration):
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
    train_embeddings: bool = False
    gradient_checkpointing: bool = False
    precision: Literal["auto", "fp32", "bf16", "int8"] = "auto"

    @classmethod
    def load(cls, name_or_file: str | Path | None = None, **overrides: Any) -> Self:
        """Read a built-in recipe or a file. Overrides that are None are not given."""
        source = name_or_file or DEFAULT_RECIPE
        declared = resources.read_declaration(source, resources.RECIPES)
        beside = Path(source).parent / str(declared.get("template"))
        if beside.suffix == ".toml" and beside.is_file():
            declared["template"] = str(beside)
        if parent := declared.pop("extends", None):
            declared = _overridden(resources.read_declaration(str(parent), resources.RECIPES), declared)
        declared = _overridden(
            declared, {name: value for name, value in overrides.items() if value is not None}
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

    def learning_rate(self, model_width: int) -> float:
        is_small = model_width <= 512
        if self.lora:
            return self.lr or (2e-3 if is_small else 1.5e-3)
        return self.lr or (1e-3 if is_small else 3e-4)


def _overridden(declared: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    # A learning rate suits one model, tuned one way.
    if any(name in overrides and overrides[name] != declared.get(name) for name in ("base", "lora")):
        declared = declared | {"lr": None}
    return declared | overrides
