"""Finding a user's own class or object by its name, `module:Class` or `file.py:Class`."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from shopfloor.errors import UsageError

# Classes that were handed over directly. One that a function or a notebook defines cannot be imported by name.
_HANDED_OVER: dict[str, type] = {}


def name_of(given: type) -> str:
    """A name under which `find_object` gives this class."""
    name = f"{given.__module__}:{given.__qualname__}"
    _HANDED_OVER[name] = given
    return name


def find_object(what: str, name: str) -> Any:
    if name in _HANDED_OVER:
        return _HANDED_OVER[name]
    module, _, attribute = name.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
    # An installed command, unlike `python -m`, does not look in the current folder.
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise UsageError(
            f"The {what} {name} cannot be loaded ({error!r}). Name it as module:Class or file.py:Class, with the "
            "module installed or in the current folder."
        ) from error
