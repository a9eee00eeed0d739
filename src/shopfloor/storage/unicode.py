"""Text that UTF-8 can carry. WebShop's product text and a model's reply may hold a lone surrogate, which it cannot."""

from __future__ import annotations

from typing import Any, TypeVar

Value = TypeVar("Value")


def well_formed(value: Value) -> Value:
    """A text, or a JSON value, with a question mark in place of each lone surrogate."""
    result: Any = value
    if isinstance(value, str) and not value.isascii():
        result = value.encode(errors="replace").decode()
    elif isinstance(value, dict):
        result = {well_formed(key): well_formed(each) for key, each in value.items()}
    elif isinstance(value, list | tuple):
        result = [well_formed(each) for each in value]
    return result  # type: ignore[no-any-return]
