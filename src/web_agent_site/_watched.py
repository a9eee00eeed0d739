"""Dicts and lists that report a write. Goals and products are made on demand, so an edit would otherwise be lost."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar


class _Watched:
    """A copy or a pickle of one is a plain dict or list."""

    on_write: Callable[[], None] | None = None


class WatchedDict(_Watched, dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


class _WatchedList(_Watched, list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


Container = TypeVar("Container", WatchedDict, _WatchedList)
_WATCHED_TYPES: dict[type, Any] = {dict: WatchedDict, list: _WatchedList}


def watch(container: Container, on_write: Callable[[], None]) -> Container:
    """Have a watched dict or list, and all that lie inside it, call `on_write` after each write."""
    container.on_write = on_write
    plain: Any = super(_Watched, container)
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if type(value) in _WATCHED_TYPES:
            plain.__setitem__(key, watch(_WATCHED_TYPES[type(value)](value), on_write))
    return container


def _reporting(method: Callable[..., Any]) -> Callable[..., Any]:
    def write(self: _Watched, /, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        if self.on_write:
            self.on_write()
        return result

    return write


_WRITES = ("__setitem__", "__delitem__", "clear", "pop")
for _name in (*_WRITES, "__ior__", "popitem", "setdefault", "update"):
    setattr(WatchedDict, _name, _reporting(getattr(dict, _name)))
for _name in (*_WRITES, "__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort"):
    setattr(_WatchedList, _name, _reporting(getattr(list, _name)))
