import multiprocessing
from itertools import count, islice

import pytest

from quadgen import QuadgenError, Review
from quadgen.batch.chunks import FULL_CHUNK
from quadgen.batch.workers import Workers


def test_results_are_in_order_from_workers_of_one_thread(stub_model, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    reviews = [Review(f"describe review {row}", row=row) for row in range(20_000)]
    with Workers(stub_model, 2, device="cpu") as workers:
        results = list(workers.predict(reviews, beams=3, split=False, min_confidence=0.2))
        assert len(multiprocessing.active_children()) == 2
    assert [(result.row, result.text) for result in results] == [(r.row, r.text) for r in reviews]
    assert (
        results[-1].fields.items()
        > {"threads": "1", "beams": 3, "split": False, "min_confidence": 0.2}.items()
    )
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(("reviews", "processes"), [(0, 0), (20, 1)])
def test_a_tiny_input_starts_no_more_processes_than_it_needs(stub_model, reviews, processes):
    with Workers(stub_model, 8, device="cpu") as workers:
        assert len(list(workers.predict([Review("Soup was cold.")] * reviews))) == reviews
        assert len(multiprocessing.active_children()) == processes


def test_an_endless_input_is_read_only_a_little_ahead(stub_model):
    rows = count()
    with Workers(stub_model, 2, device="cpu") as workers:
        results = workers.predict(Review("x" * 1000, row=row) for row in rows)
        assert [result.row for result in islice(results, 3)] == [0, 1, 2]
    assert next(rows) * 1000 < 8 * FULL_CHUNK


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("die", "died with status 9"),
        ("die while replying", "died with status 9"),
        ("refuse", "cannot be used"),
    ],
)
def test_a_failure_in_a_worker_is_explained(stub_model, text, message):
    reviews = [Review("Soup was cold.")] * 1000 + [Review(text)]
    with pytest.raises(QuadgenError, match=message), Workers(stub_model, 2, device="cpu") as workers:
        list(workers.predict(reviews))


def test_the_precision_is_the_one_that_the_model_took(stub_model):
    with Workers(stub_model, 2, "auto", "cpu") as workers:
        assert workers.precision_used() == "int8"


@pytest.fixture
def roomy_gpu(monkeypatch):
    monkeypatch.setattr("quadgen.batch.machine._gpu_room", lambda device, weights: 8)


def test_a_long_input_feeds_a_gpu_from_several_processes(stub_model, roomy_gpu):
    reviews = [Review(f"describe {'x' * 1000}", row=row) for row in range(1200)]
    with Workers(stub_model, 2, device="cuda:1") as workers:
        results = list(workers.predict(reviews))
        assert len(multiprocessing.active_children()) == 2
    assert [(result.row, result.fields["device"]) for result in results] == [
        (r.row, "cuda:1") for r in reviews
    ]


@pytest.mark.parametrize(("count", "rows"), [(4, 10_000), (1, 50_000)])
def test_a_short_input_or_one_worker_runs_a_gpu_in_this_process(
    stub_model, roomy_gpu, monkeypatch, count, rows
):
    loaded = []

    class Echo:
        precision = "bf16"

        def __init__(self, folder, precision, device):
            loaded.append(device)

        def predict(self, reviews, **options):
            return reviews

    monkeypatch.setattr("quadgen.batch.workers.load_extractor", Echo)
    reviews = [Review("Soup was cold.", row=row) for row in range(rows)]
    with Workers(stub_model, count, device="cuda:1") as workers:
        assert list(workers.predict(reviews)) == reviews
        assert workers.precision_used() == "bf16"
        assert not multiprocessing.active_children()
    assert loaded == ["cuda:1"]
