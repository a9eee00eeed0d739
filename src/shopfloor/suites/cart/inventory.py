"""A pack as the cart suite sells it: each product or variant at one price, in whole cents, and within its stock."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.data.product import typeable
from shopfloor.data.variants import Variant, find_variant, suits_tasks
from shopfloor.storage.caches import Memo
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.suites.cart.account import PLACED, Account, Line
from shopfloor.suites.cart.buttons import ON_ITEM_PAGE
from shopfloor.suites.cart.tasks import Expected

_LONGEST_TITLE = 300
_MOST_GROUPS = 4
_CACHED = 2048


class Inventory(Catalogue):
    """A catalogue that also keeps an account within the stock, and knows which products a task can name."""

    def __init__(self, pack: Pack, seed: int) -> None:
        super().__init__(pack, seed, Prices(pack, random.Random(seed)), ON_ITEM_PAGE)
        self._nameable = Memo(self._check_name, _CACHED)

    def is_nameable(self, offer: Offer) -> bool:
        """Whether its title alone tells a shopper which product is meant, and finds it."""
        return self._nameable[offer.asin]

    def neighbours(self, offer: Offer) -> Sequence[int]:
        """The positions of the products that a search for its title lists."""
        return self.results[title_query(offer.title)]

    def shortage(self, account: Account) -> str:
        """What the shop says if the cart and the placed orders together hold more than it has. Else nothing."""
        if not self.is_export:
            return ""
        return self._shortage(chain(account.cart, *(order.lines for order in account.orders if order.status == PLACED)))

    def can_supply(self, start: Account, expected: Expected) -> bool:
        """Whether all that the expected account holds is sold, and in stock at once."""
        if not self.is_export:
            return True
        kept = [order for order in start.orders if order.status == PLACED and order.number not in expected.cancelled]
        lines = [line for order in kept for line in order.lines]
        for want in chain(expected.final_cart(start), *expected.orders):
            if (line := Line.cheapest(self.offer(want.asin), want.options, want.quantity)) is None:
                return False
            lines.append(line)
        return not self._shortage(lines)

    def _shortage(self, lines: Iterable[Line]) -> str:
        held: Counter[tuple[str, Variant]] = Counter()
        for line in lines:
            variant = find_variant(self.offer(line.asin).variants, dict(line.options))
            if variant and variant.stock is not None:
                held[line.asin, variant] += line.quantity
                if held[line.asin, variant] > variant.stock:
                    return f"The shop has only {variant.stock} of this, counting those in your cart and your orders."
        return ""

    def _make_offer(self, asin: str) -> Offer:
        offer = super()._make_offer(asin)
        # A shop may have several products of one title. Its search knows their ids too.
        if self.is_export and not self._is_found_alone(asin, offer.title):
            return offer._replace(title=f"{offer.title}, item {asin}")
        return offer

    def _check_name(self, asin: str) -> bool:
        offer = self.offer(asin)
        if self.is_export:
            is_found = self.pack.position(asin) in self.neighbours(offer)[:RESULTS_PER_PAGE]
            return is_found and suits_tasks(list(offer.groups.items()), offer.variants)
        if len(offer.title) > _LONGEST_TITLE or len(offer.groups) > _MOST_GROUPS or typeable(asin) != asin:
            return False
        return self._is_found_alone(asin, offer.title)

    def _is_found_alone(self, asin: str, title: str) -> bool:
        query = title_query(title)
        position = self.pack.position(asin)
        found = self.results[query]
        namesakes = [each for each in found if title_query(self.pack.listing_at(each)[0]) == query]
        return namesakes == [position] and position in found[:RESULTS_PER_PAGE]


def title_query(title: str) -> str:
    """The search for a title. A leading `<` would ask for a special listing."""
    return " ".join(typeable(title).lower().split()).lstrip("<")
