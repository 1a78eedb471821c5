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
    with pytest.raises(OSError) as caught, atomic_path(path) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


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
    with pytest.raises(OSError) as caught:
        write_reviews(iter_labelled(tmp_path / "labels.csv"), tmp_path / "out.jsonl")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, tempfile.gettempdir())
