"""Cart tasks, each made on demand from the seed and its index."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, TypeVar

from shopfloor.data.money import money
from shopfloor.data.variants import find_variant
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.splits import MOST_TASKS, ExportSplits
from shopfloor.suites.cart.account import FIRST_ORDER_NUMBER, Account, Line, Order, product_in_words
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.sampler import Sampler, TooFewProductsError, can_be_impossible, has_alternatives, has_scale
from shopfloor.suites.cart.tasks import CartTask, CartTasks, Expected, Wanted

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
# By level, the least and the most that a task of the kind `quantity` asks for.
_QUANTITIES = {1: (2, 3), 2: (2, 5), 3: (6, 12)}
_CACHED_ROUNDS = 512
_MOST_TRAIN_TASKS = 9000
_PRODUCTS_PER_ROUND = 4
_DRAWS_PER_LEVEL = 4

# A task's request, the account that it starts from and the end that it expects.
TaskDraft = tuple[str, Account, Expected]
Shuffled = TypeVar("Shuffled")


class GeneratedTasks(CartTasks):
    """The tasks of a seed. Each run of 21 holds every kind at every level, shuffled, so an index gives nothing away."""

    def __init__(self, inventory: Inventory, count: int = TASK_COUNT) -> None:
        super().__init__(count, self._make_task)
        self._inventory = inventory
        self._seed = inventory.seed
        self._rounds = Memo(self._shuffle_round, _CACHED_ROUNDS)

    def kind_and_level(self, index: int) -> tuple[str, int]:
        return self._planned(index)

    def _planned(self, index: int) -> tuple[str, int]:
        number, place = divmod(index, len(ROUND))
        return self._rounds[number][place]

    def _shuffle_round(self, number: int) -> list[tuple[str, int]]:
        return random.Random(f"round {self._seed} {number}").sample(ROUND, len(ROUND))

    def _make_task(self, index: int) -> CartTask:
        kind, level = self._planned(index)
        rng = random.Random(f"task {self._seed} {index}")
        # Only a value on a scale can be surely absent. Every kind prefers such a lead, so that it gives nothing away.
        writer = TaskWriter(Sampler(self._inventory, rng), rng, level, (has_scale, has_alternatives))
        request, start, expected = writer.write(kind)
        return CartTask(index, f"{request} {CLOSING}", kind, level, start, expected)


class TaskWriter:
    """Writes one task around its lead: a line that every kind of task asks for."""

    def __init__(
        self, sampler: Sampler, rng: random.Random, level: int, prefer: Sequence[Callable[[Offer], bool]]
    ) -> None:
        self.inventory = sampler.inventory
        self.rng = rng
        self.level = level
        self.sampler = sampler
        self.lead = sampler.line(rng.randint(1, level), prefer)
        # The two ways to be impossible: the lead is asked for with other options, or the budget is too low.
        self.asked_options: tuple[tuple[str, str], ...] | None = None
        self.is_affordable = True
        self.obstacle = ""

    def write(self, kind: str) -> TaskDraft:
        """A task of one of the `KINDS`, each of which has the method of its name."""
        draft: TaskDraft = getattr(self, kind)()
        return draft

    def quantity(self) -> TaskDraft:
        """Get several of one product."""
        count = self.rng.randint(*_QUANTITIES[self.level])
        return self._get([self.lead._replace(quantity=count)])

    def single(self) -> TaskDraft:
        """Get one of one product, which any shop can supply."""
        return self._get([self.lead._replace(quantity=1)])

    def several(self) -> TaskDraft:
        """Get several products."""
        return self._get(self._shuffled([self.lead, *self._lines(self.level)]))

    def budget(self) -> TaskDraft:
        """Order the one product of a few that a budget allows, or as many of one as it does."""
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

    def repair(self) -> TaskDraft:
        """Put right a cart with wrong and extra lines."""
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

    def preserve(self) -> TaskDraft:
        """Add or order something, and keep what the account already holds."""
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

    def replace(self) -> TaskDraft:
        """Cancel an earlier order, and place another."""
        if self.level == 3:
            old = self.sampler.line()
            kept = self._lines(1)
        else:
            old = self.sampler.variant(self.lead) or self._miscounted(self.lead)
            kept = []
        orders = _history(self._shuffled([[old, *kept], *([line] for line in self._lines(self.level - 1))]))
        number = next(order.number for order in orders if old in order.lines)
        which = f"order {number}" if self.level == 1 else f"the order that holds {product_in_words(old.title)}"
        asked = self._list([self.lead])
        new = f"with the same items, but with {asked} in place of that product" if kept else f"for {asked}"
        expected = Expected(orders=[_wants([self.lead, *kept])], cancelled=[number])
        return f"Cancel {which}, and place one new order {new}.", Account((), orders), expected

    def impossible(self) -> TaskDraft:
        """A task of another kind, in that kind's own words, with one flaw."""
        kind = self.rng.choice(KINDS[:-1])
        flawed = None if kind == "budget" else self.sampler.not_offered(self.lead)
        if flawed is None:
            kind = "budget"
            self.is_affordable = False
        else:
            self.asked_options = flawed.options
            self.obstacle = _why_not_sold(self.inventory.offer(flawed.asin), flawed)
        request, start, _ = self.write(kind)
        return request, start, Expected(possible=False, obstacle=self.obstacle)

    def _get(self, lines: list[Line]) -> TaskDraft:
        if self.level == 1:
            return f"Put {self._list(lines)} in the cart, and place no order.", Account(), Expected(_wants(lines))
        return f"Place one order for {self._list(lines)}.", Account(), Expected(orders=[_wants(lines)])

    def _as_many_as_fit(self) -> TaskDraft:
        line = self.lead._replace(quantity=self.rng.randint(1, 5) if self.is_affordable else 1)
        budget = self._limit(line.quantity * line.unit_cents, (line.quantity + 1) * line.unit_cents)
        request = f"Place one order for as many of {self._name(line)} as the budget allows, and at least one."
        return f"{request} {self._at_most(budget)}", Account(), Expected(orders=[_wants([line])], budget_cents=budget)

    def _at_most(self, cents: int) -> str:
        return f"The total must be at most {money(cents, self.inventory.currency)}."

    def _limit(self, right: int, next_dearer: int) -> int:
        """A budget near the right order's cost: one that only that order meets, or one that none does."""
        low, high = (right, min(next_dearer, right * 4 // 3 + 1)) if self.is_affordable else (right * 3 // 4, right)
        cents = self.rng.randrange(low, high)
        rounded = cents - cents % 100
        budget = rounded if rounded >= low else cents
        if not self.is_affordable:
            cost, limit = (money(cents, self.inventory.currency) for cents in (right, budget))
            self.obstacle = f"The cheapest such order costs {cost}, above the budget of {limit}."
        return budget

    def _priced_apart(self, lines: list[Line]) -> Line:
        prices = {line.unit_cents for line in lines}
        return self.sampler.line(self.lead.quantity, prefer=[lambda offer: offer.cents not in prices])

    def _lines(self, count: int) -> list[Line]:
        return [self.sampler.line(self.rng.randint(1, self.level)) for _ in range(count)]

    def _miscounted(self, line: Line) -> Line:
        return line._replace(quantity=self.rng.choice([count for count in range(1, 5) if count != line.quantity]))

    def _shuffled(self, items: list[Shuffled]) -> list[Shuffled]:
        return self.rng.sample(items, len(items))

    def _name(self, line: Line) -> str:
        flawed = self.asked_options if line.asin == self.lead.asin else None
        return product_in_words(line.title, flawed or line.options)

    def _list(self, lines: list[Line]) -> str:
        return " and ".join(f"{line.quantity} of {self._name(line)}" for line in lines)


def _why_not_sold(offer: Offer, line: Line) -> str:
    for group, value in line.options:
        if value not in offer.groups[group]:
            offered = ", ".join(offer.groups[group])
            return f"{product_in_words(line.title)} does not come in {group}: {value}, only in: {offered}."
    is_offered = find_variant(offer.variants, dict(line.options)) is not None
    reason = "is sold out" if is_offered else "is a combination that the shop does not offer"
    return f"{product_in_words(line.title, line.options)} {reason}."


def _wants(lines: list[Line]) -> list[Wanted]:
    return [Wanted.like(line) for line in lines]


def _history(orders: list[list[Line]]) -> tuple[Order, ...]:
    return tuple(Order(number, tuple(lines)) for number, lines in enumerate(orders, FIRST_ORDER_NUMBER))


def _count_tasks(split: str, products: int) -> int:
    return min(len(ROUND) * math.ceil(products / _PRODUCTS_PER_ROUND), MOST_TASKS.get(split, _MOST_TRAIN_TASKS))


class ExportTasks(GeneratedTasks):
    """An export's tasks. Each draws on the products of its own split, and stays within their stock.

    Where a split has too few products or too little stock for a task's level, the task takes a lower one.
    """

    def __init__(self, inventory: Inventory) -> None:
        self._splits = ExportSplits(inventory.pack, inventory.seed, _count_tasks)
        super().__init__(inventory, self._splits.task_count)

    def split(self, name: str) -> Sequence[int]:
        return self._splits.indices(name)

    def check_index(self, index: Any) -> int:
        self._splits.require_tasks()
        return super().check_index(index)

    def kind_and_level(self, index: int) -> tuple[str, int]:
        task = self[index]
        return task.kind, task.level

    def _make_task(self, index: int) -> CartTask:
        rng = random.Random(f"task {self._seed} {index}")
        for kind, level in self._attempts(index):
            try:
                writer = self._writer(index, level, rng)
                request, start, expected = writer.write(kind)
            except TooFewProductsError:
                continue
            if not self._inventory.shortage(start) and self._inventory.can_supply(start, expected):
                return CartTask(index, f"{request} {CLOSING}", kind, level, start, expected)
        request, start, expected = self._writer(index, 1, rng).single()
        return CartTask(index, f"{request} {CLOSING}", "quantity", 1, start, expected)

    def _attempts(self, index: int) -> Iterator[tuple[str, int]]:
        kind, level = self._planned(index)
        return ((kind, lower) for lower in range(level, 0, -1) for _ in range(_DRAWS_PER_LEVEL))

    def _writer(self, index: int, level: int, rng: random.Random) -> TaskWriter:
        sampler = Sampler(self._inventory, rng, self._splits.holding(index).products.data)
        # Always to prefer such a lead would give a small shop the same one in every task.
        return TaskWriter(sampler, rng, level, [can_be_impossible] if rng.random() < 0.5 else [])
