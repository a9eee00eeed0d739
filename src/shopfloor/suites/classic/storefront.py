"""The classic shop as it is played: a pure step over immutable states."""

from __future__ import annotations

import random

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import Block
from shopfloor.core.page import Page
from shopfloor.core.suite import ShopSpec
from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.storage.caches import Memo
from shopfloor.storefront import pages
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.pages import ClassicPage, OfferPage
from shopfloor.storefront.rules import after_click, after_search
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State
from shopfloor.suites.classic.generator import GeneratedGoals
from shopfloor.suites.classic.goals import Goals, WebShopGoals
from shopfloor.suites.classic.judge import Judge
from shopfloor.suites.classic.natural import NATURAL, NaturalGoals

BUTTONS = frozenset({"search", "back to search", "< prev", "buy now", *SUB_PAGES})
_CACHED_PAGES = 256
_CACHED_ITEMS = 1024


class Storefront:
    """A catalogue, its tasks and their judge, joined by the rules and the pages.

    A `Shop` holds one. The oracle and the audits play on it, so what a subclass of `Shop` changes does not reach them.
    """

    def __init__(self, pack: Pack, spec: ShopSpec) -> None:
        """The spec's defaults are already filled in."""
        self.pack = pack
        self.spec = spec
        draws = random.Random(spec.seed)
        self.catalogue = Catalogue(pack, spec.seed, Prices(pack, draws), BUTTONS, as_in_webshop=not pack.info.export)
        self.tasks = _tasks_of(spec, self.catalogue, draws)
        self.judge = Judge(self.catalogue, self.tasks, spec.reward or "classic")
        # By state, its page.
        self.pages = Memo(self._make_page, _CACHED_PAGES)
        self._show_attrs = spec.show_attrs
        self._instructions = Memo(self._read_instruction, _CACHED_PAGES)
        self._items = Memo(self._make_item, _CACHED_ITEMS)

    def reset(self, task: int, session: str | None = None) -> State:
        """The first state of a task."""
        index = self.tasks.check_index(task)
        return State(index, str(index) if session is None else session)

    def step(self, state: State, action: str) -> State:
        """The state after `action`, which may be any string."""
        if state.done:
            return state
        name, argument = read_action(action)
        if name == "search":
            return after_search(state, argument)
        node = self.pages[state].targets.get(argument) if name == "click" else None
        if node is None:
            return state._replace(valid=False)
        after = after_click(state, node)
        if not after.done:
            return after
        if not self.can_buy(after):
            return state._replace(valid=False)
        return after._replace(reward=self.judge.score(after))

    def can_buy(self, state: State) -> bool:
        """Whether the shop sells the state's product with its options."""
        if self.catalogue.as_in_webshop:
            return True
        offer = self.catalogue.offer(state.asin or "")
        return not offer.refusal(offer.chosen(state.options))

    def _make_page(self, state: State) -> Page:
        view = state.view
        if view == DONE:
            return ClassicPage(state, pages.done_blocks(state))
        instruction = self._instructions[state.task] if state.instruction is None else state.instruction
        if view == START:
            return ClassicPage(state, pages.start_blocks(instruction))
        heading = pages.instruction_block(instruction)
        if view == RESULTS:
            return ClassicPage(state, [heading, *self.catalogue.result_blocks(state)])
        asin = state.asin or ""
        if view != ITEM:
            return ClassicPage(state, [heading, pages.sub_page_block(self.pack.product(asin), view)])
        if self.catalogue.as_in_webshop:
            return ClassicPage(state, [heading, self._items[asin]])
        offer = self.catalogue.offer(asin)
        chosen = offer.chosen(state.options)
        item = pages.offer_block(self.pack.product(asin), offer, chosen, [pages.BUY], show_attrs=self._show_attrs)
        return OfferPage(state, [heading, item])

    def _read_instruction(self, task: int) -> str:
        return self.tasks[task].instruction

    def _make_item(self, asin: str) -> Block:
        return pages.item_block(self.pack.product(asin), show_attrs=self._show_attrs)


def _tasks_of(spec: ShopSpec, catalogue: Catalogue, draws: random.Random) -> Goals:
    """The tasks of a file; else those generated for an export; else the natural tasks or WebShop's goals."""
    if spec.task_file:
        # It brings the parser of prices, which most workers never need.
        from shopfloor.suites.classic.task_files import read_goals

        return read_goals(spec.task_file, catalogue)
    if catalogue.is_export:
        return GeneratedGoals(catalogue.pack, spec.seed)
    if spec.goals == NATURAL:
        return NaturalGoals(catalogue.pack)
    return WebShopGoals(catalogue, spec.goals or "synthetic", draws)
