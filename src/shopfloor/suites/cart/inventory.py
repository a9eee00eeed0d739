"""A pack as the cart suite sells it: each product at one price, in whole cents."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import partial

from shopfloor.data.goals import Prices
from shopfloor.data.pack import Pack
from shopfloor.storage.caches import Memo
from shopfloor.suites.cart.buttons import option_labels, typeable
from shopfloor.suites.cart.sampler import Offer
from shopfloor.suites.classic.finder import find_products
from shopfloor.suites.classic.pages import RESULTS_PER_PAGE

_LONGEST_TITLE = 300
_MOST_GROUPS = 4
_CACHED = 2048


class Inventory:
    def __init__(self, pack: Pack, seed: int) -> None:
        self._pack = pack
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

    def _make_offer(self, asin: str) -> Offer:
        product = self._pack.product(asin)
        groups: dict[str, list[str]] = {}
        for group, value in option_labels(product).values():
            groups.setdefault(group, []).append(value)
        return Offer(asin, product.title, self.cents_at(self._pack.position(asin)), groups)

    def _check_name(self, asin: str) -> bool:
        offer = self._offers[asin]
        if len(offer.title) > _LONGEST_TITLE or len(offer.groups) > _MOST_GROUPS or typeable(asin) != asin:
            return False
        found, position = self.neighbours(offer), self._pack.position(asin)
        query = title_query(offer.title)
        namesakes = [each for each in found if title_query(self._pack.listing_at(each)[0]) == query]
        return namesakes == [position] and position in found[:RESULTS_PER_PAGE]


def title_query(title: str) -> str:
    """The search for a title. A leading `<` would ask for a special listing."""
    return " ".join(typeable(title).lower().split()).lstrip("<")
