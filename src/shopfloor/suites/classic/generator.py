"""Classic tasks for an export, each made on demand from what the export states of one product.

An instruction says every requirement of its task in plain English, and nothing more.
"""

from __future__ import annotations

import random
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from shopfloor.data.money import money
from shopfloor.data.pack import Pack
from shopfloor.data.product import BRAND, CATEGORY, FEATURES, TAGS, Product, typeable
from shopfloor.data.rows import label
from shopfloor.data.variants import draw_purchase
from shopfloor.storefront.splits import ExportSplits, tasks_per_product
from shopfloor.suites.classic.own_goals import NO, YES, OwnGoal, OwnGoals, Want, ends_with, is_wordy, meets, name_in

# A phrase that a person would say: a few words, with no digits or code in them.
_PHRASE = re.compile(r"[^\W\d_]+(?:[ '&-]+[^\W\d_]+){0,3}")
_ROUND_FIGURES = (10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90)
_LIMITS: list[int] = [*range(100, 1000, 100), *(each * 10**power for power in range(2, 15) for each in _ROUND_FIGURES)]
_MOST_FACTS = 3
_SALES_TALK = ("new", "sale", "on sale", "featured", "bestseller", "clearance")

_OPENINGS = ("I'm looking for {}.", "I need {}.", "Please find me {}.", "I'd like to buy {}.")
_FOLLOW_UPS = ("Find me something{}.", "I need something{}.", "I want something{}.")
_BUDGETS = ("My budget is {}.", "I can spend up to {}.", "I don't want to pay more than {}.")
# By the first word of a fact's name: what follows the product, in this order.
_PHRASES = {
    BRAND: "from {}",
    **dict.fromkeys(["color", "colour"], "in {}"),
    "size": "in size {}",
    "condition": "in {} condition",
    **dict.fromkeys(["material", "fabric"], "made with {}"),
    **dict.fromkeys(["activity", "occasion"], "suitable for {use}"),
    "style": "in {a} style",
    **{
        noun: f"with {{a}} {noun}"
        for noun in ("pattern", "finish", "strap", "fit", "closure", "flavor", "flavour", "scent")
    },
    TAGS: 'tagged "{}"',
}
_PLURAL = re.compile(r"[^su']s$|wear$|ware$", re.IGNORECASE)
_LETTER_SIZE = re.compile(r"\d?x*[sml](?:/\d?x*[sml])?")
_VOWEL_SOUND = re.compile(r"(?!uni|us[eb]|uti|eu|one)[aeiou]", re.IGNORECASE)


class GeneratedGoals(OwnGoals):
    """An export's goals. Each split runs through its products in turn, so its first tasks all have different ones."""

    def __init__(self, pack: Pack, seed: int) -> None:
        self._pack = pack
        self._seed = seed
        each = tasks_per_product(pack)
        self._splits = ExportSplits(pack, seed, lambda _, products: products * each)
        positions = np.concatenate([np.tile(split.products, each) for split in self._splits.values()])
        super().__init__(positions, self._write)

    def split(self, name: str) -> Sequence[int]:
        return self._splits.indices(name)

    def _require_some(self) -> None:
        self._splits.require_tasks()

    def _write(self, index: int) -> OwnGoal:
        position = self._products.item(index)
        split = self._splits.holding(index)
        target = self._pack.product_at(position)
        rng = random.Random(f"goal {self._seed} {index}")
        options, variant = draw_purchase(target.options, target.variants, rng)
        chosen = [Want(name, value, is_option=True) for name, value in options.items()]
        limit = _price_limit(variant.cents, rng)
        # One task in three names its product. The others describe it, but only one does if there is little to say.
        turn, place = divmod(index - split.tasks.start, len(split.products))
        wants = self._draw_facts(target, options, rng) + chosen
        budget = _budget_sentence(limit, target.currency, turn + position)
        is_described = (turn + place) % 3 in ((1, 2) if wants else (1,))
        if is_described and target.category and self._finds(position, [target.category, *_words(wants)]):
            text = _describing(target, wants, rng)
            return OwnGoal.of(index, f"{text} {budget}", [target.asin], target.category, wants, limit)
        # A title that too many products share does not lead to this one.
        has_id = not self._finds(position, [target.title, *_words(chosen)])
        text = _naming(target, chosen, rng, with_id=has_id)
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
            is_worth_asking = is_phrase and (_has_phrase(name) or 1 < self._count_with(name, value) < of_its_kind)
            if name == BRAND or is_worth_asking:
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


def _has_phrase(name: str) -> bool:
    """Whether there is a natural way to ask for a fact of this name."""
    return _sort(Want(name, "")) in (FEATURES, *_PHRASES)


def _describing(target: Product, wants: Sequence[Want], rng: random.Random) -> str:
    kind = target.category
    phrases = _after_product(wants)
    sentences = _sentences(wants)
    is_plural = bool(_PLURAL.search(kind))
    if not is_plural and ends_with(name_in(target.title), kind):
        return " ".join([rng.choice(_OPENINGS).format(_with_article(_lower(kind)) + phrases), *sentences])
    opening = f"I'm shopping for {_lower(kind)}." if is_plural else f"I'm browsing the {kind} category."
    if phrases:
        sentences.insert(0, rng.choice(_FOLLOW_UPS).format(phrases))
    return " ".join([opening, *(sentences or ["Pick anything for me."])])


def _naming(target: Product, wants: Sequence[Want], rng: random.Random, *, with_id: bool) -> str:
    article = "" if target.title.lower().startswith("the ") else "the "
    name = f'{article}"{target.title}"' + (f" (item {target.asin})" if with_id else "")
    return " ".join([rng.choice(_OPENINGS).format(name + _after_product(wants)), *_sentences(wants)])


def _budget_sentence(max_cents: int, currency: str, form: int) -> str:
    return _BUDGETS[form % len(_BUDGETS)].format(money(max_cents, currency, short=True))


def _sort(want: Want) -> str:
    """Shops add a family of products to a name, as in `style bags`. But a `strap color` is no strap."""
    word, _, rest = want.name.partition(" ")
    return word if _PLURAL.search(rest) and not want.is_option else want.name


def _after_product(wants: Sequence[Want]) -> str:
    """Such as ` from Acme, in blue, size XL, with the logo`."""
    phrases = [
        form.format(said, a=_with_article(said), use=said if said.endswith("ing") else f"{said} use")
        for sort, form in _PHRASES.items()
        for want in wants
        if _sort(want) == sort and (said := _said(want)) not in (YES, NO)
    ]
    phrases += [f"{'with' if value == YES else 'without'} the {name}" for name, value, _ in wants if value in (YES, NO)]
    text = ""
    for before, phrase in zip(["", *phrases], phrases, strict=False):
        if before.startswith("with ") and phrase.startswith("with "):
            text += f" and {phrase.removeprefix('with ')}"
        elif before.startswith("in ") and phrase.startswith("in size "):
            text += f", {phrase.removeprefix('in ')}"
        else:
            text += f", {phrase}" if before else f" {phrase}"
    return text


def _sentences(wants: Sequence[Want]) -> list[str]:
    """For what no phrase says."""
    left = [want for want in wants if _sort(want) not in _PHRASES and want.value not in (YES, NO)]
    features = [_said(want) for want in left if _sort(want) == FEATURES]
    others = [f"The {want.name} should be {_said(want)}." for want in left if _sort(want) != FEATURES]
    return others + [f"Must-have: {feature}." for feature in features]


def _said(want: Want) -> str:
    value = want.value.replace(" | ", "/")
    if want.name == BRAND:
        return value
    return value.upper() if want.name == "size" and _LETTER_SIZE.fullmatch(value) else _lower(value)


def _lower(text: str) -> str:
    """In lower case, but for words such as `USB` and `iPhone`."""
    return " ".join(word.lower() if word.istitle() else word for word in text.split())


def _with_article(words: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(words) else 'a'} {words}"
