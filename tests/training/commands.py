"""Running commands, and reading what they leave."""

import json

from click.testing import CliRunner
from safetensors.torch import load_file

from quadgen.cli import main


def run(arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stderr


def refusal(arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1
    return result.stderr


def weights(folder):
    return load_file(next(folder.glob("*.safetensors")))


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path
