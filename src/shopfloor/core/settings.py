"""Settings that are declared once, as annotated fields, and then serve as keywords and as flags."""

from __future__ import annotations

import operator
import os
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, get_args, get_type_hints

from shopfloor.errors import UsageError

_KIND_NAMES = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}


class Setting(NamedTuple):
    """Marks a field as a setting: `seed: Annotated[int, Setting("Freezes the prices.")]`."""

    help: str
    least: float | None = None
    most: float | None = None
    # Filled in from the field's type by `settings_of`.
    kind: type = str

    def check(self, name: str, value: Any) -> Any:
        """The value as a plain Python value, if it has the right type and is in range."""
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif self.kind in (int, float) and is_whole_number(value):
            value = self.kind(operator.index(value))
        elif self.kind is float and isinstance(value, Real) and not isinstance(value, bool):
            value = float(value)
        elif self.kind is bool and value in (0, 1):
            value = bool(value)
        if not isinstance(value, self.kind) or (isinstance(value, bool) and self.kind is not bool):
            raise UsageError(f"{name} is {_KIND_NAMES[self.kind]}, not {value!r}.")
        if self.least is not None and not self.least <= value <= self.most:  # type: ignore[operator]
            raise UsageError(f"{flag_of(name)} must be from {self.least} to {self.most:,}, not {value}.")
        return value


def settings_of(owner: type) -> dict[str, Setting]:
    """The settings that a class declares, by name. A file or a list is given as text: its path."""
    settings = {}
    for name, hint in get_type_hints(owner, include_extras=True).items():
        declared, *marks = get_args(hint) or (hint,)
        if marks and isinstance(marks[-1], Setting):
            kind = (get_args(declared) or (declared,))[0]
            settings[name] = marks[-1]._replace(kind=kind if kind in _KIND_NAMES else str)
    return settings


def check_settings(given: Mapping[str, Any], settings: Mapping[str, Setting]) -> dict[str, Any]:
    """The given settings, checked. A value of None is left out, so that the default holds."""
    refuse_unknown("argument", given, settings)
    return {name: settings[name].check(name, value) for name, value in given.items() if value is not None}


def flag_of(name: str) -> str:
    """A setting's flag: `--max-turns` for `max_turns`."""
    return f"--{name.replace('_', '-')}"


def refuse_unknown(what: str, given: Iterable[str], allowed: Collection[str]) -> None:
    """Refuse each given name that is not allowed, and list those that are."""
    if unknown := [repr(name) for name in given if name not in allowed]:
        raise UsageError(f"Unknown {what} {', '.join(unknown)}. Use any of: {', '.join(allowed)}.")


def is_whole_number(value: object) -> bool:
    """NumPy's integers count, but not its arrays, and not a bool."""
    return hasattr(value, "__index__") and not isinstance(value, bool) and not getattr(value, "ndim", 0)


def require_count(name: str, value: Any, least: int = 1) -> int:
    """The value as a plain integer, if it is a whole number from `least`."""
    if not is_whole_number(value) or value < least:
        raise UsageError(f"{name} is a whole number from {least}, not {value!r}.")
    return operator.index(value)
