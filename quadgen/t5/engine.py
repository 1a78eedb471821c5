"""What a search needs of a model: it encodes sentences, steps their targets on, and releases them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

# A sentence and the target tokens fed so far, in a form that only its engine reads. A past never changes,
# so any number of beams may continue the same one.
Past = Any


class Row(NamedTuple):
    """One hypothesis in a step."""

    past: Past
    tokens: list[int]  # not yet fed: a choice, and whatever the grammar forces after it
    legal: list[int]  # the tokens to score


# A row's past with its tokens added, and the log-probability of each legal token among those.
Output = tuple[Past, list[float]]


class OutOfMemory(Exception):
    """The batch did not fit. Every past is still good, so a part of the batch can be tried again."""


class Engine(Protocol):
    start_token: int
    # What suits it in one batch: the rows of a step, and the source and target tokens that it remembers.
    batch_rows: int
    batch_tokens: int

    def encode(self, sources: Sequence[Sequence[int]]) -> list[Past]:
        """For each sentence, the past of an empty target."""

    def step(self, rows: Sequence[Row]) -> list[Output]: ...

    def release(self, past: Past) -> None:
        """Forget a sentence, with every past that grew from it."""
