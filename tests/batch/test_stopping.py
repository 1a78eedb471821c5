"""The real command, stopped by real signals."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

LINES = [f"Review number {row} of a long file." for row in range(6000)]
LINES[5000] = "wait"


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("how", ["kill", "terminate", "ctrl-c"])
def test_a_stopped_run_leaves_no_worker_and_is_resumed(stub_model, tmp_path, how):
    source, output, waiting = tmp_path / "reviews.txt", tmp_path / "quads.jsonl", tmp_path / "waiting"
    source.write_text("\n".join(LINES))
    journal = Path(f"{output}.partial")
    command = [sys.executable, "-m", "quadgen", "predict", source, "-o", output, "--model", stub_model]
    command += ["--device", "cpu", "--workers", "2"]
    options = {
        "env": {**os.environ, "STUB_WAITING": str(waiting)},
        # Tests that a shell started in the background would pass on its deafness to Ctrl-C.
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, **options) as run:
        try:
            wait_until(lambda: waiting.exists() and journal.read_bytes().count(b"\n") > 100)
            workers = run.children()
            if how == "ctrl-c":
                os.killpg(run.pid, signal.SIGINT)
            else:
                getattr(run, how)()
            messages = run.communicate(timeout=120)[1]
        finally:
            if run.poll() is None:
                run.kill()
    wait_until(lambda: not any(map(running, workers)))
    assert run.returncode != 0 and not output.exists()
    assert "Traceback" not in messages and "Warning" not in messages
    assert how != "ctrl-c" or "--resume" in messages

    resumed = subprocess.run([*command, "--resume"], capture_output=True, text=True, check=True)
    assert "Resuming after" in resumed.stderr and "6,000 reviews, 6,000 quads" in resumed.stderr
    records = map(json.loads, output.read_text().splitlines())
    assert [(record["row"], record["text"]) for record in records] == list(enumerate(LINES))
    assert sorted(tmp_path.iterdir()) == [output, source, waiting]


def test_a_closed_pipe_ends_the_run_quietly(stub_model, tmp_path):
    (tmp_path / "reviews.txt").write_text("\n".join(LINES * 3))
    command = [sys.executable, "-m", "quadgen", "predict", tmp_path / "reviews.txt", "--model", stub_model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert json.loads(run.stdout.readline())["row"] == 0
            run.stdout.close()
            assert run.wait(timeout=120) != 0
        finally:
            run.kill()
        assert "Error" not in run.stderr.read()
