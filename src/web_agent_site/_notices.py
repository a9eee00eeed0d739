"""Warnings of what the drop-in does differently, above all of a caller's changes that can have no effect here."""

from __future__ import annotations

import os
import sys
import warnings
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

# The paths that callers wrote on `utils` or `engine.engine`, where the original keeps a copy of each.
written_paths: dict[str, Any] = dict.fromkeys(("DEFAULT_FILE_PATH", "DEFAULT_ATTR_PATH", "HUMAN_ATTR_PATH"), "")


@cache
def notice(text: str) -> None:
    """Warn with this text, once in a process."""
    # With no source line to quote, the warning takes one line.
    warnings.warn_explicit(text, UserWarning, "shopfloor", 0)


def note_replaced(name: str) -> None:
    """Warn that a caller has replaced something that nothing here looks up."""
    if "search_engine" in name:
        notice("A replaced search engine is not used: searches keep the ranking of WebShop's own Lucene index.")
    else:
        notice(f"Setting {name} has no effect: pages, searches and rewards come from shopfloor and its pack.")


def note_hidden_shops(package: str) -> None:
    """Warn of each other package of this name on the path. Forks append their own, which may have been changed."""
    for entry in sys.path:
        other = Path(str(entry), package).absolute()
        # A folder that git has removed leaves its compiled files behind.
        has_source = os.path.isdir(other) and any(other.rglob("*.py"))  # noqa: PTH112 (Path's raises if unreadable)
        if has_source and not other.with_name("shopfloor").joinpath("__init__.py").is_file():
            # Python prefers a package with that file, wherever it lies on the path.
            first_step = "" if other.joinpath("__init__.py").is_file() else "give it an __init__.py and "
            notice(
                f"shopfloor's {package} is used, not the one in {other}, so changes made there have no effect. To "
                f"use that one, {first_step}put {other.parent} first in PYTHONPATH. To keep shopfloor's, remove or "
                f"rename {other}."
            )


class ReportedAttribute:
    """An attribute that only reports a fact. A later write is kept for the caller to read, with a notice."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    # Without a `__get__`, reads go straight to the instance's dict.
    def __set__(self, instance: object, value: object) -> None:
        if vars(instance).get(self._name, value) is not value:
            note_replaced(f"server.{self._name}")
        vars(instance)[self._name] = value


class _WatchedModule(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        if name in written_paths:
            written_paths[name] = value
        # Only callers read DEBUG_PROD_SIZE.
        elif not name.startswith("_") and name != "DEBUG_PROD_SIZE" and value is not vars(self).get(name):
            note_replaced(name)
        super().__setattr__(name, value)


def watch_module(name: str) -> None:
    """Warn when this module's functions or constants are replaced, as forks do to change the original."""
    sys.modules[name].__class__ = _WatchedModule
