"""Users' own cart tasks, read from a JSON file and checked against the pack."""

from __future__ import annotations

from itertools import chain
from typing import Any

from shopfloor.data.money import money
from shopfloor.errors import UsageError
from shopfloor.storage import documents
from shopfloor.storage.text import TextFile
from shopfloor.storefront.labels import listed_value
from shopfloor.suites.cart.account import (
    CANCELLED,
    FIRST_ORDER_NUMBER,
    MAX_LINES,
    MAX_ORDERS,
    MAX_QUANTITY,
    PLACED,
    Account,
    Line,
    Order,
    total_cents,
)
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.task import CartTask, Expected, Wanted

TASK_FILE_VERSION = 1
_HIGHEST_BUDGET = 10**12
_HIGHEST_ORDER_NUMBER = 10**9


def read_tasks(file: TextFile, stock: Inventory) -> tuple[CartTask, ...]:
    with documents.reading(file, "tasks", TASK_FILE_VERSION) as entries:
        return tuple(read_task(entry, where, index, stock) for index, (where, entry) in enumerate(entries))


def read_task(entry: Any, where: str, index: int, stock: Inventory) -> CartTask:
    task = documents.fields(entry, where, ("instruction", "expect"), ("start", "kind", "level"))
    instruction = documents.text(task["instruction"], f"{where}.instruction").strip()
    if not instruction:
        documents.refuse(instruction, f"{where}.instruction", "the words that the agent is given")
    start = read_account(task.get("start", {}), f"{where}.start", stock)
    return CartTask(
        index,
        instruction,
        documents.text(task.get("kind", "custom"), f"{where}.kind"),
        documents.whole(task.get("level", 1), f"{where}.level"),
        start,
        _expected(task["expect"], f"{where}.expect", start, stock),
    )


def read_account(value: Any, where: str, stock: Inventory) -> Account:
    start = documents.fields(value, where, optional=("cart", "orders"))
    orders: dict[int, Order] = {}
    for place, entry in documents.items(start.get("orders", []), f"{where}.orders", MAX_ORDERS):
        order = documents.fields(entry, place, ("lines",), ("number", "status"))
        following = max(orders, default=FIRST_ORDER_NUMBER - 1) + 1
        number = documents.whole(order.get("number", following), f"{place}.number", most=_HIGHEST_ORDER_NUMBER)
        if number in orders:
            documents.refuse(number, f"{place}.number", "a number that no other order has")
        status = documents.choice(order.get("status", PLACED), f"{place}.status", (PLACED, CANCELLED))
        orders[number] = Order(number, _lines(order["lines"], f"{place}.lines", stock), status)
    return Account(_lines(start.get("cart", []), f"{where}.cart", stock), tuple(orders.values()))


def _expected(value: Any, where: str, start: Account, stock: Inventory) -> Expected:
    expect = documents.fields(value, where, optional=("cart", "orders", "cancelled", "budget", "possible"))
    cart = _wants(expect["cart"], f"{where}.cart", stock) if "cart" in expect else None
    orders = [
        _wants(documents.fields(entry, place, ("lines",))["lines"], f"{place}.lines", stock)
        for place, entry in documents.items(expect.get("orders", []), f"{where}.orders", MAX_ORDERS - len(start.orders))
    ]
    cancelled = []
    for place, entry in documents.items(expect.get("cancelled", []), f"{where}.cancelled"):
        cancelled.append(documents.whole(entry, place))
        if not any(order.number == entry and order.status == PLACED for order in start.orders):
            documents.refuse(entry, place, "the number of a placed order in the task's start")
    budget = expect.get("budget")
    if budget is not None and (type(budget) not in (int, float) or not 0 <= budget <= _HIGHEST_BUDGET):
        documents.refuse(budget, f"{where}.budget", "an amount, such as 49.99")
    charged = chain(*orders) if orders else cart or []
    cost = total_cents(filter(None, (stock.offer(want.asin).cheapest(want.options, want.quantity) for want in charged)))
    if budget is not None and cost > round(budget * 100):
        documents.refuse(
            budget, f"{where}.budget", f"at least the {money(cost, stock.currency)} that the expected lines cost"
        )
    possible = documents.flag(expect.get("possible", True), f"{where}.possible")
    try:
        expected = Expected(cart, orders, cancelled, None if budget is None else round(budget * 100), possible)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from error
    if stock.shortage(start) or not stock.can_supply(start, expected):
        raise UsageError(f"{where}: the shop has too little stock for the cart and the orders. Ask for less.")
    return expected


def _lines(value: Any, where: str, stock: Inventory) -> tuple[Line, ...]:
    lines: list[Line] = []
    for number, want in enumerate(_wants(value, where, stock)):
        offer = stock.offer(want.asin)
        if open_groups := [name for name in offer.groups if name not in want.options]:
            raise UsageError(f"{where}[{number}] chooses no {open_groups[0]}. A stored line needs all its options.")
        if any(map(want.accepts, lines)):
            raise UsageError(f"{where}[{number}] repeats an earlier line. Merge them.")
        lines.append(offer.line(want.options, want.quantity))
    return tuple(lines)


def _wants(value: Any, where: str, stock: Inventory) -> list[Wanted]:
    return [_wanted(entry, place, stock) for place, entry in documents.items(value, where, MAX_LINES)]


def _wanted(value: Any, where: str, stock: Inventory) -> Wanted:
    line = documents.fields(value, where, ("asin",), ("quantity", "options"))
    asin = documents.text(line["asin"], f"{where}.asin")
    try:
        offer = stock.offer(asin)
    except UsageError as error:
        raise UsageError(f"{where}.asin: {error}") from error
    options = {}
    for written, wanted in documents.texts(line.get("options", {}), f"{where}.options").items():
        name = listed_value(written, offer.groups)
        if name is None or name in options:
            groups = ", ".join(offer.groups) or "it has none"
            raise UsageError(f"{where}.options names {written!r}. Use each of the groups of {asin} once: {groups}.")
        value = listed_value(wanted, offer.groups[name])
        options[name] = documents.choice(value or wanted, f"{where}.options.{written}", offer.groups[name])
    quantity = documents.whole(line.get("quantity", 1), f"{where}.quantity", most=MAX_QUANTITY)
    if offer.variants and offer.cheapest(options, quantity) is None:
        raise UsageError(f"{where}: the shop does not have {quantity} of {asin} with these options. Ask for others.")
    return Wanted(asin, quantity, options, offer.title)
