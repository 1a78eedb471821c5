"""The templates, recipes and data that come with the package."""

import tomllib
from pathlib import Path
from typing import Any

from quadgen.errors import QuadgenError

_PACKAGE = Path(__file__).parent
# A wheel carries the three folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
RECIPES = _ROOT / "recipes"
DATA = _ROOT / "data"


def names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def read_declaration(name_or_file: str | Path, folder: Path) -> dict[str, Any]:
    """Read a built-in TOML file of `folder` by its name, or a user's own by its path."""
    path = folder / f"{name_or_file}.toml" if name_or_file in names(folder) else Path(name_or_file)
    if not path.is_file():
        raise QuadgenError(
            f"{name_or_file} is neither a file nor one of the built-in {folder.name}: "
            f"{', '.join(names(folder))}."
        )
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise QuadgenError(f"{path} is not TOML in UTF-8: {error}.") from error
