import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from quadgen import Extractor, Quad, Review, Span
from quadgen.batch.workers import Workers
from quadgen.cli import main
from quadgen.cli._quad_table import print_tables
from quadgen.formats import read_labelled, read_reviews
from quadgen.resources import DATA

EXPORT = DATA / "sample" / "reviews.csv"


@pytest.fixture(scope="module")
def extractor(tiny_model):
    return Extractor.from_pretrained(tiny_model, device="cpu", precision="fp32")


@pytest.fixture
def predict(tiny_model):
    def run(*arguments, input=None):
        model = ["--model", tiny_model, "--device", "cpu", "--precision", "fp32"]
        return CliRunner().invoke(main, list(map(str, ["predict", *model, *arguments])), input=input)

    return run


@pytest.fixture
def in_process(extractor, monkeypatch):
    """Spare a test the seconds in which a worker imports torch."""

    def hand_over(self, chunk, options):
        self._precision_used = extractor.precision
        return extractor.predict(chunk, **options)

    monkeypatch.setattr(Workers, "_hand_over", hand_over)


def without_confidence(reviews):
    """It may differ in the last digit with the sentences that share a batch."""
    return [replace(r, quads=r.quads and [replace(q, confidence=None) for q in r.quads]) for r in reviews]


def test_an_export_through_a_real_worker_gives_what_the_extractor_gives(predict, extractor, tmp_path):
    result = predict(EXPORT, "-o", tmp_path / "quads.csv")
    assert result.exit_code == 0, result.output
    expected = extractor.predict(read_reviews(EXPORT))
    assert without_confidence(read_labelled(tmp_path / "quads.csv")) == without_confidence(expected)
    quads = sum(len(review.quads or ()) for review in expected)
    assert quads and f"40 reviews, {quads} quads" in result.stderr
    assert result.stdout == ""


def test_empty_repeated_unreadable_and_huge_rows_each_give_a_record(predict, in_process):
    texts = ["The soup was cold.", "", "The soup was cold.", "汤是冷的，服务很慢。", "soup " * 30_000]
    result = predict("-", input="".join(json.dumps({"text": text, "id": "007"}) + "\n" for text in texts))
    records = list(map(json.loads, result.stdout.splitlines()))
    assert [(r["row"], r["text"], r["fields"]) for r in records] == [
        (*r, {"id": "007"}) for r in enumerate(texts)
    ]
    assert records[0]["quads"] == records[2]["quads"]
    assert [record["quads"] for record in (records[1], *records[3:])] == [[], None, None]
    assert all(f"1 skipped: {record['skipped']}" in result.stderr for record in records[3:])


def test_the_options_reach_the_reader_and_the_extractor(predict, in_process, extractor, tmp_path):
    text = "The café was loud. The soup was cold."
    (tmp_path / "in.csv").write_text(f"review,reply\nWe liked it a lot.,{text}\n", encoding="cp1252")
    reading = ["--text-column", "reply", "--encoding", "cp1252"]
    decoding = ["--beams", 3, "--no-split", "--min-confidence", 0.1]
    assert predict(tmp_path / "in.csv", "-o", tmp_path / "out.jsonl", *reading, *decoding).exit_code == 0
    [expected] = extractor.predict([text], beams=3, split=False, min_confidence=0.1)
    assert read_labelled(tmp_path / "out.jsonl") == [
        replace(expected, fields={"review": "We liked it a lot."})
    ]


def test_texts_give_json_lines_in_a_pipe(predict, in_process):
    records = map(json.loads, predict("--text", "Cold soup.", "--text", "").stdout.splitlines())
    assert [(record["row"], record["text"]) for record in records] == [(0, "Cold soup."), (1, "")]


def test_a_table_shows_markup_and_control_codes_as_text(capsys):
    text = "[bold]soup[/] :smile: \x1b[2J\x9b\u202e"
    quad = Quad(Span("[bold]soup[/]"), "[/food]", None, "negative", 0.876)
    print_tables([Review(text, [quad]), Review("We went.", []), Review("汤", skipped="another script")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["[bold]soup[/]", ":smile:", r"\x1b[2J\x9b\u202e"] in lines
    assert ["[bold]soup[/]", "[/food]", "(implicit)", "negative", "0.88"] in lines
    assert ["no", "quads"] in lines and ["skipped:", "another", "script"] in lines


@pytest.mark.parametrize("name", ["reviews.csv", "link.csv"])
def test_the_output_never_replaces_the_input(predict, tmp_path, name):
    source = tmp_path / "reviews.csv"
    source.write_bytes(EXPORT.read_bytes())
    (tmp_path / "link.csv").symlink_to(source)
    assert "is also an input" in predict(source, "-o", tmp_path / name).stderr
    assert source.read_bytes() == EXPORT.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "INPUT file"),
        ([EXPORT, "--text", "Soup"], "INPUT file"),
        ([EXPORT, "--resume"], "--resume needs -o"),
        ([EXPORT, "--min-confidence", "50"], "between 0 and 1"),
        ([EXPORT, "--min-confidence", "nan"], "between 0 and 1"),
        ([EXPORT, "--model", DATA], "has no quadgen.json"),
        ([EXPORT, "--device", "gpu"], "no device gpu"),
        ([EXPORT, "--text-column", "body"], '"restaurant"'),
        ([DATA / "missing.csv"], "no such file"),
    ],
)
def test_a_mistake_is_explained(predict, arguments, message):
    result = predict(*arguments)
    assert isinstance(result.exception, SystemExit) and result.exit_code != 0
    assert message in result.stderr and result.stdout == ""
