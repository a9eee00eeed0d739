"""A product, as the shop shows and scores it."""

from __future__ import annotations

from typing import NamedTuple


class Product(NamedTuple):
    asin: str
    title: str
    # One price, or the two ends of a range.
    prices: tuple[float, ...]
    description: str
    bullets: tuple[str, ...]
    category: str
    query: str
    category_path: str
    attributes: tuple[str, ...]
    # Each group's name and its values, in file order.
    options: tuple[tuple[str, tuple[str, ...]], ...]
    image: str
    # Each option value that has a picture of its own, and its address.
    option_images: tuple[tuple[str, str], ...]
    # The groups as the file names them, null ones included: clients of the original count these.
    listed_groups: tuple[str, ...]

    @property
    def price_label(self) -> str:
        return price_label(self.prices)

    def document(self) -> str:
        """The text that search indexes."""
        option_text = ", and ".join(f"{name}: {', '.join(values)}" for name, values in self.options)
        return " ".join([self.title, self.description, *self.bullets[:1], option_text]).lower()


def price_label(prices: tuple[float, ...] | list[float]) -> str:
    return " to ".join([f"${price}" for price in prices])


class Request(NamedTuple):
    """What a goal asks for, before its price cap is drawn. A synthetic request's options are its product's."""

    text: str
    attributes: tuple[str, ...]
    options: tuple[str, ...] = ()
