"""The cart shop as it is played: a pure step over immutable states, judged by the account that it leaves."""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import BUTTON, OPTION, Block
from shopfloor.core.page import Page
from shopfloor.core.splits import check_task_index
from shopfloor.data.pack import Pack
from shopfloor.storage.caches import Memo
from shopfloor.storefront import pages as classic_pages
from shopfloor.storefront import variant_pages as own_pages
from shopfloor.storefront.state import ITEM, RESULTS, START, State
from shopfloor.suites.cart import buttons, pages, rules
from shopfloor.suites.cart.generator import GeneratedTasks
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.judge import Verdict, check
from shopfloor.suites.cart.own_tasks import OwnCartTasks
from shopfloor.suites.cart.pages import CartPage
from shopfloor.suites.cart.state import CART, ORDERS, CartState
from shopfloor.suites.cart.task import CartTask

_CACHED_PAGES = 512
_CACHED_LISTINGS = 2048


class CartStorefront:
    """The rules and the pages over one pack, with their caches. The oracle and the audit work on this."""

    def __init__(self, pack: Pack, seed: int, show_attrs: bool, tasks: Sequence[CartTask] | None) -> None:
        self.pack = pack
        self.seed = seed
        self.show_attrs = show_attrs
        self.inventory = Inventory(pack, seed)
        self.tasks: Sequence[CartTask] = self._generated() if tasks is None else tuple(tasks)
        self._pages = Memo(self._make_page, _CACHED_PAGES)
        self._listings = Memo(self._make_listing, _CACHED_LISTINGS)

    def _generated(self) -> GeneratedTasks:
        if self.pack.info.export:
            return OwnCartTasks(self.pack, self.inventory, self.seed)
        return GeneratedTasks(self.inventory, self.seed)

    def reset(self, task: int, *, session: str | None = None) -> CartState:
        index = check_task_index(task, len(self.tasks))
        return CartState(State(index, str(index) if session is None else session), self.tasks[index].start)

    def step(self, state: CartState, action: str) -> CartState:
        """The state after `action`, which may be any string."""
        if state.done:
            return state
        name, argument = read_action(action)
        if name == "search":
            return rules.after_search(state, argument)
        node = self._pages[state].targets.get(argument) if name == "click" else None
        if node is None:
            return state._replace(valid=False)
        if node.role == OPTION:
            return rules.after_option(state, self.pack.product(state.place.asin or ""), node.text)
        if (node.role, node.text) == (BUTTON, buttons.ADD):
            after = rules.after_adding(state, self.inventory.offer(state.place.asin or ""))
        else:
            after = rules.after_click(state, node, self.inventory.currency)
        if after.account is not state.account and (shortage := self.inventory.shortage(after.account)):
            return rules.refused(state, shortage)
        return after._replace(reward=float(self.verdict(after).passed)) if after.done else after

    def page(self, state: CartState) -> Page:
        return self._pages[state]

    def verdict(self, state: CartState) -> Verdict:
        """How the state's account and ending differ from what its task expects."""
        task = self.tasks[state.task]
        return check(task.expected, task.start, state.account, state.ending, self.inventory.currency)

    def _make_page(self, state: CartState) -> Page:
        if state.done:
            return CartPage(state, pages.done_blocks(state))
        instruction = self.tasks[state.task].instruction
        if state.view == START:
            return CartPage(state, [*classic_pages.start_blocks(instruction), pages.TOOLBAR, pages.ENDING])
        notice = [pages.message_block(state.message)] if state.message else []
        blocks = [
            classic_pages.instruction_block(instruction),
            pages.TOOLBAR,
            *notice,
            *self._content(state),
            pages.ENDING,
        ]
        if state.view != ITEM:
            return CartPage(state, blocks)
        labels = buttons.option_labels(self.pack.product(state.place.asin or ""))
        return CartPage(state, blocks, [label for label, pair in labels.items() if pair in state.place.options])

    def _content(self, state: CartState) -> list[Block]:
        if state.view == CART:
            return [pages.WAY_BACK, pages.cart_block(state.account.cart, self.inventory.currency)]
        if state.view == ORDERS:
            return [pages.WAY_BACK, pages.orders_block(state.account.orders, self.inventory.currency)]
        place = state.place
        if state.view == RESULTS:
            found, end = self.inventory.results[place.query], place.page_number * classic_pages.RESULTS_PER_PAGE
            listings = map(self._listings.__getitem__, found[end - classic_pages.RESULTS_PER_PAGE : end])
            return [classic_pages.pager_block(place.page_number, len(found)), *listings]
        product = self.pack.product(place.asin or "")
        if state.view == ITEM:
            cents = self.inventory.offer(product.asin).cents
            return [pages.item_block(product, cents, state, show_attrs=self.show_attrs)]
        return [classic_pages.sub_page_block(product, state.view)]

    def _make_listing(self, position: int) -> Block:
        if self.pack.info.export:
            return own_pages.listing_block(self.pack.product_at(position))
        title = self.pack.listing_at(position)[0]
        return pages.listing_block(self.pack.asin_at(position), title, self.inventory.cents_at(position))
