"""The shop's tools for reading: search, product details and the policy."""

from __future__ import annotations

import re

from shopfloor.suites.errands.market import ProductType
from shopfloor.suites.errands.state import ErrandState
from shopfloor.suites.errands.tasks import MOST_CODES, Errand, Seller, SellerOffer, Voucher
from shopfloor.suites.errands.tools import arguments, ucp
from shopfloor.suites.errands.tools.ucp import CallError, Json

_WORD = re.compile(r"[a-z0-9]+")
_RULES = (
    "Amounts are in cents, and include tax.",
    "A parcel holds one seller's goods for one address. Shipping and any handling fee are charged for each parcel.",
    "Standard shipping is free if the parcel's goods, before vouchers, cost free_from or more. Express is never free.",
    "A parcel leaves when all its goods are ready to ship, and then takes the days shown. Every calendar day counts.",
    f"An order takes up to {MOST_CODES} voucher codes. A voucher counts and discounts all its seller's goods in the "
    "order, whatever their address, but not shipping. It rounds down to a cent, and can be used up to and on its "
    "last day.",
    "An order can be cancelled until it ships.",
)


def search_catalog(errand: Errand, state: ErrandState, call: arguments.SearchCatalog) -> Json:
    """One page of the offers that match a query and its filters."""
    filters = call.catalog.filters
    pagination = call.catalog.pagination
    if not re.fullmatch(r"[0-9]{0,6}", pagination.cursor):
        raise CallError("invalid_cursor", "Give the cursor of the previous page, or leave it out.")
    offers = list(state.shop(errand).offers.values())
    if filters.categories:
        products = [offer.listing.product for offer in offers]
        chosen = {product for name in filters.categories for product in named_products(name, products)}
        offers = [offer for offer in offers if offer.listing.product in chosen]
    in_price_range = [offer for offer in offers if filters.price.min <= offer.price <= filters.price.max]
    found = _ranked(call.catalog.query, in_price_range, offers)
    start = int(pagination.cursor or 0)
    end = start + min(pagination.limit, arguments.MOST_RESULTS)
    page: Json = {"has_next_page": end < len(found), "total_count": len(found)}
    if end < len(found):
        page["cursor"] = str(end)
    return ucp.envelope(products=[_summary(errand, offer) for offer in found[start:end]], pagination=page)


def lookup_catalog(errand: Errand, state: ErrandState, call: arguments.LookupCatalog) -> Json:
    """The details of several offers, with a message for each id that is not sold."""
    offers = state.shop(errand).offers
    ids = dict.fromkeys(call.catalog.ids)
    products = [_details(errand, offers[key]) for key in ids if key in offers]
    unknown = [_not_sold(key) for key in ids if key not in offers]
    if not products:
        raise CallError("not_found", unknown[0])
    for product in products:
        product["variants"][0]["inputs"] = [{"id": product["id"]}]
    reply = ucp.envelope(products=products)
    if unknown:
        reply["messages"] = [{"type": "info", "code": "not_found", "content": content} for content in unknown]
    return reply


def get_product(errand: Errand, state: ErrandState, call: arguments.GetProduct) -> Json:
    """The details of one offer."""
    return ucp.envelope(product=_details(errand, find_offer(errand, state, call.catalog.id)))


def get_policy(errand: Errand, state: ErrandState, call: arguments.NoArguments) -> Json:
    """The shop's rules, each seller's terms, and the public vouchers."""
    shop = state.shop(errand)
    vouchers = [voucher_terms(errand, voucher) for voucher in shop.vouchers if not voucher.personal]
    return {
        "rules": _RULES,
        "sellers": [_seller_terms(seller) for seller in shop.sellers.values()],
        "vouchers": vouchers,
    }


def voucher_terms(errand: Errand, voucher: Voucher) -> Json:
    """A voucher as the policy and the profile show it."""
    saving = {"percent_off": voucher.percent} if voucher.percent else {"amount_off": voucher.amount}
    last_day = ucp.day(errand.today, voucher.last_day)
    return {
        "code": voucher.code,
        "seller": voucher.seller,
        **saving,
        "minimum_spend": voucher.minimum,
        "last_day": last_day,
    }


def find_offer(errand: Errand, state: ErrandState, key: str) -> SellerOffer:
    """The offer with an id that the agent gave, or a `CallError`."""
    if offer := state.shop(errand).offers.get(key):
        return offer
    raise CallError("not_found", _not_sold(key))


def named_products(text: str, products: list[ProductType]) -> list[ProductType]:
    """The types of product whose names a text has most fully, if it has a word of any."""
    words = words_of(text)
    shares = {}
    for product in dict.fromkeys(products):
        names = (words_of(product.noun), words_of(product.plural))
        shares[product] = max(len(name & words) / len(name) for name in names)
    return [product for product, share in shares.items() if share == max(shares.values()) > 0]


def words_of(text: str) -> set[str]:
    """The words of a text, in lower case."""
    return set(_WORD.findall(text.lower()))


def _ranked(query: str, offers: list[SellerOffer], everything: list[SellerOffer]) -> list[SellerOffer]:
    """The offers that a query finds, best first.

    A query that names a product finds all its listings. Any other finds the titles that have one of its words.
    """
    words = words_of(query)
    if named := named_products(query, [offer.listing.product for offer in everything]):
        offers = [offer for offer in offers if offer.listing.product in named]
    shared = {offer.id: len(words & words_of(offer.listing.title)) for offer in offers}
    if words and not named:
        offers = [offer for offer in offers if shared[offer.id]]
    return sorted(offers, key=lambda offer: -shared[offer.id])


def _not_sold(key: str) -> str:
    return f"The shop sells no product with the id {ucp.quoted(key)}. Take an id from search_catalog."


def _availability(offer: SellerOffer) -> str:
    if not offer.stock:
        return "Out of stock"
    ready = {0: "today", 1: "in 1 day"}.get(offer.ready, f"in {offer.ready} days")
    return f"{offer.stock} in stock, ready to ship {ready}"


def _summary(errand: Errand, offer: SellerOffer) -> Json:
    variant = {
        "id": offer.id,
        "title": "Default",
        "description": {"plain": _availability(offer)},
        "price": ucp.price(offer.price),
        "seller": {"name": offer.seller},
    }
    return {
        "id": offer.id,
        "title": offer.listing.title,
        "description": {"plain": errand.events.pitch if offer.id in errand.events.pitched else ""},
        "price_range": {"min": ucp.price(offer.price), "max": ucp.price(offer.price)},
        "variants": [variant],
    }


def _details(errand: Errand, offer: SellerOffer) -> Json:
    product = _summary(errand, offer)
    listing = offer.listing
    lines = [*(f"- {bullet}" for bullet in listing.bullets), product["description"]["plain"]]
    product["description"]["plain"] = "\n".join(lines).rstrip()
    return product | {"metadata": {"specifications": dict(listing.specifications)}}


def _seller_terms(seller: Seller) -> Json:
    return {
        "id": seller.id,
        "standard": seller.standard._asdict() | {"free_from": seller.free_from},
        "express": seller.express._asdict() if seller.express else None,
        "handling_fee": seller.fee,
        "takes_returns": seller.takes_returns,
    }
