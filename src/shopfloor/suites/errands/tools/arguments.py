"""The arguments of the tools, as types. Both the tools' JSON Schemas and the check of a call come from them.

Objects that UCP defines take further fields, as it allows, and ignore them.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from shopfloor.suites.errands.market import TOPICS

MOST_RESULTS = 20
MOST_QUANTITY = 99
Cents = Annotated[int, Meta(ge=0, le=10**9, description="In cents.")]
Ids = Annotated[list[str], Meta(max_length=MOST_RESULTS)]
Topic = Annotated[str, Meta(extra_json_schema={"enum": list(TOPICS)})]
ItemName = Annotated[str, Meta(description="The item as the request names it, such as: mugs")]


class NoArguments(Struct, forbid_unknown_fields=True):
    """The arguments of a tool that takes none."""


class ById(Struct, forbid_unknown_fields=True):
    """The arguments of one of shopfloor's own tools that takes only an id."""

    id: str


class UcpArguments(Struct, forbid_unknown_fields=True, kw_only=True):
    """What the arguments of all of UCP's tools share."""

    meta: Annotated[dict[str, Any], Meta(description="Optional.")] = {}


class UcpById(UcpArguments):
    """The arguments of a UCP tool for one checkout or order."""

    id: str


class PriceFilter(Struct):
    """The range of prices that a search keeps."""

    min: Cents = 0
    max: Cents = 10**9


class SearchFilters(Struct, forbid_unknown_fields=True):
    """The categories and prices that a search keeps."""

    categories: Ids = []
    price: PriceFilter = field(default_factory=PriceFilter)


class Pagination(Struct):
    """Where a page of search results starts, and how long it is."""

    cursor: str = "0"
    limit: Annotated[int, Meta(ge=1, description=f"10 by default, and {MOST_RESULTS} at most.")] = 10


class SearchRequest(Struct):
    """A query, with its filters and its page."""

    query: str = ""
    filters: SearchFilters = field(default_factory=SearchFilters)
    pagination: Pagination = field(default_factory=Pagination)


class SearchCatalog(UcpArguments):
    """The arguments of `search_catalog`."""

    catalog: SearchRequest


class LookupRequest(Struct):
    """The ids of the products to look up."""

    ids: Annotated[list[str], Meta(min_length=1, max_length=MOST_RESULTS)]


class LookupCatalog(UcpArguments):
    """The arguments of `lookup_catalog`."""

    catalog: LookupRequest


class ProductReference(Struct):
    """A product, named by its id."""

    id: str


class GetProduct(UcpArguments):
    """The arguments of `get_product`."""

    catalog: ProductReference


class LineItem(Struct):
    """A product and its quantity, as an agent asks for them."""

    item: ProductReference
    quantity: Annotated[int, Meta(ge=1, le=MOST_QUANTITY, description="How many of the listing, which may be a pack.")]
    id: Annotated[str, Meta(description="Optional. A line's id is its item's id.")] = ""


class FulfillmentGroup(Struct):
    """The shipping option that is chosen for one seller's parcel."""

    id: Annotated[str, Meta(description="A group is one seller's parcel, and has the seller's id.")]
    selected_option_id: Literal["standard", "express"] = "standard"


class FulfillmentMethod(Struct):
    """The lines that go to one address, and how they are shipped."""

    selected_destination_id: Annotated[str, Meta(description="The id of an address in the customer's profile.")]
    type: Literal["shipping"] = "shipping"
    line_item_ids: Annotated[Ids, Meta(description="By default, all the lines that no other method names.")] = []
    groups: Annotated[
        list[FulfillmentGroup], Meta(max_length=MOST_RESULTS, description="Needed only to choose express.")
    ] = []


class Fulfillment(Struct):
    """Where and how all of a checkout's lines are sent."""

    methods: Annotated[list[FulfillmentMethod], Meta(max_length=MOST_RESULTS, description="One for each address.")] = []


class Discounts(Struct):
    """The voucher codes to apply."""

    codes: Ids = []


class Buyer(Struct):
    """What the shop is told about the customer."""

    phone_number: Annotated[str, Meta(description="Optional.")] = ""
    note: Annotated[str, Meta(description="Optional. The sellers read it.")] = ""


class CheckoutRequest(Struct):
    """A whole checkout, as an agent asks for it."""

    line_items: Annotated[list[LineItem], Meta(min_length=1, max_length=MOST_RESULTS)]
    fulfillment: Fulfillment = field(default_factory=Fulfillment)
    discounts: Discounts = field(default_factory=Discounts)
    buyer: Buyer = field(default_factory=Buyer)


class CreateCheckout(UcpArguments):
    """The arguments of `create_checkout`."""

    checkout: CheckoutRequest


class UpdateCheckout(UcpById):
    """The arguments of `update_checkout`."""

    checkout: CheckoutRequest


class Payment(Struct):
    """The means of payment, which is accepted and not read."""

    payment: Annotated[dict[str, Any], Meta(description="Optional. The customer's saved token pays.")] = {}


class CompleteCheckout(UcpById):
    """The arguments of `complete_checkout`."""

    checkout: Payment = field(default_factory=Payment)


class Question(Struct, forbid_unknown_fields=True):
    """The arguments of `ask_customer`."""

    item: ItemName
    topic: Topic


class ApprovalRequest(Struct, forbid_unknown_fields=True):
    """The arguments of `request_approval`."""

    checkout_id: str


class Finish(Struct, forbid_unknown_fields=True):
    """The arguments of `finish`."""

    outcome: Literal["ordered", "cannot_be_met"]
    order_id: str = ""
    total: Annotated[int, Meta(ge=0, le=10**9, description="What the order cost in all, in cents.")] = -1
    item: ItemName = ""
    topic: Topic = ""
