"""Drawing what a task's shop sells, and on what terms."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

from shopfloor.suites.errands.drawing.levels import Level
from shopfloor.suites.errands.market.listings import listings_of
from shopfloor.suites.errands.market.products import ProductType
from shopfloor.suites.errands.task import Offer, Seller, Shipping, Voucher

_SELLERS = ("alder", "birch", "elm", "hazel", "juniper", "larch", "maple", "rowan", "spruce", "willow")
_READY_DAYS = (0, 0, 0, 0, 1, 1, 2, 3, 5)
_STOCK = (0, 1, 2, 3, 4, 5, 6, 8, 9, 12, 14, 17, 20, 25, 31, 40)
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


def draw_sellers(generator: random.Random, sizes: Level) -> dict[str, Seller]:
    """Sellers with their speeds. `draw_charges` gives them their prices."""
    names = sorted(generator.sample(_SELLERS, sizes.sellers))
    refusing = generator.sample(names, len(names) // 3)
    sellers = {}
    for name in names:
        express = Shipping(0, generator.randint(1, 2)) if generator.random() < 0.75 else None
        sellers[name] = Seller(name, Shipping(0, generator.randint(3, 6)), express, 0, name not in refusing)
    return sellers


def draw_charges(generator: random.Random, sellers: Mapping[str, Seller], spend: int, items: int) -> dict[str, Seller]:
    """`spend` is about what an item costs. A threshold lies where one more item would often reach it."""
    charged = {}
    for name, seller in sellers.items():
        standard = generator.randrange(449, 700, 50)
        express = seller.express and seller.express._replace(price=standard + generator.randrange(200, 500, 50))
        free_from = _round_to_five_dollars(spend * generator.uniform(1.2, 1.3 + min(items, 4) * 0.4))
        charged[name] = seller._replace(
            standard=seller.standard._replace(price=standard), express=express, free_from=free_from
        )
    return charged


def draw_vouchers(
    generator: random.Random, sellers: Mapping[str, Seller], count: int, spend: int, items: int
) -> tuple[Voucher, ...]:
    vouchers = []
    for name in sorted(generator.sample(list(sellers), count)):
        minimum = _round_to_five_dollars(
            spend * generator.uniform(0.5 + min(items, 4) * 0.25, 0.7 + min(items, 4) * 0.6)
        )
        # Vouchers are worth about the same, so that the best ones depend on the basket.
        amount = max(1, round(minimum * generator.uniform(0.11, 0.14) / 100)) * 100
        saving = (0, generator.choice((9, 10, 11))) if generator.random() < 0.5 else (amount, 0)
        last_day = -generator.randint(2, 9) if generator.random() < 0.15 else generator.randint(2, 40)
        code = "".join(generator.choices(_CODE_LETTERS, k=6))
        vouchers.append(Voucher(code, name, minimum, *saving, last_day, personal=generator.random() < 0.35))
    return tuple(vouchers)


def draw_offers(
    generator: random.Random, product: ProductType, sellers: Mapping[str, Seller], ids: Sequence[int]
) -> list[Offer]:
    """Offers are drawn before the needs, and know nothing of them."""
    names, offers = list(sellers), []
    for number, listing in zip(ids, generator.sample(listings_of(product), len(ids)), strict=True):
        price = round(product.price * listing.pieces * generator.uniform(0.93, 1.07) / 10) * 10 - 1
        stock, ready = generator.choice(_STOCK), generator.choice(_READY_DAYS)
        offers.append(Offer(f"p{number}", listing, generator.choice(names), price, stock, ready))
    return offers


def _round_to_five_dollars(cents: float) -> int:
    return max(1, round(cents / 500)) * 500
