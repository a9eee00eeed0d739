"""The progress of a classic episode, and the searches over which its best plan is exact."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from shopfloor.core.actions import search_for
from shopfloor.core.progress import Progress, key_of
from shopfloor.core.react import SHOWN_PRODUCTS
from shopfloor.storage.caches import Memo
from shopfloor.storefront.state import DONE, ITEM, RESULTS, State
from shopfloor.storefront.state_keys import PlaceFacts
from shopfloor.suites.classic.purchases import Options, Purchases
from shopfloor.suites.classic.scorers import scorer_of
from shopfloor.suites.classic.solver import Moves, Plan, Solver
from shopfloor.suites.classic.storefront import Storefront

_WEBSHOP_PRICE = re.compile(r",? and price lower than [\d.]+ dollars")
_SENTENCE_END = re.compile(r"(?<=[.!?]) +")
_CLAUSE_END = re.compile(r"(?<=[.!?,]) +")
_MONEY = re.compile(r"[$€£¥₹₩]\d|\d (?:[A-Z]{3}|dollars|euros|pounds|bucks)[.!?,]?$")
# As in ` with color: red, and size: 7`. A group's name holds no `with`, so this is the last one before the colon.
_OPTIONS_START = re.compile(r" with (?=(?:(?! with )[^,:]){1,40}: )")
# Each takes about 100 kB.
_CACHED_TASKS = 512
_CACHED_PURCHASES = 64


def instruction_searches(instruction: str) -> list[str]:
    """The searches that progress considers, the plainest first.

    They are for the instruction without its price, for two parts of that, and for the whole instruction. The parts
    are those before and after the `with` that starts a list of options; or else the first sentence and the others.
    """
    whole = " ".join(instruction.split())
    body = _WEBSHOP_PRICE.sub("", whole)
    if body == whole:
        body = " ".join(clause for clause in _CLAUSE_END.split(whole) if not _MONEY.search(clause)).rstrip(",")
    separator = _OPTIONS_START if _OPTIONS_START.search(body) else _SENTENCE_END
    queries = [body, *separator.split(body, maxsplit=1), whole]
    return list(dict.fromkeys(search_for(query) for query in queries if query))


class ShopProgress:
    """Works out the progress of a shop's episodes. It does nothing until it is asked, and then keeps what it finds."""

    def __init__(self, shop: Storefront) -> None:
        self._shop = shop
        self._facts = PlaceFacts(shop.catalogue, ("html", "url"), marked_by_address=("text_rich", "react"))
        self._tasks = Memo(self._start_task, _CACHED_TASKS)

    def of(self, state: State, mode: str, steps_left: int | None) -> Progress:
        """The progress of a state in an observation mode. `steps_left` is None where there is no limit."""
        task = self._tasks[state.task, mode == "react"]
        reward, parts = task.reward_now(state)
        plan = Plan(state.reward, 0, ()) if state.done else task.solver.plan(state, steps_left)
        key = key_of(*self._facts.of(state, mode))
        return Progress(key, task.milestones(state), reward, dict(parts), *plan)

    def _start_task(self, key: tuple[int, bool]) -> _TaskProgress:
        task, is_react = key
        moves = Moves(instruction_searches(self._shop.tasks[task].instruction))
        if is_react:
            moves = Moves(moves.searches, can_search_anywhere=False, can_page_on=False, shown=SHOWN_PRODUCTS)
        return _TaskProgress(self._shop, task, moves)


class _TaskProgress:
    """What is known of one task."""

    def __init__(self, shop: Storefront, task: int, moves: Moves) -> None:
        self._shop = shop
        self._task = task
        self._purchases = Purchases(scorer_of(shop, task))
        self._rewards = Memo(self._appraise, _CACHED_PURCHASES)
        self.solver = Solver(self._purchases, moves)

    def reward_now(self, state: State) -> tuple[float, Mapping[str, Any]]:
        """The reward of a click on Buy Now, or of the one that ended the episode, with its parts."""
        return self._rewards[state.asin or "", state.options] if state.view in (ITEM, DONE) else (0.0, {})

    def milestones(self, state: State) -> dict[str, bool]:
        """A product fits if it can earn as much as the task's own. Each milestone implies those before it."""
        full = self._purchases.full_reward
        is_open = is_configured = False
        if state.asin is not None:
            reward, _ = self._rewards[state.asin, state.options]
            is_configured = reward > 0 and reward >= full
            is_open = is_configured or self._purchases.can_earn(self._shop.pack.position(state.asin), full)
        is_listed = is_open
        if state.view == RESULTS:
            is_listed = bool(self.solver.listed(state.query, state.page_number, full))
        return {
            "listed": is_listed,
            "open": is_open,
            "configured": is_configured,
            "bought": is_configured and state.done,
        }

    def _appraise(self, key: tuple[str, Options]) -> tuple[float, Mapping[str, Any]]:
        asin, options = key
        bought = State(self._task, "", DONE, asin=asin, options=options, done=True)
        return self._shop.judge.appraise(bought) if self._shop.can_buy(bought) else (0.0, {})
