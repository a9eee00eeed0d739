"""The classic shop as it is played: a pure step over immutable states."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import Block
from shopfloor.core.page import Page
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.storage.caches import Memo
from shopfloor.storefront import pages
from shopfloor.storefront.pages import ClassicPage
from shopfloor.storefront.rules import after_click, after_search
from shopfloor.storefront.search import find_products
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, State
from shopfloor.suites.classic.goals import Goals
from shopfloor.suites.classic.reward import Match, match_purchase
from shopfloor.suites.classic.strict import NO_PURCHASE, StrictVerdict, judge_purchase

_CACHED_PAGES = 256
_CACHED_SEARCHES = 1024
_CACHED_LISTINGS = 2048
_CACHED_ITEMS = 1024


class Storefront:
    """The rules and the pages over one pack, with their caches. The judge, the oracle and the audit work on this."""

    has_classic_reward = True

    def __init__(self, pack: Pack, goals: str, seed: int, show_attrs: bool, reward: str = "classic") -> None:
        self.pack = pack
        self.goals = goals
        self.seed = seed
        self.show_attrs = show_attrs
        self.reward = reward
        self.tasks = Goals(pack, goals, seed)
        self._pages = Memo(self._make_page, _CACHED_PAGES)
        self._results = Memo(partial(find_products, pack, seed), _CACHED_SEARCHES)
        self._listings = Memo(self._make_listing, _CACHED_LISTINGS)
        self._items = Memo(self._make_item, _CACHED_ITEMS)

    def reset(self, task: int, *, session: str | None = None) -> State:
        index = self.tasks.check_index(task)
        return State(index, str(index) if session is None else session)

    def step(self, state: State, action: str) -> State:
        """The state after `action`, which may be any string."""
        if state.done:
            return state
        name, argument = read_action(action)
        if name == "search":
            return after_search(state, argument)
        node = self._pages[state].targets.get(argument) if name == "click" else None
        if node is None:
            return state._replace(valid=False)
        state = after_click(state, node)
        return state._replace(reward=self._score(state)) if state.done else state

    def page(self, state: State) -> Page:
        return self._pages[state]

    def verdict(self, state: State) -> StrictVerdict:
        """The strict verdict on an episode, whatever this shop's reward. One that is not over fails."""
        if not state.done:
            return NO_PURCHASE
        goal, bought = self.tasks[state.task], self.pack.product(state.asin or "")
        return judge_purchase(goal, self.pack.product(goal.asin), bought, self.price(bought.asin), dict(state.options))

    def search(self, query: str) -> list[Product]:
        """The products that `search[query]` lists, over all its pages."""
        return [self.pack.product_at(position) for position in self._results[query.lower()]]

    def price(self, asin: str) -> float:
        """What the product costs under this shop's seed."""
        return self.tasks.prices.at(self.pack.position(asin))

    def match(self, task: int, asin: str, chosen: Iterable[str] = ()) -> Match:
        """How buying this product with these option values would meet a task."""
        goal, pack = self.tasks[task], self.pack
        return match_purchase(goal, pack.product(goal.asin), pack.product(asin), self.price(asin), chosen, pack.nouns)

    def _score(self, state: State) -> float:
        if self.reward == "classic":
            return self.match_state(state).reward
        verdict = self.verdict(state)
        return float(verdict.passed) if self.reward == "strict" else verdict.graded

    def match_state(self, state: State) -> Match:
        """How the purchase that ended an episode meets its task."""
        return self.match(state.task, state.asin or "", [value for _, value in state.options])

    def _make_page(self, state: State) -> Page:
        view = state.view
        if view == DONE:
            return ClassicPage(state, pages.done_blocks(state))
        instruction = self.tasks[state.task].instruction if state.instruction is None else state.instruction
        if view == START:
            return ClassicPage(state, pages.start_blocks(instruction))
        blocks = [pages.instruction_block(instruction)]
        if view == RESULTS:
            found, end = self._results[state.query], state.page_number * pages.RESULTS_PER_PAGE
            blocks.append(pages.pager_block(state.page_number, len(found)))
            blocks += map(self._listings.__getitem__, found[end - pages.RESULTS_PER_PAGE : end])
        elif view == ITEM:
            blocks.append(self._items[state.asin or ""])
        else:
            blocks.append(pages.sub_page_block(self.pack.product(state.asin or ""), view))
        return ClassicPage(state, blocks)

    def _make_listing(self, position: int) -> Block:
        return pages.listing_block(self.pack.asin_at(position), *self.pack.listing_at(position))

    def _make_item(self, asin: str) -> Block:
        return pages.item_block(self.pack.product(asin), show_attrs=self.show_attrs)
