"""The one exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_core import ValidationError

_COPY_AGAIN = "Copy the model again."


class QuadgenError(Exception):
    """Its message gives the place, the cause and the remedy; the command line shows no traceback."""


def damaged(path: object, error: Exception, remedy: str = _COPY_AGAIN) -> QuadgenError:
    return QuadgenError(f"{path} is damaged ({cause(error)}). {remedy}")


@contextmanager
def parsing(path: object, remedy: str = _COPY_AGAIN) -> Iterator[None]:
    """Report a stored JSON file that is malformed, nested too deeply or not of the expected shape."""
    try:
        yield
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path, error, remedy) from error


def cause(error: Exception) -> str:
    """A library's error in one line."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def invalid(source: object, error: ValidationError) -> QuadgenError:
    """Report everything that is wrong with a settings file at once."""
    problems = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        fault = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"  {place + ': ' if place else ''}{fault.removeprefix('Value error, ')}")
    return QuadgenError("\n".join([f"{source} is not valid:", *problems]))
