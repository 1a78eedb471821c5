import os
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from quadgen import Extractor, Quad, QuadgenError, Review, Span
from quadgen.batch import ray_data
from quadgen.formats import read_labelled, read_reviews, write_reviews
from quadgen.resources import DATA

SCRIPT = """
import sys
import ray
from quadgen.batch.ray_data import predict_parquet

# Two cores for the workers, and one for reading and writing.
ray.init(address="local", num_cpus=3, num_gpus=0, include_dashboard=False, object_store_memory=10**8)
predict_parquet(*sys.argv[1:], text_column="review", workers=2, precision="fp32")
"""


def test_two_workers_give_the_table_of_one_process(tiny_model, tmp_path):
    """A real Ray on this machine's loopback interface."""
    pytest.importorskip("ray")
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


class Dataset:
    """As much of Ray Data as is used, run in this process."""

    context = SimpleNamespace(execution_options=SimpleNamespace())

    def __init__(self, blocks):
        self.blocks = blocks

    def repartition(self, target_num_rows_per_block):
        return self

    def map_batches(self, function, *, batch_size, num_gpus=0, fn_args=(), fn_constructor_args=(), **_):
        if num_gpus and batch_size is None:
            raise ValueError("You must provide `batch_size` to `map_batches` when requesting GPUs.")
        if isinstance(function, type):
            return Dataset([*map(function(*fn_constructor_args), self.blocks)])
        return Dataset([table for block in self.blocks for table in function(block, *fn_args)])

    def write_parquet(self, folder):
        for number, block in enumerate(self.blocks):
            pq.write_table(block, Path(folder, f"{number}.parquet"))


@pytest.fixture
def in_process(monkeypatch):
    data = SimpleNamespace(
        from_items=lambda items, **_: Dataset([pa.Table.from_pylist([item]) for item in items]),
        ActorPoolStrategy=dict,
    )
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(data=data))
    monkeypatch.setitem(sys.modules, "ray.data", data)


def test_a_partitioned_folder_on_a_gpu_with_categories(in_process, random_model, tmp_path, monkeypatch):
    extractor, devices, asked = Extractor.from_pretrained(random_model, device="cpu"), [], []
    cold = Quad(Span("soup", 5, 9), "taste", None, "negative", 0.5, evidence=Span("Cold soup.", 0, 10))

    def predict(texts, categories, **_):
        asked.append([category.name for category in categories])
        return [Review(text, [cold] * text.count("soup"), row) for row, text in enumerate(texts)]

    monkeypatch.setattr(extractor, "predict", predict)
    monkeypatch.setattr(ray_data, "load_extractor", lambda *args: devices.append(args[-1]) or extractor)
    for year, texts in (("2024", [None, b"Hello."]), ("2025", [b"Cold soup.", b"Hi."])):
        (folder := tmp_path / "in" / f"year={year}").mkdir(parents=True)
        table = pa.table({"review": texts, "evidence": pa.array([1.5, None], pa.float32())})
        pq.write_table(table, folder / "part.parquet")

    options = {"text_column": "review", "workers": 1, "gpu": True, "categories": ["taste: of the food"]}
    ray_data.predict_parquet(tmp_path / "in", tmp_path / "out", random_model, **options)

    assert (devices, asked) == (["cuda"], [["taste"]] * 2)
    given = read_reviews(tmp_path / "in", text_column="review")
    expected = [replace(review, quads=[cold] * review.text.count("soup")) for review in given]
    assert read_labelled(tmp_path / "out") == expected
    write_reviews(expected, tmp_path / "one.parquet")
    for part in (tmp_path / "out").iterdir():
        assert pq.read_schema(part) == pq.read_schema(tmp_path / "one.parquet")


@pytest.mark.parametrize(("present", "message"), [("out", "exists already"), ("out.partial", "not finished")])
def test_earlier_output_is_never_mixed_with(in_process, tmp_path, present, message):
    (tmp_path / present).mkdir()
    with pytest.raises(QuadgenError, match=message):
        ray_data.predict_parquet(
            tmp_path / "in.parquet", tmp_path / "out", "model", text_column="a", workers=2
        )
