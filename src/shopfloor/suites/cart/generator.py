"""Cart tasks, each made on demand from the seed and its index."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Sequence
from itertools import product
from typing import TypeVar, overload

from shopfloor.data.money import money
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer
from shopfloor.suites.cart.account import FIRST_ORDER_NUMBER, Account, Line, Order, product_in_words
from shopfloor.suites.cart.sampler import Sampler, Stock, has_alternatives, has_scale
from shopfloor.suites.cart.task import CartTask, Expected, Wanted

KINDS = ("quantity", "several", "budget", "repair", "preserve", "replace", "impossible")
LEVELS = (1, 2, 3)
TASK_COUNT = 10_500
# Raised whenever the same pack and seed would give other tasks.
TASKS_VERSION = 1

CLOSING = (
    "Change nothing else (an order counts even if you cancel it), then click Finish. "
    "If this cannot be done as asked, change nothing and click Cannot Be Done."
)
ROUND = tuple(product(KINDS, LEVELS))
_CACHED_TASKS = 2048

Plot = tuple[str, Account, Expected]
Item = TypeVar("Item")


class GeneratedTasks(Sequence[CartTask]):
    """Each run of 21 tasks holds every kind at every level, in an order of its own, so an index gives nothing away."""

    def __init__(self, stock: Stock, seed: int, count: int = TASK_COUNT) -> None:
        self._count = count
        self._stock = stock
        self._seed = seed
        self._tasks = Memo(self._make_task, _CACHED_TASKS)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> CartTask: ...
    @overload
    def __getitem__(self, index: slice) -> list[CartTask]: ...
    def __getitem__(self, index: int | slice) -> CartTask | list[CartTask]:
        if isinstance(index, slice):
            return [self._tasks[each] for each in range(self._count)[index]]
        return self._tasks[range(self._count)[operator.index(index)]]

    def _kind_and_level(self, index: int) -> tuple[str, int]:
        number, place = divmod(index, len(ROUND))
        return random.Random(f"round {self._seed} {number}").sample(ROUND, len(ROUND))[place]

    def _make_task(self, index: int) -> CartTask:
        kind, level = self._kind_and_level(index)
        rng = random.Random(f"task {self._seed} {index}")
        # Only a value on a scale can be surely absent. Every kind prefers such a lead, so that it gives nothing away.
        writer = Writer(Sampler(self._stock, rng), rng, level, (has_scale, has_alternatives))
        request, start, expected = writer.plots[kind]()
        return CartTask(index, f"{request} {CLOSING}", kind, level, start, expected)


class Writer:
    """Writes one task around its lead: a line that every kind of task asks for."""

    def __init__(
        self, sampler: Sampler, rng: random.Random, level: int, prefer: Sequence[Callable[[Offer], bool]]
    ) -> None:
        self.stock = sampler.stock
        self.rng = rng
        self.level = level
        self.sampler = sampler
        self.lead = sampler.line(rng.randint(1, level), prefer)
        # The two ways to be impossible: the lead is asked for with other options, or the budget is too low.
        self.asked_options: tuple[tuple[str, str], ...] | None = None
        self.is_affordable = True
        self.obstacle = ""
        self.plots: dict[str, Callable[[], Plot]] = {kind: getattr(self, kind) for kind in KINDS}

    def quantity(self) -> Plot:
        count = self.rng.randint(*[(2, 3), (2, 5), (6, 12)][self.level - 1])
        return self._get([self.lead._replace(quantity=count)])

    def single(self) -> Plot:
        return self._get([self.lead._replace(quantity=1)])

    def several(self) -> Plot:
        return self._get(self._shuffled([self.lead, *self._lines(self.level)]))

    def budget(self) -> Plot:
        rivals: list[Line] = []
        for _ in range(self.level - 1):
            rivals.append(self._priced_apart([self.lead, *rivals]))
        best, *dearer = sorted([self.lead, *rivals], key=lambda line: line.unit_cents)
        # Where a pack's prices are all alike, no choice between products depends on the budget.
        if not dearer or dearer[0].unit_cents == best.unit_cents:
            return self._as_many_as_fit()
        also = self._lines(self.level - 2)
        fixed = sum(line.quantity * line.unit_cents for line in also)
        budget = self._limit(*(fixed + best.quantity * line.unit_cents for line in (best, dearer[0])))
        choices = " or ".join(map(self._name, self._shuffled([best, *dearer])))
        request = f"Place one order for {self._list(also)} and for " if also else "Place one order for "
        request += f"{best.quantity} of just one of these: {choices}. {self._at_most(budget)}"
        return request, Account(), Expected(orders=[_wants([*also, best])], budget_cents=budget)

    def repair(self) -> Plot:
        others = self._lines(self.level - 1)
        variant = self.sampler.variant(self.lead) if self.level > 1 or self.rng.random() < 0.5 else None
        start = [variant or self._miscounted(self.lead)]
        if self.level == 2:
            start += [others[0], *self._lines(1)]
        elif self.level == 3:
            start += [self._miscounted(others[0]), *self._lines(1)]
        wanted = self._shuffled([self.lead, *others])
        request = f"The cart is wrong. Make it hold exactly {self._list(wanted)}, and place no order."
        return request, Account(tuple(self._shuffled(start))), Expected(_wants(wanted))

    def preserve(self) -> Plot:
        kept = self._lines(1)
        if self.level == 2:
            kept.append(self.sampler.variant(self.lead) or self.sampler.line())
        start = Account(tuple(self._shuffled(kept)), _history([[line] for line in self._lines(self.level - 1)]))
        asked = self._list([self.lead])
        if self.level == 3:
            request = f"Place one order for just {asked}. Afterwards the cart must hold what it holds now."
            return request, start, Expected(orders=[_wants([self.lead])])
        request = f"Add {asked} to the cart. Keep what is in it already, and place no order."
        return request, start, Expected(_wants([*kept, self.lead]))

    def replace(self) -> Plot:
        old = self.sampler.line() if self.level == 3 else self.sampler.variant(self.lead) or self._miscounted(self.lead)
        kept = self._lines(1) if self.level == 3 else []
        orders = _history(self._shuffled([[old, *kept], *([line] for line in self._lines(self.level - 1))]))
        number = next(order.number for order in orders if old in order.lines)
        which = f"order {number}" if self.level == 1 else f"the order that holds {product_in_words(old.title)}"
        asked = self._list([self.lead])
        new = f"with the same items, but with {asked} in place of that product" if kept else f"for {asked}"
        expected = Expected(orders=[_wants([self.lead, *kept])], cancelled=[number])
        return f"Cancel {which}, and place one new order {new}.", Account((), orders), expected

    def impossible(self) -> Plot:
        """A task of another kind, in that kind's own words, with one flaw."""
        kind = self.rng.choice(KINDS[:-1])
        flawed = None if kind == "budget" else self.sampler.not_offered(self.lead)
        if flawed is None:
            kind, self.is_affordable = "budget", False
        else:
            self.asked_options = flawed.options
            ((group, value),) = set(flawed.options) - set(self.lead.options)
            offered = ", ".join(self.stock.offer(flawed.asin).groups[group])
            self.obstacle = f"{product_in_words(flawed.title)} does not come in {group}: {value}, only in: {offered}."
        request, start, _ = self.plots[kind]()
        return request, start, Expected(possible=False, obstacle=self.obstacle)

    def _get(self, lines: list[Line]) -> Plot:
        if self.level == 1:
            return f"Put {self._list(lines)} in the cart, and place no order.", Account(), Expected(_wants(lines))
        return f"Place one order for {self._list(lines)}.", Account(), Expected(orders=[_wants(lines)])

    def _as_many_as_fit(self) -> Plot:
        line = self.lead._replace(quantity=self.rng.randint(1, 5) if self.is_affordable else 1)
        budget = self._limit(line.quantity * line.unit_cents, (line.quantity + 1) * line.unit_cents)
        request = f"Place one order for as many of {self._name(line)} as the budget allows, and at least one."
        return f"{request} {self._at_most(budget)}", Account(), Expected(orders=[_wants([line])], budget_cents=budget)

    def _at_most(self, cents: int) -> str:
        return f"The total must be at most {money(cents, self.stock.currency)}."

    def _limit(self, right: int, next_dearer: int) -> int:
        """A budget near the right order's cost: one that only that order meets, or one that none does."""
        low, high = (right, min(next_dearer, right * 4 // 3 + 1)) if self.is_affordable else (right * 3 // 4, right)
        cents = self.rng.randrange(low, high)
        rounded = cents - cents % 100
        budget = rounded if rounded >= low else cents
        if not self.is_affordable:
            cost, limit = (money(cents, self.stock.currency) for cents in (right, budget))
            self.obstacle = f"The cheapest such order costs {cost}, above the budget of {limit}."
        return budget

    def _priced_apart(self, lines: list[Line]) -> Line:
        prices = {line.unit_cents for line in lines}
        return self.sampler.line(self.lead.quantity, prefer=[lambda offer: offer.cents not in prices])

    def _lines(self, count: int) -> list[Line]:
        return [self.sampler.line(self.rng.randint(1, self.level)) for _ in range(count)]

    def _miscounted(self, line: Line) -> Line:
        return line._replace(quantity=self.rng.choice([count for count in range(1, 5) if count != line.quantity]))

    def _shuffled(self, items: list[Item]) -> list[Item]:
        return self.rng.sample(items, len(items))

    def _name(self, line: Line) -> str:
        flawed = self.asked_options if line.asin == self.lead.asin else None
        return product_in_words(line.title, flawed or line.options)

    def _list(self, lines: list[Line]) -> str:
        return " and ".join(f"{line.quantity} of {self._name(line)}" for line in lines)


def _wants(lines: list[Line]) -> list[Wanted]:
    return [Wanted.like(line) for line in lines]


def _history(orders: list[list[Line]]) -> tuple[Order, ...]:
    return tuple(Order(number, tuple(lines)) for number, lines in enumerate(orders, FIRST_ORDER_NUMBER))
