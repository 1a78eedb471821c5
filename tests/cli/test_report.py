import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from quadgen.cli import main
from quadgen.formats import read_labelled, write_reviews
from quadgen.resources import DATA

DEV = DATA / "sample/dev.jsonl"


def report(*arguments, **options):
    return CliRunner().invoke(main, ["report", "--no-themes", *map(str, arguments)], **options)


def dated(path):
    write_reviews((replace(review, fields={"date": "01/02/2025"}) for review in read_labelled(DEV)), path)
    return path


def test_the_page_goes_to_a_file_or_to_standard_output(tmp_path):
    result = report(DEV, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (result.exit_code, result.stdout) == (0, "")
    assert page.startswith("<!doctype html>")
    assert str(DEV.parent) not in page
    assert report("-", input=DEV.read_bytes()).stdout == page.replace("dev.jsonl", "standard input")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_table_gives_the_same_page_as_json_lines(tmp_path, suffix):
    table, lines = (
        report(dated(tmp_path / f"out.{kind}"), "--by", "date", "--date-order", "dmy").stdout
        for kind in (suffix, "jsonl")
    )
    assert "February 2025" in lines
    assert table == lines.replace("out.jsonl", f"out.{suffix}")


def test_a_failure_leaves_the_earlier_report(tmp_path):
    page = tmp_path / "report.html"
    page.write_text("earlier")
    result = report(dated(tmp_path / "out.jsonl"), "--by", "date", "-o", page)
    assert result.exit_code == 1
    assert "--date-order dmy (February 2025)" in result.stderr
    assert page.read_text() == "earlier"


@pytest.mark.parametrize(("output", "message"), [("out.jsonl", "also an input"), ("labels.jsonl", ".html")])
def test_data_is_never_overwritten(tmp_path, output, message):
    for name in ("out.jsonl", "labels.jsonl"):
        shutil.copy(DEV, tmp_path / name)
    result = report(tmp_path / "out.jsonl", "-o", tmp_path / output)
    assert result.exit_code != 0
    assert message in result.stderr
    assert (tmp_path / output).read_bytes() == DEV.read_bytes()


@pytest.mark.parametrize("suffix", ["json", "xlsx"])
def test_a_report_replaces_an_earlier_report_but_not_reviews(tmp_path, suffix):
    reviews = dated(tmp_path / f"reviews.{suffix}")
    before = reviews.read_bytes()
    assert "exists and is not a report" in report(DEV, "-o", reviews).stderr
    assert reviews.read_bytes() == before
    assert [report(DEV, "-o", tmp_path / f"summary.{suffix}").exit_code for _ in range(2)] == [0, 0]


def test_the_options_reach_the_report(tmp_path):
    fields = {"day": "01/02/2025", "stars": "4/5", "shop": "North", "till": 2}
    write_reviews((replace(each, fields=fields) for each in read_labelled(DEV)), tmp_path / "out.csv")
    options = [
        "--date",
        "day",
        "--date-order",
        "mdy",
        "--rating",
        "stars",
        "--by",
        "shop",
        "--by",
        "till",
        "--title",
        "Soups",
    ]
    assert report(tmp_path / "out.csv", *options, "-o", tmp_path / "out.json").exit_code == 0
    data = json.loads((tmp_path / "out.json").read_bytes())
    assert (data["overview"]["title"], data["overview"]["mean_rating"]) == ("Soups", 4)
    assert data["periods"][0]["start"] == "2024-12-30"
    assert [(group["column"], group["value"]) for group in data["groups"]] == [
        ("shop", "North"),
        ("till", "2"),
    ]


def test_no_themes_imports_no_torch():
    program = (
        "import sys, quadgen.cli; quadgen.cli.main(standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, "report", str(DEV), "--no-themes"]
    assert b"Complaints" in subprocess.run(command, capture_output=True, check=True).stdout


def test_raw_reviews_are_sent_to_predict():
    result = report(DATA / "sample/reviews.csv")
    assert result.exit_code == 1
    assert "quadgen predict" in result.stderr
