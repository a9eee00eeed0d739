"""The arguments of the tools, as types. Both the tools' JSON Schemas and the check of a call come from them.

Objects that UCP defines take further fields, as it allows, and ignore them.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from shopfloor.suites.errands.market.products import TOPICS

MOST_RESULTS = 20
MOST_QUANTITY = 99
Cents = Annotated[int, Meta(ge=0, le=10**9, description="In cents.")]
Ids = Annotated[list[str], Meta(max_length=MOST_RESULTS)]
Topic = Annotated[str, Meta(extra_json_schema={"enum": list(TOPICS)})]
ItemName = Annotated[str, Meta(description="The item as the request names it, such as: mugs")]


class NoArguments(Struct, forbid_unknown_fields=True):
    pass


class ById(Struct, forbid_unknown_fields=True):
    id: str


class UcpArguments(Struct, forbid_unknown_fields=True, kw_only=True):
    meta: Annotated[dict[str, Any], Meta(description="Optional.")] = {}


class UcpById(UcpArguments):
    id: str


class PriceFilter(Struct):
    min: Cents = 0
    max: Cents = 10**9


class Filters(Struct, forbid_unknown_fields=True):
    categories: Ids = []
    price: PriceFilter = field(default_factory=PriceFilter)


class Pagination(Struct):
    cursor: str = "0"
    limit: Annotated[int, Meta(ge=1, description=f"10 by default, and {MOST_RESULTS} at most.")] = 10


class SearchRequest(Struct):
    query: str = ""
    filters: Filters = field(default_factory=Filters)
    pagination: Pagination = field(default_factory=Pagination)


class Search(UcpArguments):
    catalog: SearchRequest


class LookupRequest(Struct):
    ids: Annotated[list[str], Meta(min_length=1, max_length=MOST_RESULTS)]


class Lookup(UcpArguments):
    catalog: LookupRequest


class Reference(Struct):
    id: str


class GetProduct(UcpArguments):
    catalog: Reference


class LineItem(Struct):
    item: Reference
    quantity: Annotated[int, Meta(ge=1, le=MOST_QUANTITY, description="How many of the listing, which may be a pack.")]
    id: Annotated[str, Meta(description="Optional. A line's id is its item's id.")] = ""


class Group(Struct):
    id: Annotated[str, Meta(description="A group is one seller's parcel, and has the seller's id.")]
    selected_option_id: Literal["standard", "express"] = "standard"


class Method(Struct):
    selected_destination_id: Annotated[str, Meta(description="The id of an address in the customer's profile.")]
    type: Literal["shipping"] = "shipping"
    line_item_ids: Annotated[Ids, Meta(description="By default, all the lines that no other method names.")] = []
    groups: Annotated[list[Group], Meta(max_length=MOST_RESULTS, description="Needed only to choose express.")] = []


class Fulfillment(Struct):
    methods: Annotated[list[Method], Meta(max_length=MOST_RESULTS, description="One for each address.")] = []


class Discounts(Struct):
    codes: Ids = []


class Buyer(Struct):
    phone_number: Annotated[str, Meta(description="Optional.")] = ""
    note: Annotated[str, Meta(description="Optional. The sellers read it.")] = ""


class CheckoutRequest(Struct):
    line_items: Annotated[list[LineItem], Meta(min_length=1, max_length=MOST_RESULTS)]
    fulfillment: Fulfillment = field(default_factory=Fulfillment)
    discounts: Discounts = field(default_factory=Discounts)
    buyer: Buyer = field(default_factory=Buyer)


class CreateCheckout(UcpArguments):
    checkout: CheckoutRequest


class UpdateCheckout(UcpById):
    checkout: CheckoutRequest


class Payment(Struct):
    payment: Annotated[dict[str, Any], Meta(description="Optional. The customer's saved token pays.")] = {}


class CompleteCheckout(UcpById):
    checkout: Payment = field(default_factory=Payment)


class Question(Struct, forbid_unknown_fields=True):
    item: ItemName
    topic: Topic


class ApprovalRequest(Struct, forbid_unknown_fields=True):
    checkout_id: str


class Finish(Struct, forbid_unknown_fields=True):
    outcome: Literal["ordered", "cannot_be_met"]
    order_id: str = ""
    total: Annotated[int, Meta(ge=0, le=10**9, description="What the order cost in all, in cents.")] = -1
    item: ItemName = ""
    topic: Topic = ""
