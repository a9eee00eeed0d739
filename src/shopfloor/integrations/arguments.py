"""The arguments that envs share: the keywords of a constructor, and the seed and the options of a reset."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.errors import UsageError

if TYPE_CHECKING:
    from numpy.random import Generator


def read_options(options: object, *allowed: str) -> Mapping[str, Any]:
    """The `options` of a reset."""
    if not isinstance(options, Mapping | None):
        raise UsageError(f"options is a dict, such as {{'task_index': 0}}, not {options!r}.")
    refuse_unknown("option", options or (), allowed)
    return options or {}


def argument_names(*functions: Callable[..., Any]) -> list[str]:
    """The names that these functions take by keyword."""
    parameters = (each for function in functions for each in inspect.signature(function).parameters.values())
    return list(dict.fromkeys(each.name for each in parameters if each.kind != each.VAR_KEYWORD))


def read_seed(seed: object) -> int | None:
    """The `seed` of a reset."""
    return None if seed is None else require_count("A seed", seed, least=0)


def draw_task(tasks: Sequence[int], generator: Generator) -> int:
    """The task of a reset that names none. Each is as likely as another."""
    return tasks[int(generator.integers(len(tasks)))]
