"""The one exception that stands for a user's mistake."""

from pydantic_core import ValidationError


class QuadgenError(Exception):
    """Its message gives the place, the cause and the remedy; the command line shows no traceback."""


def damaged(path: object, error: Exception) -> QuadgenError:
    return QuadgenError(f"{path} is damaged ({error}). Copy the model again.")


def invalid(source: object, error: ValidationError) -> QuadgenError:
    """Report everything that is wrong with a settings file at once."""
    problems = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        cause = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"  {place + ': ' if place else ''}{cause.removeprefix('Value error, ')}")
    return QuadgenError("\n".join([f"{source} is not valid:", *problems]))
