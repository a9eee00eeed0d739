"""The names under which option values can be clicked, so that each names one value and no button."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from shopfloor.data.product import typeable


@lru_cache(maxsize=1024)
def label_options(
    options: tuple[tuple[str, tuple[str, ...]], ...], buttons: frozenset[str]
) -> Mapping[str, tuple[str, str]]:
    """By the name to click, each group and value. A value that is also a button or another group's gets its group."""
    pairs = dict.fromkeys((group, value) for group, values in options for value in values if value.strip())
    uses = Counter(typeable(value) for _, value in pairs)
    labels = {}
    for group, value in pairs:
        label = typeable(value)
        labels[typeable(f"{group}: {label}") if label in buttons or uses[label] > 1 else label] = group, value
    return labels


_SLASH = re.compile(r"[/|／⁄∕]")


def listed_value(wanted: str, listed: Iterable[str]) -> str | None:
    """The one listed value that `wanted` means. The closest spelling wins, so two listed values never count as one."""
    values = list(listed)
    for spelling in (wanted, wanted.strip().replace("/", " | ").lower()):
        if spelling in values:
            return spelling
    return next((value for value in values if plain_spelling(value) == plain_spelling(wanted)), None)


@lru_cache(maxsize=4096)
def plain_spelling(value: str) -> str:
    """An option value without what does not matter: case, repeated spaces and the spelling of a slash."""
    return " ".join(_SLASH.sub(" / ", value.casefold()).split())
