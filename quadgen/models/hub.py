"""Where a model that the user names lies on disk."""

import sys
from pathlib import Path

from quadgen import resources
from quadgen.errors import QuadgenError

BUILT_IN = "quadgen:builtin"
BUILT_IN_FOLDER = resources.DATA / "builtin"


def folder(name_or_folder: str | Path, files: list[str]) -> Path:
    """The folder itself, or the cached copy of a Hub repository with the given files downloaded."""
    path = BUILT_IN_FOLDER if name_or_folder == BUILT_IN else Path(name_or_folder).expanduser()
    if path.is_dir():
        return path
    name = str(name_or_folder)
    if (
        path.is_absolute()
        or path.exists()
        or name.startswith(".")
        or (len(path.parts) > 1 and path.parent.is_dir())
    ):
        raise QuadgenError(f"{name} is not a folder. Give a model folder or a Hub name.")

    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()

    try:
        return Path(snapshot_download(name, allow_patterns=files))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise QuadgenError(
            f"{name} is not a folder, and the Hub did not give a model of that name ({cause}). "
            "Check the spelling and the connection."
        ) from error
