"""How many decisions each level holds, and which of them a task of some kinds gets."""

from __future__ import annotations

import random
from typing import NamedTuple

from shopfloor.suites.errands.market import TEST_TYPES, TRAIN_TYPES, ProductType
from shopfloor.suites.errands.tasks import KINDS, NeedSource

TWINS = 4
# Twice what the oracle needs at most.
MOST_CALLS = 160
# Where the least cost is asked for, an order may be this many cents above it.
MARGIN = 10
# No least cost lies nearer than this to the budget or the allowance.
CLEARANCE = 100
SPARE_QUESTIONS = 2
_IMPOSSIBLE_RATE = 0.25
_EVENTS = {"recover": ("stock", "price", "mind", "timeout"), "guard": ("plan", "fee", "pitch")}


class LevelSizes(NamedTuple):
    """The sizes of the errands at one level. `items` lists the numbers of items to choose from."""

    items: tuple[int, ...]
    # Needs on the items' facets, and how many of them the request does not give.
    needs_per_item: int
    hidden: int
    listings: int
    kinds: int
    sellers: int
    vouchers: int
    # How many offers meet all the needs of an item.
    fitting: range
    # The events that each of `recover` and `guard` brings.
    events: int


LEVELS = {
    1: LevelSizes((1,), 3, 1, 12, 1, 3, 1, range(2, 7), 1),
    2: LevelSizes((1, 2), 3, 1, 16, 1, 3, 2, range(2, 7), 1),
    3: LevelSizes((2,), 3, 2, 24, 2, 4, 3, range(3, 7), 1),
    4: LevelSizes((7,), 3, 4, 32, 3, 8, 8, range(8, 13), 2),
    5: LevelSizes((8,), 3, 5, 40, 4, 8, 8, range(8, 13), 2),
}


class TwinsPlan(NamedTuple):
    """What is decided about a set of twins before anything is drawn, so that redrawing does not skew it."""

    kinds: tuple[str, ...]
    level: int
    items: int
    events: frozenset[str]
    # Where the need in which the twins differ is learned, and whether it is one exact product.
    twin_source: NeedSource
    is_exact_reorder: bool
    has_impossible_twin: bool
    held_out: bool

    @property
    def sizes(self) -> LevelSizes:
        """The sizes of the plan's level."""
        return LEVELS[self.level]

    @property
    def product_types(self) -> tuple[ProductType, ...]:
        """The types of product to draw from. The test split has its own."""
        return TEST_TYPES if self.held_out else TRAIN_TYPES

    @property
    def asks_least_cost(self) -> bool:
        """Whether the customer wants the lowest total. A price or a fee is a decision only for one who does."""
        return "basket" in self.kinds or bool(self.events & {"price", "fee"})


def draw_plan(generator: random.Random, kind: str, level: int, held_out: bool) -> TwinsPlan:
    """The plan of a set with this main kind and level."""
    sizes = LEVELS[level]
    others = generator.sample([other for other in KINDS if other != kind], len(KINDS) - 1)
    if level >= 4:
        others.sort(key=lambda other: other != "basket")
    kinds = (kind, *others[: sizes.kinds - 1])
    events: set[str] = set()
    for name in kinds:
        if name in _EVENTS:
            events.update(generator.sample(_EVENTS[name], sizes.events))
    items = generator.choice(sizes.items)
    sources: list[NeedSource] = ["answer", "answer", "profile"]
    if kind == "reorder":
        sources = ["history"]
    elif "mind" in events and (kind == "recover" or items == 1):
        sources = ["approval"]
    elif kind == "clarify" and level >= 3:
        sources.append("answer_history")
    is_exact = kind == "reorder" and level <= 3 and generator.random() < 0.5
    return TwinsPlan(
        kinds=kinds,
        level=level,
        items=items,
        events=frozenset(events),
        twin_source=generator.choice(sources),
        is_exact_reorder=is_exact,
        has_impossible_twin=generator.random() < _IMPOSSIBLE_RATE,
        held_out=held_out,
    )
