"""The cart shop as it is played: a pure step over immutable states, judged by the account that it leaves."""

from __future__ import annotations

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import BUTTON, OPTION, Block
from shopfloor.core.page import Page
from shopfloor.core.progress import key_of
from shopfloor.storage.caches import Memo
from shopfloor.storefront.pages import instruction_block, start_blocks, sub_page_block
from shopfloor.storefront.state import ITEM, RESULTS, START, State
from shopfloor.storefront.state_keys import PlaceFacts
from shopfloor.suites.cart import buttons, pages, rules
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.judge import Verdict, check
from shopfloor.suites.cart.pages import CartPage
from shopfloor.suites.cart.state import CART, ORDERS, CartState
from shopfloor.suites.cart.tasks import CartTasks

_CACHED_PAGES = 512


class CartStorefront:
    """An inventory and its tasks, joined by the rules and the pages.

    A `CartShop` holds one. The oracle plays on it, so what a subclass of `CartShop` changes does not reach the oracle.
    """

    def __init__(self, inventory: Inventory, tasks: CartTasks, show_attrs: bool) -> None:
        self.inventory = inventory
        self.tasks = tasks
        # By state, its page.
        self.pages = Memo(self._make_page, _CACHED_PAGES)
        self._show_attrs = show_attrs
        self._facts = PlaceFacts(inventory, with_addresses=("url",))

    def reset(self, task: int, session: str | None = None) -> CartState:
        """The first state of a task."""
        index = self.tasks.check_index(task)
        return CartState(State(index, str(index) if session is None else session), self.tasks[index].start)

    def step(self, state: CartState, action: str) -> CartState:
        """The state after `action`, which may be any string."""
        if state.done:
            return state
        name, argument = read_action(action)
        if name == "search":
            return rules.after_search(state, argument)
        node = self.pages[state].targets.get(argument) if name == "click" else None
        if node is None:
            return state._replace(valid=False)
        if node.role == OPTION:
            return rules.after_option(state, self.inventory.offer(state.place.asin or ""), node.text)
        if (node.role, node.text) == (BUTTON, buttons.ADD):
            after = rules.after_adding(state, self.inventory.offer(state.place.asin or ""))
        else:
            after = rules.after_click(state, node, self.inventory.currency)
        if after.account is not state.account and (shortage := self.inventory.shortage(after.account)):
            return rules.refused(state, shortage)
        return after._replace(reward=float(self.verdict(after).passed)) if after.done else after

    def verdict(self, state: CartState) -> Verdict:
        """How the state's account and ending differ from what its task expects."""
        task = self.tasks[state.task]
        return check(task.expected, task.start, state.account, state.ending, self.inventory.currency)

    def state_key(self, state: CartState, mode: str) -> str:
        """The key of a state in an observation mode. The last page shows only the reward."""
        if state.done:
            return key_of(state.task, state.view, state.reward)
        return key_of(self._facts.of(state.place, mode), state.account, state.panel, state.quantity, state.message)

    def _make_page(self, state: CartState) -> Page:
        if state.done:
            return CartPage(state, pages.done_blocks(state))
        instruction = self.tasks[state.task].instruction
        if state.view == START:
            return CartPage(state, [*start_blocks(instruction), pages.TOOLBAR, pages.ENDING])
        blocks = [instruction_block(instruction), pages.TOOLBAR]
        if state.message:
            blocks.append(pages.message_block(state.message))
        blocks += [*self._content(state), pages.ENDING]
        if state.view != ITEM:
            return CartPage(state, blocks)
        labels = self.inventory.offer(state.place.asin or "").labels
        return CartPage(state, blocks, [label for label, option in labels.items() if option in state.place.options])

    def _content(self, state: CartState) -> list[Block]:
        inventory = self.inventory
        if state.view == CART:
            return [pages.WAY_BACK, pages.cart_block(state.account.cart, inventory.currency)]
        if state.view == ORDERS:
            return [pages.WAY_BACK, pages.orders_block(state.account.orders, inventory.currency)]
        if state.view == RESULTS:
            return inventory.result_blocks(state.place)
        product = inventory.pack.product(state.place.asin or "")
        if state.view == ITEM:
            return [pages.item_block(product, inventory.offer(product.asin), state, show_attrs=self._show_attrs)]
        return [sub_page_block(product, state.view)]
