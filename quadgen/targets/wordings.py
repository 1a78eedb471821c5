"""The words that stand for each category and sentiment in a target."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from quadgen import resources
from quadgen.quads import label_key
from quadgen.targets.template import Template


def category_wordings(template: Template, labels: Sequence[str]) -> dict[str, str]:
    keys = [label_key(label) for label in labels]
    if template.category_style == "natural":
        table = resources.read_declaration("category_wordings", resources.DATA)
        derived = [table.get(key, "the " + key.removesuffix(" general").replace("_", " ")) for key in keys]
    elif template.category_style == "short":
        derived = _shortest_beginnings([key.replace("_", " ").split() for key in keys])
    else:
        derived = keys
    return _overridden(dict(zip(labels, derived, strict=True)), template.categories)


def sentiment_wordings(template: Template, labels: Sequence[str]) -> dict[str, str]:
    return _overridden({label: label_key(label) for label in labels}, template.sentiments)


def one_to_one(wordings: Mapping[str, str], spell: Callable[[str], Hashable]) -> dict[str, str]:
    """Number the wordings that the model could not tell from an earlier one."""
    distinct: dict[str, str] = {}
    taken: set[Hashable] = set()
    for label, wording in wordings.items():
        candidate, number = wording or "label", 1
        while spell(candidate) in taken:
            number += 1
            candidate = f"{wording} {number}"
        taken.add(spell(candidate))
        distinct[label] = candidate
    return distinct


def _overridden(wordings: dict[str, str], overrides: Mapping[str, str]) -> dict[str, str]:
    by_key = {label_key(label): wording for label, wording in overrides.items()}
    return {label: by_key.get(label_key(label), wording) for label, wording in wordings.items()}


def _shortest_beginnings(names: list[list[str]]) -> list[str]:
    def shortest(name: list[str]) -> list[str]:
        beginnings = (name[:size] for size in range(1, len(name)))
        return next((b for b in beginnings if sum(other[: len(b)] == b for other in names) == 1), name)

    return [" ".join(shortest(name)) for name in names]
