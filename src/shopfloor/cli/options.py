"""Flags that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from shopfloor.core.settings import Setting, flag_of
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import UsageError

Command = TypeVar("Command", bound=Callable[..., Any])

_DROP_IN_VARIABLES = {"protocol": "SHOPFLOOR_PROTOCOL", "reward": "SHOPFLOOR_REWARD"}

PATH = click.Path(path_type=Path)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
copy_of_pack_flag = click.option(
    "--profile", help="The run's pack, which progress needs. Default: any local pack with the same content."
)
close_open_flag = click.option(
    "--close-open", is_flag=True, help="First end the log's open episodes, and score their current state."
)


class CommandWithTopics(click.Command):
    """A command whose help lists its flags by topic.

    `topics` maps each heading to the names of its flags' parameters. The remaining flags come last.
    """

    def __init__(self, *arguments: Any, topics: Mapping[str, Sequence[str]], **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.topics = topics

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {each.name: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        for heading, names in self.topics.items():
            with formatter.section(heading):
                formatter.write_dl([rows.pop(name) for name in names])
        with formatter.section("Options"):
            formatter.write_dl(list(rows.values()))


def flags(settings: Mapping[str, Setting]) -> Callable[[Command], Command]:
    """A flag for each setting. The command gets them as keywords, with None for one that was not given."""

    def decorate(command: Command) -> Command:
        for name, setting in reversed(list(settings.items())):
            form: dict[str, Any] = {"is_flag": True} if setting.kind is bool else {"type": setting.kind}
            if name in _DROP_IN_VARIABLES:
                form["callback"] = partial(_refuse_variable_alone, name)
            command = click.option(flag_of(name), help=setting.help, default=None, **form)(command)
        return command

    return decorate


def _refuse_variable_alone(name: str, ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """A shell that was set up for a fork's training must not seem to choose a command's tasks or reward."""
    variable = _DROP_IN_VARIABLES[name]
    if value is None and (chosen := os.environ.get(variable, "").strip()):
        raise UsageError(
            f"{variable} is set, but only the drop-in reads it. Unset the variable. If you meant it for this command "
            f"too, you can add {flag_of(name)} {chosen} instead."
        )
    return value


def shop_flags(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """The settings of `ShopSpec`. A command that is about one suite leaves out those that the suite does not take."""
    return flags({name: setting for name, setting in SHOP_SETTINGS.items() if name not in without})
