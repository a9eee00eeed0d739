"""The names under which option values can be clicked, so that each names one value and no button."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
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
