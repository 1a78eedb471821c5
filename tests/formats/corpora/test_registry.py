import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from quadgen import QuadgenError
from quadgen.cli import main
from quadgen.formats import read_labelled
from quadgen.formats.corpora import registry


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A benchmark `toy/soup` on a local server. Gives the folder that it is served from."""
    folder = tmp_path / "server" / "someone" / "toy" / "abc123"
    folder.mkdir(parents=True)
    splits = {}
    for split in ("train", "dev"):
        content = f"A {split} soup .####[]\n".encode()
        (folder / f"{split}_v2.txt").write_bytes(content)
        splits[split] = {"path": f"{split}_v2.txt", "sha256": hashlib.sha256(content).hexdigest()}
    toy = registry.Benchmark("toy/soup", "Made up", "Free.", "someone/toy", "abc123", splits)
    monkeypatch.setattr(registry, "benchmarks", lambda: {toy.name: toy})
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("QUADGEN_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("QUADGEN_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_name_is_downloaded_once(served):
    assert read_labelled("toy/soup")[0].text == "A train soup ."
    assert read_labelled("toy/soup", split="dev")[0].text == "A dev soup ."
    (served / "dev_v2.txt").unlink()
    assert read_labelled("toy/soup/dev", split="train")[0].text == "A dev soup ."


def test_get_prints_the_paths(served, tmp_path):
    result = CliRunner().invoke(main, ["data", "get", "toy/soup", "-o", str(tmp_path / "here")])
    assert result.stdout.split() == [
        str(tmp_path / "here/toy/soup" / name) for name in ("train.txt", "dev.txt")
    ]
    assert "Made up" in result.stderr


def test_a_failed_or_changed_download_is_not_kept(served, tmp_path):
    (served / "train_v2.txt").write_text("Something else .####[]\n")
    (served / "dev_v2.txt").unlink()
    with pytest.raises(QuadgenError, match="expected checksum"):
        read_labelled("toy/soup")
    with pytest.raises(QuadgenError, match=r"404.*save that file as"):
        read_labelled("toy/soup/dev")
    assert not (tmp_path / "cache").exists()


def test_an_edited_copy_is_neither_used_nor_replaced(served):
    path = registry.find("toy/soup")[0].get("train")
    path.write_text("Mine .####[]\n")
    with pytest.raises(QuadgenError, match="differs from the published file"):
        read_labelled("toy/soup")
    assert path.read_text() == "Mine .####[]\n"


@pytest.mark.parametrize(
    ("name", "choice"), [("toy/suop", "are toy/soup"), ("toy/soup/test", "toy/soup/dev")]
)
def test_a_wrong_name_lists_the_right_ones(served, name, choice):
    with pytest.raises(QuadgenError, match=choice):
        read_labelled(name)


def test_the_checksums_are_those_of_the_published_files(shared_data):
    copies = {}
    for line in (shared_data / "sources.tsv").read_text().splitlines():
        file, *place, _ = line.split("\t")
        copies[tuple(place)] = shared_data / file
    for benchmark in registry.benchmarks().values():
        for entry in benchmark.splits.values():
            copy = copies[benchmark.repository, benchmark.commit, entry["path"]]
            assert hashlib.sha256(copy.read_bytes()).hexdigest() == entry["sha256"]


def test_sets_of_whole_reviews_are_split_and_sets_of_sentences_are_not(shared_data, monkeypatch):
    monkeypatch.setenv("QUADGEN_DATA", str(shared_data))
    assert [read_labelled(name)[0].whole for name in ("dmaste/pet/dev", "asqp/rest15/dev")] == [False, True]
