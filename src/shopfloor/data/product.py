"""A product, as the shop shows and scores it."""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.data.money import DOLLARS, money
from shopfloor.data.variants import Variant

# The names of the facts that every export's reader spells alike.
CATEGORY, BRAND, TAGS, FEATURES = "category", "brand", "tags", "features"
# An action cannot hold these.
_TYPEABLE = str.maketrans("[]\n\r", "()  ")


class Product(NamedTuple):
    """One record of a catalogue. The order of the fields is part of a pack's digest."""

    asin: str
    title: str
    # One price, or the two ends of a range.
    prices: tuple[float, ...]
    description: str
    bullets: tuple[str, ...]
    category: str
    query: str
    category_path: str
    # Those of an export's product are its facts, each as `name: value`.
    attributes: tuple[str, ...]
    # Each group's name and its values, in file order.
    options: tuple[tuple[str, tuple[str, ...]], ...]
    image: str
    # Each option value that has a picture of its own, and its address.
    option_images: tuple[tuple[str, str], ...]
    # The groups as the file names them, null ones included: clients of the original count these.
    listed_groups: tuple[str, ...]
    # An export's product has at least one. WebShop's have none: they sell every combination at one price.
    variants: tuple[Variant, ...] = ()
    currency: str = DOLLARS

    @property
    def price_label(self) -> str:
        """The price, or the range, as a page prints it."""
        if self.variants:
            return " to ".join(money(round(price * 100), self.currency) for price in self.prices)
        return price_label(self.prices)

    @property
    def facts(self) -> list[tuple[str, str]]:
        """What an export states of the product, such as `("material", "Linen")`."""
        return [attribute.partition(": ")[::2] for attribute in self.attributes] if self.variants else []

    def document(self) -> str:
        """The text that search indexes. WebShop leaves out the id, and every feature but the first."""
        option_text = ", and ".join(f"{name}: {', '.join(values)}" for name, values in self.options)
        features = (*self.bullets, self.asin) if self.variants else self.bullets[:1]
        return " ".join([self.title, self.description, *features, option_text]).lower()


def price_label(prices: tuple[float, ...] | list[float]) -> str:
    """A price or a range as the original prints it: `$5.0`, not `$5.00`."""
    return " to ".join([f"${price}" for price in prices])


def typeable(text: str) -> str:
    """The text with round brackets and spaces in place of what an action cannot hold."""
    return text.translate(_TYPEABLE).strip()


def without_slashes(text: str) -> str:
    """The text with a bar for each slash, as WebShop spells an option."""
    return text.replace("/", " | ")


class Request(NamedTuple):
    """What a goal asks for, before its price cap is drawn. A synthetic request's options are its product's."""

    text: str
    attributes: tuple[str, ...]
    options: tuple[str, ...] = ()


class Entry(NamedTuple):
    """All that a pack stores about one product."""

    record_number: int
    product: Product
    synthetic: Request | None = None
    human: tuple[Request, ...] = ()
