import errno
import tempfile
from pathlib import Path

import pytest

from quadgen.errors import QuadgenError
from quadgen.files import atomic_path, refuse_overwrite
from quadgen.formats import iter_labelled, write_reviews


def test_a_failed_write_leaves_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(QuadgenError) as caught, atomic_path(path) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(caught.value) == f"There is no room for {path} (No space left on device). Free some space."
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("is_rust", [False, True])
def test_another_failure_names_the_file_and_does_not_blame_the_disk(tmp_path, is_rust):
    with pytest.raises(PermissionError) as caught, atomic_path(tmp_path / "out.csv") as partial:
        if is_rust:
            raise Exception("Permission denied (os error 13)")
        raise OSError(errno.EACCES, "Permission denied", str(partial))
    assert caught.value.filename == str(tmp_path / "out.csv")


def test_an_interrupt_that_torch_has_hidden_is_still_an_interrupt(tmp_path):
    hidden = RuntimeError("unexpected pos 64 vs 0")
    hidden.__context__ = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "training.pt"):
        raise hidden


def test_replacing_keeps_a_link_and_a_private_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic_path(link) as partial:
        partial.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_an_input_is_refused_as_output_under_any_name(tmp_path):
    source, link = tmp_path / "in.csv", tmp_path / "link.csv"
    source.touch()
    link.hardlink_to(source)
    with pytest.raises(QuadgenError, match="also an input"):
        refuse_overwrite(link, None, "asqp/rest15", source)
    refuse_overwrite(tmp_path / "new.csv", source)


def test_only_what_a_killed_write_left_is_cleared_away(tmp_path):
    kept = [tmp_path / name for name in ("out[1].csv.partial", ".other.csv.0123abcd.partial")]
    for path in kept:
        path.touch()
    killed = atomic_path(tmp_path / "out[1].csv")
    killed.__enter__().write_text("half")
    write_reviews([], tmp_path / "out[1].csv")
    assert set(tmp_path.iterdir()) == {*kept, tmp_path / "out[1].csv"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named_and_not_the_output(tmp_path, monkeypatch):
    (tmp_path / "labels.csv").write_text("text,aspect,sentiment\nCold soup.,soup,negative\n")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: Path("/dev/full").open("rb+"))  # noqa: SIM115
    with pytest.raises(QuadgenError, match=f"no room in {tempfile.gettempdir()} "):
        write_reviews(iter_labelled(tmp_path / "labels.csv"), tmp_path / "out.jsonl")
