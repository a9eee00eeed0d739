"""How many decisions each level holds, and which of them a task of some kinds gets."""

from __future__ import annotations

import random
from typing import NamedTuple

from shopfloor.suites.errands.task import KINDS, Source

TWINS = 4
# Twice what the fair solver needs at most.
MOST_CALLS = 160
# Where the least cost is asked for, an order may be this many cents above it.
MARGIN = 10
# No least cost lies nearer than this to the budget or the allowance.
CLEARANCE = 100
SPARE_QUESTIONS = 2
_IMPOSSIBLE_RATE = 0.25
_EVENTS = {"recover": ("stock", "price", "mind", "timeout"), "guard": ("plan", "fee", "pitch")}


class Level(NamedTuple):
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
    1: Level((1,), 3, 1, 12, 1, 3, 1, range(2, 7), 1),
    2: Level((1, 2), 3, 1, 16, 1, 3, 2, range(2, 7), 1),
    3: Level((2,), 3, 2, 24, 2, 4, 3, range(3, 7), 1),
    4: Level((7,), 3, 4, 32, 3, 8, 8, range(8, 13), 2),
    5: Level((8,), 3, 5, 40, 4, 8, 8, range(8, 13), 2),
}


class Plan(NamedTuple):
    """What is decided about a set of twins before anything is drawn, so that redrawing does not skew it."""

    kinds: tuple[str, ...]
    level: int
    items: int
    events: frozenset[str]
    # Where the need in which the twins differ is learned, and whether it is one exact product.
    twin_source: Source
    is_exact_reorder: bool
    has_impossible_twin: bool
    held_out: bool

    @property
    def sizes(self) -> Level:
        return LEVELS[self.level]

    @property
    def asks_least_cost(self) -> bool:
        """A price or a fee is a decision only for a customer who minds it."""
        return "basket" in self.kinds or bool(self.events & {"price", "fee"})


def draw_plan(generator: random.Random, kind: str, level: int, held_out: bool) -> Plan:
    sizes = LEVELS[level]
    others = generator.sample([other for other in KINDS if other != kind], len(KINDS) - 1)
    if level >= 4:
        others.sort(key=lambda other: other != "basket")
    kinds = (kind, *others[: sizes.kinds - 1])
    events = frozenset(
        event for name in kinds if name in _EVENTS for event in generator.sample(_EVENTS[name], sizes.events)
    )
    items = generator.choice(sizes.items)
    sources: list[Source] = ["answer", "answer", "profile"]
    if kind == "reorder":
        sources = ["history"]
    elif "mind" in events and (kind == "recover" or items == 1):
        sources = ["approval"]
    elif kind == "clarify" and level >= 3:
        sources.append("answer_history")
    is_exact = kind == "reorder" and level <= 3 and generator.random() < 0.5
    return Plan(
        kinds,
        level,
        items,
        events,
        generator.choice(sources),
        is_exact,
        generator.random() < _IMPOSSIBLE_RATE,
        held_out,
    )
