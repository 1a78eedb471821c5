"""A target string back to quads, by running the grammar over its characters."""

from quadgen.quads import Quad
from quadgen.targets.format import TargetFormat
from quadgen.targets.grammar import Grammar
from quadgen.text import View

_END = ""


class Parser:
    """White space is ignored, because tokenizers disagree on where it goes when they decode."""

    def __init__(self, target_format: TargetFormat) -> None:
        self._format = target_format
        self._grammar: Grammar[str] = Grammar(target_format, tuple, _END)

    def parse(self, target: str, view: View) -> list[Quad] | None:
        """The quads of a target for this sentence, or None if the template cannot have written it."""
        state = self._grammar.start(self._format.source(view))
        for character in [*"".join(target.split()), _END]:
            state = state.after(character)
        if state.quads is None:
            return None
        kept = (found for found in state.quads if found.values.get("verdict") != "drop")
        return [self._format.quad(found.placed, view) for found in kept]
