"""A baseline that only matches strings, to show what a Score is worth."""

from __future__ import annotations

import re
from typing import NamedTuple

from shopfloor.agents.agent import Observation
from shopfloor.agents.scripted import offered
from shopfloor.core.actions import search_for
from shopfloor.core.nodes import OPTION, PRODUCT

_PRICE_LIMIT = re.compile(r",? and price lower than ([\d.]+) dollars")
_PRICE = re.compile(r"\$([\d.]+)")
_MOST_OPENED = 10


class _Candidate(NamedTuple):
    # The length of the option values that the instruction names, then whether the lowest price is within the limit.
    score: tuple[int, bool]
    product: str
    options: list[str]


class LexicalAgent:
    """Searches for the instruction, opens results while the turns last, and buys the one whose options fit best."""

    def act(self, observation: Observation) -> str:
        memory = observation.memory
        if memory.get("plan"):
            return f"click[{memory['plan'].pop(0)}]"
        if observation.has_search_bar:
            return search_for(_PRICE_LIMIT.sub("", observation.instruction))
        if observation.page.kind == "results":
            memory["unopened"], memory["opened"] = offered(observation, PRODUCT)[:_MOST_OPENED], []
            return f"click[{next(iter(memory['unopened']), 'back to search')}]"
        opened: list[_Candidate] = memory["opened"]
        opened.append(_candidate(observation, memory["unopened"].pop(0)))
        # Of equal products, the one that the search ranks first wins.
        best = max(opened, key=lambda candidate: candidate.score)
        purchase = [*best.options, "buy now"]
        if memory["unopened"] and observation.turns_left >= 2 + 2 + len(purchase):
            memory["plan"] = ["< prev", memory["unopened"][0]]
        else:
            plan = purchase if best is opened[-1] else ["< prev", best.product, *purchase]
            memory["plan"] = [*plan[:-1][: observation.turns_left - 1], "buy now"]
        return f"click[{memory['plan'].pop(0)}]"


def _candidate(observation: Observation, product: str) -> _Candidate:
    limit = _PRICE_LIMIT.search(observation.instruction)
    request = _PRICE_LIMIT.sub("", observation.instruction).lower()
    # In each group, the longest value that stands in the request as whole words, best after the group's name.
    best: dict[str, tuple[int, str]] = {}
    for value in offered(observation, OPTION):
        group = observation.page.targets[value].group
        for phrase in (f"{group.lower()}: {value}", value):
            if value and phrase in request and re.search(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])", request):
                best[group] = max(best.get(group, (0, "")), (len(phrase), value))
    prices = [
        found[1] for node in observation.page.nodes if node.role == "price" and (found := _PRICE.search(node.text))
    ]
    is_affordable = not (limit and prices) or float(prices[0]) <= float(limit[1])
    score = (sum(length for length, _ in best.values()), is_affordable)
    return _Candidate(score, product, [value for _, value in best.values()])
