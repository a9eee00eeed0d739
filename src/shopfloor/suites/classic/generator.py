"""Classic tasks for an export, each made on demand from what the export states of one product.

A task of level 1 names or describes its product, and says every requirement. Those of level 2 are in `comparisons.py`.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from shopfloor.data.pack import Pack
from shopfloor.data.product import Product, typeable
from shopfloor.data.variants import draw_purchase
from shopfloor.storefront.splits import ExportSplits, tasks_per_product
from shopfloor.suites.classic import instructions
from shopfloor.suites.classic.comparisons import Comparisons
from shopfloor.suites.classic.instructions import is_quotable, is_sayable
from shopfloor.suites.classic.own_goals import OwnGoal, OwnGoals, Want, judge_own
from shopfloor.suites.classic.product_words import relabelled, stems
from shopfloor.suites.classic.wishes import facts_to_ask, is_english, kinds_of, limits_above, options_to_ask

# Raised whenever the same export and seed would give other tasks or verdicts. A shop with these tasks adds it to the
# suite's behaviour version, so that WebShop's goals and the tasks of files keep theirs.
GENERATOR_REVISIONS = 1
_MOST_FACTS = 2


class GeneratedGoals(OwnGoals):
    """An export's goals. Each split runs through its products in turn, so its first tasks all have different ones."""

    def __init__(self, pack: Pack, seed: int) -> None:
        self._pack = pack
        self._seed = seed
        self._comparisons = Comparisons(pack)
        self._is_english = is_english(pack)
        self._each = tasks_per_product(pack)
        self._splits = ExportSplits(pack, seed, lambda _, products: products * self._each)
        positions = np.concatenate([np.tile(split.products, self._each) for split in self._splits.values()])
        super().__init__(positions, self._write)

    def split(self, name: str) -> Sequence[int]:
        return self._splits.indices(name)

    def _require_some(self) -> None:
        self._splits.require_tasks()

    def _write(self, index: int) -> OwnGoal:
        position = self._products.item(index)
        split = self._splits.holding(index)
        turn, place = divmod(index - split.tasks.start, len(split.products))
        # Few products win a comparison, so each one that does is used. Of a product's several tasks, one is of level 1.
        number = (turn + place) % self._each
        if self._is_english and number < max(self._each - 1, 1):
            goals = self._comparisons.goals(index, position, random.Random(f"comparisons {self._seed} {position}"))
            if goal := next(islice(goals, number, None), None):
                return goal
        return self._level_one(index, position, (turn + place) % 3)

    def _level_one(self, index: int, position: int, form: int) -> OwnGoal:
        """Form 0 names the product. The others describe it, but only form 1 does if there is little to say."""
        product = self._pack.product_at(position)
        target = relabelled(product)
        rng = random.Random(f"goal {self._seed} {index}")
        chosen, variant = draw_purchase(target.options, target.variants, rng)
        options = list(options_to_ask(target, chosen))
        limit = rng.choice(limits_above(variant.cents))
        budget = instructions.budget(limit, target.currency, rng)
        # The noun of a title can be found only in English.
        kinds = kinds_of(self._pack, product) if self._is_english else [product.category]
        describe = instructions.describing if self._is_english else instructions.from_range
        if form and any(kinds):
            kind = rng.choice(kinds)
            wants = [*self._draw_facts(product, kind, rng), *filter(is_sayable, options)]
            text = f"{describe(kind, wants, rng)} {budget}"
            goal = replace(OwnGoal.of(index, text, [target.asin], kind, wants, limit), level=1)
            is_right = judge_own(goal, target, chosen, variant.cents).passed
            if (wants or form == 1) and is_right and self._finds(position, kind, wants):
                return goal
        wants = [want for want in options if is_sayable(want) or is_quotable(want)]
        # A title that too many products share does not lead to this one.
        has_id = not self._finds(position, target.title, wants)
        text = f"{instructions.naming(target, wants, rng, with_id=has_id)} {budget}"
        goal = OwnGoal.of(index, text, [target.asin], "" if has_id else target.title, wants, limit)
        return replace(goal, is_named=not has_id, level=1)

    def _finds(self, position: int, name: str, wants: list[Want]) -> bool:
        """Whether a search for words that the instruction gives lists the product."""
        query = " ".join([name, *(want.value for want in wants)])
        return position in self._pack.index.search(typeable(query).lower())

    def _draw_facts(self, product: Product, kind: str, rng: random.Random) -> list[Want]:
        """A few facts, no two of which share a label or a word."""
        facts = facts_to_ask(self._pack, product, kind)
        drawn: list[Want] = []
        for want in rng.sample(facts, len(facts)):
            if all(want.name != each.name and set(stems(want.value)).isdisjoint(stems(each.value)) for each in drawn):
                drawn.append(want)
        return drawn[:_MOST_FACTS]
