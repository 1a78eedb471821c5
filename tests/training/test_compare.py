from click.testing import CliRunner

from quadgen import Quad, Review
from quadgen.cli import main
from quadgen.matching import Basis
from quadgen.quads import ELEMENTS
from quadgen.training import compare as comparison
from quadgen.training.compare import Result
from quadgen.training.methods import orders
from tests import tiny
from tests.training.commands import run, write_records


def test_the_table():
    right, wrong = (Review("x", [Quad(category=category, sentiment="positive")]) for category in "ab")
    results = {
        "first": [Result([right, wrong], 60, 100), Result([wrong, wrong], 120, 300)],
        "second": [Result([right, right], 30, 10), Result([right, right], 30, 10)],
    }
    first, second = comparison.table([right, right], results, Basis(ELEMENTS)).splitlines()[2:]
    assert first == "| first | 25.00 ± 35.36 | 1.5 | 200 |  |  |"
    assert second.startswith("| second | 100.00 ± 0.00 | 0.5 | 10 | +75.00 (+50.0 to +100.0) |")


def test_finished_runs_are_skipped_unless_they_differ(tiny_base, tmp_path, monkeypatch):
    small = tmp_path / "small.jsonl"
    small.write_bytes(b"".join(tiny.TRAIN.read_bytes().splitlines(keepends=True)[:4]))
    (tmp_path / "mine.toml").write_text('extends = "paraphrase"\ntemplate = "compact"')
    flags = [
        "--train",
        small,
        "--dev",
        small,
        "--test",
        small,
        "--base",
        tiny_base,
        "--out",
        tmp_path / "runs",
    ]
    arguments = [
        str(part) for part in ("compare", "paraphrase", tmp_path / "mine.toml", *flags, "--seeds", 2)
    ]
    first = CliRunner().invoke(main, [*arguments, "--epochs", "1"], catch_exceptions=False)
    assert [line.split()[1] for line in first.stdout.splitlines()[2:]] == ["paraphrase", "mine"]

    monkeypatch.setattr(comparison, "train", None)
    assert CliRunner().invoke(main, [*arguments, "--epochs", "1"]).stdout == first.stdout
    assert "differs in: epochs" in CliRunner().invoke(main, [*arguments, "--epochs", "2"]).stderr


def test_orders_are_ranked_once_for_all_recipes_that_read_the_text_alike(tiny_base, tmp_path, monkeypatch):
    quads = [{"aspect": "soup", "opinion": "Good", "sentiment": "positive"}]
    data = write_records(tmp_path / "data.jsonl", [{"text": "Good soup", "quads": quads}])
    sources, entropies = [], orders.entropies

    def spy(model, sequences, **options):
        sources.append(sequences[0][0])
        return entropies(model, sequences, **options)

    monkeypatch.setattr(orders, "entropies", spy)
    files = ["--train", data, "--dev", data, "--test", data, "--out", tmp_path / "runs"]
    run(["compare", "dlo", "ilo", "mvp", *files, "--base", tiny_base, "--epochs", 1, "--seeds", 2])
    # MvP lower-cases its text.
    assert sources == [tiny.word_tokenizer().sequence([word, "soup"]) for word in ("Good", "good")]
