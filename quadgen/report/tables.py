"""A report's figures as tables, for JSON and for a workbook."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from quadgen.report.contrasts import Contrast
from quadgen.report.rankings import Row, Theme
from quadgen.report.sentiments import COMPLAINTS, PRAISE
from quadgen.report.store import tidy
from quadgen.report.summary import Part, Summary

Record = dict[str, Any]
_FIRST_SHEET = "report overview"
_JSON_START = b'{\n "overview": {\n  "title": '


def tables(summary: Summary) -> dict[str, Any]:
    """`overview` is one record, and each of the others is a list of them."""
    themes: dict[str, list[Record]] = {"complaints": [], "praise": [], "other_sentiments": [], "no_theme": []}
    for ranking in summary.rankings:
        table = {COMPLAINTS: "complaints", PRAISE: "praise"}.get(ranking.title, "other_sentiments")
        themes[table] += [_theme(summary, row) for row in ranking.rows]
        themes["no_theme"] += [_theme(summary, row) for row in ranking.rest]
    groups = [
        ({"column": comparison.column, "value": part.group.name}, part)
        for comparison in summary.comparisons
        for part in comparison.parts
    ]
    return {
        "overview": _overview(summary),
        **themes,
        "periods": list(_periods(summary)),
        "categories": [{"category": p.group.name} | _sentiments(summary, p) for p in summary.categories],
        "groups": [group | _sentiments(summary, part) for group, part in groups],
        "set_apart": [
            group | _named(theme) | _shares(contrast)
            for group, part in groups
            for theme, contrast in part.distinctions
        ],
        "skipped": [
            {"reason": reason or "not labelled", "reviews": count}
            for reason, count in summary.census.skipped.most_common()
        ],
    }


def write_json(summary: Summary, path: Path) -> None:
    text = json.dumps(tables(summary), ensure_ascii=False, indent=1, default=str)
    path.write_bytes(f"{text}\n".encode())


def write_workbook(summary: Summary, path: Path) -> None:
    from quadgen.formats.tables import xlsx  # slow to import

    sheets = tables(summary)
    overview = [{"figure": name, "value": value} for name, value in sheets.pop("overview").items()]
    xlsx.write_sheets(dict(_sheets({_FIRST_SHEET: overview, **sheets, "quotes": _quotes(summary)})), path)


def is_report(path: Path) -> bool:
    """Whether an existing workbook or JSON file was written here, and so holds nobody's data."""
    if path.suffix.lower() == ".json":
        with path.open("rb") as file:
            return file.read(len(_JSON_START)) == _JSON_START
    try:
        with CalamineWorkbook.from_path(path) as book:
            return book.sheet_names[:1] == [_FIRST_SHEET]
    except CalamineError:
        return False


def _sheets(records_of: dict[str, Iterable[Record]]) -> Iterator[tuple[str, Any]]:
    for title, table in records_of.items():
        records = iter(table)
        if (first := next(records, None)) is not None:
            lines = (list(map(_cell, record.values())) for record in chain([first], records))
            yield title, (list(first), lines)


def _cell(value: Any) -> Any:
    return " | ".join(value) if isinstance(value, list) else value


def _overview(summary: Summary) -> Record:
    census = summary.census
    record: Record = {
        "title": summary.title,
        "reviews": census.reviews,
        "with_opinion": census.with_opinion,
        "no_opinion": census.no_opinion,
        "skipped": census.skipped.total(),
        "repeated_texts": census.repeats,
        "opinions": sum(summary.counts),
        **_by_sentiment(summary, summary.counts),
        "product_names": summary.themed.product_names,
    }
    if summary.ratings:
        record |= {
            "rated": summary.ratings.overall.reviews,
            "mean_rating": round(summary.ratings.overall.mean, 3),
        }
    if timeline := summary.timeline:
        record |= {"period": timeline.unit, "undated": timeline.undated, "outside_periods": timeline.outside}
    return record


def _named(theme: Theme) -> Record:
    return {"list": theme.ranking, "name": theme.name}


def _theme(summary: Summary, row: Row) -> Record:
    record = _named(row.theme) | {
        "reviews": row.reviews,
        "share": _share(row.reviews, summary.census.read),
        "opinions": row.opinions,
        "repeated_texts": row.repeats,
    }
    if summary.ratings:
        rated = summary.rated[row.theme.number]
        effect = rated and rated.effect
        record |= {
            "rated": rated.reviews if rated else 0,
            "mean_rating": rated and round(rated.mean, 3),
            "low_share": rated and _share(rated.low, rated.reviews),
            "high_share": rated and _share(rated.high, rated.reviews),
            "effect": effect and effect.estimate,
            "effect_low": effect and effect.low,
            "effect_high": effect and effect.high,
        }
    if summary.timeline:
        trend = summary.histories[row.theme.number].trend
        record |= {
            "trend": trend and trend.name,
            "trend_since": trend and trend.since.start,
            "share_since": trend and _shares(trend.contrast)["share"],
            "share_before": trend and _shares(trend.contrast)["share_elsewhere"],
        }
    return record | {
        "wordings": [wording.text for wording in row.wordings if wording.text],
        "quotes": list(dict.fromkeys(quote.text for wording in row.wordings for quote in wording.quotes)),
    }


def _periods(summary: Summary) -> Iterator[Record]:
    if summary.timeline:
        for theme, history in zip(summary.themed.themes, summary.histories, strict=True):
            for period, count in zip(summary.timeline.periods, history.counts, strict=True):
                yield _named(theme) | {"start": period.start, "reviews": count, "of": period.reviews}


def _sentiments(summary: Summary, part: Part) -> Record:
    return {"reviews": part.reviews, "opinions": sum(part.counts)} | _by_sentiment(summary, part.counts)


def _by_sentiment(summary: Summary, counts: list[int]) -> Record:
    return {f"{each.name} opinions": count for each, count in zip(summary.sentiments, counts, strict=True)}


def _shares(contrast: Contrast) -> Record:
    return {
        "reviews": contrast.hits,
        "share": _share(contrast.hits, contrast.total),
        "share_elsewhere": _share(contrast.other_hits, contrast.other_total),
    }


def _share(part: int, whole: int) -> float:
    return float(f"{part / whole:.4g}")


def _quotes(summary: Summary) -> Iterator[Record]:
    """Every opinion, theme by theme."""
    store, themed = summary.store, summary.themed
    for quad in np.argsort(themed.theme_of_quad, kind="stable").tolist():
        row, pieces, confidence = store.example(quad)
        mention, review = store.mentions[quad], store.review_of_quad[quad]
        record = _named(themed.themes[themed.theme_of_quad[quad]]) | {
            "row": row,
            "quote": "".join(piece.text for piece in pieces),
            "aspect": mention.aspect,
            "opinion": mention.opinion,
            "category": store.categories[quad],
            "sentiment": store.sentiments[quad],
            "confidence": confidence,
        }
        for column, cells in store.cells.items():
            record[f"{column} (input)" if column in record else tidy(column)] = cells[review]
        yield record
