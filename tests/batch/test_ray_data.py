"""A real Ray on this machine's loopback interface, with two workers."""

import os
import subprocess
import sys
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from quadgen import Extractor, QuadgenError
from quadgen.formats import read_reviews, write_reviews
from quadgen.resources import DATA

ray_data = pytest.importorskip("quadgen.batch.ray_data", exc_type=ModuleNotFoundError)

SCRIPT = """
import sys
import ray
from quadgen.batch.ray_data import predict_parquet

# Two cores for the workers, and one for reading and writing.
ray.init(address="local", num_cpus=3, num_gpus=0, include_dashboard=False, object_store_memory=10**8)
predict_parquet(*sys.argv[1:], text_column="review", workers=2, precision="fp32")
"""


def test_two_workers_give_the_table_of_one_process(tiny_model, tmp_path):
    # Whole blocks without a quad must still have the columns' types.
    texts = [review.text for review in read_reviews(DATA / "sample" / "reviews.csv")] * 15
    texts += [None] * 1000 + ["汤是冷的", *texts[:40]]
    table = pa.table({"id": [f"{row:05}" for row in range(len(texts))], "review": texts})
    table = table.append_column("category", [["mine"] * len(texts)])
    table = table.append_column("day", [[date(2025, 3, 1)] * len(texts)])
    (tmp_path / "in").mkdir()
    for part, start in enumerate(range(0, len(texts), 600)):
        pq.write_table(table.slice(start, 600), tmp_path / "in" / f"{part}.parquet", row_group_size=400)

    # Without this file Ray asks the clouds' metadata addresses where it runs, even with statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    offline = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    command = [sys.executable, "-c", SCRIPT, tmp_path / "in", tmp_path / "out", tiny_model]
    run = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr

    extractor = Extractor.from_pretrained(tiny_model, device="cpu", precision="fp32")
    write_reviews(extractor.predict(read_reviews(tmp_path / "in")), tmp_path / "expected.parquet")
    expected, found = pq.read_table(tmp_path / "expected.parquet"), pq.read_table(tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) > 1
    assert found.schema == expected.schema
    assert found.drop("confidence").to_pylist() == expected.drop("confidence").to_pylist()
    assert found["confidence"].to_pylist() == pytest.approx(expected["confidence"].to_pylist(), abs=1e-3)


@pytest.mark.parametrize(("present", "message"), [("out", "exists already"), ("out.partial", "not finished")])
def test_earlier_output_is_never_mixed_with(tmp_path, present, message):
    (tmp_path / present).mkdir()
    with pytest.raises(QuadgenError, match=message):
        ray_data.predict_parquet(
            tmp_path / "in.parquet", tmp_path / "out", "model", text_column="a", workers=2
        )
