"""The cart suite's buttons, and the names under which option values can be clicked beside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from shopfloor.data.product import Product
from shopfloor.suites.classic.state import SUB_PAGES

BACK, PREVIOUS = "Back to Search", "< Prev"
OPEN_CART, OPEN_ORDERS = "Cart", "Orders"
ADD, PLACE_ORDER = "Add to Cart", "Place Order"
END = ("Finish", "Cannot Be Done")
# These are followed by a number.
QUANTITY, INCREASE, DECREASE, REMOVE, CANCEL = "Qty", "Increase Item", "Decrease Item", "Remove Item", "Cancel Order"
QUANTITIES = range(1, 6)

_TAKEN = {name.lower() for name in (BACK, PREVIOUS, OPEN_CART, OPEN_ORDERS, ADD, *END, *SUB_PAGES)}
_TAKEN.update(f"{QUANTITY.lower()} {count}" for count in QUANTITIES)
# An action cannot hold these.
_TYPEABLE = str.maketrans("[]\n\r", "()  ")


def option_labels(product: Product) -> Mapping[str, tuple[str, str]]:
    """By the name to click, each group and value. A value that is also a button or another group's gets its group."""
    return _labels(product.options)


@lru_cache(maxsize=1024)
def _labels(options: tuple[tuple[str, tuple[str, ...]], ...]) -> Mapping[str, tuple[str, str]]:
    pairs = dict.fromkeys((group, value) for group, values in options for value in values if value.strip())
    uses = Counter(typeable(value) for _, value in pairs)
    labels = {}
    for group, value in pairs:
        label = typeable(value)
        labels[typeable(f"{group}: {label}") if label in _TAKEN or uses[label] > 1 else label] = group, value
    return labels


def typeable(text: str) -> str:
    return text.translate(_TYPEABLE).strip()
