"""Whole runs in this process, with a stand-in for the workers that can stop part of the way."""

import io
import json
import resource
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from quadgen import Quad, QuadgenError, Review, Span
from quadgen.batch.job import Job
from quadgen.formats import read_labelled, to_record, write_reviews
from quadgen.models.options import PredictOptions

TEXTS = ["Jalapeño 🌶 poppers", "", "很好", '=Soup, "cold"\r\nand late\u2028', "Same again", "Same again"]
REVIEWS = [Review(text, row=row, fields={"id": f"{row:03}"}) for row, text in enumerate(TEXTS * 10)]
SUFFIXES = [".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet"]


def result_for(review):
    if review.text == "很好":
        return replace(review, skipped="another script")
    spans = [Span(review.text[:end], 0, end) for end in (2, 4) if review.text]
    return replace(review, quads=[Quad(span, "food", None, "positive", 0.25) for span in spans])


@dataclass
class Predictor:
    folder: Path
    precision: str = "int8"
    device: str = "cpu"
    stop_at: int | None = None
    seen: list = field(default_factory=list)

    def predict(self, reviews, **options):
        for review in reviews:
            if review.row == self.stop_at:
                raise KeyboardInterrupt
            self.seen.append(review.row)
            yield result_for(review)

    def precision_used(self):
        return self.precision


@pytest.fixture
def job(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.safetensors").write_bytes(b"weights")
    return Job(Predictor(tmp_path / "model"))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out" / "quads.jsonl"


def journal_of(output):
    return Path(f"{output}.partial")


def stop(job, output, at, resume=False):
    with pytest.raises(KeyboardInterrupt):
        Job(replace(job.predictor, stop_at=at, seen=[])).to_file(REVIEWS, output, resume)


def assert_whole(output):
    expected = output.parent.with_name(f"expected{output.suffix}")
    write_reviews(map(result_for, REVIEWS), expected)
    assert [review.row for review in read_labelled(output)] == list(range(len(REVIEWS)))
    assert read_labelled(output) == read_labelled(expected)
    assert list(output.parent.iterdir()) == [output]


@contextmanager
def disk_full_at(size):
    """The system refuses to let any file grow past `size`, and cuts short the write that would."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_stream_gets_one_record_for_each_row(job):
    stream = io.BytesIO()
    summary = job.to_stream(REVIEWS, stream)
    assert list(map(json.loads, stream.getvalue().splitlines())) == [
        to_record(result_for(r)) for r in REVIEWS
    ]
    assert str(summary).splitlines() == [
        "60 reviews, 80 quads; 0 with no quad, 10 empty, 10 skipped.",
        "  10 skipped: another script",
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_run_stopped_twice_is_finished_with_each_row_once(job, output, suffix):
    output = output.with_suffix(suffix)
    stop(job, output, at=7)
    stop(job, output, at=33, resume=True)
    assert list(output.parent.iterdir()) == [journal_of(output)]
    summary = job.to_file(REVIEWS, output, resume=True)
    assert job.predictor.seen == list(range(33, 60))
    assert (summary.reviews, summary.quads, summary.skipped) == (60, 80, {"another script": 10})
    assert_whole(output)


def test_a_journal_torn_anywhere_is_resumed(job, output):
    stop(job, output, at=2)
    journal = journal_of(output).read_bytes()
    line_ends = [place + 1 for place, byte in enumerate(journal) if byte == ord("\n")]
    for size in {*range(0, len(journal), 41), *line_ends, *(end - 1 for end in line_ends)}:
        journal_of(output).write_bytes(journal[:size])
        job.to_file(REVIEWS, output, resume=True)
        assert_whole(output)


def test_a_hole_left_by_a_power_cut_is_done_again(job, output):
    stop(job, output, at=30)
    with journal_of(output).open("rb+") as file:
        file.seek(2000)
        file.write(bytes(512))
    job.to_file(REVIEWS, output, resume=True)
    assert_whole(output)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("full_after", [20, 60], ids=["while predicting", "while writing"])
def test_a_full_disk_loses_nothing(job, output, suffix, full_after):
    class Filling(Predictor):
        def predict(self, reviews, **options):
            for result in super().predict(list(reviews)):
                yield result
                if result.row + 1 == full_after:
                    size = journal_of(output).stat().st_size + 30 if full_after < 60 else 500
                    disk.enter_context(disk_full_at(size))

    output = output.with_suffix(suffix)
    with pytest.raises(QuadgenError, match=f"no room (for|in) {output.parent}"), ExitStack() as disk:
        Job(Filling(job.predictor.folder)).to_file(REVIEWS, output)
    assert list(output.parent.iterdir()) == [journal_of(output)]
    job.to_file(REVIEWS, output, resume=True)
    assert job.predictor.seen == list(range(full_after, 60))
    assert_whole(output)


@pytest.mark.parametrize(
    "reviews",
    [
        REVIEWS[:-1],
        [*REVIEWS, Review("More")],
        [*REVIEWS[:-1], replace(REVIEWS[-1], text="Same agaim")],
        [replace(REVIEWS[0], fields={"id": "0"}), *REVIEWS[1:]],
    ],
)
def test_a_changed_input_is_not_resumed(job, output, reviews):
    stop(job, output, at=10)
    journal = journal_of(output).read_bytes()
    with pytest.raises(QuadgenError, match="the input has changed"):
        job.to_file(reviews, output, resume=True)
    assert journal_of(output).read_bytes() == journal


def test_a_changed_model_is_not_resumed_but_a_moved_one_is(job, output):
    stop(job, output, at=10)
    moved = job.predictor.folder.rename(job.predictor.folder.with_name("moved"))
    (moved / "README.md").write_text("A new card")
    (moved / "model.safetensors").write_bytes(b"Weights")
    with pytest.raises(QuadgenError, match="the model has changed"):
        Job(Predictor(moved)).to_file(REVIEWS, output, resume=True)
    (moved / "model.safetensors").write_bytes(b"weights")
    Job(Predictor(moved)).to_file(REVIEWS, output, resume=True)
    assert_whole(output)


def test_changed_options_are_not_resumed(job, output):
    stop(job, output, at=10)
    changed = Job(replace(job.predictor, precision="fp32"), PredictOptions(4, False, 0.5))
    with pytest.raises(
        QuadgenError, match=r"--beams .*--no-split .*--min-confidence .*--precision .*was int8"
    ):
        changed.to_file(REVIEWS, output, resume=True)


def test_unfinished_work_is_not_destroyed_without_resume(job, output):
    stop(job, output, at=10)
    journal = journal_of(output).read_bytes()
    with pytest.raises(QuadgenError, match="Add --resume"):
        job.to_file(REVIEWS, output)
    assert journal_of(output).read_bytes() == journal


def test_a_run_that_did_nothing_leaves_nothing(job, output):
    stop(job, output, at=0)
    assert list(output.parent.iterdir()) == []


@pytest.mark.parametrize("resume", [False, True])
def test_another_file_with_the_journals_name_is_kept(job, output, resume):
    output.parent.mkdir()
    journal_of(output).write_text("Notes")
    with pytest.raises(QuadgenError, match=r"quads\.jsonl\.partial"):
        job.to_file(REVIEWS, output, resume)
    assert journal_of(output).read_text() == "Notes"


def test_two_runs_on_one_output_do_not_mix(job, output):
    class Intruded(Predictor):
        def predict(self, reviews, **options):
            for result in super().predict(reviews):
                if result.row in (0, 10):
                    with pytest.raises(QuadgenError, match="Another run"):
                        job.to_file(REVIEWS, output, resume=True)
                yield result

    Job(Intruded(job.predictor.folder)).to_file(REVIEWS, output)
    assert_whole(output)


def test_a_malformed_last_row_is_reported_before_any_work(job, output):
    def reviews():
        yield from REVIEWS
        raise QuadgenError("line 62")

    with pytest.raises(QuadgenError, match="line 62"):
        job.to_file(reviews(), output)
    assert job.predictor.seen == []


@pytest.mark.parametrize("name", ["quads.docx", "model/model.safetensors/quads.csv", "folder.csv"])
def test_an_unwritable_output_is_reported_before_any_work(job, tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises((QuadgenError, OSError)):
        job.to_file(REVIEWS, tmp_path / name)
    assert job.predictor.seen == []
