"""Acting on a library once somebody imports it, so that those who never do are spared its start-up time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


def when_imported(name: str, callback: Callback) -> None:
    """Call `callback` with the module: now if it is loaded, and else right after it loads."""
    if module := sys.modules.get(name):
        callback(module)
    else:
        sys.meta_path.insert(0, _WatchingFinder(name, callback))


class _WatchingFinder:
    """A finder that wraps the loader of one module.

    It stays on `sys.meta_path`: to take it off could make an import in another thread skip a finder.
    """

    def __init__(self, name: str, callback: Callback) -> None:
        self._name = name
        self._callback = callback

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _ReportingLoader(spec.loader, self._callback)  # type: ignore[assignment]
                return spec
        return None


class _ReportingLoader:
    """A loader that calls back once its module has run."""

    def __init__(self, loader: Any, callback: Callback) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)
