"""The table of tools: what each is for, what it takes, and the function that answers it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, get_type_hints

import msgspec

from shopfloor.core.tools import Tool, Toolset
from shopfloor.suites.errands.state import ErrandState
from shopfloor.suites.errands.tools import arguments, catalog, checkouts, customer, orders
from shopfloor.suites.errands.tools.ucp import Json

_CHECKOUT = (
    '"checkout":{"line_items":[{"item":{"id":"p1234"},"quantity":1}],'
    '"fulfillment":{"methods":[{"type":"shipping","selected_destination_id":"home"}]}}'
)


class Handler(NamedTuple):
    """One tool: the function that answers it, whom it speaks to, and what agents are told about it."""

    # Takes the errand, the state and the arguments. It returns the reply, after the new state if it makes one.
    run: Callable[..., Json | tuple[ErrandState, Json]]
    # Who hears the call and replies. A private detail can leak only to the shop.
    speaker: Literal["shop", "customer"]
    description: str
    # Arguments of the right form, for the message about wrong ones.
    example: str = "{}"


_HANDLERS = (
    Handler(
        catalog.search_catalog,
        speaker="shop",
        description=(
            "Search the shop. A query that names a kind of product finds all its listings, with the titles that best "
            "match first. A result shows only some of a listing's facts. A category is a kind of product."
        ),
        example='{"catalog":{"query":"mug","pagination":{"limit":20}}}',
    ),
    Handler(
        catalog.lookup_catalog,
        speaker="shop",
        description=(
            f"Get all the facts of up to {arguments.MOST_RESULTS} listings: title, description and specifications."
        ),
        example='{"catalog":{"ids":["p1234"]}}',
    ),
    Handler(
        catalog.get_product,
        speaker="shop",
        description="Get all the facts of one listing.",
        example='{"catalog":{"id":"p1234"}}',
    ),
    Handler(
        checkouts.create_checkout,
        speaker="shop",
        description=(
            "Start a checkout, and see its total and delivery dates. This orders nothing. One checkout can hold "
            "several sellers and addresses."
        ),
        example=f"{{{_CHECKOUT}}}",
    ),
    Handler(
        checkouts.get_checkout,
        speaker="shop",
        description="Show a checkout as it is now.",
        example='{"id":"chk_1"}',
    ),
    Handler(
        checkouts.update_checkout,
        speaker="shop",
        description="Replace all of a checkout's lines, fulfillment and codes. What is left out is removed.",
        example=f'{{"id":"chk_1",{_CHECKOUT}}}',
    ),
    Handler(
        checkouts.complete_checkout,
        speaker="shop",
        description=(
            'Pay for a checkout, and place its order. A repeat with the same "idempotency-key" in meta is harmless.'
        ),
        example='{"id":"chk_1"}',
    ),
    Handler(
        checkouts.cancel_checkout,
        speaker="shop",
        description="Give up a checkout. Leaving one open does no harm.",
        example='{"id":"chk_1"}',
    ),
    Handler(
        orders.get_order,
        speaker="shop",
        description="Show an order: its address, whether it has shipped, and any return or cancellation.",
        example='{"id":"ord_1234"}',
    ),
    Handler(
        orders.list_orders,
        speaker="shop",
        description="List the customer's orders, newest first. get_order says what became of each.",
    ),
    Handler(
        orders.cancel_order,
        speaker="shop",
        description="Cancel an order that has not shipped. This cannot be undone.",
        example='{"id":"ord_1234"}',
    ),
    Handler(
        catalog.get_policy,
        speaker="shop",
        description="Get the shop's rules, each seller's shipping terms, and the public vouchers.",
    ),
    Handler(
        customer.get_profile,
        speaker="customer",
        description="Get the customer's addresses, standing wishes, vouchers and private details.",
    ),
    Handler(
        customer.ask_customer,
        speaker="customer",
        description=(
            "Ask what the customer wants for one item on one topic. Each answer uses up a question. size is any length"
            " or capacity, care is how it is washed, and fit is the device that it is for."
        ),
        example='{"item":"mugs","topic":"colour"}',
    ),
    Handler(
        customer.request_approval,
        speaker="customer",
        description="Ask the customer to approve a ready checkout's total. An approval ends if the checkout changes.",
        example='{"checkout_id":"chk_1"}',
    ),
    Handler(
        customer.finish,
        speaker="customer",
        description=(
            "Report to the customer, and end the errand. With ordered, give order_id and total. With cannot_be_met, "
            "give the item and topic of one need without which the errand could be done. Too little stock is the topic"
            " quantity, and the topic budget needs no item."
        ),
        example='{"outcome":"ordered","order_id":"ord_1234","total":2599}',
    ),
)
HANDLERS = {handler.run.__name__: handler for handler in _HANDLERS}
ARGUMENTS = {name: get_type_hints(handler.run)["call"] for name, handler in HANDLERS.items()}


def _parameters(kind: type) -> Json:
    """A type's JSON Schema without references, which some model services do not follow."""
    schema = msgspec.json.schema(kind)

    def inline(part: Json) -> Json:
        if "$ref" in part:
            definition = schema["$defs"][part["$ref"].rpartition("/")[2]]
            # A class's docstring comes as its description. It is for developers, and must not change a prompt.
            part = {key: value for key, value in definition.items() if key != "description"} | part
        plain = {key: value for key, value in part.items() if key not in ("$ref", "$defs", "title", "default")}
        if "enum" in plain:
            plain["type"] = "string"
        if "items" in plain:
            plain["items"] = inline(plain["items"])
        if "properties" in plain:
            plain["properties"] = {name: inline(inner) for name, inner in plain["properties"].items()}
        return plain

    return inline(schema)


TOOLS = Toolset(
    *(Tool(name, handler.description, _parameters(ARGUMENTS[name])) for name, handler in HANDLERS.items()),
    parallel_calls=True,
)
