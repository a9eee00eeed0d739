"""A pack as one shop sells and shows it: prices, offers, search results and the blocks of their pages."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.nodes import Block
from shopfloor.data.money import DOLLARS, money
from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.data.product import Product
from shopfloor.data.rows import label
from shopfloor.storage.caches import Memo
from shopfloor.storefront import pages
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.search import find_products
from shopfloor.storefront.state import State

_CACHED_SEARCHES = 1024
_CACHED_LISTINGS = 2048
_CACHED_OFFERS = 2048


class Catalogue:
    """The products of one pack under one seed, with their caches.

    `buttons` are the lower-case names on the shop's item page, which no option may take. With `as_in_webshop`,
    the listings and the offers are the original's, with its price ranges and its clashing names.
    """

    def __init__(
        self, pack: Pack, seed: int, prices: Prices, buttons: Collection[str], *, as_in_webshop: bool = False
    ) -> None:
        self.pack = pack
        self.seed = seed
        self.prices = prices
        self.as_in_webshop = as_in_webshop
        # Only an export has variants, stock and a currency of its own.
        self.is_export = bool(pack.info.export)
        self.currency = pack.info.export["currency"] if pack.info.export else DOLLARS
        # By lower-case query, the positions of the products that it lists.
        self.results = Memo(partial(find_products, pack, seed), _CACHED_SEARCHES)
        self._buttons = buttons
        self._listings = Memo(self._make_listing, _CACHED_LISTINGS)
        self._offers = Memo(self._make_offer, _CACHED_OFFERS)

    def search(self, query: str) -> list[Product]:
        """The products that `search[query]` lists, over all its pages."""
        return [self.pack.product_at(position) for position in self.results[query.lower()]]

    def price(self, asin: str) -> float:
        """What a product costs. Of one with variants, this is the lowest price."""
        if self.is_export:
            return self.pack.product(asin).prices[0]
        return self.prices.at(self.pack.position(asin))

    def offer(self, asin: str) -> Offer:
        """The offer of a product."""
        return self._offers[asin]

    def offer_at(self, position: int) -> Offer:
        """The offer of the product at a position of the pack."""
        return self._offers[self.pack.asin_at(position)]

    def categories_of(self, positions: NDArray[np.int32]) -> dict[str, NDArray[np.int32]]:
        """The categories of these products, each with the positions of all its products. It reads one of each."""
        is_left = np.zeros(len(self.pack), bool)
        is_left[positions] = True
        categories = {}
        for position in np.flatnonzero(is_left).tolist():
            if is_left[position]:
                category = self.pack.product_at(position).category
                categories[category] = self.pack.labels.holding(label("category", category))
                is_left[categories[category]] = False
        return categories

    def result_blocks(self, state: State) -> list[Block]:
        """The pager and the listings of a state's page of results."""
        found = self.results[state.query]
        listings = map(self._listings.__getitem__, pages.on_page(found, state.page_number))
        return [pages.pager_block(state.page_number, len(found)), *listings]

    def _make_listing(self, position: int) -> Block:
        asin = self.pack.asin_at(position)
        if self.as_in_webshop:
            return pages.listing_block(asin, *self.pack.listing_at(position))
        if self.is_export:
            product = self.pack.product(asin)
            is_sold_out = not any(variant.in_stock for variant in product.variants)
            return pages.offer_listing_block(asin, product.title, product.price_label, is_sold_out=is_sold_out)
        # The offer would give the same, at the cost of reading the whole product.
        title, _ = self.pack.listing_at(position)
        return pages.offer_listing_block(asin, title, money(self._cents_at(position)))

    def _make_offer(self, asin: str) -> Offer:
        product = self.pack.product(asin)
        cents = self._cents_at(self.pack.position(asin))
        if self.as_in_webshop:
            return Offer.as_in_webshop(product, cents)
        return Offer.of(product, cents, self._buttons)

    def _cents_at(self, position: int) -> int:
        return round(self.prices.at(position) * 100)
