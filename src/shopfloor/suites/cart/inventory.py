"""A pack as the cart suite sells it: each product or variant at one price, in whole cents, and within its stock."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

from shopfloor.data.money import DOLLARS
from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.data.product import typeable
from shopfloor.data.variants import Variant, find_variant, suits_tasks
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.search import find_products
from shopfloor.suites.cart.account import PLACED, Account, Line
from shopfloor.suites.cart.buttons import option_labels
from shopfloor.suites.cart.task import Expected

_LONGEST_TITLE = 300
_MOST_GROUPS = 4
_CACHED = 2048


class Inventory:
    def __init__(self, pack: Pack, seed: int) -> None:
        self._pack = pack
        self.currency = pack.info.export["currency"] if pack.info.export else DOLLARS
        self._prices = Prices(pack, random.Random(seed))
        self._offers = Memo(self._make_offer, _CACHED)
        self._nameable = Memo(self._check_name, _CACHED)
        self.results = Memo(partial(find_products, pack, seed), _CACHED)

    def __len__(self) -> int:
        return len(self._pack)

    def cents_at(self, position: int) -> int:
        return round(self._prices.at(position) * 100)

    def offer(self, asin: str) -> Offer:
        return self._offers[asin]

    def offer_at(self, position: int) -> Offer:
        return self._offers[self._pack.asin_at(position)]

    def is_nameable(self, offer: Offer) -> bool:
        return self._nameable[offer.asin]

    def neighbours(self, offer: Offer) -> Sequence[int]:
        return self.results[title_query(offer.title)]

    def shortage(self, account: Account) -> str:
        """What the shop says if the cart and the placed orders together hold more than it has. Else nothing."""
        if not self._pack.info.export:
            return ""
        return self._shortage(chain(account.cart, *(order.lines for order in account.orders if order.status == PLACED)))

    def can_supply(self, start: Account, expected: Expected) -> bool:
        """Whether all that the expected account holds is sold, and in stock at once."""
        if not self._pack.info.export:
            return True
        lines = [
            line for o in start.orders if o.status == PLACED and o.number not in expected.cancelled for line in o.lines
        ]
        for want in chain(expected.final_cart(start), *expected.orders):
            if (line := self._offers[want.asin].cheapest(want.options, want.quantity)) is None:
                return False
            lines.append(line)
        return not self._shortage(lines)

    def _shortage(self, lines: Iterable[Line]) -> str:
        held: Counter[tuple[str, Variant]] = Counter()
        for line in lines:
            variant = find_variant(self._offers[line.asin].variants, dict(line.options))
            if variant and variant.stock is not None:
                held[line.asin, variant] += line.quantity
                if held[line.asin, variant] > variant.stock:
                    return f"The shop has only {variant.stock} of this, counting those in your cart and your orders."
        return ""

    def _make_offer(self, asin: str) -> Offer:
        product = self._pack.product(asin)
        groups: dict[str, list[str]] = {}
        for group, value in option_labels(product).values():
            groups.setdefault(group, []).append(value)
        if not product.variants:
            return Offer(asin, product.title, self.cents_at(self._pack.position(asin)), groups)
        # A shop may have several products of one title. Its search knows their ids too.
        title = product.title if self._is_found_alone(asin, product.title) else f"{product.title}, item {asin}"
        return Offer(asin, title, max(variant.cents for variant in product.variants), groups, product.variants)

    def _check_name(self, asin: str) -> bool:
        offer = self._offers[asin]
        if offer.variants:
            is_found = self._pack.position(asin) in self.neighbours(offer)[:RESULTS_PER_PAGE]
            return is_found and suits_tasks(offer.options, offer.variants)
        if len(offer.title) > _LONGEST_TITLE or len(offer.groups) > _MOST_GROUPS or typeable(asin) != asin:
            return False
        return self._is_found_alone(asin, offer.title)

    def _is_found_alone(self, asin: str, title: str) -> bool:
        query, position = title_query(title), self._pack.position(asin)
        found = self.results[query]
        namesakes = [each for each in found if title_query(self._pack.listing_at(each)[0]) == query]
        return namesakes == [position] and position in found[:RESULTS_PER_PAGE]


def title_query(title: str) -> str:
    """The search for a title. A leading `<` would ask for a special listing."""
    return " ".join(typeable(title).lower().split()).lstrip("<")
