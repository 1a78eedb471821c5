"""Stopping, resuming, and what a failing disk does to a run."""

import errno
import json
import resource
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from quadgen import Extractor
from quadgen.training import loop
from quadgen.training.generative_run import GenerativeRun
from quadgen.training.workspace import Workspace
from tests import tiny
from tests.training.commands import metrics, refusal, run, weights


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.fixture
def stopped(flags, monkeypatch):
    """The arguments that resume a run which was stopped after its last checkpoint."""
    arguments = flags("model", "paraphrase", "--epochs", 1)
    with monkeypatch.context() as patch:
        patch.setattr(GenerativeRun, "calibrate", interrupt)
        refusal(arguments)
    return [*arguments, "--resume"]


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def error_of(arguments):
    """The message, which is the last line if it is only one."""
    return refusal(arguments).splitlines()[-1].removeprefix("Error: ")


def leftovers(folder):
    return [path for path in folder.iterdir() if path.is_dir() or path.name.startswith(".")]


@pytest.mark.parametrize(("recipe", "saves"), [("paraphrase", 5), ("seq2path", 7), ("seq2path", 9)])
def test_a_resumed_run_gives_the_unbroken_runs_weights(flags, tmp_path, monkeypatch, recipe, saves):
    more = recipe, "--base", tiny.save_base(tmp_path / "base", dropout_rate=0.1)
    run(flags("whole", *more))
    calls, save = iter(range(1, 99)), torch.save

    def die_while_saving(state, file):
        if next(calls) == saves:
            file.write(b"torn")
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(torch, "save", die_while_saving)
    refusal(flags("broken", *more))
    assert "--resume" in refusal(flags("broken", *more))
    assert "differs from this one in: seed" in refusal(flags("broken", *more, "--resume", "--seed", 1))
    run(flags("broken", *more, "--resume"))
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert [line["loss"] for line in metrics(tmp_path / "broken")] == [
        m["loss"] for m in metrics(tmp_path / "whole")
    ]
    assert not (tmp_path / "broken" / "checkpoint").exists()


def test_a_model_is_not_overwritten_unasked(flags, tmp_path):
    run(flags("model"))
    before = weights(tmp_path / "model")
    assert "--overwrite" in refusal(flags("model", "--seed", 1))
    run(flags("model", "--seed", 1, "--resume"))
    torch.testing.assert_close(weights(tmp_path / "model"), before)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    (tmp_path / "model" / "tokenizer.backup.json").write_text("mine too")
    run(flags("model", "--lora", 2, "--overwrite"))
    assert [path.name for path in (tmp_path / "model").glob("*.safetensors")] == ["adapter_model.safetensors"]
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
    assert (tmp_path / "model" / "tokenizer.backup.json").read_text() == "mine too"
    assert len({path.stat().st_mode for path in (tmp_path / "model").iterdir()}) == 1


def test_a_full_disk_is_named_and_the_run_can_be_resumed(stopped, flags, tmp_path):
    with files_of_at_most(50_000):
        at_the_end, earlier = error_of(stopped), error_of(flags("other", "--epochs", 1))
    assert at_the_end.startswith(f"There is no room in {tmp_path / 'model'} (")
    assert earlier == (
        f"There is no room for {tmp_path / 'other/checkpoint/training.pt'} (File too large). "
        "Free some space, then use --resume."
    )
    kept = {path.name for path in (tmp_path / "model").rglob("*")}
    assert kept == {"metrics.jsonl", "checkpoint", "run.json", "training.pt"}
    run(stopped)
    assert Extractor.from_pretrained(tmp_path / "model").settings.targets.template.name == "paraphrase"


def test_a_damaged_checkpoint_is_named(stopped, tmp_path):
    for name in ("training.pt", "run.json"):
        path = tmp_path / "model" / "checkpoint" / name
        whole = path.read_bytes()
        for damaged in (b"", whole[:20], whole[: len(whole) // 2], b"[" * 100_000):
            path.write_bytes(damaged)
            message = error_of(stopped)
            assert message.startswith(f"{path} is ") and "--overwrite" in message
    path.unlink()
    assert error_of(stopped).startswith(f"{path} is missing")


def test_a_read_only_folder_is_named_before_training(flags, tmp_path, monkeypatch):
    def refuse(path, *_, **__):  # permissions would not stop a test that runs as root
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    assert error_of(flags("model")).startswith(f"Cannot write in {tmp_path / 'model'} (Read-only")


@pytest.mark.parametrize("killed", ["while saving", "after the model appeared"])
def test_a_killed_final_write_leaves_nothing_after_resuming(stopped, tmp_path, killed):
    out, checkpoint = tmp_path / "model", tmp_path / "model" / "checkpoint"
    if killed == "while saving":
        (out / ".metrics.jsonl.0123abcd.partial").touch()
        (checkpoint / ".training.pt.0123abcd.partial").touch()
        (checkpoint / "staged").mkdir()
        (checkpoint / "staged" / "adapter_model.safetensors").write_bytes(b"torn")
    else:
        shutil.copytree(checkpoint, tmp_path / "kept", ignore=lambda *_: ["run.json"])
        run(stopped)
        shutil.copytree(tmp_path / "kept", checkpoint)
    (checkpoint / "run.lock").touch()
    run(stopped)
    assert leftovers(out) == []
    assert [path.name for path in out.glob("*.safetensors")] == ["model.safetensors"]


def test_a_second_run_is_kept_out_of_the_folder(flags, tmp_path):
    with Workspace(tmp_path / "model").claimed({}, resume=False):
        assert "Another run is training" in refusal(flags("model"))


@pytest.fixture
def released(tmp_path):
    """What 0.3.1 stored for `recipe.toml`: a run stopped within its second epoch, and an unbroken one."""
    with tarfile.open(Path(__file__).parents[1] / "stored" / "training-0.3.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path in (tmp_path / "stopped/checkpoint/run.json", tmp_path / "adapter/adapter_config.json"):
        path.write_text(path.read_text().replace('"BASE"', json.dumps(str(tmp_path / "base"))))
    return tmp_path


def test_a_checkpoint_of_0_3_1_resumes_to_its_weights(released):
    data = ["--train", released / "train.jsonl", "--dev", released / "dev.jsonl"]
    arguments = ["train", released / "recipe.toml", "--base", released / "base", *data]
    arguments += ["--out", released / "stopped", "--resume"]
    recipe = (released / "recipe.toml").read_text()
    (released / "recipe.toml").write_text(f"{recipe}max_unlabelled = 5")
    assert "differs from this one in: max_unlabelled." in refusal(arguments)
    (released / "recipe.toml").write_text(recipe)
    assert "Epoch 1/2" not in run(arguments)
    torch.testing.assert_close(
        weights(released / "stopped"), weights(released / "adapter"), atol=1e-3, rtol=0
    )


def test_an_adapter_of_0_3_1_gives_its_quads(released):
    """Its base gives the opposite sentiments."""
    results = Extractor.from_pretrained(released / "adapter", precision="fp32").predict(
        ["good soup", "rude staff"]
    )
    assert [[(quad.aspect.text, quad.sentiment) for quad in review.quads] for review in results] == [
        [("soup", "positive")],
        [("staff", "negative")],
    ]
