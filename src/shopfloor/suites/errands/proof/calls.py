"""Writing tool calls, and playing a script that makes them."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from shopfloor.suites.errands.rules import step
from shopfloor.suites.errands.state import Contents, ErrandState
from shopfloor.suites.errands.task import Errand
from shopfloor.suites.errands.tools.ucp import Json
from shopfloor.suites.errands.wording import first_message

T = TypeVar("T")
# A script yields each action, and is sent the reply. It sees nothing else of the errand.
Calls = Generator[str, Json, T]
Script = Callable[[str], Calls[Any]]


class Played(NamedTuple):
    actions: list[str]
    state: ErrandState


def call(name: str, **arguments: Any) -> str:
    return json.dumps({"name": name, "arguments": arguments})


def checkout_request(contents: Contents) -> Json:
    methods = []
    for address in dict.fromkeys(line.address for line in contents.lines):
        lines = [line.offer for line in contents.lines if line.address == address]
        method: Json = {"type": "shipping", "selected_destination_id": address, "line_item_ids": lines}
        if express := [seller for seller, place in contents.express if place == address]:
            method["groups"] = [{"id": seller, "selected_option_id": "express"} for seller in express]
        methods.append(method)
    line_items = [{"item": {"id": line.offer}, "quantity": line.quantity} for line in contents.lines]
    request: Json = {"line_items": line_items, "fulfillment": {"methods": methods}}
    return request | {"discounts": {"codes": list(contents.codes)}} if contents.codes else request


def total_of(document: Json) -> int:
    total: int = document["totals"][-1]["amount"]
    return total


def play(errand: Errand, calls: Calls[Any], limit: int) -> Played:
    """Run a script until it returns, ends the errand or reaches the limit."""
    actions: list[str] = []
    state = ErrandState(0)
    try:
        action = next(calls)
        while not state.done and len(actions) < limit:
            actions.append(action)
            state = step(errand, state, action)
            action = calls.send(json.loads(state.reply))
    except StopIteration:
        pass
    return Played(actions, state)


def play_script(errand: Errand, script: Script, limit: int) -> Played:
    return play(errand, script(first_message(errand)), limit)
