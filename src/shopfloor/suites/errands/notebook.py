"""The oracle's notebook: what can be learned from observations alone, read back into the types of an errand."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date
from functools import cache

from shopfloor.suites.errands.market import BY_NOUN, PACK_PHRASES, MarketListing, ProductType
from shopfloor.suites.errands.phrasings import day_name, products_named, read_counted, read_wishes, understand
from shopfloor.suites.errands.tasks import (
    HOME,
    Marketplace,
    Need,
    Seller,
    SellerOffer,
    Shipping,
    Voucher,
    WantedItem,
    Wants,
)
from shopfloor.suites.errands.tools.ucp import Json

_HEADER = re.compile(r"\((?P<today>[\d-]+)\).* up to (?P<allowance>\$\d+) .* answer (?P<questions>\d+) ")
_AVAILABILITY = re.compile(r"(?P<stock>\d+) in stock, ready to ship (?:today|in (?P<ready>\d+))")
_PIECES = {phrase: pieces for pieces, phrases in PACK_PHRASES.items() for phrase in phrases}
_LONGEST_WAIT = 60


class Notebook:
    """All that one agent has learned so far."""

    def __init__(self, first_message: str) -> None:
        header = _HEADER.search(first_message)
        assert header is not None
        self.today = date.fromisoformat(header["today"])
        self.allowance = _cents(header["allowance"])
        self.questions = int(header["questions"])
        self.wants = Wants((), ())
        # Each item and topic that is to be found in the order history.
        self.pointers: list[tuple[int, str]] = []
        self.offers: dict[str, SellerOffer] = {}
        self.sellers: dict[str, Seller] = {}
        self.vouchers: dict[str, Voucher] = {}
        self.hear(first_message)

    @property
    def shop(self) -> Marketplace:
        """The shop, with only the offers of which all the facts are known."""
        known = {key: offer for key, offer in self.offers.items() if is_read(offer)}
        return Marketplace(known, self.sellers, tuple(self.vouchers.values()))

    def hear(self, words: str) -> None:
        """Take in what the customer says, which overrules whatever was known."""
        for meaning, slots in understand(words):
            if meaning == "want":
                new = [WantedItem(*each) for each in read_counted(slots["list"]) if each[0] not in self._products]
                self.wants = self.wants._replace(items=(*self.wants.items, *new))
            elif meaning == "budget":
                self.wants = self.wants._replace(budget=_cents(slots["money"]))
            elif meaning == "least":
                self.wants = self.wants._replace(margin=int(slots["cents"]))
            elif meaning == "change":
                self.hear(f"{slots['clause']}.")
            elif meaning == "match":
                self.wants = self.wants._replace(matching=tuple(self._indices(slots)))
            elif _reference(slots):
                for index in self._indices(slots):
                    self._hear_about(index, meaning, slots)

    def read_policy(self, policy: Json) -> None:
        """Take in the sellers' terms and the public vouchers."""
        for terms in policy["sellers"]:
            standard = terms["standard"]
            self.sellers[terms["id"]] = Seller(
                id=terms["id"],
                standard=Shipping(standard["price"], standard["days"]),
                express=Shipping(**terms["express"]) if terms["express"] else None,
                free_from=standard["free_from"],
                takes_returns=terms["takes_returns"],
                fee=terms["handling_fee"],
            )
        self._read_vouchers(policy)

    def read_profile(self, profile: Json) -> None:
        """Take in the profile's notes and vouchers. Read the policy first, to know which sellers take returns."""
        self._read_vouchers(profile)
        for meaning, slots in understand(" ".join(profile["notes"])):
            for index in range(len(self.wants.items)):
                self._apply_note(index, meaning, slots)

    def read_products(self, products: list[Json]) -> list[str]:
        """Take in search results or details, and return their ids."""
        for product in products:
            self.offers[product["id"]] = read_offer(product)
        return [product["id"] for product in products]

    def settle(self, index: int, topic: str, value: str) -> None:
        """Note the one value that an item must have on a topic, which then need not be looked for in the history."""
        self.wants = self.wants.with_need(Need(index, topic, frozenset({value})))
        self.pointers = [pointer for pointer in self.pointers if pointer != (index, topic)]

    @property
    def _products(self) -> list[ProductType]:
        return [item.product for item in self.wants.items]

    def _indices(self, slots: Mapping[str, str]) -> list[int]:
        """The items that a sentence is about. A pronoun stands for the only one."""
        return [self._products.index(product) for product in products_named(_reference(slots))] or [0]

    def _hear_about(self, index: int, meaning: str, slots: Mapping[str, str]) -> None:
        item = self.wants.items[index]
        if meaning in ("must", "must_not"):
            for need in _needs(index, item.product, meaning, slots["wishes"]):
                self.wants = self.wants.with_need(need)
        elif meaning == "same_product":
            self.pointers.append((index, "product"))
        elif meaning == "same_as_kept":
            self.pointers.append((index, slots["topic"].split()[0]))
        elif meaning == "fits":
            self.pointers.append((index, "fit"))
        elif meaning == "send":
            self.wants = self.wants.with_item(index, item._replace(address=slots["person"]))
        elif meaning == "by":
            self.wants = self.wants.with_item(index, item._replace(deadline=self._day(slots["date"])))
        elif meaning == "by_birthday":
            self.wants = self.wants.with_item(index, item._replace(deadline_source="profile"))
        elif meaning == "by_trip":
            self.wants = self.wants.with_item(index, item._replace(deadline_source="answer"))
        elif meaning == "replace":
            self.wants = self.wants._replace(replaces=index)

    def _apply_note(self, index: int, meaning: str, slots: Mapping[str, str]) -> None:
        item = self.wants.items[index]
        needs = []
        is_recipient = slots.get("person", HOME) == item.address
        if meaning == "rule":
            ((kind, clause),) = understand(f"{slots['clause']}.")
            if item.product in products_named(_reference(clause)):
                needs = _needs(index, item.product, kind, clause["wishes"])
        elif meaning in ("allergy", "own_allergy") and is_recipient and "allergens" in item.product.topics:
            needs = _needs(index, item.product, "must", f"be free of {slots['allergen']}")
        elif meaning == "returns" and is_recipient:
            returning = frozenset(key for key, seller in self.sellers.items() if seller.takes_returns)
            needs = [Need(index, "seller", returning)]
        elif meaning == "device" and (index, "fit") in self.pointers:
            self.settle(index, "fit", slots["model"])
        elif meaning == "birthday" and is_recipient and item.deadline_source == "profile":
            self.wants = self.wants.with_item(index, item._replace(deadline=self._day(slots["date"])))
        for need in needs:
            if self.wants.need(index, need.topic) is None:
                self.wants = self.wants.with_need(need)

    def _read_vouchers(self, holder: Json) -> None:
        for terms in holder["vouchers"]:
            self.vouchers[terms["code"]] = Voucher(
                code=terms["code"],
                seller=terms["seller"],
                minimum=terms["minimum_spend"],
                amount=terms.get("amount_off", 0),
                percent=terms.get("percent_off", 0),
                last_day=(date.fromisoformat(terms["last_day"]) - self.today).days,
            )

    def _day(self, name: str) -> int:
        return next(days for days in range(_LONGEST_WAIT) if day_name(self.today, days) == name)


def read_offer(product: Json) -> SellerOffer:
    """An offer with the facts that a search result, or a product's details, state."""
    name, *phrases = product["title"].split(", ")
    kind = BY_NOUN[name.partition(" ")[2]]
    phrases += [line.removeprefix("- ") for line in product["description"]["plain"].splitlines()]
    phrases += product.get("metadata", {}).get("specifications", {}).values()
    facts = dict(_facts_by_phrase(kind)[phrase] for phrase in phrases if phrase in _facts_by_phrase(kind))
    pieces = next((_PIECES[phrase] for phrase in phrases if phrase in _PIECES), 1)
    variant = product["variants"][0]
    available = _AVAILABILITY.match(variant["description"]["plain"])
    stock = int(available["stock"]) if available else 0
    ready = int(available["ready"] or 0) if available else 0
    listing = MarketListing(kind, facts, pieces, product["title"])
    return SellerOffer(product["id"], listing, variant["seller"]["name"], variant["price"]["amount"], stock, ready)


def is_read(offer: SellerOffer) -> bool:
    """Whether all the facts of an offer are known. A search result shows only some."""
    return len(offer.listing.facts) == len(offer.listing.product.facets)


@cache
def _facts_by_phrase(product: ProductType) -> dict[str, tuple[str, str]]:
    return {
        phrase: (facet.topic, value)
        for facet in product.facets
        for value, phrases in facet.phrases.items()
        for phrase in phrases
    }


def _reference(slots: Mapping[str, str]) -> str:
    """The words of a sentence that stand for its items, if it has any."""
    return slots.get("subject") or slots.get("object") or slots.get("item", "")


def _needs(index: int, product: ProductType, meaning: str, wishes: str) -> list[Need]:
    return [Need(index, facet.topic, wish.allowed, wish.words) for facet, wish in read_wishes(product, meaning, wishes)]


def _cents(money: str) -> int:
    return round(float(money.removeprefix("$")) * 100)
