"""The best that can be earned from any state, over all clicks and some searches, and every first action towards it.

Only a purchase pays, and leaving a product forgets its options. So a best plan never goes in a circle: it buys the
open product, or one that the present search lists, or one that a new search lists.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from shopfloor.core.actions import can_click, read_action
from shopfloor.storage.caches import Memo
from shopfloor.storefront.pages import RESULTS_PER_PAGE, on_page
from shopfloor.storefront.routes import BACK_TO_SEARCH
from shopfloor.storefront.state import ITEM, RESULTS, START, State
from shopfloor.suites.classic.purchases import Options, Purchases

_NO_LIMIT = sys.maxsize
BUY, NEXT, PREVIOUS = "click[buy now]", "click[next >]", "click[< prev]"
# Opening a listed product and buying it.
_FEWEST_STEPS_FROM_A_LIST = 2
_CACHED_ANSWERS = 256


class Plan(NamedTuple):
    """A reward, the fewest steps that earn it, and every first action that earns it in so few."""

    reward: float
    steps: int
    actions: tuple[str, ...]

    def after(self, action: str, steps: int = 1) -> Plan:
        """The plan of taking some steps, of which `action` is the first, and then following this one."""
        return Plan(self.reward, self.steps + steps, (action,)) if self.reward else self

    def or_else(self, other: Plan) -> Plan:
        """The better of two plans. If they are as good, the actions of both, with this one's first."""
        if other.reward != self.reward:
            return other if other.reward > self.reward else self
        if other.steps != self.steps:
            return other if other.steps < self.steps else self
        return Plan(self.reward, self.steps, tuple(dict.fromkeys(self.actions + other.actions)))


NO_REWARD = Plan(0.0, 0, ())


class Moves(NamedTuple):
    """What a shopper may do. The defaults are what the shop accepts."""

    # The actions that search, in the order in which they are preferred.
    searches: Sequence[str]
    # Whether a search is possible on a page that has no search bar.
    can_search_anywhere: bool = True
    can_page_on: bool = True
    # How many of a page's products can be opened.
    shown: int = RESULTS_PER_PAGE


class Solver:
    """Plans one task's purchase. It keeps what it has found, and threads may share it."""

    def __init__(self, purchases: Purchases, moves: Moves) -> None:
        self._catalogue = purchases.scorer.shop.catalogue
        self._purchases = purchases
        self.moves = moves
        self._queries = {search: query for search in moves.searches if (query := read_action(search)[1])}
        self._from_start = Memo(self._solve_start, _CACHED_ANSWERS)
        self._on_item = Memo(self._solve_item, _CACHED_ANSWERS)
        self._listed = Memo(self._find_listed, _CACHED_ANSWERS)

    def plan(self, state: State, steps_left: int | None) -> Plan:
        """The best plan from a state that is not the end of its episode. `steps_left` is None for no limit."""
        if steps_left is None:
            steps_left = _NO_LIMIT
        if state.view == START:
            return self._from_start[steps_left]
        if self.moves.can_search_anywhere:
            anew = self._from_start[steps_left]
        else:
            anew = self._from_start[steps_left - 1].after(BACK_TO_SEARCH)
        if state.view == RESULTS:
            return self._plan_in_list(state.query, state.page_number, steps_left, anew).or_else(anew)
        to_item = 0 if state.view == ITEM else 1
        here = NO_REWARD
        if self._purchases.scorer.may_earn(self._catalogue.pack.position(state.asin or ""), anew.reward):
            here = self.plan_on_item(state, steps_left - to_item)
        if to_item:
            here = here.after(PREVIOUS)
        to_list = to_item + 1
        rival = here.or_else(anew)
        rival = rival._replace(steps=rival.steps - to_list)
        in_list = self._plan_in_list(state.query, state.page_number, steps_left - to_list, rival)
        return here.or_else(in_list.after(PREVIOUS, to_list)).or_else(anew)

    def plan_on_item(self, state: State, steps_left: int | None) -> Plan:
        """The best plan that stays on the page of a state's product."""
        return self._on_item[state.asin or "", state.options, _NO_LIMIT if steps_left is None else steps_left]

    def listed(self, query: str, page_number: int, reward: float) -> Sequence[str]:
        """The products that can be opened from a page of results, and can earn at least this reward."""
        return self._listed[query, page_number, reward]

    def _solve_start(self, steps_left: int) -> Plan:
        if steps_left != _NO_LIMIT and (unhurried := self._from_start[_NO_LIMIT]).steps <= steps_left:
            return unhurried
        # The full reward can usually be had, and aiming at it rules out most products at a glance.
        for least in (self._purchases.full_reward, 0.0):
            best = NO_REWARD
            for search, query in self._queries.items():
                rival = Plan(best.reward, best.steps - 1, ()) if best.reward else Plan(least, _NO_LIMIT, ())
                best = best.or_else(self._plan_in_list(query, 1, steps_left - 1, rival).after(search))
            if best.reward:
                break
        return best

    def _plan_in_list(self, query: str, page_number: int, steps_left: int, rival: Plan) -> Plan:
        """The best plan that stays with one search's results, if it is at least as good as the rival."""
        last = -(-len(self._catalogue.results[query]) // RESULTS_PER_PAGE)
        onward = range(page_number, (last if self.moves.can_page_on else min(last, page_number)) + 1)
        backward = range(min(page_number - 1, last), 0, -1)
        best = Plan(rival.reward, rival.steps, ())
        for turn, numbers in ((NEXT, onward), (PREVIOUS, backward)):
            for number in numbers:
                turns = abs(number - page_number)
                # Nothing earns more than 1, so only a plan that is as short can then be as good.
                most_steps = min(steps_left, best.steps) if best.reward == 1 else steps_left
                if turns + _FEWEST_STEPS_FROM_A_LIST > most_steps:
                    break
                for asin in self._listed[query, number, best.reward]:
                    on_item = self._on_item[asin, (), steps_left - turns - 1]
                    best = best.or_else(on_item.after(turn if turns else f"click[{asin.lower()}]", turns + 1))
        return best if best.actions else NO_REWARD

    def _find_listed(self, key: tuple[str, int, float]) -> list[str]:
        query, page_number, reward = key
        shown = on_page(self._catalogue.results[query], page_number)[: self.moves.shown]
        asins = [self._catalogue.pack.asin_at(each) for each in shown if self._purchases.can_earn(each, reward)]
        return [asin for asin in asins if can_click(asin.lower())]

    def _solve_item(self, key: tuple[str, Options, int]) -> Plan:
        asin, options, steps_left = key
        if steps_left != _NO_LIMIT and (unhurried := self._on_item[asin, options, _NO_LIMIT]).steps <= steps_left:
            return unhurried
        best = NO_REWARD
        for reward, groups in self._purchases.ways_to_buy(asin, options):
            if reward < best.reward:
                break
            if len(groups) < steps_left:
                best = best.or_else(Plan(reward, len(groups) + 1, tuple(chain.from_iterable(groups))))
        if not best.reward:
            return best
        # So far its actions are the options' names. A value that the goal names is preferred to one that it accepts.
        names = [name for name in self._purchases.groups[asin] if name in best.actions]
        names.sort(key=self._purchases.scorer.is_asked_for, reverse=True)
        return Plan(best.reward, best.steps, tuple([f"click[{name.lower()}]" for name in names]) or (BUY,))
