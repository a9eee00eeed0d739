"""Users' own cart tasks, read from a JSON file and checked against the pack."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Any

from shopfloor.data.money import money
from shopfloor.errors import UsageError
from shopfloor.storage.schemas import (
    Amount,
    Options,
    Schema,
    WholeNumber,
    at_most,
    convert,
    file_entries,
    invalid,
    whole_number,
)
from shopfloor.storage.text import TextFile
from shopfloor.storefront.offers import listed_value
from shopfloor.suites.cart.account import (
    FIRST_ORDER_NUMBER,
    MAX_LINES,
    MAX_ORDERS,
    PLACED,
    Account,
    Line,
    Order,
    OrderStatus,
    Quantity,
    total_cents,
)
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.tasks import CartTask, Expected, Wanted

TASK_FILE_VERSION = 1
_HIGHEST_ORDER_NUMBER = 10**9

# In these schemas a null counts as left out.


class _LineSchema(Schema):
    asin: str
    quantity: Quantity | None = None
    options: Options | None = None


_Lines = Annotated[list[_LineSchema], at_most(MAX_LINES)]


class _OrderSchema(Schema):
    lines: _Lines
    number: Annotated[float, whole_number(most=_HIGHEST_ORDER_NUMBER)] | None = None
    status: OrderStatus | None = None


class AccountSchema(Schema):
    """A cart and orders as a person writes them, without titles and prices."""

    cart: _Lines | None = None
    orders: Annotated[list[_OrderSchema], at_most(MAX_ORDERS)] | None = None


class _NewOrderSchema(Schema):
    lines: _Lines


class _ExpectSchema(Schema):
    cart: _Lines | None = None
    orders: list[_NewOrderSchema] | None = None
    cancelled: list[WholeNumber] | None = None
    budget: Amount | None = None
    possible: bool | None = None


class _TaskSchema(Schema):
    instruction: str
    expect: _ExpectSchema
    start: AccountSchema | None = None
    kind: str | None = None
    level: WholeNumber | None = None


def read_tasks(file: TextFile, inventory: Inventory) -> list[CartTask]:
    """The tasks of a file, numbered from 0."""
    with file_entries(file, "tasks", TASK_FILE_VERSION) as entries:
        return [read_task(entry, where, index, inventory) for index, (where, entry) in enumerate(entries)]


def read_task(entry: Any, where: str, index: int, inventory: Inventory) -> CartTask:
    """The task of a JSON value. `where` names that value in an error."""
    task = convert(entry, _TaskSchema, where)
    instruction = task.instruction.strip()
    if not instruction:
        raise invalid(instruction, f"{where}.instruction", "the words that the agent is given")
    kind = "custom" if task.kind is None else task.kind
    start = read_account(task.start or AccountSchema(), f"{where}.start", inventory)
    expected = _expected(task.expect, f"{where}.expect", start, inventory)
    return CartTask(index, instruction, kind, int(task.level or 1), start, expected)


def read_account(account: AccountSchema, where: str, inventory: Inventory) -> Account:
    """The account that is written, with the shop's titles and prices."""
    orders: dict[int, Order] = {}
    for index, order in enumerate(account.orders or ()):
        place = f"{where}.orders[{index}]"
        number = int(order.number or max(orders, default=FIRST_ORDER_NUMBER - 1) + 1)
        if number in orders:
            raise invalid(number, f"{place}.number", "a number that no other order has")
        orders[number] = Order(number, _lines(order.lines, f"{place}.lines", inventory), order.status or PLACED)
    return Account(_lines(account.cart or (), f"{where}.cart", inventory), tuple(orders.values()))


def _expected(expect: _ExpectSchema, where: str, start: Account, inventory: Inventory) -> Expected:
    cart = None if expect.cart is None else _wants(expect.cart, f"{where}.cart", inventory)
    orders = [
        _wants(order.lines, f"{where}.orders[{index}].lines", inventory)
        for index, order in enumerate(expect.orders or ())
    ]
    room = MAX_ORDERS - len(start.orders)
    if len(orders) > room:
        raise UsageError(f"{where}.orders has {len(orders)} entries. Use at most {room}.")
    cancelled = [int(number) for number in expect.cancelled or ()]
    for index, number in enumerate(cancelled):
        if not any(order.number == number and order.status == PLACED for order in start.orders):
            raise invalid(number, f"{where}.cancelled[{index}]", "the number of a placed order in the task's start")
    budget = None if expect.budget is None else round(expect.budget * 100)
    cost = _least_cost(chain(*orders) if orders else cart or (), inventory)
    if budget is not None and cost > budget:
        least = money(cost, inventory.currency)
        raise invalid(expect.budget, f"{where}.budget", f"at least the {least} that the expected lines cost")
    try:
        expected = Expected(cart, orders, cancelled, budget, possible=expect.possible is not False)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from error
    if inventory.shortage(start) or not inventory.can_supply(start, expected):
        raise UsageError(f"{where}: the shop has too little stock for the cart and the orders. Ask for less.")
    return expected


def _least_cost(wants: Iterable[Wanted], inventory: Inventory) -> int:
    lines = [Line.cheapest(inventory.offer(want.asin), want.options, want.quantity) for want in wants]
    return total_cents(line for line in lines if line)


def _lines(written: Sequence[_LineSchema], where: str, inventory: Inventory) -> tuple[Line, ...]:
    lines: list[Line] = []
    for index, want in enumerate(_wants(written, where, inventory)):
        offer = inventory.offer(want.asin)
        if open_groups := [name for name in offer.groups if name not in want.options]:
            raise UsageError(f"{where}[{index}] chooses no {open_groups[0]}. A stored line needs all its options.")
        if any(map(want.accepts, lines)):
            raise UsageError(f"{where}[{index}] repeats an earlier line. Merge them.")
        lines.append(Line.of(offer, want.options, want.quantity))
    return tuple(lines)


def _wants(lines: Sequence[_LineSchema], where: str, inventory: Inventory) -> list[Wanted]:
    return [_wanted(line, f"{where}[{index}]", inventory) for index, line in enumerate(lines)]


def _wanted(line: _LineSchema, where: str, inventory: Inventory) -> Wanted:
    asin = line.asin
    try:
        offer = inventory.offer(asin)
    except UsageError as error:
        raise UsageError(f"{where}.asin: {error}") from error
    options = {}
    for written, wanted in (line.options or {}).items():
        group = listed_value(written, offer.groups)
        if group is None or group in options:
            groups = ", ".join(offer.groups) or "it has none"
            raise UsageError(f"{where}.options names {written!r}. Use each of the groups of {asin} once: {groups}.")
        value = listed_value(wanted, offer.groups[group])
        if value is None:
            raise invalid(wanted, f"{where}.options.{written}", f"one of: {', '.join(offer.groups[group])}")
        options[group] = value
    quantity = int(line.quantity or 1)
    if offer.cheapest(options, quantity) is None:
        raise UsageError(f"{where}: the shop does not have {quantity} of {asin} with these options. Ask for others.")
    return Wanted(asin, quantity, options, offer.title)
