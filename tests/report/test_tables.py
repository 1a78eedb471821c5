import json
from collections import defaultdict
from dataclasses import replace

import openpyxl
import pytest

from quadgen.formats import read_labelled
from quadgen.report import write_report
from quadgen.resources import DATA
from tests.report.reviews import review


def sheets(path):
    rows = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}
    return {
        title: [dict(zip(head, line, strict=True)) for line in lines]
        for title, (head, *lines) in rows.items()
    }


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    reviews = [
        replace(
            each,
            fields={"day": f"2025-0{each.row % 9 + 1}-15", "stars": each.row % 5 + 1, "name": each.row % 2},
        )
        for each in read_labelled(DATA / "sample/train.jsonl")
    ]
    for name in ("report.json", "report.xlsx"):
        write_report(reviews, folder / name, rating="stars", date="day", by="name", themes=False)
    return json.loads((folder / "report.json").read_bytes()), sheets(folder / "report.xlsx")


def test_json_has_complaints_and_praise_with_the_largest_first(written):
    data, _ = written
    assert (data["complaints"][0]["name"], data["complaints"][0]["reviews"]) == ("service", 3)
    assert data["complaints"][0]["share"] == 3 / data["overview"]["reviews"]
    for themes in (data["complaints"], data["praise"]):
        counts = [theme["reviews"] for theme in themes]
        assert counts == sorted(counts, reverse=True)


def test_the_workbook_has_the_same_tables(written):
    data, book = written
    assert list(book)[1:] == [*(name for name, table in data.items() if table), "quotes"][1:]
    assert [line["figure"] for line in book["report overview"]] == list(data["overview"])
    for name in book.keys() - {"report overview", "quotes"}:
        for line, record in zip(book[name], data[name], strict=True):
            assert list(line) == list(record)
            assert all(line[key] == value for key, value in record.items() if isinstance(value, int | float))


def test_the_workbook_lists_every_quote_behind_each_count(written):
    data, book = written
    rows = defaultdict(list)
    for line in book["quotes"]:
        rows[line["list"], line["name"]].append(line["row"])
        assert (line["opinion"] or "") in (line["quote"] or "")
        assert line["name (input)"] == str(line["row"] % 2)
    themes = [
        theme for name in ("complaints", "praise", "other_sentiments", "no_theme") for theme in data[name]
    ]
    assert {key: (len(set(own)), len(own)) for key, own in rows.items()} == {
        (theme["list"], theme["name"]): (theme["reviews"], theme["opinions"]) for theme in themes
    }
    assert len(book["quotes"]) == data["overview"]["opinions"] == 154


def test_a_review_that_looks_like_a_formula_stays_text(tmp_path):
    reviews = [replace(review("=SUM(A1)", shop="=1+1"), text="=SUM(A1) was cold")]
    write_report(reviews, tmp_path / "report.xlsx", by="shop", title="=2+2", themes=False)
    cells = [
        cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet for cell in row
    ]
    assert {cell.value for cell in cells} >= {"=SUM(A1) was cold", "=1+1", "=2+2"}
    assert "f" not in {cell.data_type for cell in cells}
