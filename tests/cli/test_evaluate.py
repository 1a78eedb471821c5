import json
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from quadgen import Review
from quadgen.cli import main
from quadgen.formats import read_labelled, write_reviews
from quadgen.resources import DATA

DEV = DATA / "sample/dev.jsonl"


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)])


@pytest.fixture
def first_quads(tmp_path):
    """Predictions that have the first quad of each review: 25 of the 36."""
    path = tmp_path / "predictions.jsonl"
    write_reviews((replace(review, quads=review.quads[:1]) for review in read_labelled(DEV)), path)
    return path


def test_json_and_table_give_the_same_scores(first_quads):
    scores = json.loads(evaluate(DEV, first_quads, "--json").stdout)
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(
        [100, 2500 / 36, 5000 / 61]
    )
    table = evaluate(DEV, first_quads).stdout
    assert table.splitlines()[1].split()[2:] == ["100.00", "69.44", "81.97", "25", "25", "36"]
    assert scores["signature"] in table


def test_gold_may_be_a_table_in_another_encoding(tmp_path):
    gold, predictions = tmp_path / "gold.csv", tmp_path / "predictions.jsonl"
    gold.write_text("said;aspect;opinion;sentiment\nNice café;café;Nice;positive\nHm;;;\n", encoding="cp1252")
    quad = {"aspect": "café", "category": "place", "opinion": "Nice", "sentiment": "positive"}
    records = [{"text": "Nice café", "quads": [quad]}, {"text": "Hm", "quads": [quad]}]
    predictions.write_text("\n".join(map(json.dumps, records)))
    result = evaluate(gold, predictions, "--json", "--text-column", "said", "--encoding", "cp1252")
    assert json.loads(result.stdout)["f1"] == 100
    assert "not labelled: 1" in result.stderr


def test_only_some_elements_are_compared(tmp_path):
    gold, predictions = tmp_path / "gold.csv", tmp_path / "predictions.csv"
    gold.write_text("text,aspect,opinion,sentiment\nCold soup,soup,Cold,negative\n")
    predictions.write_text("text,aspect,sentiment\nCold soup,soup,negative\n")
    assert "--elements aspect,sentiment" in evaluate(gold, predictions).stderr
    scores = json.loads(evaluate(gold, predictions, "--elements", "Sentiment, aspect", "--json").stdout)
    assert (scores["f1"], scores["signature"][:12]) == (100, "elements:AS|")
    assert "The gold has no colour" in evaluate(gold, predictions, "--elements", "colour").stderr


def test_given_aspects_need_gold_sentiments(tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text('{"text": "Cold soup", "quads": [{"aspect": "soup"}]}')
    assert "no aspect with a sentiment" in evaluate(gold, "--model", "runs/a", "--given-aspects").stderr


def test_a_dataset_name_means_its_test_split(shared_data, monkeypatch):
    monkeypatch.setenv("QUADGEN_DATA", str(shared_data))
    monkeypatch.setenv("QUADGEN_DATA_MIRROR", shared_data.as_uri())  # never the network
    scores = json.loads(evaluate("asqp/rest15", shared_data / "asqp/rest15/test.txt", "--json").stdout)
    assert (scores["records"], scores["hits"], scores["f1"]) == (537, 795, 100)


def test_a_model_gets_the_score_of_its_predictions(tiny_model, tmp_path):
    from quadgen import Extractor

    gold, predictions = tmp_path / "gold.jsonl", tmp_path / "predictions.jsonl"
    reviews = [Review("Nobody labelled this."), *read_labelled(DATA / "sample/train.jsonl")[:30]]
    write_reviews(reviews, gold)
    extractor = Extractor.from_pretrained(tiny_model, precision="fp32")
    write_reviews(extractor.predict([review.text for review in reviews], beams=2, split=False), predictions)
    direct = evaluate(
        gold, "--model", tiny_model, "--precision", "fp32", "--beams", 2, "--no-split", "--json"
    )
    assert direct.stdout == evaluate(gold, predictions, "--json").stdout
    assert json.loads(direct.stdout)["hits"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([DEV], "either PREDICTIONS or --model"),
        ([DEV, DEV, "--model", "runs/a"], "either PREDICTIONS or --model"),
        ([DEV, DEV, "--no-split"], "--no-split has no effect"),
        ([DEV, DATA / "sample/train.jsonl"], "train.jsonl, line 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    result = evaluate(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_scoring_two_files_imports_nothing_heavy(first_quads):
    command = [sys.executable, "-X", "importtime", "-m", "quadgen", "evaluate", DEV, first_quads]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "quadgen.scoring" in imported
    assert not imported & {"torch", "transformers", "datasets", "pyarrow", "openpyxl"}


def test_loose_leaves_out_the_category(tmp_path):
    renamed = (replace(r, quads=[replace(q, category="any") for q in r.quads]) for r in read_labelled(DEV))
    write_reviews(renamed, path := tmp_path / "predictions.jsonl")
    exact, loose = (json.loads(evaluate(DEV, path, "--json", *flag).stdout) for flag in ([], ["--loose"]))
    assert (exact["f1"], loose["f1"]) == (0, 100)
    assert "elements:AOS|match:loose" in loose["signature"]
