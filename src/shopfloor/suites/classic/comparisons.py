"""The tasks of level 2, whose answer a shopper finds only by comparing products, sizes or stock.

Shoppers differ over what counts as "a silver ring". So a task is kept only if its answer is the same under the judge's
reading and under the loosest one, and if the pages that settle it can be visited within the usual step limit.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.pack import Pack
from shopfloor.data.product import BRAND, CATEGORY, TAGS, Product
from shopfloor.data.variants import purchases
from shopfloor.search.analyzer import analyze
from shopfloor.search.index import PostingLists
from shopfloor.storage.caches import Memo
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.scales import Size, hues, read_size, shades_of
from shopfloor.suites.classic import instructions
from shopfloor.suites.classic.instructions import is_phrase, is_plural, is_sayable
from shopfloor.suites.classic.own_goals import (
    CHEAPEST,
    DEAREST,
    LARGEST,
    OTHER_BRAND,
    SECOND_CHOICE,
    OwnGoal,
    Want,
    as_listed,
    judge_own,
)
from shopfloor.suites.classic.product_words import (
    COLOR,
    SIZE,
    ends_with,
    filed_kinds,
    has_words,
    name_in,
    relabelled,
    stems,
)
from shopfloor.suites.classic.wishes import (
    contradicts_title,
    facts_to_ask,
    kinds_of,
    limits_above,
    options_to_ask,
    same_category,
)

# The step limit of a run that names none.
_STEPS = 15
# To open a product and leave it, by going back or by buying; and to open and leave its Features too.
_STEPS_TO_OPEN = 2
_STEPS_TO_READ_FEATURES = 4
_MOST_LISTED = 3 * RESULTS_PER_PAGE
# A kind that more products mention is too wide to compare, and is not read.
_MOST_MENTIONS = 150
_MOST_FACTS = 3
_MOST_CHOICES = 4
_SHARE_WITH_FIRST_IN_STOCK = 1 / 3
_CACHED = 1024
# Shoppers would not agree on which products one of these fits, if it stood alone.
_VAGUE = frozenset(
    stems(
        "big small large little mini medium long short thin thick wide slim light heavy soft new classic luxury "
        "premium deluxe basic simple plain best cute special original natural custom the and our set pack piece inch "
        "protector holder cover case stick insert stand box pad board wash storage hanging "
        "leg sleeve neck waist collar line length fit open down over back"
    )
)


class Rival:
    """A product in stock that some shopper might take for one of a kind."""

    def __init__(self, position: int, product: Product) -> None:
        self.position = position
        self.product = relabelled(product)
        self.brand = next((value for name, value in product.facts if name == BRAND), "")

    # By position, since the cache of rivals may drop one and read it again while a task is being written.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rival) and other.position == self.position

    def __hash__(self) -> int:
        return self.position

    @cached_property
    def purchases(self) -> list[tuple[dict[str, str], int]]:
        """The options and the price of each way to buy it, cheapest first."""
        ways = purchases(self.product.options, self.product.variants, {})
        return sorted(((chosen, variant.cents) for chosen, variant in ways), key=lambda way: way[1])

    @property
    def listed_cents(self) -> int:
        """The lowest price, which a page of results shows."""
        return self.purchases[0][1]

    @property
    def highest_cents(self) -> int:
        """The price of its dearest purchase."""
        return self.purchases[-1][1]

    def might_meet(self, wants: Sequence[Want]) -> list[tuple[dict[str, str], int]]:
        """The purchases that meet the wants under the loosest reading, cheapest first."""
        wants = [as_listed(want, self.product) for want in wants]
        return [way for way in self.purchases if all(self._might_have(want, way[0]) for want in wants)]

    def passes(self, goal: OwnGoal) -> bool:
        """Whether the judge passes some purchase of it."""
        return any(judge_own(goal, self.product, *way).passed for way in self.might_meet(goal.wants))

    def _might_have(self, want: Want, chosen: Mapping[str, str]) -> bool:
        value = chosen.get(want.name)
        if want.name == SIZE:
            return value is None or _might_be_size(want.value, value, self.product)
        if want.name == COLOR and not hues(want.value).isdisjoint(self._hues if value is None else hues(value)):
            return True
        return not set(stems(want.value)).isdisjoint(self._words if value is None else stems(value))

    @cached_property
    def _words(self) -> set[str]:
        return {word for part in self.product.document().split() for word in stems(part)}

    @cached_property
    def _hues(self) -> set[str]:
        return hues(self.product.document())


def _might_be_size(wanted: str, value: str, product: Product) -> bool:
    one = read_size(wanted)
    other = read_size(value)
    if wanted in dict(product.options)[SIZE]:
        # A product may list one size twice, as `xxl` and `2xl`.
        return value == wanted or (one is not None and one == other)
    return one is None or other is None or one.scale != other.scale


class Field(NamedTuple):
    """The products among which a task of one kind is decided."""

    kind: str
    # All that anybody might count in.
    rivals: list[Rival]
    # Those that look like the kind on a page of results, and that a shopper must therefore weigh.
    lookalikes: list[Rival]
    # Whether only the Features page says that the target is of the kind.
    is_hidden: bool
    # The steps that it takes to search, to page to the last lookalike, and to page back.
    steps_to_list: int


class Comparisons:
    """The writer of an export's tasks of level 2."""

    def __init__(self, pack: Pack) -> None:
        self._pack = pack
        self._postings = PostingLists(pack.container, "index")
        self._rivals = Memo(self._read_rival, _CACHED)

    def goals(self, index: int, position: int, rng: random.Random) -> Iterator[OwnGoal]:
        """Each task that the product at a position is the answer to, in a random order. There may be none."""
        target = self._rivals[position]
        product = self._pack.product_at(position)
        fields = [field for kind in self._kinds(product) if (field := self._field(kind, target))]
        attempts: list[Iterator[OwnGoal]] = []
        for field in fields:
            writer = _Writer(index, target, field, facts_to_ask(self._pack, product, field.kind), rng)
            attempts += [writer.cheapest(), writer.dearest()]
            attempts += [writer.largest_size(), writer.second_choice(), writer.other_brand()]
        # Two tasks of one form that differ only in a word would be the same task.
        written = set()
        for attempt in rng.sample(attempts, len(attempts)):
            goal = next(attempt, None)
            if goal and (goal.comparison, goal.wants) not in written:
                written.add((goal.comparison, goal.wants))
                yield goal

    def _read_rival(self, position: int) -> Rival:
        return Rival(position, self._pack.product_at(position))

    def _kinds(self, product: Product) -> list[str]:
        """The product's kinds, each also narrowed by a word or two of its title."""
        kinds = kinds_of(self._pack, product)
        *before, noun = name_in(product.title).lower().split() or [""]
        if not any(ends_with(noun, kind.split()[-1]) for kind in kinds):
            return kinds
        # A tag may be half of a name, unless the shop's prose has it in lower case.
        prose = product.description.split()
        facts = [(name, value) for name, value in product.facts if name != TAGS or value.lower() in prose]
        stated = {stems(value) for name, value in facts if name != BRAND}
        brands = " ".join(value for name, value in product.facts if name == BRAND)
        words = [word for word in before if is_phrase(word) and stems(word)[0] not in _VAGUE]
        words = [word for word in words if not has_words(brands, word)]
        kinds = [kind.lower() for kind in kinds if has_words(product.title, kind)]
        # A category such as `Volt Go` is a line of products, and its last word means nothing alone.
        if any(ends_with(kind, noun) and (is_plural(kind) or " " not in kind) for kind in filed_kinds(product)):
            kinds.append(noun)
        qualities = [word for word in words if stems(word) in stated]
        kinds += [f"{word} {kind}" for word in qualities for kind in kinds if not (has_words(kind, word) or hues(kind))]
        for start in (len(before) - 1, len(before) - 2):
            qualifiers = before[max(start, 0) :]
            if qualifiers and set(qualifiers) <= set(words) and self._ends_many_titles([*qualifiers, noun]):
                # A shopper's `silver heart ring` is a title's `Heart Silver Ring`.
                kinds.append(" ".join([*sorted(qualifiers, key=lambda word: not hues(word)), noun]))
        kinds = [kind for kind in kinds if " " in kind or stems(kind)[0] not in _VAGUE]
        colours = [word for word in product.title.lower().split() if word.isalpha() and hues(word)]
        if len(colours) == 1:
            kinds += [f"{colours[0]} {kind}" for kind in kinds if not hues(kind) and len(kind.split()) < 3]
        return [kind for kind in dict.fromkeys(kinds) if not has_words(kind, name_in(product.title))]

    def _ends_many_titles(self, ending: list[str]) -> bool:
        """Whether these words end titles that differ just before them. Else the first may be half of a name."""
        earlier = set()
        for position in self._pack.index.rank(" ".join(ending))[:RESULTS_PER_PAGE]:
            words = name_in(self._pack.listing_at(position)[0]).lower().split()
            if words[-len(ending) :] == ending:
                earlier.add(tuple(words[: -len(ending)][-1:]))
        return len(earlier) > 1

    def _field(self, kind: str, target: Rival) -> Field | None:
        rivals = self._rivals_of(kind, target.product)
        if target not in rivals or any(has_words(kind, rival.product.title) for rival in rivals):
            return None
        listed = self._pack.index.search(kind.lower())
        is_hidden = not has_words(target.product.title, kind)
        if is_hidden:
            lookalikes = [rival for position in listed if (rival := self._rivals[position]).purchases]
        else:
            lookalikes = [rival for rival in rivals if has_words(rival.product.title, kind)]
        if len(lookalikes) > _MOST_LISTED or target.position not in listed[:_MOST_LISTED]:
            return None
        # A key ring among rings is one that a shopper would pass over.
        category = target.product.category
        is_typical = 2 * sum(rival.product.category == category for rival in lookalikes) >= len(lookalikes)
        if not (is_typical or has_words(kind, category)):
            return None
        ranks = [listed.index(rival.position) for rival in lookalikes if rival.position in listed]
        last_page = max(ranks) // RESULTS_PER_PAGE
        return Field(kind, rivals, lookalikes, is_hidden, 1 + 2 * last_page)

    def _rivals_of(self, kind: str, target: Product) -> list[Rival]:
        """Those that mention the kind's other words, and have its noun or the target's category. Empty if too many."""
        qualifiers, _, noun = kind.lower().rpartition(" ")
        positions = self._mentioning(noun)
        if target.category:
            positions = np.union1d(positions, same_category(self._pack, target))
        for word in qualifiers.split():
            mentioning = reduce(np.union1d, map(self._mentioning, shades_of(word)))
            positions = np.intersect1d(positions, mentioning, assume_unique=True)
        if len(positions) > _MOST_MENTIONS:
            return []
        rivals = []
        for rival in map(self._rivals.__getitem__, positions.tolist()):
            product = rival.product
            names = " ".join([product.title, *(value for name, value in product.facts if name in (CATEGORY, TAGS))])
            is_filed_alike = bool(target.category) and product.category == target.category
            if (is_filed_alike or has_words(names, noun)) and rival.purchases:
                rivals.append(rival)
        return rivals

    def _mentioning(self, words: str) -> NDArray[np.int32]:
        holders = [self._postings.holding(term) for term in analyze(words)]
        return reduce(np.intersect1d, holders) if holders else np.zeros(0, np.int32)


class _Writer:
    """Writes the tasks of each form that one product wins in one field."""

    def __init__(self, index: int, target: Rival, field: Field, facts: list[Want], rng: random.Random) -> None:
        self._index = index
        self._target = target
        self._product = target.product
        self._field = field
        self._rng = rng
        self._facts = rng.sample(facts, min(len(facts), _MOST_FACTS))
        # A few ways to buy the target, each as the options that can be asked for.
        self._choices: list[list[Want]] = []
        for chosen, _ in rng.sample(target.purchases, min(len(target.purchases), _MOST_CHOICES)):
            options = filter(is_sayable, options_to_ask(self._product, chosen))
            self._choices.append([want for want in options if not (want.name == COLOR and hues(field.kind))])
        self._others = [rival for rival in field.lookalikes if rival != target]

    def cheapest(self) -> Iterator[OwnGoal]:
        """The cheapest that meets the wishes, where at least two others that do cost more."""
        if len(self._others) < 2:
            return
        for wants in self._some_of([[*self._facts, *options] for options in self._choices], most=2):
            prices = [cents for _, cents in self._target.might_meet(wants)]
            # A shopper may have to try each choice that is left open, to find the one at the lowest price.
            tries = len(prices) if len(set(prices)) > 1 else 0
            if not prices or not prices[0]:
                continue
            goal = self._goal(CHEAPEST, wants, prices[0])
            lowest = [(rival, ways[0][1]) for rival in self._field.rivals if (ways := rival.might_meet(wants))]
            as_cheap = [rival for rival, cents in lowest if cents <= prices[0]]
            if min(cents for _, cents in lowest) < prices[0] or not all(rival.passes(goal) for rival in as_cheap):
                continue
            any_price = replace(goal, max_cents=None)
            dearer = [rival for rival in self._others if rival not in as_cheap and rival.passes(any_price)]
            to_rule_out = [rival for rival in self._others if rival.listed_cents <= prices[0] and rival not in as_cheap]
            if len(dearer) >= max(2, len(as_cheap)) and self._is_fair(goal, to_rule_out, tries):
                yield replace(goal, instruction=instructions.cheapest(goal.kind, wants, self._rng))

    def dearest(self) -> Iterator[OwnGoal]:
        """The most expensive within a budget, where at least two others cost less and one costs too much."""
        price = self._target.listed_cents
        limit = limits_above(price)[0]
        if self._field.is_hidden or price != self._target.highest_cents:
            return
        goal = replace(self._goal(DEAREST, [], limit), min_cents=price)
        near = [rival for rival in self._field.rivals if any(price <= cents <= limit for _, cents in rival.purchases)]
        if any(price < cents <= limit for rival in near for _, cents in rival.purchases):
            return
        others = [rival for rival in self._others if rival not in near]
        cheaper = [rival for rival in others if rival.highest_cents < price]
        too_dear = [rival for rival in others if rival.listed_cents > limit]
        # A listing's range of prices may hide a better purchase.
        to_rule_out = [rival for rival in others if rival not in cheaper and rival not in too_dear]
        needs_comparing = len(cheaper) >= max(2, len(near)) and too_dear
        if needs_comparing and all(rival.passes(goal) for rival in near) and self._is_fair(goal, to_rule_out, tries=0):
            yield replace(goal, instruction=instructions.dearest(goal.kind, limit, self._product.currency, self._rng))

    def largest_size(self) -> Iterator[OwnGoal]:
        """The largest size that is in stock, of all the products that meet the wishes."""
        listed = dict(self._product.options).get(SIZE, ())
        for wants, _ in self._wishes_beside(SIZE):
            own = _largest(self._target, wants)
            if own is None:
                continue
            size, value = own
            wanted = Want(SIZE, value, is_option=True)
            if not is_sayable(wanted) or contradicts_title(wanted, self._product):
                continue
            goal = self._goal(LARGEST, [*wants, wanted], None)
            rivals = [rival for rival in self._field.rivals if rival.might_meet(wants)]
            # Each size above it has to be clicked, to see that it is sold out.
            tries = sum((read_size(each) or size) > size for each in listed)
            is_largest = all(_is_no_larger(rival, wants, size, goal) for rival in rivals)
            # Else the last size of any product would do.
            needs_comparing = tries or any(not rival.passes(goal) for rival in rivals)
            if is_largest and needs_comparing and self._is_fair(goal, self._others, tries):
                yield self._worded(goal, wants, instructions.largest_size(self._rng))

    def second_choice(self) -> Iterator[OwnGoal]:
        """One size or colour, or another if the first is sold out. So that the stock must be read, it is not always."""
        for wants, held in (*self._wishes_beside(SIZE), *self._wishes_beside(COLOR)):
            others = _fallbacks(held, dict(self._product.options)[held.name])
            others = [want for want in others if is_sayable(want) and not contradicts_title(want, self._product)]
            gone = [want for want in others if not self._is_on_offer([*wants, want])]
            goal = self._goal(SECOND_CHOICE, [*wants, held], None)
            if gone and self._is_fair(goal, self._others, tries=1):
                spare = [want for want in others if self._target.might_meet([*wants, want])]
                choices = (self._rng.choice(gone), held)
                if spare and self._rng.random() < _SHARE_WITH_FIRST_IN_STOCK:
                    choices = (held, self._rng.choice(spare))
                yield self._worded(goal, wants, instructions.second_choice(*choices, self._rng))

    def other_brand(self) -> Iterator[OwnGoal]:
        """Anything but one brand, which makes at least half of what meets the other wishes."""
        limit = self._rng.choice(limits_above(self._target.listed_cents))
        affordable = [rival for rival in self._others if rival.listed_cents <= limit]
        brands = dict.fromkeys(rival.brand for rival in affordable if is_sayable(Want(BRAND, rival.brand)))
        # By the wants, the rivals that would pass if no brand were ruled out.
        fitting: Memo[tuple[Want, ...], list[Rival]] = Memo(lambda wants: self._passing(wants, limit), _CACHED)
        for brand in brands if self._target.brand else ():
            unmarked = [rival for rival in affordable if not has_words(rival.product.title, brand)]
            if sum(rival.brand == brand for rival in unmarked) * _STEPS_TO_READ_FEATURES > _STEPS:
                continue
            # `Acme` and `Acme Europe` may be one maker or two.
            unclear = [rival for rival in self._field.rivals if rival.brand != brand]
            if any(not rival.brand or rival.might_meet([Want(BRAND, brand)]) for rival in unclear):
                continue
            for wants in self._some_of(self._choices, most=1):
                goal = replace(self._goal(OTHER_BRAND, wants, limit), excluded_brand=brand)
                right = [rival for rival in fitting[wants] if rival.brand != brand]
                barred = [rival for rival in affordable if rival.brand == brand and rival in fitting[wants]]
                to_rule_out = [rival for rival in unmarked if rival not in right]
                if len(barred) >= len(right) and self._is_fair(goal, to_rule_out, tries=0):
                    budget = instructions.budget(limit, self._product.currency, self._rng)
                    yield self._worded(goal, wants, f"{instructions.other_brand(brand, self._rng)} {budget}")

    def _passing(self, wants: Sequence[Want], limit: int) -> list[Rival]:
        goal = self._goal(OTHER_BRAND, wants, limit)
        return [rival for rival in self._field.rivals if rival.listed_cents <= limit and rival.passes(goal)]

    def _is_on_offer(self, wants: Sequence[Want]) -> bool:
        return any(rival.might_meet(wants) for rival in self._field.rivals)

    def _some_of(self, lists: list[list[Want]], most: int) -> list[tuple[Want, ...]]:
        """Every way to take a few wants from one of the lists, with no label twice, in a random order."""
        ways = (way for wants in lists for count in range(most + 1) for way in combinations(wants, count))
        distinct = [way for way in dict.fromkeys(ways) if len({want.name for want in way}) == len(way)]
        return self._rng.sample(distinct, len(distinct))

    def _wishes_beside(self, group: str) -> Iterator[tuple[list[Want], Want]]:
        """Wishes that settle every other group, each with a value in this one. Only a whole choice shows its stock."""
        for options in self._choices:
            by_group = {want.name: want for want in options}
            if len(options) == len(self._product.options) and (held := by_group.pop(group, None)):
                for facts in self._some_of([self._facts], most=1):
                    yield [*facts, *by_group.values()], held

    def _goal(self, comparison: str, wants: Sequence[Want], max_cents: int | None) -> OwnGoal:
        goal = OwnGoal.of(self._index, "", [self._product.asin], self._field.kind, wants, max_cents)
        return replace(goal, comparison=comparison, level=2)

    def _worded(self, goal: OwnGoal, wants: Sequence[Want], ending: str) -> OwnGoal:
        return replace(goal, instruction=f"{instructions.describing(goal.kind, wants, self._rng)} {ending}")

    def _is_fair(self, goal: OwnGoal, to_rule_out: list[Rival], tries: int) -> bool:
        """Whether the task is the target's alone, and a shopper who opens all these products first still has time.

        Of products that tie, only the first gets the task, so that it is in one split.
        """
        reads_features = self._field.is_hidden or goal.excluded_brand or any(not want.is_option for want in goal.wants)
        visit = _STEPS_TO_READ_FEATURES if reads_features else _STEPS_TO_OPEN
        chooses = any(want.is_option for want in goal.wants)
        steps = self._field.steps_to_list + visit + len(self._product.options) + tries
        steps += sum(visit + (len(rival.product.options) if chooses else 0) for rival in to_rule_out)
        if to_rule_out and goal.comparison in (LARGEST, SECOND_CHOICE):
            # The answer is known only when all have been seen, so the shopper may have to come back to it.
            steps += _STEPS_TO_OPEN + len(self._product.options)
        if steps > _STEPS or any(_is_right_but_fails(rival, goal) for rival in self._others):
            return False
        return next((rival for rival in self._field.rivals if rival.passes(goal)), None) == self._target


def _largest(rival: Rival, wants: Sequence[Want]) -> tuple[Size, str] | None:
    """The largest size in stock that might meet the wants, and its spelling. None unless all are on one scale."""
    sizes = {value: size for value in dict(rival.product.options).get(SIZE, ()) if (size := read_size(value))}
    in_stock = [chosen.get(SIZE, "") for chosen, _ in rival.might_meet(wants)]
    is_ordered = len({size.scale for size in sizes.values()}) == 1 and len(set(sizes.values())) == len(sizes)
    if not (in_stock and is_ordered and sizes.keys() >= set(in_stock)):
        return None
    return max((sizes[value], value) for value in in_stock)


def _is_no_larger(rival: Rival, wants: Sequence[Want], size: Size, goal: OwnGoal) -> bool:
    """Whether a rival is surely smaller, or else ties and passes."""
    largest = _largest(rival, wants)
    if largest is None or largest[0].scale != size.scale:
        return False
    return largest[0] < size or (largest[0] == size and rival.passes(goal))


def _is_right_but_fails(lookalike: Rival, goal: OwnGoal) -> bool:
    """Whether a shopper might take a product that the judge refuses."""
    ways = lookalike.might_meet(goal.wants)
    is_barred = bool(goal.excluded_brand) and lookalike.brand == goal.excluded_brand
    limit = math.inf if goal.max_cents is None else goal.max_cents
    return any(goal.min_cents <= cents <= limit for _, cents in ways) and not is_barred and not lookalike.passes(goal)


def _fallbacks(held: Want, values: Sequence[str]) -> list[Want]:
    """What a shopper might take in place of a value: the next size up or down, or a clearly different colour."""
    if held.name == COLOR:
        distinct = [value for value in values if set(stems(value)).isdisjoint(stems(held.value))]
        return [held._replace(value=value) for value in distinct if hues(value).isdisjoint(hues(held.value))]
    own = read_size(held.value)
    if own is None:
        return []
    sizes = sorted((size, value) for value in values if (size := read_size(value)) and size.scale == own.scale)
    if not any(map(str.isdigit, own.scale)):
        # Letter sizes are one step apart, whichever of them a product lists.
        sizes = [(size, value) for size, value in sizes if abs(size.rank - own.rank) == 1]
    smaller = [value for size, value in sizes if size < own]
    larger = [value for size, value in sizes if size > own]
    return [held._replace(value=value) for value in (*smaller[-1:], *larger[:1])]
