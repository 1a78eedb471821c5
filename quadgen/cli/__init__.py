"""The `quadgen` command. Each module here is one subcommand, which it names `command`."""

import io
import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from quadgen.errors import QuadgenError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `quadgen ... | head` expects
        except QuadgenError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(message) from error


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="quadgen")
def main() -> None:
    """Turn reviews into (aspect, category, opinion, sentiment) quads."""
    # Redirected output on Windows would be cp1252.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("quadgen")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
