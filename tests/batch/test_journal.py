import pytest

from quadgen import QuadgenError, files
from quadgen.batch.job import Job
from quadgen.t5 import layers
from tests.batch.test_job import REVIEWS, Predictor, assert_whole, stop


def test_resuming_compares_the_precision_that_auto_stood_for(stub_model, tmp_path, monkeypatch):
    output, automatic = tmp_path / "quads.jsonl", Job(Predictor(stub_model, "auto"))
    monkeypatch.setattr(layers, "fastest_precision", lambda device: "int8")
    stop(automatic, output, at=10)
    monkeypatch.setattr(layers, "fastest_precision", lambda device: "fp32")  # on another machine
    with pytest.raises(QuadgenError, match=r"--precision has changed \(it was int8\)"):
        automatic.to_file(REVIEWS, output, resume=True)
    Job(Predictor(stub_model, "int8")).to_file(REVIEWS, output, resume=True)
    assert_whole(output)


def test_a_killed_final_write_leaves_nothing_after_resuming(stub_model, tmp_path):
    output, job = tmp_path / "[all] quads.jsonl", Job(Predictor(stub_model))
    stop(job, output, at=10)
    with files.atomic_path(output) as torn:
        pass
    output.rename(torn)
    (neighbour := tmp_path / f".{output.name}.mine.partial").touch()
    job.to_file(REVIEWS, output, resume=True)
    assert set(tmp_path.iterdir()) == {output, neighbour}
