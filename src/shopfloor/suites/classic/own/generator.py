"""Classic tasks for an export, each made on demand from what the export states of one product."""

from __future__ import annotations

import random
import re
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from shopfloor.data.pack import Pack
from shopfloor.data.product import BRAND, CATEGORY, FEATURES, Product, typeable
from shopfloor.data.rows import label
from shopfloor.data.variants import draw_purchase
from shopfloor.storefront.splits import Splits, tasks_per_product
from shopfloor.suites.classic.own import wording
from shopfloor.suites.classic.own.goals import NO, YES, OwnGoal, OwnGoals, Want, is_wordy, meets

# A phrase that a person would say: a few words, with no digits or code in them.
_PHRASE = re.compile(r"[^\W\d_]+(?:[ '&-]+[^\W\d_]+){0,3}")
_ROUND_FIGURES = (10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90)
_LIMITS: list[int] = [*range(100, 1000, 100), *(each * 10**power for power in range(2, 15) for each in _ROUND_FIGURES)]
_MOST_FACTS = 3
_SALES_TALK = ("new", "sale", "on sale", "featured", "bestseller", "clearance")


class GeneratedGoals(OwnGoals):
    """Each split runs through its products in turn, so its first tasks all have different ones."""

    def __init__(self, pack: Pack, seed: int) -> None:
        each = tasks_per_product(pack)
        self.splits = Splits(pack, seed, lambda _, products: products * each)
        positions = np.concatenate([np.tile(split.products, each) for split in self.splits.values()])
        super().__init__(pack, seed, positions, self._write)

    def _write(self, index: int) -> OwnGoal:
        position, split = self._products.item(index), self.splits.holding(index)
        target, rng = self._pack.product_at(position), random.Random(f"goal {self._seed} {index}")
        options, variant = draw_purchase(target.options, target.variants, rng)
        chosen = [Want(name, value, is_option=True) for name, value in options.items()]
        limit = _price_limit(variant.cents, rng)
        # One task in three names its product. The others describe it, but only one does if there is little to say.
        turn, place = divmod(index - split.tasks.start, len(split.products))
        wants = self._draw_facts(target, options, rng) + chosen
        budget = wording.limiting(limit, target.currency, turn + position)
        is_described = (turn + place) % 3 in ((1, 2) if wants else (1,))
        if is_described and target.category and self._finds(position, [target.category, *_words(wants)]):
            text = wording.describing(target, wants, rng)
            return OwnGoal.of(index, f"{text} {budget}", [target.asin], target.category, wants, limit)
        # A title that too many products share does not lead to this one.
        has_id = not self._finds(position, [target.title, *_words(chosen)])
        text = wording.naming(target, chosen, rng, with_id=has_id)
        return OwnGoal.of(index, f"{text} {budget}", [target.asin], "" if has_id else target.title, chosen, limit)

    def _finds(self, position: int, words: list[str]) -> bool:
        """Whether a search for words that the instruction gives lists the product."""
        return position in self._pack.index.search(typeable(" ".join(words)).lower())

    def _draw_facts(self, target: Product, options: dict[str, str], rng: random.Random) -> list[Want]:
        by_name: dict[str, list[Want]] = {}
        for want in self._askable(target):
            if meets(want, target, options) and want.value.lower() not in target.category.lower():
                by_name.setdefault(want.name, []).append(want)
        names = rng.sample(list(by_name), min(len(by_name), rng.randint(2, _MOST_FACTS)))
        drawn = [rng.choice(by_name[name]) for name in names]
        return list({want.value.lower(): want for want in drawn}.values())

    def _askable(self, target: Product) -> Iterator[Want]:
        of_its_kind = self._count_with(CATEGORY, target.category)
        for name, value in target.facts:
            if name == CATEGORY or value.lower() in (YES, NO, *_SALES_TALK):
                continue
            is_phrase = bool(_PHRASE.fullmatch(value)) and is_wordy(value)
            # A fact of an unknown sort is worth asking for if it sets some products apart, unlike a model number.
            if name == BRAND or (
                is_phrase and (wording.is_known(name) or 1 < self._count_with(name, value) < of_its_kind)
            ):
                yield Want(name, value)
        yield from (Want(FEATURES, bullet) for bullet in target.bullets if _PHRASE.fullmatch(bullet))

    def _count_with(self, name: str, value: str) -> int:
        return len(self._pack.labels.holding(label("attribute", f"{name}: {value}")))


def _words(wants: list[Want]) -> list[str]:
    return [want.value for want in wants]


def _price_limit(cents: int, rng: random.Random) -> int:
    """One of the two nearest round figures above the price. Limits below ten are whole units."""
    above = bisect_right(_LIMITS, cents)
    return rng.choice(_LIMITS[above : above + 2])
