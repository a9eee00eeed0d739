"""Agents that follow a script. All but the oracle read only the pages."""

from __future__ import annotations

import random
import re
from typing import Any, NamedTuple

from shopfloor.agents.agent import Observation
from shopfloor.core.actions import NO_ACTION, search_for
from shopfloor.core.nodes import OPTION, PRODUCT
from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite, oracle_actions
from shopfloor.core.tools import Toolset

_WORD = re.compile(r"\w+")
_RANDOM_QUERY_WORDS = 3
_CART_LINE = re.compile(r'(?:(?P<count>\d+) of )?"(?P<title>[^"]+)"(?: \((?P<options>[^)]*)\))?')
_PRICE_LIMIT = re.compile(r",? and price lower than ([\d.]+) dollars")
_PRICE = re.compile(r"\$([\d.]+)")
_MOST_OPENED = 10


def _offered(observation: Observation, role: str) -> list[str]:
    """What may be clicked on the page, of one role."""
    return [name for name in observation.clickables if observation.page.targets[name].role == role]


def _has_phrase(request: str, phrase: str) -> bool:
    """Whether a phrase stands in the request as whole words."""
    return phrase in request and bool(re.search(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])", request))


class RuleAgent:
    """The paper's baseline: search for the instruction, open the first result, and buy it with no options."""

    def act(self, observation: Observation) -> str:
        """The next of its three actions."""
        if observation.has_search_bar:
            return search_for(observation.instruction)
        products = _offered(observation, PRODUCT)
        return f"click[{products[0]}]" if products else "click[buy now]"


class RandomAgent:
    """Searches for a few words of the instruction and clicks anything. With nothing to click, it calls any tool."""

    def __init__(self, tools: Toolset) -> None:
        self._tools = tools

    def act(self, observation: Observation) -> str:
        """A random action, drawn from the episode's own generator."""
        if "generator" not in observation.memory:
            observation.memory["generator"] = random.Random(observation.seed)
        generator: random.Random = observation.memory["generator"]
        if not observation.clickables:
            return self._tools.random_action(generator, observation.text)
        choice = generator.choice(observation.clickables)
        if not (observation.has_search_bar and choice == "search"):
            return f"click[{choice}]"
        words = _WORD.findall(observation.instruction)
        return search_for(" ".join(generator.sample(words, min(_RANDOM_QUERY_WORDS, len(words)))))


class OracleAgent:
    """Plays the suite's oracle. It is the one agent that knows what is hidden from the others."""

    def __init__(self, suite: Suite[Any], rules: Rules) -> None:
        self._suite = suite
        self._rules = rules

    def act(self, observation: Observation) -> str:
        """The next action of the oracle's plan."""
        if "plan" not in observation.memory:
            observation.memory["plan"] = oracle_actions(self._suite, observation.task, self._rules)
        plan: list[str] = observation.memory["plan"]
        return plan[observation.turn] if observation.turn < len(plan) else NO_ACTION


class MockAgent:
    """Like the rule, but it also chooses the options that the instruction names. Of a cart task it does one line."""

    def act(self, observation: Observation) -> str:
        """The first action of its script that the page offers and that it has not taken."""
        line = _CART_LINE.search(observation.instruction) if "finish" in observation.clickables else None
        if not observation.history:
            return search_for(line["title"] if line else observation.instruction)
        if observation.turn == 1 and (products := _offered(observation, PRODUCT)):
            return f"click[{products[0]}]"
        request = observation.instruction.lower().partition(", and price lower than")[0]
        wanted = (line["options"] or "").lower() if line else request
        names = [*_named_options(observation, wanted), "buy now"]
        if line:
            names += [f"qty {line['count']}", "add to cart"]
            if "no order" not in request:
                names.append("place order")
        taken = {turn.decision.action for turn in observation.history}
        actions = (f"click[{name}]" for name in (*names, "finish") if name in observation.clickables)
        return next((action for action in actions if action not in taken), NO_ACTION)


def _named_options(observation: Observation, request: str) -> list[str]:
    """In each group, the longest value that stands in the request as whole words."""
    chosen: dict[str, str] = {}
    for value in sorted(_offered(observation, OPTION), key=len):
        if value and _has_phrase(request, value):
            chosen[observation.page.targets[value].group] = value
    return list(chosen.values())


class _Candidate(NamedTuple):
    """A product that was opened, with the options to choose on it."""

    # The length of the option values that the instruction names, then whether the lowest price is within the limit.
    score: tuple[int, bool]
    product: str
    options: list[str]


class LexicalAgent:
    """Searches for the instruction, opens results while the turns last, and buys the one whose options fit best."""

    def act(self, observation: Observation) -> str:
        """The next action of its plan, which it makes anew on each product page."""
        memory = observation.memory
        if memory.get("plan"):
            return f"click[{memory['plan'].pop(0)}]"
        if observation.has_search_bar:
            return search_for(_PRICE_LIMIT.sub("", observation.instruction))
        if observation.page.kind == "results":
            products = _offered(observation, PRODUCT)[:_MOST_OPENED]
            memory["unopened"] = products
            memory["opened"] = []
            return f"click[{products[0]}]" if products else "click[back to search]"
        opened: list[_Candidate] = memory["opened"]
        opened.append(_candidate(observation, memory["unopened"].pop(0)))
        # Of equal products, the one that the search ranks first wins.
        best = max(opened, key=lambda candidate: candidate.score)
        purchase = [*best.options, "buy now"]
        # It takes two turns to open another product, and two more to return to the best.
        can_open_another = observation.turns_left >= 2 + 2 + len(purchase)
        if memory["unopened"] and can_open_another:
            memory["plan"] = ["< prev", memory["unopened"][0]]
        else:
            plan = purchase if best is opened[-1] else ["< prev", best.product, *purchase]
            # Where the turns run short, the last one still buys.
            before_buying = plan[:-1]
            memory["plan"] = [*before_buying[: observation.turns_left - 1], "buy now"]
        return f"click[{memory['plan'].pop(0)}]"


def _candidate(observation: Observation, product: str) -> _Candidate:
    limit = _PRICE_LIMIT.search(observation.instruction)
    request = _PRICE_LIMIT.sub("", observation.instruction).lower()
    # In each group, the longest value that stands in the request as whole words, best after the group's name.
    best: dict[str, tuple[int, str]] = {}
    for value in _offered(observation, OPTION):
        group = observation.page.targets[value].group
        for phrase in (f"{group.lower()}: {value}", value):
            if value and _has_phrase(request, phrase):
                best[group] = max(best.get(group, (0, "")), (len(phrase), value))
    prices = [
        found[1] for node in observation.page.nodes if node.role == "price" and (found := _PRICE.search(node.text))
    ]
    is_affordable = not (limit and prices) or float(prices[0]) <= float(limit[1])
    score = (sum(length for length, _ in best.values()), is_affordable)
    return _Candidate(score, product, [value for _, value in best.values()])
