"""The classic oracle. It knows the hidden goal, and plans real actions that reach the best score it can find."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from shopfloor.core.actions import search_for
from shopfloor.core.nodes import OPTION
from shopfloor.search.index import MAX_HITS
from shopfloor.storefront.offers import listed_value
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.routes import route_to_result
from shopfloor.storefront.state import State
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.natural import NaturalGoal
from shopfloor.suites.classic.own_goals import OwnGoal, passing_choice
from shopfloor.suites.classic.reward import match_options
from shopfloor.suites.classic.storefront import Storefront

_BUY = "click[buy now]"
# Real products give a handful. The limit keeps a product with very many groups from stalling a run.
_MOST_COMBINATIONS = 256


class _ScoredPlan(NamedTuple):
    # The reward, then whether the strict verdict passes.
    merit: tuple[float, bool]
    actions: list[str]


def oracle_plan(shop: Storefront, task: int, max_steps: int, reach: int = MAX_HITS) -> list[str]:
    """The actions for one of WebShop's goals: search, page on, open one of the first `reach` results, choose and buy.

    Another product is bought only if it scores more than the target.
    """
    goal = shop.tasks[task]
    best = _ScoredPlan((-1.0, False), [])
    for route in _routes_to_target(shop, goal, reach):
        plan = _best_purchase(shop, goal, route, max_steps)
        best = plan if plan.merit > best.merit else best
        # Only a route that left no room for every option can be bettered by the next.
        if len(route) + len(goal.options) < max_steps:
            break
    search = search_for(goal.instruction)
    for rank, asin in enumerate(_found(shop, search, reach)):
        if best.merit[0] < 1 and _ceiling(shop, goal, asin) > best.merit[0]:
            plan = _best_purchase(shop, goal, route_to_result(search, rank, asin), max_steps)
            best = plan if plan.merit[0] > best.merit[0] else best
    return best.actions or [search]


def own_goal_plan(shop: Storefront, task: int, reach: int) -> list[str]:
    """The actions for a goal that is not WebShop's: find an accepted product within `reach` results, choose and buy."""
    goal = shop.tasks[task]
    assert isinstance(goal, OwnGoal | NaturalGoal)
    for asin in dict.fromkeys([goal.asin, *goal.accepted]):
        product = shop.pack.product(asin)
        offer = shop.catalogue.offer(asin)
        chosen: dict[str, str] | None
        if isinstance(goal, NaturalGoal):
            chosen = {group: values[0] for group, values in goal.accepted[asin].items()}
        else:
            chosen = passing_choice(goal, product, offer)
        # The last finds a product that has no title.
        queries = [product.title, f"{product.title} {asin}", asin, goal.instruction, product.document()[:500]]
        route = _shortest_route(shop, asin, queries, reach)
        if chosen is not None and route:
            clicks = [f"click[{name}]" for name, option in offer.labels.items() if option in chosen.items()]
            return [*route, *clicks, _BUY]
    return [search_for(goal.instruction)]


def _shortest_route(shop: Storefront, asin: str, queries: list[str], reach: int) -> list[str]:
    """The fewest actions that open a product by one of these queries. There are none if no query finds it."""
    routes = []
    for search in map(search_for, queries):
        if asin in (found := _found(shop, search, reach)):
            routes.append(route_to_result(search, found.index(asin), asin))
            if found.index(asin) < RESULTS_PER_PAGE:
                break
    return min(routes, key=len, default=[])


def _routes_to_target(shop: Storefront, goal: Goal, reach: int) -> Iterator[list[str]]:
    target = shop.pack.product(goal.asin)
    queries = (
        goal.instruction,
        " ".join([target.query, *goal.attributes, *goal.options]),
        target.title,
        " ".join([target.title, *goal.options]),
        " ".join([target.title, *target.bullets[:1], target.description[:500]]),
    )
    for search in map(search_for, queries):
        if goal.asin in (found := _found(shop, search, reach)):
            yield route_to_result(search, found.index(goal.asin), goal.asin)


def _found(shop: Storefront, search: str, reach: int) -> list[str]:
    return [product.asin for product in shop.catalogue.search(search.partition("[")[2][:-1])[:reach]]


def _ceiling(shop: Storefront, goal: Goal, asin: str) -> float:
    """No purchase of this product scores more. It is cheap, since it needs no title nouns."""
    if shop.judge.reward != "classic":
        return 1.0
    match = shop.judge.match(
        goal.index, asin, [value for _, values in shop.pack.product(asin).options for value in values]
    )
    met = [*match.attributes, *match.options, match.within_budget]
    return sum(met) / len(met)


def _best_purchase(shop: Storefront, goal: Goal, route: list[str], max_steps: int) -> _ScoredPlan:
    item = _after(shop, shop.reset(goal.index), route)
    best = _ScoredPlan((-1.0, False), [])
    for values in itertools.islice(itertools.product(*_option_choices(shop, goal, item)), _MOST_COMBINATIONS):
        clicks = [*(f"click[{value}]" for value in values if value is not None), _BUY]
        if len(route) + len(clicks) <= max_steps and (end := _after(shop, item, clicks)).done:
            plan = _ScoredPlan((end.reward, shop.judge.verdict(end).passed), route + clicks)
            best = plan if plan.merit > best.merit else best
            if best.merit == (1.0, True):
                break
    return best


def _option_choices(shop: Storefront, goal: Goal, item: State) -> Iterator[list[str | None]]:
    """For each group, the values worth trying: those asked for, none, and one for each way to earn classic credit."""
    groups: dict[str, list[str]] = {}
    for value, node in shop.pages[item].targets.items():
        # Some values cannot be chosen: they hold a bracket, or are named like a button.
        if node.role == OPTION and shop.step(item, f"click[{value}]").options:
            groups.setdefault(node.group, []).append(value)
    names = goal.option_names or [None] * len(goal.options)
    for group, values in groups.items():
        wanted = [value for name, value in zip(names, goal.options, strict=True) if name == group or name not in groups]
        asked = [listed for each in wanted if (listed := listed_value(each, values)) is not None]
        by_credit: dict[tuple[bool, ...], str] = {}
        if shop.judge.reward == "classic":
            for value in (*asked, *values):
                by_credit.setdefault(match_options([value], goal.options, goal.option_names), value)
        yield list(dict.fromkeys([*asked, None, *(value for credit, value in by_credit.items() if any(credit))]))


def _after(shop: Storefront, state: State, actions: list[str]) -> State:
    for action in actions:
        state = shop.step(state, action)
    return state
