"""Running commands, and reading what they leave."""

import json
import os
import subprocess
import sys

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


def on_two_ranks(arguments):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "-m", "quadgen"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*launch, *arguments], env=environment, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert "on 2 processes" in done.stderr


def weights(folder):
    return load_file(next(folder.glob("*.safetensors")))


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path
