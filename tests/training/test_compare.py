from click.testing import CliRunner

from quadgen import Quad, Review
from quadgen.cli import main
from quadgen.quads import ELEMENTS
from quadgen.scoring import Basis
from quadgen.training import compare as comparison
from quadgen.training.compare import Result
from tests import tiny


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
