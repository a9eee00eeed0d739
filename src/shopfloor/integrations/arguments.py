"""Checks of the arguments that several interfaces share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.errors import UsageError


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
