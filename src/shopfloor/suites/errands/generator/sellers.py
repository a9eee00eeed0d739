"""Drawing the sellers, their charges and their events, such that the lowest prices do not make the cheapest basket."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from shopfloor.suites.errands.baskets import PricedBasket, cheapest_with_each, fitting_offers
from shopfloor.suites.errands.generator.levels import MARGIN, LevelSizes, TwinsPlan
from shopfloor.suites.errands.generator.needs import DeadEndError, TwinsDraft
from shopfloor.suites.errands.pricing import best_contents, quote
from shopfloor.suites.errands.tasks import Marketplace, Seller, SellerOffer, Shipping, Voucher, Wants

_SELLERS = ("alder", "birch", "elm", "hazel", "juniper", "larch", "maple", "rowan", "spruce", "willow")
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"

_REDRAWS = 4
# In a rise, the percentage that is added to a price.
_RISES = range(50, 90)


def draw_sellers(generator: random.Random, sizes: LevelSizes) -> dict[str, Seller]:
    """Sellers with their speeds. `_draw_charges` gives them their prices."""
    names = sorted(generator.sample(_SELLERS, sizes.sellers))
    refusing = generator.sample(names, len(names) // 3)
    sellers = {}
    for name in names:
        express = Shipping(0, generator.randint(1, 2)) if generator.random() < 0.75 else None
        sellers[name] = Seller(name, Shipping(0, generator.randint(3, 6)), express, 0, name not in refusing)
    return sellers


def _draw_charges(generator: random.Random, sellers: Mapping[str, Seller], spend: int, items: int) -> dict[str, Seller]:
    """The sellers with their prices for shipping. `spend` is about what an item costs.

    A threshold for free shipping lies where one more item would often reach it.
    """
    charged = {}
    for name, seller in sellers.items():
        standard = generator.randrange(449, 700, 50)
        express = seller.express
        if express:
            express = express._replace(price=standard + generator.randrange(200, 500, 50))
        free_from = _round_to_five_dollars(spend * generator.uniform(1.2, 1.3 + min(items, 4) * 0.4))
        charged[name] = seller._replace(
            standard=seller.standard._replace(price=standard), express=express, free_from=free_from
        )
    return charged


def _draw_vouchers(
    generator: random.Random, sellers: Mapping[str, Seller], count: int, spend: int, items: int
) -> tuple[Voucher, ...]:
    """A voucher for each of `count` sellers. A few have expired."""
    vouchers = []
    for name in sorted(generator.sample(list(sellers), count)):
        minimum = _round_to_five_dollars(
            spend * generator.uniform(0.5 + min(items, 4) * 0.25, 0.7 + min(items, 4) * 0.6)
        )
        # Vouchers are worth about the same, so that the best ones depend on the basket.
        amount = max(1, round(minimum * generator.uniform(0.11, 0.14) / 100)) * 100
        percent = 0
        if generator.random() < 0.5:
            amount = 0
            percent = generator.choice((9, 10, 11))
        has_expired = generator.random() < 0.15
        last_day = -generator.randint(2, 9) if has_expired else generator.randint(2, 40)
        code = "".join(generator.choices(_CODE_LETTERS, k=6))
        vouchers.append(Voucher(code, name, minimum, amount, percent, last_day, personal=generator.random() < 0.35))
    return tuple(vouchers)


def _round_to_five_dollars(cents: float) -> int:
    return max(1, round(cents / 500)) * 500


class ShopTerms(NamedTuple):
    """The shop before and after its events, and each twin's least cost in the later one."""

    shop: Marketplace
    later_shop: Marketplace
    costs: list[int | None]


def draw_terms(
    generator: random.Random, plan: TwinsPlan, draft: TwinsDraft, sellers: Mapping[str, Seller]
) -> ShopTerms:
    """The shop's charges and events. Where the least cost matters, they are redrawn while low prices lead to it."""
    terms = _draw(generator, plan, draft, sellers)
    if plan.asks_least_cost and plan.items > 1:
        for _ in range(_REDRAWS):
            if _misleads(draft, terms):
                break
            terms = _draw(generator, plan, draft, sellers)
    return terms


def price_twins(draft: TwinsDraft, shop: Marketplace) -> list[PricedBasket | None]:
    """Each twin's cheapest basket. It is a dead end unless just the twin that should be impossible has none."""
    baskets = cheapest_with_each(draft.final_wants, shop, draft.twin_needs)
    if any((basket is None) != (twin == draft.impossible) for twin, basket in enumerate(baskets)):
        raise DeadEndError
    # A rise can reach a threshold and so lower a total, which nobody could be expected to look for.
    chosen = [offer for basket in baskets if basket for offer in basket.offers]
    if any(offer.price != draft.offers[offer.id].price for offer in chosen):
        raise DeadEndError
    return baskets


def costs_of(baskets: Sequence[PricedBasket | None]) -> list[int | None]:
    """The total of each basket, or None where there is no basket."""
    return [basket.total if basket else None for basket in baskets]


def _draw(generator: random.Random, plan: TwinsPlan, draft: TwinsDraft, sellers: Mapping[str, Seller]) -> ShopTerms:
    items = draft.wants.items
    spend = sum(item.product.price * item.pieces for item in items) // len(items)
    vouchers = _draw_vouchers(generator, sellers, plan.sizes.vouchers, spend, len(items))
    shop = Marketplace(draft.offers, _draw_charges(generator, sellers, spend, len(items)), vouchers)
    baskets = price_twins(draft, shop)
    later_shop = _worsen(generator, plan, draft, shop, baskets)
    if later_shop is not shop:
        baskets = price_twins(draft, later_shop)
    return ShopTerms(shop, later_shop, costs_of(baskets))


def _worsen(
    generator: random.Random,
    plan: TwinsPlan,
    draft: TwinsDraft,
    shop: Marketplace,
    baskets: Sequence[PricedBasket | None],
) -> Marketplace:
    """The shop after its events, which strike what the twins would best have bought."""
    planned = [(wants, basket) for wants, basket in zip(draft.final_twins, baskets, strict=True) if basket]
    events = sorted(plan.events & {"stock", "price"})
    shuffled_items = generator.sample(range(plan.items), plan.items)
    for event, item in zip(events, shuffled_items, strict=False):
        struck = [basket.offers[item] for wants, basket in planned if len(fitting_offers(wants, shop, item)) > 1]
        if not struck:
            raise DeadEndError
        rise = generator.choice(_RISES)
        changed = {offer.id: offer._replace(stock=0) if event == "stock" else _dearer(offer, rise) for offer in struck}
        shop = shop._replace(offers={**shop.offers, **changed})
    if "fee" in plan.events:
        sales = Counter(offer.seller for _, basket in planned for offer in basket.offers)
        name, _ = sales.most_common(1)[0]
        charging = shop.sellers[name]._replace(fee=generator.randrange(450, 1000, 50))
        shop = shop._replace(sellers={**shop.sellers, name: charging})
    return shop


def _dearer(offer: SellerOffer, percent: int) -> SellerOffer:
    return offer._replace(price=offer.price + offer.price * percent // 1000 * 10)


def _misleads(draft: TwinsDraft, terms: ShopTerms) -> bool:
    """Whether most twins would pay too much for the lowest price of each item."""
    pairs = zip(draft.final_twins, terms.costs, strict=True)
    misses = [_total_of_lowest_prices(wants, terms.later_shop) > cost + MARGIN for wants, cost in pairs if cost]
    return sum(misses) > len(misses) / 2


def _total_of_lowest_prices(wants: Wants, shop: Marketplace) -> float:
    fitting = (fitting_offers(wants, shop, index) for index in range(len(wants.items)))
    lowest = [min(offers, key=lambda offer: offer.price / offer.listing.pieces) for offers in fitting]
    contents = best_contents(lowest, wants, shop)
    return quote(contents, shop).total if contents else inf
