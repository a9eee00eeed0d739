"""The tools: their replies follow UCP, and a bad call changes nothing."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor import Episode
from shopfloor.suites.errands.oracle import call
from tests.support import needs, shared

# By tool, the schemas that its reply must meet.
CHECKOUT = [
    "checkout.json",
    "fulfillment.json#/$defs/dev.ucp.shopping.checkout",
    "discount.json#/$defs/dev.ucp.shopping.checkout",
]
SCHEMAS = {
    "search_catalog": ["catalog_search.json#/$defs/search_response"],
    "lookup_catalog": ["catalog_lookup.json#/$defs/lookup_response"],
    "get_product": ["catalog_lookup.json#/$defs/get_product_response"],
    **{f"{verb}_checkout": CHECKOUT for verb in ("create", "get", "update", "complete", "cancel")},
    "get_order": ["order.json"],
    "cancel_order": ["order.json"],
}
ERROR = ["types/error_response.json"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "ids", "catalog", "x"]), inner),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def validate():
    jsonschema, referencing = needs("jsonschema"), needs("referencing")
    root = shared("ucp/schemas")
    # The files refer to each other by relative paths.
    files = {
        path.as_uri(): json.loads(path.read_text("utf-8")) | {"$id": path.as_uri()} for path in root.rglob("*.json")
    }
    registry = referencing.Registry().with_contents(files.items()).crawl()

    def validate(reply, schemas):
        for name in schemas:
            schema = {"$ref": f"{(root / 'shopping').as_uri()}/{name}"}
            jsonschema.Draft202012Validator(schema, registry=registry).validate(reply)

    return validate


def line(offer, quantity=1, address="home"):
    methods = [{"selected_destination_id": address}] if address else []
    return {"line_items": [{"item": {"id": offer}, "quantity": quantity}], "fulfillment": {"methods": methods}}


def first_offer(errands, task):
    return next(key for key, offer in errands.tasks[task].errand.events.later_shop.offers.items() if offer.stock)


def test_every_reply_of_the_ucp_tools_validates(errands, validate):
    answered, generator = set(), random.Random(0)
    for task in range(0, 100, 7):
        errand, offer, episode = errands.tasks[task].errand, first_offer(errands, task), Episode(errands, task)
        more = [
            call("get_product", catalog={"id": offer}),
            call("lookup_catalog", catalog={"ids": [offer, "none"]}),
            call("search_catalog", catalog={"query": "nothing at all"}),
            call("get_checkout", id="chk_1"),
            call("create_checkout", checkout=line(offer, 99, None) | {"discounts": {"codes": ["none"]}}),
            call("cancel_checkout", id="chk_2"),
            *(call("get_order", id=order.id) for order in errand.account.orders),
            *(call(name, id=f"ord_{errand.account.next_order_number}") for name in ("get_order", "cancel_order")),
            *(errands.tools.random_action(generator, offer) for _ in range(8)),
        ]
        for action in [*errands.oracle(task)[:-1], *more]:
            name, reply = errands.tools.call(action).name, json.loads(episode.step(action).observation.text)
            if name in SCHEMAS:
                is_error = reply["ucp"].get("status") == "error"
                validate(reply, ERROR if is_error else SCHEMAS[name])
                answered |= set() if is_error else {name}
    assert answered == SCHEMAS.keys()
    with pytest.raises(needs("jsonschema").ValidationError):
        validate({"ucp": {"version": "2026-04-08"}, "id": "chk_1"}, CHECKOUT)


def test_a_bad_call_gets_an_error_spends_the_call_and_changes_nothing(errands, validate):
    offer, episode = first_offer(errands, 0), Episode(errands, 0)
    episode.step(call("create_checkout", checkout=line(offer)))
    episode.step(call("cancel_checkout", id="chk_1"))
    before = episode.state
    bad = {
        "{nope": "invalid_json",
        "[" * 9000: "invalid_json",
        "x" * 20_000: "invalid_request",
        call("fly"): "unknown_tool",
        call("get_product", catalog={"id": "p0"}): "not_found",
        call("get_order", id=7): "invalid_arguments",
        call("ask_customer", item="\ud800", topic="colour"): "invalid_arguments",
        **{call("create_checkout", checkout=line(offer, n)): "invalid_arguments" for n in (-1, 0, 10**30, "2", 1.5)},
        call("update_checkout", id="chk_1", checkout=line(offer)): "stale_checkout",
        call("complete_checkout", id="chk_1"): "stale_checkout",
    }
    for steps, (action, code) in enumerate(bad.items(), 3):
        reply = json.loads(episode.step(action).observation.text)
        validate(reply, ERROR)
        assert (reply["messages"][0]["code"], episode.steps) == (code, steps)
        assert episode.state.replace(valid=True, speaker=before.speaker, reply=before.reply) == before


@given(st.data())
def test_any_arguments_get_a_reply_and_the_state_can_be_saved(errands, data):
    state = errands.reset(0)
    for name in errands.tools.tools:
        state = errands.step(state, json.dumps({"name": name, "arguments": data.draw(JSON)}))
        assert json.loads(errands.page(state).text)
        assert errands.state_from_json(state.to_json()) == state


def test_an_approval_looks_at_the_money_alone_and_ends_when_the_checkout_changes(errands):
    errand = errands.tasks[0].errand
    fits = errand.twin_need
    unfit = [o for o in errand.shop.offers.values() if o.stock > 1 and o.fact(fits.topic) not in fits.allowed]
    wrong = min(unfit, key=lambda offer: offer.price).id
    episode = Episode(errands, 0)
    episode.step(call("create_checkout", checkout=line(wrong)))
    assert json.loads(episode.step(call("request_approval", checkout_id="chk_1")).observation.text)["approved"]
    episode.step(call("update_checkout", id="chk_1", checkout=line(wrong, 2)))
    assert not episode.state.checkouts[0].approved


def test_a_repeat_with_the_same_idempotency_key_places_one_order(errands):
    task = next(task for task in range(0, 500, 4) if errands.tasks[task].errand.events.timeout == "placed")
    episode, complete = Episode(errands, task), call("complete_checkout", id="chk_1", meta={"idempotency-key": "k"})
    episode.step(call("create_checkout", checkout=line(first_offer(errands, task))))
    lost, repeated = (json.loads(episode.step(complete).observation.text) for _ in range(2))
    assert (lost["messages"][0]["code"], repeated["status"], len(episode.state.orders)) == ("timeout", "completed", 1)
