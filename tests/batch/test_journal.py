import pytest

from quadgen import QuadgenError, files
from quadgen.batch.job import Job
from tests.batch.test_job import REVIEWS, Predictor, assert_whole, stop


def test_resuming_compares_the_precision(stub_model, tmp_path):
    output, job = tmp_path / "quads.jsonl", Job(Predictor(stub_model, "int8"))
    stop(job, output, at=10)
    with pytest.raises(QuadgenError, match=r"--precision has changed \(it was int8\)"):
        Job(Predictor(stub_model, "fp32")).to_file(REVIEWS, output, resume=True)
    job.to_file(REVIEWS, output, resume=True)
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
