"""Errors that a user can act on. Each message names the cause and the remedy, and the commands print only that."""

from __future__ import annotations

import importlib
from collections.abc import Collection
from types import ModuleType


class ShopfloorError(Exception):
    """The base of every error that shopfloor raises on purpose."""


class UsageError(ShopfloorError, ValueError):
    """An argument that is not allowed."""


class TaskIndexError(UsageError, IndexError):
    """A task that the shop does not have."""


class EmptySplitError(UsageError):
    """A split that the shop, or its protocol, does not have."""


class DataError(ShopfloorError):
    """An input file or a download that cannot be used."""


class PackError(ShopfloorError):
    """A pack that is missing, damaged or too new."""


class MissingExtraError(ShopfloorError, ImportError):
    """An optional dependency that is not installed."""


class ShopfloorWarning(UserWarning):
    """Something that a user must know, though the work can go on."""


def require_choice(what: str, value: object, allowed: Collection[str]) -> str:
    """Return `value` if it is one of `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        raise UsageError(f"Unknown {what} {value!r}. Use one of: {', '.join(allowed)}.")
    return value


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which cannot be imported ({error}). In shopfloor's clone, run: "
            f'pip install ".[{extra}]"'
        ) from error
