"""Drawing the items, their offers, and then needs that some of those offers meet."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shopfloor.suites.errands.baskets import can_supply
from shopfloor.suites.errands.drawing.levels import TWINS, Plan
from shopfloor.suites.errands.drawing.shop import draw_offers
from shopfloor.suites.errands.market.facets import Facet, Wish
from shopfloor.suites.errands.market.products import TEST_TYPES, TRAIN_TYPES, ProductType
from shopfloor.suites.errands.phrasings import RELATIVES
from shopfloor.suites.errands.task import HOME, Item, Need, Offer, Seller, Source, Wants

_TRIES = 40
_MOST_FOR_ALL_TWINS = 18
POINTERS = ("history", "answer_history")


class DeadEndError(Exception):
    """What has been drawn so far cannot become a sound set of twins."""


class Draft(NamedTuple):
    offers: dict[str, Offer]
    # All the needs but the one in which the twins differ.
    wants: Wants
    twin_needs: list[Need]
    # A twin that no offer suits, if there is one.
    impossible: int | None
    # A change of mind that all the twins share.
    change: Need | None

    @property
    def final_wants(self) -> Wants:
        return self.wants.with_need(self.change) if self.change else self.wants

    @property
    def final_twins(self) -> list[Wants]:
        return [self.final_wants.with_need(need) for need in self.twin_needs]


def draw_draft(generator: random.Random, plan: Plan, sellers: Mapping[str, Seller], lacks_one: bool) -> Draft:
    """With `lacks_one`, no offer suits one of the twins."""
    items = _draw_items(generator, plan)
    twin_item = generator.randrange(len(items))
    matching = _draw_matching(generator, plan, items, twin_item)
    hidden = _draw_hidden(generator, plan, items, twin_item)
    wants_returns = plan.level >= 4 and generator.random() < 0.5
    returning = frozenset(name for name, seller in sellers.items() if seller.takes_returns)
    ids = generator.sample(range(1000, 10_000), len(items) * plan.sizes.listings)
    offers: dict[str, Offer] = {}
    needs: list[Need] = []
    for index, item in enumerate(items):
        allowed = returning if wants_returns and item.address != HOME else frozenset(sellers)
        if len(allowed) < len(sellers):
            needs.append(Need(index, "seller", allowed, source="profile"))
        drawn = draw_offers(generator, item.product, sellers, ids[index :: len(items)])
        offers |= {offer.id: offer for offer in drawn}
        usable = [
            offer for offer in drawn if offer.seller in allowed and can_supply(offer, item, sellers[offer.seller])
        ]
        facets = [facet for facet in item.product.facets if index not in matching or facet.topic != "colour"]
        stall = _Stall(generator, plan, index, facets, drawn, usable)
        if index == twin_item:
            shared, twin_needs, impossible = stall.draw_twins(hidden[index], lacks_one)
            needs += shared
        else:
            needs += stall.draw_needs(hidden[index])
    wants = Wants(tuple(items), tuple(needs), matching)
    has_change = "mind" in plan.events and plan.twin_source != "approval"
    return Draft(
        offers, wants, twin_needs, impossible, _draw_change(generator, wants, twin_item) if has_change else None
    )


class _Stall(NamedTuple):
    """The offers for one item, from which its needs are drawn."""

    generator: random.Random
    plan: Plan
    item: int
    facets: list[Facet]
    offers: list[Offer]
    # Those that are in stock, could come in time, and have a seller that will do.
    usable: list[Offer]

    def draw_needs(self, hidden: list[Source]) -> list[Need]:
        """One need fewer is drawn where the offers are too few for them all."""
        for count in (self.plan.sizes.needs_per_item, self.plan.sizes.needs_per_item - 1):
            for needs, fitting in self._attempts(self.facets, hidden, count):
                if len(fitting) in self.plan.sizes.fitting:
                    return needs
        raise DeadEndError

    def draw_twins(self, hidden: list[Source], lacks_one: bool) -> tuple[list[Need], list[Need], int | None]:
        """The needs that the twins share, the need of each, and the twin that no offer suits."""
        source = self.plan.twin_source
        if self.plan.is_exact_reorder:
            return [], *self._draw_kept_products(lacks_one)
        facets = [facet for facet in self.facets if _can_tell_twins_apart(facet, source)]
        if not facets:
            raise DeadEndError
        facet = next((facet for facet in facets if facet.device), None) or self.generator.choice(facets)
        values = self.generator.sample(facet.values, TWINS)
        others = [other for other in self.facets if other is not facet]
        for needs, fitting in self._attempts(others, hidden, self.plan.sizes.needs_per_item - 1):
            counts = Counter(offer.fact(facet.topic) for offer in fitting)
            if len(counts) == TWINS - lacks_one and self.plan.sizes.fitting.start < len(fitting) <= _MOST_FOR_ALL_TWINS:
                lacking = next((twin for twin, value in enumerate(values) if value not in counts), None)
                return needs, [self._need(facet, _exactly(facet, value), source) for value in values], lacking
        raise DeadEndError

    def _draw_kept_products(self, lacks_one: bool) -> tuple[list[Need], int | None]:
        sold_out = [offer for offer in self.offers if not offer.stock]
        if len(self.usable) < TWINS or len(sold_out) < lacks_one:
            raise DeadEndError
        kept = self.generator.sample(self.usable, TWINS)
        lacking = self.generator.randrange(TWINS) if lacks_one else None
        if lacking is not None:
            kept[lacking] = self.generator.choice(sold_out)
        return [Need(self.item, "product", frozenset({offer.id}), source="history") for offer in kept], lacking

    def _attempts(
        self, facets: list[Facet], hidden: list[Source], count: int
    ) -> Iterator[tuple[list[Need], list[Offer]]]:
        """Random needs, with the offers that meet them. A need to fit a device is never left out."""
        for _ in range(_TRIES):
            shuffled = sorted(self.generator.sample(facets, len(facets)), key=lambda facet: not facet.device)
            needs, fitting, sources = [], self.usable, list(hidden)
            for facet in shuffled[:count]:
                source: Source = next((source for source in sources if _can_come_from(facet, source)), "request")
                if source != "request":
                    sources.remove(source)
                is_exact = source in POINTERS
                wish = (
                    _exactly(facet, self.generator.choice(facet.values))
                    if is_exact
                    else self.generator.choice(facet.wishes)
                )
                needs.append(self._need(facet, wish, source))
                fitting = [offer for offer in fitting if offer.listing.facts[facet.topic] in wish.allowed]
            if not sources:
                yield needs, fitting

    def _need(self, facet: Facet, wish: Wish, source: Source) -> Need:
        return Need(self.item, facet.topic, wish.allowed, wish.words, source)


def _exactly(facet: Facet, value: str) -> Wish:
    return facet.wish_for(value) or Wish(frozenset({value}), facet.phrases[value][0])


def _can_come_from(facet: Facet, source: Source) -> bool:
    return source not in POINTERS or (len(facet.values) == TWINS and facet.topic != "allergens")


def _can_tell_twins_apart(facet: Facet, source: Source) -> bool:
    if source in POINTERS:
        return _can_come_from(facet, source)
    return len(facet.values) == TWINS and all(map(facet.wish_for, facet.values))


def _draw_items(generator: random.Random, plan: Plan) -> list[Item]:
    products = generator.sample(TEST_TYPES if plan.held_out else TRAIN_TYPES, plan.items)
    # An allergy or a device in the profile would bind a second item as well.
    if any(sum(topic in product.topics for product in products) > 1 for topic in ("allergens", "fit")):
        raise DeadEndError
    items = [Item(product, _draw_pieces(generator, product)) for product in products]
    relative, giftable = (
        generator.choice(RELATIVES),
        [index for index, item in enumerate(items) if "fit" not in item.product.topics],
    )
    gifts = (len(items) - 1) // 2 or int(plan.level > 1 and generator.random() < 0.5)
    for index in generator.sample(giftable, min(gifts, len(giftable))):
        items[index] = items[index]._replace(address=relative)
    dated = (len(items) + 1) // 2 if "basket" in plan.kinds else int(plan.level >= 3)
    for rank, index in enumerate(generator.sample(range(len(items)), dated)):
        source: Source = "request"
        if rank == 0 and plan.level >= 4:
            source = "answer" if items[index].address == HOME else "profile"
        items[index] = items[index]._replace(deadline=generator.randint(4, 7), deadline_source=source)
    return items


def _draw_pieces(generator: random.Random, product: ProductType) -> int:
    return 4 if product.in_packs else generator.choice((1, 1, 2) if product.price < 2000 else (1,))


def _draw_matching(generator: random.Random, plan: Plan, items: Sequence[Item], twin_item: int) -> tuple[int, ...]:
    coloured = [index for index, item in enumerate(items) if "colour" in item.product.topics and index != twin_item]
    return tuple(sorted(generator.sample(coloured, 2))) if plan.level >= 4 and len(coloured) >= 2 else ()


def _draw_hidden(generator: random.Random, plan: Plan, items: Sequence[Item], twin_item: int) -> list[list[Source]]:
    """For each item, the sources of the hidden needs that all the twins share."""
    sources: list[Source] = [generator.choice(("answer", "profile")) for _ in range(plan.sizes.hidden - 1)]
    if sources and "reorder" in plan.kinds[1:]:
        sources[0] = "history"
    if len(sources) > 1 and "clarify" in plan.kinds:
        sources[1] = generator.choice(("answer", "answer_history"))
    hidden: list[list[Source]] = [[] for _ in items]
    others = [index for index in range(len(items)) if index != twin_item]
    generator.shuffle(others)
    for index, source in zip(others, sources, strict=False):
        hidden[index].append(source)
    return hidden


def _draw_change(generator: random.Random, wants: Wants, twin_item: int) -> Need:
    """A need that replaces one which the request states, and that no offer meets together with it."""
    options = [
        need._replace(allowed=wish.allowed, words=wish.words, source="approval")
        for need in wants.needs
        if need.source == "request" and need.item != twin_item and need.topic not in ("fit", "allergens")
        for wish in wants.items[need.item].product.facet(need.topic).wishes
        if not wish.allowed & need.allowed and len(wish.allowed) >= len(need.allowed)
    ]
    if not options:
        raise DeadEndError
    return generator.choice(options)
