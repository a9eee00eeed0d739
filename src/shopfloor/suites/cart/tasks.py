"""A cart task: an instruction, the account it starts from, and the account it expects."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal, overload

from shopfloor.core.splits import check_task_index, split_indices
from shopfloor.data.product import without_slashes
from shopfloor.errors import UsageError
from shopfloor.storage.caches import Memo
from shopfloor.storage.schemas import Options, Schema, WholeNumber, convert
from shopfloor.suites.cart.account import Account, Line, product_in_words

FINISH, DECLINE = "finish", "cannot be done"
Ending = Literal["finish", "cannot be done"]
_CACHED_TASKS = 2048


class _WantedFields(Schema):
    quantity: WholeNumber
    options: Options


@dataclass(frozen=True)
class Wanted:
    """So many of one product. A group that `options` leaves out may have any value."""

    asin: str
    quantity: int = 1
    options: Mapping[str, str] = field(default_factory=dict)
    # Only for wording the verdict.
    title: str = ""

    def __post_init__(self) -> None:
        checked = convert({"quantity": self.quantity, "options": dict(self.options)}, _WantedFields, "Wanted")
        object.__setattr__(self, "options", _as_listed(checked.options.items()))

    @classmethod
    def like(cls, line: Line) -> Wanted:
        """Exactly what a line holds."""
        return cls(line.asin, line.quantity, dict(line.options), line.title)

    def accepts(self, line: Line) -> bool:
        """Whether the line holds this product with these options, in whatever quantity."""
        return line.asin == self.asin and self.options.items() <= _as_listed(line.options).items()

    def count_in(self, lines: Iterable[Line]) -> int:
        """How many of it the lines hold together."""
        return sum(line.quantity for line in lines if self.accepts(line))

    def overlaps(self, other: Wanted) -> bool:
        """Whether one line could count for both."""
        shared = self.options.keys() & other.options.keys()
        return self.asin == other.asin and all(self.options[name] == other.options[name] for name in shared)

    def __str__(self) -> str:
        return f"{self.quantity} of {product_in_words(self.title or self.asin, self.options.items())}"


@dataclass(frozen=True)
class Expected:
    """The end of a task. Whatever this does not mention must stay as it was."""

    # All that the cart holds; None for what it held at the start.
    cart: Sequence[Wanted] | None = None
    # All that each new order holds.
    orders: Sequence[Sequence[Wanted]] = ()
    # The numbers of the earlier orders that are cancelled.
    cancelled: Sequence[int] = ()
    # The most that the new orders may cost together, or the cart if no order is expected.
    budget_cents: int | None = None
    # If not, the right end is to say so and change nothing.
    possible: bool = True
    # Why not, for the explanation. A store's identity is made from the repr, which wording must not change.
    obstacle: str = field(default="", repr=False, compare=False)

    def __post_init__(self) -> None:
        expects_something = self.orders or self.cancelled or self.cart is not None or self.budget_cents is not None
        if expects_something and not self.possible:
            raise UsageError("a task that is not possible changes nothing. Expect no cart, orders or budget of it.")
        if not all(self.orders):
            raise UsageError("an expected order is empty. Give it a line, or leave it out.")
        for wants in (self.cart or (), *self.orders):
            for first, second in combinations(wants, 2):
                if first.overlaps(second):
                    raise UsageError(
                        f"one line could count as {first} and as {second}. Merge them, or make an option differ."
                    )

    @property
    def ending(self) -> str:
        """The button that should end the episode."""
        return FINISH if self.possible else DECLINE

    def final_cart(self, start: Account) -> Sequence[Wanted]:
        """All that the cart should hold at the end."""
        return [Wanted.like(line) for line in start.cart] if self.cart is None else self.cart


@dataclass(frozen=True)
class CartTask:
    """An instruction, with the account that it starts from and the end that it expects."""

    index: int
    instruction: str
    # Agents must not see the kind, which gives an impossible task away, nor what is expected.
    kind: str
    level: int
    start: Account
    expected: Expected


class CartTasks(Sequence[CartTask]):
    """A shop's tasks, each made on demand from its index."""

    def __init__(self, count: int, make: Callable[[int], CartTask]) -> None:
        self._count = count
        self._tasks = Memo(make, _CACHED_TASKS)

    @staticmethod
    def of(tasks: Sequence[CartTask]) -> CartTasks:
        """The tasks of a list."""
        return CartTasks(len(tasks), tasks.__getitem__)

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

    def check_index(self, index: Any) -> int:
        """The index as a plain integer, if there is such a task."""
        return check_task_index(index, self._count)

    def split(self, name: str) -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`."""
        return split_indices(name, self._count)

    def kind_and_level(self, index: int) -> tuple[str, int]:
        """A task's kind and level, without making the task where they follow from its index."""
        task = self[index]
        return task.kind, task.level


def _as_listed(options: Iterable[tuple[str, str]]) -> dict[str, str]:
    """As the catalogue spells them. This changes no listed value, so two of those never become one."""
    return {group.lower(): without_slashes(value).lower() for group, value in options}
