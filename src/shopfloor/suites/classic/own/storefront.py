"""The classic shop with a user's own goals, and on an export with its variants. WebShop's own step pays for neither."""

from __future__ import annotations

from collections.abc import Iterable

from shopfloor.core.actions import search_for
from shopfloor.core.nodes import Block
from shopfloor.core.page import Page
from shopfloor.data.variants import find_variant, refusal
from shopfloor.errors import UsageError
from shopfloor.storefront import variant_pages as pages
from shopfloor.storefront.pages import RESULTS_PER_PAGE, instruction_block
from shopfloor.storefront.state import ITEM, State
from shopfloor.suites.classic.own.goals import OwnGoals, judge_own, passing_choice
from shopfloor.suites.classic.reward import Match
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import NO_PURCHASE, StrictVerdict


class OwnStorefront(Storefront):
    has_classic_reward = False
    tasks: OwnGoals

    def step(self, state: State, action: str) -> State:
        after = super().step(state, action)
        if after.done and not state.done:
            product = self.pack.product(after.asin or "")
            if product.variants and refusal(product.options, product.variants, pages.chosen_options(product, after)):
                return state._replace(valid=False)
        return after

    def verdict(self, state: State) -> StrictVerdict:
        if not state.done:
            return NO_PURCHASE
        bought = self.pack.product(state.asin or "")
        chosen = pages.chosen_options(bought, state)
        variant = find_variant(bought.variants, chosen)
        cents = variant.cents if variant else round(self.price(bought.asin) * 100)
        return judge_own(self.tasks.own(state.task), bought, chosen, cents)

    def price(self, asin: str) -> float:
        """Of a product with variants, the lowest."""
        product = self.pack.product(asin)
        return product.prices[0] if product.variants else super().price(asin)

    def match(self, task: int, asin: str, chosen: Iterable[str] = ()) -> Match:
        raise UsageError(
            "WebShop's classic reward needs WebShop's own goals, and these tasks have only the strict one. Use "
            "`shopfloor audit tasks` to check them."
        )

    def plan(self, task: int, reach: int) -> list[str]:
        """The oracle: search for the goal's product, open it among the first `reach` results, choose and buy."""
        goal = self.tasks.own(task)
        for asin in dict.fromkeys([goal.asin, *goal.accepted]):
            product = self.pack.product(asin)
            chosen = passing_choice(goal, product, round(self.price(asin) * 100))
            clicks = [name for name, pair in pages.option_labels(product).items() if chosen and pair in chosen.items()]
            routes = []
            for search in map(search_for, (product.title, f"{product.title} {asin}", asin, goal.instruction)):
                found = [each.asin for each in self.search(search[len("search[") : -1])[:reach]]
                if chosen is not None and asin in found:
                    names = [*["next >"] * (found.index(asin) // RESULTS_PER_PAGE), asin.lower(), *clicks, "buy now"]
                    routes.append([search, *(f"click[{name}]" for name in names)])
                    if found.index(asin) < RESULTS_PER_PAGE:
                        break
            if routes:
                return min(routes, key=len)
        return [search_for(goal.instruction)]

    def _make_page(self, state: State) -> Page:
        if state.view != ITEM or not self.pack.info.export:
            return super()._make_page(state)
        instruction = self.tasks[state.task].instruction if state.instruction is None else state.instruction
        item = pages.item_block(self.pack.product(state.asin or ""), state, show_attrs=self.show_attrs)
        return pages.VariantPage(state, [instruction_block(instruction), item])

    def _make_listing(self, position: int) -> Block:
        if not self.pack.info.export:
            return super()._make_listing(position)
        return pages.listing_block(self.pack.product_at(position))
