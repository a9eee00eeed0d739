"""The `shopfloor` command. Each subcommand has one file, which is imported only when it runs."""

from __future__ import annotations

import importlib
import io
import re
import sys
import warnings
from itertools import zip_longest

import click

from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.storage.redaction import redacted, without_known_secrets
from shopfloor.version import __version__

__all__ = ["main"]

_COMMANDS = (
    "audit",
    "compare",
    "data",
    "dataset",
    "export",
    "import-logs",
    "mcp",
    "paper-table",
    "play",
    "report",
    "rescore",
    "run",
    "serve",
    "train",
)
_INTERRUPTED = 130
# With these, an empty value asks for none.
_MAY_BE_EMPTY = ("--system-prompt", "--currency")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _refuse_empty_values(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except click.UsageError as error:
            # It may quote a word that was meant for --command.
            message = error.format_message()
            if redacted(message) != message:
                raise click.UsageError(redacted(message), error.ctx) from None
            raise


def _refuse_empty_values(words: list[str]) -> None:
    """An empty value mostly comes from an unset variable of the shell, and must not stand for the default."""
    for word, following in zip_longest(words, words[1:]):
        flag, equals, value = word.partition("=")
        is_empty = not value if equals else following == ""
        if is_empty and re.fullmatch(r"--[a-z-]+", flag) and flag not in _MAY_BE_EMPTY:
            raise UsageError(f"{flag} is empty. Give it a value, or leave the flag out.")


@click.group(cls=_Commands, context_settings={"max_content_width": 120})
@click.version_option(__version__, message="shopfloor %(version)s", help="Print the version.")
def _shopfloor() -> None:
    """WebShop, rebuilt: evaluate and train shopping agents."""


def _format_warning(message: Warning | str, category: type[Warning], *place: object, **more: object) -> str:
    """A warning without the line of source that raised it."""
    return without_known_secrets(f"Warning: {message}\n")


def main() -> None:
    """Run the command, and print an error that a user can act on without a traceback."""
    # Product text may hold a lone surrogate, or a character that the terminal's encoding lacks.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    warnings.formatwarning = _format_warning
    try:
        _shopfloor(prog_name="shopfloor")
    except ShopfloorError as error:
        print(redacted(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        print(redacted(f"Error: {error}. Check the path, its rights and the free disk."), file=sys.stderr)
        sys.exit(1)
