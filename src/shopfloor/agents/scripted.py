"""Agents that follow a script. All but the oracle and the teacher read only the pages."""

from __future__ import annotations

import itertools
import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shopfloor.agents.agent import Observation
from shopfloor.core.actions import NO_ACTION, search_for
from shopfloor.core.episode import Episode
from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT, Node
from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite, oracle_actions
from shopfloor.core.tools import Toolset
from shopfloor.data.product import without_slashes
from shopfloor.errors import UsageError
from shopfloor.search.analyzer import analyze

_WORD = re.compile(r"\w+")
_RANDOM_QUERY_WORDS = 3
_CART_LINE = re.compile(r'(?:(?P<count>\d+) of )?"(?P<title>[^"]+)"(?: \((?P<options>[^)]*)\))?')
_PRICE_LIMIT = re.compile(r",? and price lower than ([\d.]+) dollars")
_AMOUNT = re.compile(r"\d+(?:\.\d+)?")
# An amount with a currency's sign or name, outside any quoted title.
_BUDGET = re.compile(
    rf'(?:(?<=[$€£¥₹₩])|(?=[\d.]+ (?:[A-Z]{{3}}|dollars|euros|pounds|bucks)\b))({_AMOUNT.pattern})(?=[^"]*$)'
)
_REFUSAL = re.compile("sold out|not offered", re.IGNORECASE)
_MOST_OPENED = 10
_MOST_FILLINGS = 4


def _offered(observation: Observation, role: str) -> list[str]:
    """What may be clicked on the page, of one role."""
    return [name for name in observation.clickables if observation.page.targets[name].role == role]


def _has_phrase(request: str, phrase: str) -> bool:
    """Whether a phrase stands in the request as whole words."""
    return phrase in request and bool(re.search(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])", request))


def _spelt_as_options(observation: Observation, request: str) -> str:
    """An export's instructions write `black/white` for the option `black | white`."""
    return without_slashes(request) if _shows_stock(observation) else request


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
    """Plays the suite's oracle. Like the teacher, it knows what is hidden from the others."""

    def __init__(self, suite: Suite[Any], rules: Rules) -> None:
        self._suite = suite
        self._rules = rules

    def act(self, observation: Observation) -> str:
        """The next action of the oracle's plan."""
        if "plan" not in observation.memory:
            observation.memory["plan"] = oracle_actions(self._suite, observation.task, self._rules)
        plan: list[str] = observation.memory["plan"]
        return plan[observation.turn] if observation.turn < len(plan) else NO_ACTION


class TeacherAgent:
    """Takes the first of `Progress.best_actions`. It knows the hidden goal, but searches by the instruction's words."""

    def __init__(self, suite: Suite[Any], rules: Rules) -> None:
        if Episode(suite, 0, rules).progress().best_actions is None:
            raise UsageError(f"The suite {suite.name} gives no best actions to teach. Use --agent oracle.")
        self._suite = suite
        self._rules = rules

    def act(self, observation: Observation) -> str:
        """The best action after the turns so far, whoever took them. Where nothing earns a reward, the rule's."""
        episode = Episode(self._suite, observation.task, self._rules)
        for turn in observation.history:
            episode.step(turn.decision.action)
        best_actions = episode.progress().best_actions
        return best_actions[0] if best_actions else RuleAgent().act(observation)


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
    request = _spelt_as_options(observation, request)
    chosen: dict[str, str] = {}
    for value in sorted(_offered(observation, OPTION), key=len):
        if value and _has_phrase(request, value):
            chosen[observation.page.targets[value].group] = value
    return list(chosen.values())


class _Candidate(NamedTuple):
    """A product that was opened."""

    product: str
    # The options that the instruction names.
    options: list[str]
    # Whether the instruction quotes its title, then the length of the options that it names.
    fit: tuple[bool, int]
    title: str
    # Whether even the top of its range of prices is within the budget.
    is_surely_affordable: bool
    # The ways to fill the other groups that have not been tried, in a shop that requires a choice in each.
    fillings: list[tuple[str, ...]]
    # Once its features are read, how many of the instruction's words they and its title hold.
    shared_words: int = 0


@dataclass
class _Notes:
    """What the string matcher remembers in one episode."""

    # The clicks that it has decided on.
    plan: list[str] = field(default_factory=list)
    unopened: list[str] = field(default_factory=list)
    opened: list[_Candidate] = field(default_factory=list)
    # The one whose options it has chosen, to see their price and their stock.
    buying: _Candidate | None = None


class LexicalAgent:
    """Searches for the instruction, opens results while the turns last, and buys the one whose words fit best.

    It passes over what is sold out or over the budget, and reads an export's Features to settle a tie.
    """

    def act(self, observation: Observation) -> str:
        """The next click of its plan, or of a new one."""
        if observation.has_search_bar:
            observation.memory["notes"] = _Notes()
            return search_for(_PRICE_LIMIT.sub("", observation.instruction))
        notes: _Notes = observation.memory["notes"]
        if not notes.plan:
            notes.plan = _next_clicks(observation, notes)
        # Where the turns run short, the last one still buys.
        if observation.turns_left == 1 and "buy now" in observation.clickables:
            return "click[buy now]"
        return f"click[{notes.plan.pop(0)}]"


def _next_clicks(observation: Observation, notes: _Notes) -> list[str]:
    if observation.page.kind == "results":
        notes.unopened = _worth_opening(observation)
        return notes.unopened[:1] or ["back to search"]
    if notes.buying:
        return _buy_or_try_another(observation, notes, notes.buying)
    if observation.page.kind == "features":
        last = notes.opened[-1]
        features = [node.text for node in observation.page.nodes if node.role not in ("instruction", "label", BUTTON)]
        notes.opened[-1] = last._replace(shared_words=_count_shared_words(observation, [last.title, *features]))
        return ["< prev", *_open_next_or_choose(notes, observation.turns_left - 1)]
    candidate = _candidate(observation, notes.unopened.pop(0))
    notes.opened.append(candidate)
    best = max(notes.opened, key=_merit)
    has_rivals = len(notes.opened) > 1 or bool(notes.unopened)
    # It takes two turns to read Features, and two more to return to the best.
    has_time = observation.turns_left >= 2 + 2 + _turns_to_buy(best)
    # An export states its facts there. On WebShop's pages, the turns are better spent on another product's options.
    if _shows_stock(observation) and has_rivals and has_time and candidate.fit == best.fit:
        return ["features"]
    return _open_next_or_choose(notes, observation.turns_left)


def _worth_opening(observation: Observation) -> list[str]:
    """The listed products that are in stock and within the budget, or else all. A quoted title comes first."""
    listings: dict[str, list[Node]] = {}
    nodes: list[Node] = []
    for node in observation.page.nodes:
        if node.role == PRODUCT:
            nodes = listings[node.text.lower()] = []
        nodes.append(node)
    products = _offered(observation, PRODUCT)[:_MOST_OPENED]
    products = [each for each in products if _can_be_bought(observation, listings[each])] or products
    return sorted(products, key=lambda each: not _is_named(observation, listings[each]))


def _open_next_or_choose(notes: _Notes, turns_left: int) -> list[str]:
    # Of equal products, the one that the search ranks first wins.
    best = max(notes.opened, key=_merit)
    # It takes two turns to open another product, and two more to return to the best.
    if notes.unopened and turns_left >= 2 + 2 + _turns_to_buy(best):
        return ["< prev", notes.unopened[0]]
    return _choose(notes, best, is_open=best is notes.opened[-1])


def _choose(notes: _Notes, candidate: _Candidate, *, is_open: bool) -> list[str]:
    notes.buying = candidate
    way_back = [] if is_open else ["< prev", candidate.product]
    return [*way_back, *candidate.options, *candidate.fillings.pop(0)] or ["buy now"]


def _buy_or_try_another(observation: Observation, notes: _Notes, chosen: _Candidate) -> list[str]:
    """An export's page shows the price and the stock of a variant only once it is chosen."""
    if _can_be_bought(observation, observation.page.nodes):
        return ["buy now"]
    if chosen.fillings:
        return list(chosen.fillings.pop(0))
    notes.opened.remove(chosen)
    best = max(notes.opened, key=_merit, default=None)
    if best and observation.turns_left >= 2 + _turns_to_buy(best):
        return _choose(notes, best, is_open=False)
    if not best and notes.unopened and observation.turns_left > 2:
        notes.buying = None
        return ["< prev", notes.unopened[0]]
    notes.opened.append(chosen)
    return ["buy now"]


def _merit(candidate: _Candidate) -> tuple[tuple[bool, int], int, bool]:
    return candidate.fit, candidate.shared_words, candidate.is_surely_affordable


def _turns_to_buy(candidate: _Candidate) -> int:
    return len(candidate.options) + len(candidate.fillings[0]) + 1


def _candidate(observation: Observation, product: str) -> _Candidate:
    request = _spelt_as_options(observation, _PRICE_LIMIT.sub("", observation.instruction).lower())
    nodes = observation.page.nodes
    groups: dict[str, list[str]] = {}
    # In each group, the longest value that stands in the request as whole words, best after the group's name.
    best: dict[str, tuple[int, str]] = {}
    for value in _offered(observation, OPTION):
        group = observation.page.targets[value].group
        groups.setdefault(group, []).append(value)
        for phrase in (f"{group.lower()}: {value}", value):
            if value and _has_phrase(request, phrase):
                best[group] = max(best.get(group, (0, "")), (len(phrase), value))
    # Only a shop that states its stock requires a choice in every group.
    unnamed = [values for group, values in groups.items() if group not in best and _shows_stock(observation)]
    return _Candidate(
        product,
        options=[value for _, value in best.values()],
        fit=(_is_named(observation, nodes), sum(length for length, _ in best.values())),
        title=" ".join(_texts(nodes, "title")),
        is_surely_affordable=max(_prices(nodes), default=0) <= _budget(observation),
        fillings=list(itertools.islice(itertools.product(*unnamed), _MOST_FILLINGS)),
    )


def _can_be_bought(observation: Observation, nodes: Sequence[Node]) -> bool:
    """Whether a listing or an item page shows nothing against a purchase: no refusal, and a price within the budget."""
    if any(_REFUSAL.search(status) for status in _texts(nodes, "status")):
        return False
    return min(_prices(nodes), default=0) <= _budget(observation)


def _budget(observation: Observation) -> float:
    limit = _PRICE_LIMIT.search(observation.instruction) or _BUDGET.search(observation.instruction)
    return float(limit[1]) if limit else math.inf


def _prices(nodes: Sequence[Node]) -> list[float]:
    return [float(amount) for text in _texts(nodes, "price") for amount in _AMOUNT.findall(text)]


def _shows_stock(observation: Observation) -> bool:
    return bool(_texts(observation.page.nodes, "status"))


def _is_named(observation: Observation, nodes: Sequence[Node]) -> bool:
    return any(f'"{title}"' in observation.instruction for title in _texts(nodes, "title"))


def _count_shared_words(observation: Observation, texts: list[str]) -> int:
    request = _PRICE_LIMIT.sub("", observation.instruction)
    return len(set(analyze(request.lower())).intersection(analyze(" ".join(texts).lower())))


def _texts(nodes: Sequence[Node], role: str) -> list[str]:
    return [node.text for node in nodes if node.role == role]
