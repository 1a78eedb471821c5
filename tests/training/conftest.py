import json

import pytest

from tests import tiny
from tests.training.commands import write_records


@pytest.fixture
def flags(tiny_base, tmp_path):
    """A quick run's arguments. The last batch, of one sentence, leaves a second rank idle."""
    records = [json.loads(line) for line in tiny.TRAIN.read_text(encoding="utf-8").splitlines()]
    for name, some in (("train", records[:17]), ("dev", records[:3])):
        write_records(tmp_path / f"{name}.jsonl", some)

    def arguments(out, *more):
        files = [
            "--train",
            tmp_path / "train.jsonl",
            "--dev",
            tmp_path / "dev.jsonl",
            "--out",
            tmp_path / out,
        ]
        settings = [
            "--base",
            tiny_base,
            "--epochs",
            2,
            "--batch-size",
            8,
            "--precision",
            "fp32",
            "--no-split",
        ]
        return [str(part) for part in ("train", *files, *settings, *more)]

    return arguments
