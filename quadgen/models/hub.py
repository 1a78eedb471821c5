"""Where a model that the user names lies on disk. The Hub is asked only for what the cache lacks."""

import sys
from fnmatch import fnmatch
from pathlib import Path

from quadgen import resources
from quadgen.errors import QuadgenError, cause

BUILT_IN = "quadgen:builtin"
FAST = "quadgen:fast"
BUILT_IN_FOLDER = resources.DATA / "builtin"
FAST_FOLDER = resources.DATA / "fast"
BUNDLED = {BUILT_IN: BUILT_IN_FOLDER, FAST: FAST_FOLDER}

_WEIGHTS = ("model.safetensors", "adapter_model.safetensors", "pytorch_model.bin")
# How long to wait for the Hub when the cached copy will probably do.
_BRIEF_SECONDS = 3
# Loading one model asks for its folder several times, and should wait once at most.
_unanswered: set[str] = set()


def folder(name_or_folder: str | Path, files: list[str]) -> Path:
    """The folder itself, or the cached copy of a Hub repository with the given files downloaded."""
    name = str(name_or_folder)
    path = BUNDLED.get(name) or Path(name).expanduser()
    if path.is_dir():
        return path
    if name.startswith("quadgen:"):
        raise QuadgenError(f"There is no model {name}. The built-in ones are {' and '.join(BUNDLED)}.")
    if (
        path.is_absolute()
        or path.exists()
        or name.startswith(".")
        or (len(path.parts) > 1 and path.parent.is_dir())
    ):
        raise QuadgenError(f"{name} is not a folder. Give a model folder or a Hub name.")

    cached = _cached(name, files)
    if cached and (name in _unanswered or _is_complete(name, cached, files)):
        return cached
    try:
        return _download(name, files, _BRIEF_SECONDS if cached else None)
    except Exception as error:  # the Hub's client lets the errors of its HTTP library through
        if cached:
            _unanswered.add(name)
            return cached
        raise QuadgenError(
            f"{name} is not a folder or a cached model, and the Hub did not give it ({cause(error)}). "
            "Check the spelling and the connection."
        ) from error


def _cached(name: str, files: list[str]) -> Path | None:
    """The cached copy, unless weights are wanted and it has none."""
    from huggingface_hub import snapshot_download

    try:
        cached = Path(snapshot_download(name, allow_patterns=[], local_files_only=True))
    except (OSError, ValueError):
        return None
    has_weights = any(cached.glob("*.safetensors")) or any(cached.glob("*.bin"))
    return cached if has_weights or not any(_matches(file, files) for file in _WEIGHTS) else None


def _is_complete(name: str, cached: Path, files: list[str]) -> bool:
    """Only the repository's listing tells a file that it lacks from one that was never downloaded."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        listed = {file.path for file in get_cached_repo_tree(name)} - {"README.md"}
    except CachedRepoTreeNotFoundError:
        return False
    return all((cached / file).is_file() for file in listed if _matches(file, files))


def _download(name: str, files: list[str], seconds: float | None) -> Path:
    from huggingface_hub import constants, model_info, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()
    # snapshot_download's own first request would wait for ever.
    model_info(name, timeout=seconds or constants.HF_HUB_DOWNLOAD_TIMEOUT)
    return Path(snapshot_download(name, allow_patterns=files))


def _matches(file: str, patterns: list[str]) -> bool:
    return any(fnmatch(file, pattern) for pattern in patterns)
