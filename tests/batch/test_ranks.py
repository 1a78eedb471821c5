"""Two real ranks on the CPU, which talk over the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from quadgen import Extractor
from quadgen.formats import read_labelled, read_reviews
from quadgen.resources import DATA

# Enough for the small first round and then a share for each rank.
LINES = [f"Review number {row} of a long file." for row in range(1000)]


def launch(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return subprocess.run(
        [sys.executable, *launcher, f"--master-port={port}", "-m", "quadgen", "predict", *arguments],
        env={**os.environ, "ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.fixture
def source(tmp_path):
    return tmp_path / "reviews.txt"


def test_both_ranks_work_and_one_writes_every_row_once(stub_model, source):
    source.write_text("\n".join(f"describe {line}" for line in LINES))
    run = launch(source, "--model", stub_model, "--beams", "3")
    assert run.returncode == 0, run.stderr
    records = list(map(json.loads, run.stdout.splitlines()))
    assert [record["row"] for record in records] == list(range(len(LINES)))
    assert len({record["fields"]["pid"] for record in records}) == 2
    assert {record["fields"]["beams"] for record in records} == {3}
    assert run.stderr.count("1,000 reviews") == 1


def test_a_failure_on_the_second_rank_stops_the_run_and_keeps_the_journal(stub_model, source, tmp_path):
    source.write_text("\n".join([*LINES, "refuse"]))
    run = launch(source, "--model", stub_model, "-o", tmp_path / "quads.csv")
    assert run.returncode != 0
    assert run.stderr.count("Error: the model cannot be used") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quads.csv.partial", "reviews.txt"]


def test_two_ranks_find_the_quads_of_one_process(tiny_model, source, tmp_path):
    texts = [review.text for review in read_labelled(DATA / "sample" / "train.jsonl")] * 3
    source.write_text("\n".join(" ".join(text.split()) for text in texts), encoding="utf-8")
    run = launch(source, "--model", tiny_model, "--precision", "fp32", "-o", tmp_path / "quads.jsonl")
    assert run.returncode == 0, run.stderr
    extractor = Extractor.from_pretrained(tiny_model, device="cpu", precision="fp32")
    found, expected = (
        [(review.row, replace(quad, confidence=None)) for review in reviews for quad in review.quads]
        for reviews in (read_labelled(tmp_path / "quads.jsonl"), extractor.predict(read_reviews(source)))
    )
    assert found and found == expected
