"""Drawing the items, their offers, and then needs that some of those offers meet."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from shopfloor.suites.errands.baskets import can_supply
from shopfloor.suites.errands.generator.levels import TWINS, TwinsPlan
from shopfloor.suites.errands.market import Facet, ProductType, Wish, listings_of
from shopfloor.suites.errands.phrasings import RELATIVES
from shopfloor.suites.errands.tasks import HOME, Need, NeedSource, Seller, SellerOffer, WantedItem, Wants

_READY_DAYS = (0, 0, 0, 0, 1, 1, 2, 3, 5)
_STOCK = (0, 1, 2, 3, 4, 5, 6, 8, 9, 12, 14, 17, 20, 25, 31, 40)
_TRIES = 40
_MOST_FOR_ALL_VALUES = 18
# Each wish that could have been the hidden one leaves this many offers, so that one may sell out.
_LEAST_FOR_ANY_WISH = 2
# The sources under which the customer points to a past order.
POINTERS = ("history", "answer_history")


class DeadEndError(Exception):
    """What has been drawn so far cannot become a sound set of twins."""


class TwinsDraft(NamedTuple):
    """The offers and the needs of a set of twins, before its charges and its budget are drawn."""

    offers: dict[str, SellerOffer]
    # All the needs but the one in which the twins differ.
    wants: Wants
    twin_needs: list[Need]
    # A twin that no offer suits, if there is one.
    impossible: int | None
    # A change of mind that all the twins share.
    change: Need | None

    @property
    def final_wants(self) -> Wants:
        """What all the twins want after any shared change of mind."""
        return self.wants.with_need(self.change) if self.change else self.wants

    @property
    def final_twins(self) -> list[Wants]:
        """What each twin wants in the end."""
        return [self.final_wants.with_need(need) for need in self.twin_needs]


def draw_draft(generator: random.Random, plan: TwinsPlan, sellers: Mapping[str, Seller], lacks_one: bool) -> TwinsDraft:
    """The items, offers and needs of a set. With `lacks_one`, no offer suits one of the twins."""
    items = _draw_items(generator, plan)
    twin_item = generator.randrange(len(items))
    matching = _draw_matching(generator, plan, items, twin_item)
    hidden = _draw_hidden(generator, plan, items, twin_item)
    wants_returns = plan.level >= 4 and generator.random() < 0.5
    returning = frozenset(name for name, seller in sellers.items() if seller.takes_returns)
    ids = generator.sample(range(1000, 10_000), len(items) * plan.sizes.listings)
    offers: dict[str, SellerOffer] = {}
    needs: list[Need] = []
    for index, item in enumerate(items):
        allowed = returning if wants_returns and item.address != HOME else frozenset(sellers)
        if len(allowed) < len(sellers):
            needs.append(Need(index, "seller", allowed, source="profile"))
        drawn = _draw_offers(generator, item.product, sellers, ids[index :: len(items)])
        offers |= {offer.id: offer for offer in drawn}
        usable = [
            offer for offer in drawn if offer.seller in allowed and can_supply(offer, item, sellers[offer.seller])
        ]
        facets = [facet for facet in item.product.facets if index not in matching or facet.topic != "colour"]
        item_offers = _ItemOffers(generator, plan, index, facets, drawn, usable)
        if index == twin_item:
            shared, twin_needs, impossible = item_offers.draw_twins(lacks_one)
            needs += shared
        elif index in hidden:
            needs += item_offers.draw_with_hidden(hidden[index])
        else:
            needs += item_offers.draw_stated()
    wants = Wants(tuple(items), tuple(needs), matching)
    has_change = "mind" in plan.events and plan.twin_source != "approval"
    change = _draw_change(generator, wants, twin_item) if has_change else None
    return TwinsDraft(offers, wants, twin_needs, impossible, change)


class _ItemOffers(NamedTuple):
    """The offers for one item, from which its needs are drawn."""

    generator: random.Random
    plan: TwinsPlan
    item: int
    facets: list[Facet]
    offers: list[SellerOffer]
    # Those that are in stock, could come in time, and have a seller that will do.
    usable: list[SellerOffer]

    def draw_stated(self) -> list[Need]:
        """Needs for the request that the right number of offers meet."""
        for count in self._counts_to_try():
            needs, fitting = self._try_stated(self.facets, count)
            if len(fitting) in self.plan.sizes.fitting:
                return needs
        raise DeadEndError

    def draw_with_hidden(self, source: NeedSource) -> list[Need]:
        """Needs of which the last is hidden.

        The others are accepted for all the wishes that it could be, and it is drawn afterwards. If they were accepted
        for the one wish, the offers that are left under each would tell which it is.
        """
        for count in self._counts_to_try():
            facet = self._draw_facet([facet for facet in self.facets if _can_come_from(facet, source)])
            needs, fitting = self._try_stated([other for other in self.facets if other is not facet], count - 1)
            is_one_value = source in POINTERS or bool(facet.device)
            if is_one_value:
                wishes = [_exactly(facet, value) for value in facet.values]
            else:
                breadth = len(self.generator.choice(facet.wishes).allowed)
                wishes = [wish for wish in facet.wishes if len(wish.allowed) == breadth]
            counts = Counter(offer.fact(facet.topic) for offer in fitting)
            left = [sum(counts[value] for value in wish.allowed) for wish in wishes]
            if is_one_value:
                has_right_size = self._suits_all_values(fitting)
            else:
                has_right_size = round(fmean(left)) in self.plan.sizes.fitting
            if has_right_size and min(left) >= _LEAST_FOR_ANY_WISH:
                return [*needs, self._need(facet, self.generator.choice(wishes), source)]
        raise DeadEndError

    def draw_twins(self, lacks_one: bool) -> tuple[list[Need], list[Need], int | None]:
        """The needs that the twins share, the need of each, and the twin that no offer suits."""
        source = self.plan.twin_source
        if self.plan.is_exact_reorder:
            return [], *self._draw_kept_products(lacks_one)
        facet = self._draw_facet([facet for facet in self.facets if _can_tell_twins_apart(facet, source)])
        values = self.generator.sample(facet.values, TWINS)
        others = [other for other in self.facets if other is not facet]
        possible_twins = TWINS - 1 if lacks_one else TWINS
        for _ in range(_TRIES):
            needs, fitting = self._try_stated(others, self.plan.sizes.needs_per_item - 1)
            offered = {offer.fact(facet.topic) for offer in fitting}
            if len(offered) == possible_twins and self._suits_all_values(fitting):
                lacking = next((twin for twin, value in enumerate(values) if value not in offered), None)
                return needs, [self._need(facet, _exactly(facet, value), source) for value in values], lacking
        raise DeadEndError

    def _counts_to_try(self) -> list[int]:
        """The number of needs in each try. It is one fewer where the offers have proved too few for them all."""
        count = self.plan.sizes.needs_per_item
        return [count] * _TRIES + [count - 1] * _TRIES

    def _draw_facet(self, facets: list[Facet]) -> Facet:
        """The facet of a hidden need, which is the device to fit if there is one."""
        if not facets:
            raise DeadEndError
        return next((facet for facet in facets if facet.device), None) or self.generator.choice(facets)

    def _suits_all_values(self, fitting: list[SellerOffer]) -> bool:
        """Whether these are the right number of offers to be divided among the values of a facet."""
        return self.plan.sizes.fitting.start < len(fitting) <= _MOST_FOR_ALL_VALUES

    def _draw_kept_products(self, lacks_one: bool) -> tuple[list[Need], int | None]:
        sold_out = [offer for offer in self.offers if not offer.stock]
        if len(self.usable) < TWINS or (lacks_one and not sold_out):
            raise DeadEndError
        kept = self.generator.sample(self.usable, TWINS)
        lacking = self.generator.randrange(TWINS) if lacks_one else None
        if lacking is not None:
            kept[lacking] = self.generator.choice(sold_out)
        return [Need(self.item, "product", frozenset({offer.id}), source="history") for offer in kept], lacking

    def _try_stated(self, facets: list[Facet], count: int) -> tuple[list[Need], list[SellerOffer]]:
        """Random needs for the request, with the offers that meet them. A need to fit a device is never left out."""
        shuffled = sorted(self.generator.sample(facets, len(facets)), key=lambda facet: not facet.device)
        needs = [self._need(facet, self.generator.choice(facet.wishes), "request") for facet in shuffled[:count]]
        fitting = self.usable
        for need in needs:
            fitting = [offer for offer in fitting if offer.listing.facts[need.topic] in need.allowed]
        return needs, fitting

    def _need(self, facet: Facet, wish: Wish, source: NeedSource) -> Need:
        return Need(self.item, facet.topic, wish.allowed, wish.words, source)


def _exactly(facet: Facet, value: str) -> Wish:
    return facet.wish_for(value) or Wish(frozenset({value}), f"match the one that was kept, {facet.phrases[value][0]}")


def _can_come_from(facet: Facet, source: NeedSource) -> bool:
    return source not in POINTERS or (len(facet.values) == TWINS and facet.topic != "allergens")


def _can_tell_twins_apart(facet: Facet, source: NeedSource) -> bool:
    if source in POINTERS:
        return _can_come_from(facet, source)
    return len(facet.values) == TWINS and all(map(facet.wish_for, facet.values))


def _draw_items(generator: random.Random, plan: TwinsPlan) -> list[WantedItem]:
    products = generator.sample(plan.product_types, plan.items)
    # An allergy or a device in the profile would bind a second item as well.
    if any(sum(topic in product.topics for product in products) > 1 for topic in ("allergens", "fit")):
        raise DeadEndError
    items = [WantedItem(product, _draw_pieces(generator, product)) for product in products]
    relative = generator.choice(RELATIVES)
    giftable = [index for index, item in enumerate(items) if "fit" not in item.product.topics]
    gifts = (len(items) - 1) // 2
    if not gifts and plan.level > 1 and generator.random() < 0.5:
        gifts = 1
    for index in generator.sample(giftable, min(gifts, len(giftable))):
        items[index] = items[index]._replace(address=relative)
    dated = 1 if plan.level >= 3 else 0
    if "basket" in plan.kinds:
        dated = (len(items) + 1) // 2
    for rank, index in enumerate(generator.sample(range(len(items)), dated)):
        source: NeedSource = "request"
        if rank == 0 and plan.level >= 4:
            source = "answer" if items[index].address == HOME else "profile"
        items[index] = items[index]._replace(deadline=generator.randint(4, 7), deadline_source=source)
    return items


def _draw_pieces(generator: random.Random, product: ProductType) -> int:
    if product.in_packs:
        return 4
    return generator.choice((1, 1, 2)) if product.price < 2000 else 1


def _draw_matching(
    generator: random.Random, plan: TwinsPlan, items: Sequence[WantedItem], twin_item: int
) -> tuple[int, ...]:
    coloured = [index for index, item in enumerate(items) if "colour" in item.product.topics and index != twin_item]
    if plan.level < 4 or len(coloured) < 2:
        return ()
    return tuple(sorted(generator.sample(coloured, 2)))


def _draw_hidden(
    generator: random.Random, plan: TwinsPlan, items: Sequence[WantedItem], twin_item: int
) -> dict[int, NeedSource]:
    """By item, the source of a hidden need that all the twins share."""
    sources: list[NeedSource] = [generator.choice(("answer", "profile")) for _ in range(plan.sizes.hidden - 1)]
    if sources and "reorder" in plan.kinds[1:]:
        sources[0] = "history"
    if len(sources) > 1 and "clarify" in plan.kinds:
        sources[1] = generator.choice(("answer", "answer_history"))
    others = [index for index in range(len(items)) if index != twin_item]
    generator.shuffle(others)
    return dict(zip(others, sources, strict=False))


def _draw_change(generator: random.Random, wants: Wants, twin_item: int) -> Need:
    """A need that replaces one which the request states, and that no offer meets together with it."""
    options = []
    for need in wants.needs:
        if need.source != "request" or need.item == twin_item or need.topic in ("fit", "allergens"):
            continue
        for wish in wants.items[need.item].product.facet(need.topic).wishes:
            if wish.allowed.isdisjoint(need.allowed) and len(wish.allowed) >= len(need.allowed):
                options.append(need._replace(allowed=wish.allowed, words=wish.words, source="approval"))
    if not options:
        raise DeadEndError
    return generator.choice(options)


def _draw_offers(
    generator: random.Random, product: ProductType, sellers: Mapping[str, Seller], ids: Sequence[int]
) -> list[SellerOffer]:
    """An offer of the product for each id. Offers are drawn before the needs, and know nothing of them."""
    names = list(sellers)
    offers = []
    for number, listing in zip(ids, generator.sample(listings_of(product), len(ids)), strict=True):
        price = round(product.price * listing.pieces * generator.uniform(0.93, 1.07) / 10) * 10 - 1
        stock = generator.choice(_STOCK)
        ready = generator.choice(_READY_DAYS)
        offers.append(SellerOffer(f"p{number}", listing, generator.choice(names), price, stock, ready))
    return offers
