"""What a shop sells of a product: its variants, in cents, and the names under which their options are clicked."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from shopfloor.data.money import money
from shopfloor.data.product import Product, typeable, without_slashes
from shopfloor.data.variants import Variant, draw_purchase, find_variant, purchases

_SLASH = re.compile(r"[/|／⁄∕]")


class Offer(NamedTuple):
    """A product as one shop sells it. One of WebShop's has a single variant, which takes any options."""

    asin: str
    title: str
    # By the name to click, each group and value.
    labels: Mapping[str, tuple[str, str]]
    # The groups in which a buyer must choose, each with its values.
    groups: Mapping[str, Sequence[str]]
    variants: Sequence[Variant]
    currency: str
    # Whether the shop states its variants and their stock, as an export does.
    has_stock: bool

    @classmethod
    def of(cls, product: Product, cents: int, buttons: Collection[str]) -> Offer:
        """The offer on a page with these lower-case buttons. `cents` is the price of a product without variants."""
        labels = _distinct_labels(product, buttons)
        groups: dict[str, list[str]] = {}
        for group, value in labels.values():
            groups.setdefault(group, []).append(value)
        variants = product.variants or [Variant((), cents)]
        return cls(product.asin, product.title, labels, groups, variants, product.currency, bool(product.variants))

    @classmethod
    def as_in_webshop(cls, product: Product, cents: int) -> Offer:
        """The offer of the original: no choice is required, and a value that two groups list is the last one's."""
        labels = {value: (group, value) for group, values in product.options for value in values}
        return cls(product.asin, product.title, labels, {}, [Variant((), cents)], product.currency, has_stock=False)

    @property
    def cents(self) -> int:
        """The price of the dearest variant."""
        return max(variant.cents for variant in self.variants)

    def cents_of(self, chosen: Mapping[str, str]) -> int:
        """The price of the variant with these options; `cents` if there is none."""
        variant = find_variant(self.variants, chosen)
        return variant.cents if variant else self.cents

    def chosen(self, clicked: Iterable[tuple[str, str]]) -> dict[str, str]:
        """The options that pairs of a group and a clicked name stand for. A name that is made up is no choice."""
        pairs = [(group, self.labels[name]) for group, name in clicked if name in self.labels]
        return {group: value for group, (own_group, value) in pairs if own_group == group}

    def label_of(self, group: str, value: str) -> str:
        """The name to click for an option."""
        return next(label for label, option in self.labels.items() if option == (group, value))

    def purchases(self, asked: Mapping[str, str]) -> Iterator[tuple[dict[str, str], Variant]]:
        """The ways to buy with the asked options: a value in every group, and the variant in stock that they select."""
        return purchases(list(self.groups.items()), self.variants, asked)

    def cheapest(self, asked: Mapping[str, str], quantity: int) -> dict[str, str] | None:
        """The options of the cheapest purchase that has the asked ones, and this many in stock."""
        enough = [(chosen, variant) for chosen, variant in self.purchases(asked) if variant.has(quantity)]
        if not enough:
            return None
        chosen, _ = min(enough, key=lambda purchase: purchase[1].cents)
        return chosen

    def draw_options(self, rng: random.Random) -> dict[str, str]:
        """Random options that can be bought."""
        if self.has_stock:
            return draw_purchase(list(self.groups.items()), self.variants, rng)[0]
        return {group: rng.choice(values) for group, values in self.groups.items()}

    def refusal(self, chosen: Mapping[str, str]) -> str:
        """Why these options cannot be bought, in the shop's words. It is empty if they can."""
        if not any(variant.in_stock for variant in self.variants):
            return "This product is sold out."
        if lacking := [group for group, values in self.groups.items() if chosen.get(group) not in values]:
            return f"Please choose: {', '.join(lacking)}."
        variant = find_variant(self.variants, chosen)
        if variant is None:
            return "This combination is not offered."
        return "" if variant.in_stock else "This combination is sold out."

    def status(self, chosen: Mapping[str, str]) -> str:
        """What a page says of these options: the refusal, or else the stock."""
        if refusal := self.refusal(chosen):
            return refusal
        variant = find_variant(self.variants, chosen)
        return "In stock." if variant is None or variant.stock is None else f"{variant.stock} in stock."

    def price_label(self, chosen: Mapping[str, str]) -> str:
        """The chosen variant's price or, until it is chosen, the range of those that the choices leave."""
        cents = [variant.cents for variant in self._variants_left(chosen)]
        return " to ".join(money(each, self.currency) for each in sorted({min(cents), max(cents)}))

    def _variants_left(self, chosen: Mapping[str, str]) -> Sequence[Variant]:
        if len(self.variants) == 1:
            return self.variants
        is_complete = all(group in chosen for group in self.groups)
        if is_complete and (variant := find_variant(self.variants, chosen)):
            return [variant]
        return [each for _, each in self.purchases(chosen)] or self.variants


def _distinct_labels(product: Product, buttons: Collection[str]) -> dict[str, tuple[str, str]]:
    """A value that is also a button, or another group's, is clicked as `group: value`."""
    pairs = dict.fromkeys((group, value) for group, values in product.options for value in values if value.strip())
    uses = Counter(typeable(value) for _, value in pairs)
    labels = {}
    for group, value in pairs:
        label = typeable(value)
        if label in buttons or uses[label] > 1:
            label = typeable(f"{group}: {label}")
        labels[label] = group, value
    return labels


def listed_value(wanted: str, listed: Iterable[str]) -> str | None:
    """The one listed value that `wanted` means. The closest spelling wins, so two listed values never count as one."""
    values = list(listed)
    for spelling in (wanted, without_slashes(wanted.strip()).lower()):
        if spelling in values:
            return spelling
    return next((value for value in values if plain_spelling(value) == plain_spelling(wanted)), None)


@lru_cache(maxsize=4096)
def plain_spelling(value: str) -> str:
    """An option value without what does not matter: case, repeated spaces and the spelling of a slash."""
    return " ".join(_SLASH.sub(" / ", value.casefold()).split())
