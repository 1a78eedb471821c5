"""Small files that are easy to misread. A language model wrote them for this project."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from quadgen.cli import main
from quadgen.formats import read_labelled, read_reviews, write_reviews
from quadgen.scoring import score

CASES = Path(__file__).with_name("cases")
SOUP, STAFF, BILL = "The soup was cold.", "Lovely staff and fast service.", "We waited an hour for the bill."
COLD = ("soup", "food", "cold", "negative")


def run(command, case):
    name, *flags = case.split()
    return CliRunner().invoke(main, ["data", command, str(CASES / name), *flags])


def converted(case):
    result = run("convert", case)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def words(quad):
    return tuple(value["text"] if isinstance(value, dict) else value for value in quad.values())


TEXTS = {
    "json-message-beside-reviews.json": [SOUP, STAFF],
    "json-reviews-inside-records.json": [SOUP, "Lovely staff."],
    "json-nested-text.json": [SOUP],
    "json-capital-key.json": [SOUP],
    "json-any-wrapper.json": ["The socks shrank in the first wash.", "The laces are strong and long enough."],
    "json-store-feed.json --text-column content.label": ["The app is very slow to open."],
    "json-by-column.json": [SOUP, STAFF],
    "quotes-merge-rows.tsv": ['"Best pizza in town, they said.', SOUP, 'We shared the 12"'],
    "quotes-split-a-review.csv --skip-bad-rows": [f"{SOUP}\nThe bread was stale.", ""],
    "no-header.tsv --no-header": ["Great value", STAFF, BILL],
    "no-header-one-column.csv --no-header": ["Delicious", STAFF, BILL],
    "one-column-with-commas.csv": [
        "Great food, friendly staff",
        "Cold soup and a very slow waiter, never again",
        "The room was nice and big, thin walls",
    ],
    "export-with-label-names.csv": ["Good product."] * 2,
    "export-with-a-blank-sentiment.csv": [SOUP, STAFF],
    "pros-and-cons.csv --text-column pros --text-column cons": [
        f"{STAFF}\n\nSlow wifi",
        "The room was very clean.\n\nCold soup",
    ],
    "title-and-body.csv --text-column title --text-column body": [
        f"Awful rude waiter\n\n{SOUP}",
        "Great little place",
    ],
    "two-outputs-joined.csv": [SOUP, STAFF],
    "utf16-from-excel.txt": [SOUP],
    "binary-text.parquet --text-column review": ["The café was cold."],
    "footer.csv --skip-bad-rows": [SOUP, STAFF, ""],
    "sheets-differ-in-case.xlsx": [SOUP, STAFF],
    "label-studio-other-key.json --text-column content": [SOUP],
}
QUADS = {
    "stretched-word-labels.csv": [("soup", "food quality", "great", "positive")],
    "labels-with-an-unknown-column.csv": [
        ("room", "room", "clean", "POS"),
        ("room", "room", "quiet", "POS"),
        ("lift", "facilities", "slow", "NEG"),
    ],
    "hashes-with-offsets.txt": [("screen", "Screen#General", "sharp", "positive")],
    "hashes-three-fields.txt": [("seat", "seat comfort", "negative")],
    "hashes-five-fields.txt": [("boots", "quality", "leak", "negative")],
    "doccano.jsonl": [COLD],
    "label-studio-whole-review.json": None,
    "label-studio-triplets.json": [("soup", "cold", "Negative")],
    "label-studio-stale-text.json": [COLD],
}
MESSAGES = {
    "quotes-split-a-review.csv": "line 4: a cell that opens with a quote mark",
    "no-header.tsv": "--no-header",
    "no-header-one-column.csv": "--no-header",
    "pros-and-cons.csv": "--text-column",
    "footer.csv": "--skip-bad-rows",
    "deep.jsonl": "too deeply nested",
    "label-studio-own-config.json": 'must be named "category" and "sentiment"',
}


@pytest.mark.parametrize("case", TEXTS)
def test_the_reviews(case):
    assert [record["text"] for record in converted(case)] == TEXTS[case]


@pytest.mark.parametrize("case", QUADS)
def test_the_quads(case):
    (record,) = converted(case)
    assert (record["quads"] and [*map(words, record["quads"])]) == QUADS[case]


@pytest.mark.parametrize("case", MESSAGES)
def test_the_message(case):
    result = run("convert", case)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (1, "")
    assert MESSAGES[case] in line


def test_other_columns_are_kept():
    fields = [record["fields"] for record in converted("json-by-column.json")]
    assert fields == [{"id": 1, "stars": 2}, {"id": 2, "stars": 5}]
    assert [record["fields"] for record in converted("labels-with-a-note.csv")] == [{"note": "check this"}]


def test_a_footer_says_why_it_was_skipped():
    assert "1 cell where the header has 2" in converted("footer.csv --skip-bad-rows")[-1]["skipped"]


def test_check_shows_an_escape_code_as_text():
    assert r"\x1b[31mfood" in run("check", "escape-code.jsonl").stdout


def test_check_takes_a_stretched_word():
    assert "spans not in their text: 0" in run("check", "stretched-word-labels.csv").stdout


def test_predictions_on_a_gold_sheet_can_be_scored_against_it(tmp_path):
    gold, given = read_labelled(CASES / "gold-sheet.csv"), read_reviews(CASES / "gold-sheet.csv")
    results = [replace(review, quads=truth.quads) for review, truth in zip(given, gold, strict=True)]
    write_reviews(results, tmp_path / "quads.csv")
    assert score(gold, read_labelled(tmp_path / "quads.csv")).f1 == 100
