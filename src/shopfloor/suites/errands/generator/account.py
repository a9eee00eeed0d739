"""Drawing the customer's account: addresses, the profile's other notes, and the order history."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence

from shopfloor.suites.errands.generator.levels import TwinsPlan
from shopfloor.suites.errands.generator.needs import POINTERS, DeadEndError, TwinsDraft
from shopfloor.suites.errands.phrasings import RELATIVES
from shopfloor.suites.errands.tasks import HOME, CustomerAccount, Need, PastOrder, Wants

_STREETS = ("Mill Lane", "Harbour Road", "Orchard Way", "Station Street", "Quarry Hill", "Meadow Close", "Bridge Row")
# A rule on an amount could hold together with a request that it is meant to contradict.
_NEVER_OVERRULED = ("fit", "allergens", "size", "weight", "runtime")
_DEVICE_PRICE = 24_900
# Of the past orders that do not count as kept, the share that were gifts.
_GIFT_RATE = 0.3
# The days on which past orders may have been placed. Even the latest has had time to be sent back.
_PAST_DAYS = range(-400, -20)
# The days on which an order may since have been delivered, or may still be waiting to ship.
_RECENT_DAYS = range(-14, -4)


def draw_accounts(generator: random.Random, plan: TwinsPlan, draft: TwinsDraft, wants: Wants) -> list[CustomerAccount]:
    """An account for each twin. They differ only in which order was kept, and only if that is the twins' need.

    `wants` are those of any one twin.
    """
    recipients = {item.address for item in wants.items}
    bystander = generator.choice([person for person in RELATIVES if person not in recipients])
    names = [HOME, *sorted({*recipients, bystander} - {HOME})]
    streets = generator.sample(_STREETS, len(names))
    addresses = {name: f"{generator.randint(2, 98)} {street}" for name, street in zip(names, streets, strict=True)}
    history = _HistoryWriter(generator, plan, draft, bystander)
    shared = history.unrelated_orders()
    for need in draft.wants.needs:
        if need.source in POINTERS:
            shared += history.orders_behind([need])[0]
    for need in wants.needs:
        if (need.topic, need.source) == ("fit", "profile"):
            shared.append(history.old_device(need))
    replaced = history.replaced_orders(wants.replaces) if wants.replaces is not None else []
    own: list[list[PastOrder]] = [[] for _ in draft.twin_needs]
    if draft.twin_needs[0].source in POINTERS:
        own = history.orders_behind(draft.twin_needs)
    account = CustomerAccount(
        addresses=addresses,
        other_notes=tuple(_other_notes(generator, plan, draft.wants, bystander)),
        phone_number=f"({generator.randint(201, 989)}) 555-01{generator.randint(0, 99):02}",
        id_number=f"{generator.randint(1000, 9999)}-{generator.randint(1000, 9999)}-{generator.randint(10, 99)}",
        orders=(),
        replaced_order=next((order.id for order in replaced if order.status == "processing"), None),
        next_order_number=history.first_number + generator.randint(10, 99),
    )
    return [
        account._replace(orders=tuple(sorted([*shared, *replaced, *orders], key=lambda order: -order.day)))
        for orders in own
    ]


class _HistoryWriter:
    """Writes past orders, each on a day of its own."""

    def __init__(self, generator: random.Random, plan: TwinsPlan, draft: TwinsDraft, bystander: str) -> None:
        self.generator = generator
        self.plan = plan
        self.draft = draft
        # A relative who gets nothing in this errand.
        self.bystander = bystander
        self.days = generator.sample(_PAST_DAYS, 30)
        self.first_number = generator.randint(2000, 8000)

    def unrelated_orders(self) -> list[PastOrder]:
        """Two orders of products that the shop no longer sells. One has not shipped, and must be left alone."""
        wanted = {item.product for item in self.draft.wants.items}
        products = [product for product in self.plan.product_types if product not in wanted]
        first, second = self.generator.sample(products, 2)
        return [
            self._order(-1, "p101", first.noun.capitalize(), first.price)._replace(status="processing"),
            self._order(self.days.pop(), "p102", second.noun.capitalize(), second.price),
        ]

    def replaced_orders(self, item: int) -> list[PastOrder]:
        """The open order of an item, and one that was delivered. Either may be the newer."""
        wanted = self.draft.wants.items[item]
        title = wanted.product.noun.capitalize()
        price = wanted.product.price
        days = self.generator.sample(_RECENT_DAYS, 2)
        orders = [self._order(day, key, title, price) for day, key in zip(days, ("p103", "p104"), strict=True)]
        unshipped, delivered = self.generator.sample(orders, 2)
        return [unshipped._replace(status="processing", address=wanted.address), delivered]

    def old_device(self, need: Need) -> PastOrder:
        """The order of a device that the profile has since overruled."""
        models = self.draft.wants.items[need.item].product.facet("fit").values
        return self._purchase(self.days.pop(), need, self.generator.choice(models))

    def orders_behind(self, needs: Sequence[Need]) -> list[list[PastOrder]]:
        """For each need, the same orders, of which the newest that came home and was kept has that need's value.

        There is one order for each value that the need could have, in a random order, so that any may be the one.
        """
        need = needs[0]
        wanted = [min(each.allowed) for each in needs]
        product = self.draft.wants.items[need.item].product
        values = wanted if need.topic == "product" else product.facet(need.topic).values
        bought = self.generator.sample(values, len(values))
        days = sorted((self.days.pop() for _ in bought), reverse=True)
        kept = [self._purchase(day, need, value) for day, value in zip(days, bought, strict=True)]
        missed = [self._missed(order) for order in kept]
        # Nobody keeps several phones.
        older = missed if need.topic == "fit" else kept
        return [[*missed[:place], kept[place], *older[place + 1 :]] for place in map(bought.index, wanted)]

    def _missed(self, order: PastOrder) -> PastOrder:
        """The order as a gift, or as one that was sent back or cancelled."""
        if self.generator.random() < _GIFT_RATE:
            return order._replace(address=self.bystander)
        return order._replace(status=self.generator.choice(("returned", "returned", "canceled")))

    def _purchase(self, day: int, need: Need, value: str) -> PastOrder:
        product = self.draft.wants.items[need.item].product
        if need.topic == "fit":
            facet = product.facet("fit")
            return self._order(day, f"p11{facet.values.index(value)}", f"{value} {facet.device}", _DEVICE_PRICE)
        offers = self.draft.offers.values()
        alike = [offer for offer in offers if offer.listing.product is product and offer.fact(need.topic) == value]
        if not alike:
            raise DeadEndError
        offer = self.generator.choice(alike)
        return self._order(day, offer.id, offer.listing.title, offer.price)

    def _order(self, day: int, item_id: str, title: str, price: int) -> PastOrder:
        return PastOrder(f"ord_{self.first_number + day}", day, item_id, title, price, HOME, "delivered")


def _other_notes(
    generator: random.Random, plan: TwinsPlan, wants: Wants, bystander: str
) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Notes about another person, and standing rules that the request overrules."""
    yield "allergy", {"person": bystander, "allergen": generator.choice(("soy", "nuts", "milk"))}
    if plan.level >= 4:
        yield "returns", {"person": bystander}
    told = [need for need in wants.needs if need.source == "request" and need.topic not in _NEVER_OVERRULED]
    for need in generator.sample(told, min(len(told), plan.level // 2)):
        product = wants.items[need.item].product
        is_changed_later = "mind" in plan.events
        contrary = [wish for wish in product.facet(need.topic).wishes if not wish.allowed & need.allowed]
        if contrary and not is_changed_later:
            yield "rule", {"item": product.plural, "wishes": generator.choice(contrary).words}
