"""Turn reviews into (aspect, category, opinion, sentiment) quads."""

from typing import TYPE_CHECKING

from quadgen.errors import QuadgenError
from quadgen.quads import Pair, Quad, Review, Span

if TYPE_CHECKING:
    from quadgen.extractor import Extractor

__all__ = ["Extractor", "Pair", "Quad", "QuadgenError", "Review", "Span"]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, and most commands never need it.
    if name == "Extractor":
        from quadgen.extractor import Extractor

        return Extractor
    raise AttributeError(f"module 'quadgen' has no attribute {name!r}")
