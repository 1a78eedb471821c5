"""Loading by a Hub name, against a stand-in for the Hub on this machine."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import torch
from huggingface_hub import constants, hf_api, hf_hub_download
from safetensors.torch import load_file

from quadgen import Extractor, QuadgenError
from quadgen.models import folder as model_folder
from quadgen.models import hub, pretrained
from quadgen.models.adapter import Adapter
from quadgen.training.recipe import Recipe
from quadgen.training.run import train
from tests import tiny

NAME, COMMIT = "someone/tiny-t5", "a" * 40
FAILURES = ["refuses", "hangs up", "never answers", "is down"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        server.requests.append(path)
        if server.state == "never answers":
            server.closing.wait()
        elif server.state == "refuses" or NAME not in path:
            self.send_error(403)
        elif server.state == "works":
            self.answer(path, {file.name: file.read_bytes() for file in server.repository.iterdir()})

    do_HEAD = do_GET

    def answer(self, path, files):
        listing = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        about = listing if "/tree/" in path else {"id": NAME, "sha": COMMIT}
        body = files[path.rpartition("/")[2]] if "/resolve/" in path else json.dumps(about).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def log_message(self, *_):
        pass


class MockHub(ThreadingHTTPServer):
    def __init__(self, repository):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repository, self.state, self.requests, self.closing = repository, "works", [], threading.Event()

    def fail(self, state):
        self.state, self.requests = state, []
        if state == "is down":
            self.shutdown()
            self.server_close()


@pytest.fixture
def server(tiny_base, tmp_path, monkeypatch):
    server = MockHub(shutil.copytree(tiny_base, tmp_path / "repository"))
    (server.repository / "README.md").write_text("A card")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    # What HF_ENDPOINT and HF_HUB_CACHE would have set, had they been there on import.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(hub, "_unanswered", set())
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def impatient(monkeypatch):
    def stop_waiting():
        monkeypatch.setattr(hub, "_BRIEF_SECONDS", 0.2)
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)

    return stop_waiting


def test_a_cached_base_trains_and_predicts_without_asking_the_hub(server, tmp_path):
    quads = [{"aspect": "soup", "sentiment": "positive"}]
    (data := tmp_path / "data.jsonl").write_text(json.dumps({"text": "Good soup.", "quads": quads}))
    recipe = Recipe(base=NAME, lora=2, epochs=1, precision="fp32")
    train(recipe, data, tmp_path / "online")
    server.fail("refuses")
    train(recipe, data, tmp_path / "offline")
    first, second = (
        Extractor.from_pretrained(tmp_path / name).predict(["Good soup."]) for name in ("online", "offline")
    )
    assert first == second
    assert Adapter.find(tmp_path / "offline").base == NAME
    assert server.requests == []


@pytest.mark.parametrize("failure", FAILURES)
def test_a_copy_that_another_program_cached_is_used_when_the_hub_fails(server, impatient, failure):
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(NAME, file)  # as transformers does, which keeps no listing
    server.fail(failure)
    impatient()
    assert len(pretrained.load_tokenizer(NAME)) == pretrained.load_model(NAME).config.vocab_size
    assert len(server.requests) == (failure != "is down")


@pytest.mark.parametrize("failure", FAILURES)
def test_weights_that_are_not_cached_get_one_line(server, impatient, failure):
    hub.folder(NAME, ["tokenizer.json"])
    server.fail(failure)
    impatient()
    with pytest.raises(QuadgenError, match=rf"\A{NAME} is not a folder or a cached model, .*connection\.\Z"):
        model_folder.resolve(NAME)


def test_a_new_process_finds_the_cache_while_the_hub_never_answers(server):
    cached = model_folder.resolve(NAME)
    server.fail("never answers")
    environment = os.environ | {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    code = f"from quadgen.models.folder import resolve; print(resolve({NAME!r}))"
    found = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True, timeout=120)
    assert (found.strip(), server.requests) == (str(cached), [])


@pytest.mark.parametrize("has_listing", [True, False])
def test_what_the_cache_lacks_is_downloaded(server, has_listing):
    if has_listing:
        hub.folder(NAME, ["config.json"])
    else:
        hf_hub_download(NAME, "config.json")
    cached = hub.folder(NAME, ["config.json", "tokenizer.json"])
    assert sorted(path.name for path in cached.iterdir()) == ["config.json", "tokenizer.json"]


def test_a_repository_without_safetensors_is_cached_too(server):
    weights = load_file(server.repository / "model.safetensors")
    torch.save(weights, server.repository / "pytorch_model.bin")
    (server.repository / "model.safetensors").unlink()
    for _ in range(2):
        assert torch.equal(pretrained.load_model(NAME).shared.weight, tiny.model().shared.weight)
        server.state = "refuses"


def test_the_built_in_names(monkeypatch, tmp_path):
    assert hub.folder("quadgen:builtin", []) == hub.BUILT_IN_FOLDER
    monkeypatch.setitem(hub.BUNDLED, hub.FAST, tmp_path)
    assert hub.folder("quadgen:fast", []) == tmp_path
    with pytest.raises(QuadgenError, match="quadgen:builtin and quadgen:fast"):
        hub.folder("quadgen:quick", [])
