"""A cart task: an instruction, the account it starts from, and the account it expects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from shopfloor.errors import UsageError
from shopfloor.storage import documents
from shopfloor.suites.cart.account import Account, Line, product_in_words

FINISH, DECLINE = "finish", "cannot be done"
ENDINGS = (FINISH, DECLINE)


@dataclass(frozen=True)
class Wanted:
    """So many of one product. A group that `options` leaves out may have any value."""

    asin: str
    quantity: int = 1
    options: Mapping[str, str] = field(default_factory=dict)
    # Only for wording the verdict.
    title: str = ""

    def __post_init__(self) -> None:
        documents.whole(self.quantity, "A wanted quantity")
        object.__setattr__(self, "options", _as_listed(documents.texts(dict(self.options), "options").items()))

    @classmethod
    def like(cls, line: Line) -> Wanted:
        return cls(line.asin, line.quantity, dict(line.options), line.title)

    def accepts(self, line: Line) -> bool:
        """Whether the line holds this product with these options, in whatever quantity."""
        return line.asin == self.asin and self.options.items() <= _as_listed(line.options).items()

    def count_in(self, lines: Iterable[Line]) -> int:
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
        if not self.possible and (self.orders or self.cancelled or (self.cart, self.budget_cents) != (None, None)):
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
        return FINISH if self.possible else DECLINE

    def final_cart(self, start: Account) -> Sequence[Wanted]:
        return [Wanted.like(line) for line in start.cart] if self.cart is None else self.cart


@dataclass(frozen=True)
class CartTask:
    index: int
    instruction: str
    # Agents must not see the kind, which gives an impossible task away, nor what is expected.
    kind: str
    level: int
    start: Account
    expected: Expected


def _as_listed(options: Iterable[tuple[str, str]]) -> dict[str, str]:
    """As the catalogue spells them. This changes no listed value, so two of those never become one."""
    return {group.lower(): value.replace("/", " | ").lower() for group, value in options}
