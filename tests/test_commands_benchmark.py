from click.testing import CliRunner

from benchmarks import commands
from quadgen.cli import main
from quadgen.formats.check import lost_spans


def benchmark(*arguments):
    return CliRunner().invoke(commands.main, ["--size", "small", *arguments], catch_exceptions=False)


def test_a_command_and_a_call_are_timed():
    lines = benchmark("--only", "data check", "--only", "read_labelled").stdout.splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines[2:]]
    assert [row[:2] for row in rows] == [["quadgen data check", "100"], ["read_labelled", "100"]]
    assert all(float(row[-1].replace(",", "")) > 0 for row in rows)


def test_every_command_has_a_row():
    assert {arguments.split()[0] for _, arguments in commands.COMMANDS.values()} >= {
        *main.list_commands(None)
    }


def test_what_another_release_refuses_is_left_out(tmp_path):
    (tmp_path / "quadgen").mkdir()
    (tmp_path / "quadgen" / "__init__.py").write_text("raise SystemExit('No such command.')")
    result = benchmark("--only", "data check", "--only", "read_labelled", "--checkout", tmp_path)
    assert len(result.stdout.splitlines()) == 2
    assert result.stderr == "Left out quadgen data check: No such command.\n"


def test_the_reviews_differ_and_hold_their_spans():
    reviews = list(commands.generate(500, seed=0))
    assert len({review.text for review in reviews}) == 500
    assert not any(map(lost_spans, reviews))
