import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from quadgen.cli import main
from quadgen.formats.check import Check, lost_spans
from quadgen.quads import Quad, Review, Span
from quadgen.spans import locate
from quadgen.text import View

LABELS = """id,text,aspect,category,opinion,sentiment
1,The soup wasn't hot.,soup,food quality,wasn't hot,negative
2,Lovely jalapeños.,peppers,FOOD#QUALITY,Lovely,positive
3,We came at six.,,,,none
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(LABELS, encoding="utf-8")


def data(*arguments):
    return CliRunner().invoke(main, ["data", *arguments])


def test_list_gives_names_and_credit():
    output = data("list").stdout
    assert "Zhang et al. 2021" in output
    assert "asqp/rest15 train dev test" in " ".join(output.split())


def test_check_counts_and_finds_lost_spans_and_overlap():
    Path("dev.txt").write_text("the soup was n't hot .####[['soup', 'soups', 'negative', 'hot']]\n")
    lines = [" ".join(line.split()) for line in data("check", "labels.csv", "dev.txt").stdout.splitlines()]
    assert {
        "reviews: 3",
        "with no opinion: 1",
        "2 food quality",
        "labels.csv, line 3: 'peppers'",
        "dev.txt, line 1 = labels.csv, line 2",
        "labels that are new: 1",
    } <= set(lines)


def test_check_counts_the_characters_that_the_model_would_meet():
    reviews = [Review("“Jalapeño” ñ"), Review("Piña &amp; lime")]
    lines = list(Check(lambda text: [char for char in text if not char.isascii()]).lines({"set": reviews}))
    assert lines[-3:-1] == ["  characters that the tokenizer lacks (in how many reviews): 1", "    ñ (2)"]


def test_check_fails_only_on_faults_and_sums_up_long_lists():
    header = "text,aspect,sentiment\n"
    Path("good.csv").write_text(f"{header}Cold soup.,soup,negative\n")
    Path("bad.csv").write_text(header + "".join(f"Tea {n}.,soup,negative\n" for n in range(50)))
    assert data("check", "good.csv").exit_code == 0
    result = data("check", "bad.csv")
    assert (result.exit_code, result.stdout.count("'soup'")) == (1, 20)
    assert "and 30 more" in result.stdout
    assert "spans not in their text: 50" in result.stderr
    assert data("check", "bad.csv", "--all").stdout.count("'soup'") == 50


def test_check_counts_empty_reviews_and_bad_rows_apart():
    Path("l.jsonl").write_text('{"text": "", "quads": []}\n{"text": "Hi.", "quads": []}\n{"text": \n')
    result = data("check", "l.jsonl", "--skip-bad-rows")
    lines = {line.strip() for line in result.stdout.splitlines()}
    assert {"empty: 1", "with no opinion: 1", "not labelled: 0", "bad rows: 1"} <= lines
    assert result.exit_code == 1


PIECES = "is n t s ' ’ ` can not 5 b . , - < > & amp ; é \u0301 \u00ad 好 😀"
WORDS = st.lists(st.sampled_from([*PIECES.split(), *"      "]))


@settings(max_examples=300)
@example(before=["isn", "'", " "], words=["t"], after=[])
@example(before=[], words=["isn"], after=[" ", "’", "t"])
@example(before=["&eacute;"], words=["clair"], after=[])
@example(before=["<a title=", " "], words=["soup"], after=[" ", ">"])
@given(before=WORDS, words=WORDS, after=WORDS)
def test_the_quick_look_for_a_span_agrees_with_training(before, words, after):
    span = Span("".join(words[:3]))
    text = "".join([*before[:4], span.text, *after[:4]])
    assert bool(lost_spans(Review(text, [Quad(span)]))) == (not locate(View.of(text), span))


def test_convert_takes_several_files_and_overwrites_none_in_a_folder():
    Path("in").mkdir()
    Path("in/more.csv").write_text(LABELS, encoding="utf-8")
    assert len(data("convert", "labels.csv", "in").stdout.splitlines()) == 6
    assert "also an input" in data("convert", "in", "-o", "in/more.csv").stderr


def test_convert_to_standard_output():
    assert json.loads(data("convert", "labels.csv").stdout.splitlines()[2]) == {
        "row": 2,
        "text": "We came at six.",
        "fields": {"id": "3"},
        "quads": [],
    }
    result = data("convert", "labels.csv", "--to", "asqp")
    assert result.stdout.endswith("We came at six.####[]\n")
    assert "Left out: id" in result.stderr


def test_convert_to_label_studio_writes_the_config_too():
    Path("labels.csv").write_text(LABELS.replace("peppers", "jalapeños"), encoding="utf-8")
    assert data("convert", "labels.csv", "--to", "label-studio", "-o", "tasks.json").exit_code == 0
    assert '<Label value="food quality"/>' in Path("tasks.config.xml").read_text()
    assert data("convert", "tasks.json").stdout.count("food quality") == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "labels.csv"], "also an input"),
        (["-o", "out.txt"], "Add --to"),
        (["-o", "out.tsv", "--to", "acos"], "line 3: 'peppers' is not in the review"),
    ],
)
def test_convert_refuses_and_leaves_no_file(options, cause):
    result = data("convert", "labels.csv", *options)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert [path.name for path in Path().iterdir()] == ["labels.csv"]
