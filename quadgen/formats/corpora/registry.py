"""The public benchmarks by name: where they are, and a checked copy on this machine."""

import hashlib
import http.client
import logging
import os
import tomllib
import urllib.request
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from quadgen import resources
from quadgen.errors import QuadgenError
from quadgen.files import atomic_path

logger = logging.getLogger(__name__)

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_MAX_BYTES = 50_000_000  # far above the largest benchmark file


@dataclass(frozen=True, slots=True)
class Benchmark:
    name: str
    credit: str
    terms: str
    repository: str
    commit: str
    splits: dict[str, dict[str, str]]  # each with its `path` in the repository and its `sha256`
    whole_reviews: bool = False  # a line has several sentences, and is split as a review is

    def address(self, split: str) -> str:
        host = os.environ.get("QUADGEN_DATA_MIRROR", _HOST).rstrip("/")
        return f"{host}/{self.repository}/{self.commit}/{self.splits[split]['path']}"

    def path(self, split: str, folder: Path | None = None) -> Path:
        if split not in self.splits:
            choices = ", ".join(f"{self.name}/{each}" for each in self.splits)
            raise QuadgenError(f'{self.name} has no split "{split}". Use one of {choices}.')
        suffix = PurePosixPath(self.splits[split]["path"]).suffix
        return (folder or data_folder()) / self.name / f"{split}{suffix}"

    def get(self, split: str, folder: Path | None = None) -> Path:
        """The file of one split, downloaded unless it is there already."""
        path = self.path(split, folder)
        if path.exists():
            if not self._matches(split, path.read_bytes()):
                raise QuadgenError(
                    f"{path} differs from the published file. Move it away, and it will be downloaded again."
                )
            return path
        logger.info("Downloading %s/%s: %s. %s", self.name, split, self.credit, self.terms)
        address = self.address(split)
        try:
            with urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read(_MAX_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise QuadgenError(
                f"Could not download {address} ({error}). Try again, or save that file as {path}."
            ) from error
        if not self._matches(split, content):
            raise QuadgenError(
                f"What came from {address} does not have the expected checksum, and was not kept. "
                f"Try again, or save the published file as {path}."
            )
        with atomic_path(path) as partial:
            partial.write_bytes(content)
        return path

    def _matches(self, split: str, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.splits[split]["sha256"]


def data_folder() -> Path:
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("QUADGEN_DATA") or cache_home / "quadgen" / "data")


@cache
def benchmarks() -> dict[str, Benchmark]:
    families = tomllib.loads((resources.DATA / "datasets.toml").read_text(encoding="utf-8"))
    found = {}
    for family, entry in families.items():
        for domain, splits in entry.pop("sets").items():
            found[f"{family}/{domain}"] = Benchmark(f"{family}/{domain}", splits=splits, **entry)
    return found


def is_name(source: str) -> bool:
    """Whether this begins as a benchmark's name does, so that a slip in the rest gets the list of names."""
    family, slash, rest = source.lower().partition("/")
    return bool(slash) and "." not in rest and any(name.startswith(f"{family}/") for name in benchmarks())


def find(source: str) -> tuple[Benchmark, str | None]:
    """The benchmark that `asqp/rest15` or `asqp/rest15/dev` names, and the split if it names one."""
    parts = source.lower().strip("/").split("/", 2)
    if (benchmark := benchmarks().get("/".join(parts[:2]))) is None:
        raise QuadgenError(
            f"There is no file or benchmark {source}. The benchmarks are {', '.join(benchmarks())}."
        )
    return benchmark, parts[2] if len(parts) > 2 else None
