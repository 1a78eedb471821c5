"""Reviews laid out as a table of one row a quad, for the CSV, xlsx and Parquet writers."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from quadgen.errors import QuadgenError
from quadgen.formats.spool import Spool
from quadgen.formats.tables import columns, label_table
from quadgen.quads import ELEMENTS, SPAN_ELEMENTS, Element, Quad, Review
from quadgen.text import without_half_characters

logger = logging.getLogger(__name__)


def own_names(elements: Iterable[str]) -> list[str]:
    """quadgen's columns for a task. Every task has the sentiment column, where `none` is written."""
    absent = set(ELEMENTS) - {*elements, "sentiment"}
    return [name for name in columns.OWN if name.partition("_")[0] not in absent]


class QuadTable:
    """The header depends on every review, so the rows wait in a spool, and can be read more than once."""

    def __init__(self, reviews: Iterable[Review], spool: Spool) -> None:
        self._spool = spool
        self._elements: tuple[Element, ...] | None = None
        self._mended = 0
        self.arrow_schemas: set[bytes | None] = set()
        names: dict[str, None] = {}
        text_column, position = "", 0
        for index, review in enumerate(reviews):
            if isinstance(review.fields, columns.Fields):
                self.arrow_schemas.add(review.fields.arrow_schema)
                if not text_column:
                    text_column, position = (
                        self._whole(review.fields.text_column),
                        review.fields.text_position,
                    )
            fields = {columns.renamed(self._whole(k)): self._whole(v) for k, v in review.fields.items()}
            names |= dict.fromkeys(fields)
            row = index if review.row is None else review.row
            spool.append((self._whole(review.text), fields | {"row": row}, self._label_cells(review)))
        if self._mended:
            logger.warning("%s cells held half a character, which a table shows as \ufffd.", self._mended)

        # The review column keeps its name only if that lets it be found again.
        others, own = list(names), own_names(self._elements or ELEMENTS)
        for self.text_column in (text_column if text_column and text_column not in names else "text", "text"):
            self.names = [*others[:position], self.text_column, *others[position:], *own]
            if self._finds_text_column():
                break

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The rows. A column that a row does not have is left out of it."""
        for text, fields, labels in self._spool:
            for cells in labels:
                yield fields | {self.text_column: text} | cells

    def _finds_text_column(self) -> bool:
        if columns.key(self.text_column) != "text" and columns.clashes(self.text_column):
            return False
        sample = list(islice(self, columns.SAMPLE_ROWS))
        return label_table.review_column(self.names, sample) == self.text_column

    def _label_cells(self, review: Review) -> list[dict[str, Any]]:
        if review.quads is None:
            return [{"skipped": self._whole(review.skipped)}]
        return [self._quad_cells(quad, review) for quad in review.quads] or [
            {"sentiment": columns.NO_OPINION}
        ]

    def _quad_cells(self, quad: Quad, review: Review) -> dict[str, Any]:
        self._elements = self._elements or quad.elements
        if quad.elements != self._elements:
            raise QuadgenError(
                f"{review.origin or repr(review.text)}: a quad has {', '.join(quad.elements)}, but earlier "
                f"ones have {', '.join(self._elements)}, and one table cannot hold both. Write JSON lines."
            )
        cells: dict[str, Any] = {"category": quad.category, "sentiment": quad.sentiment}
        for element in SPAN_ELEMENTS:
            if span := getattr(quad, element):
                cells |= {element: span.text, f"{element}_start": span.start, f"{element}_end": span.end}
        if all(value is None for value in cells.values()):
            cells[quad.elements[0]] = "(implicit)"  # a row of blanks would mean "not labelled"
        cells["evidence"] = quad.evidence and quad.evidence.text
        return {name: self._whole(value) for name, value in cells.items()} | {"confidence": quad.confidence}

    def _whole(self, value: Any) -> Any:
        mended = without_half_characters(value) if isinstance(value, str) else value
        self._mended += mended is not value
        return mended
