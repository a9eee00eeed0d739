"""From the items that share a product's id to that product."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import product as combinations
from typing import NamedTuple

from shopfloor.data.exports.items import MAX_VARIANTS, NO_PRODUCT, NO_TITLE, REPEAT, ExportItem, Pairs
from shopfloor.data.exports.prices import PriceReader
from shopfloor.data.exports.records import plain_name
from shopfloor.data.exports.summary import ImportSummary
from shopfloor.data.exports.texts import MAX_TAGS, html_as_text, one_line, option_text
from shopfloor.data.exports.titles import own_words, shared_title
from shopfloor.data.product import CATEGORY, Product, typeable
from shopfloor.data.variants import Variant
from shopfloor.errors import DataError
from shopfloor.search.analyzer import analyze

MAX_ID_LENGTH = 255
# The value of a variant that has none in a group where others have one.
_NO_VALUE = "standard"
_NO_CATEGORY = {
    *("uncategorized", "uncategorised", "unkategorisiert", "non classé", "sin categorizar", "sin categoría"),
    *("senza categoria", "geen categorie", "sem categoria"),
}
# A click on one of these would not open a product. Browsers drop the dots from an address.
_BUTTONS = {
    *("search", "back to search", "< prev", "next >", "buy now", "description", "features", "reviews", "attributes"),
    *("cart", "orders", "finish", "cannot be done", "place order", ".", ".."),
}

_option_text = lru_cache(maxsize=65536)(option_text)
_analyze = lru_cache(maxsize=65536)(analyze)


class _Sold(NamedTuple):
    """An item that is for sale, with its options and its price as the shop shows them."""

    item: ExportItem
    options: dict[str, str]
    cents: int


class Grouper:
    """A maker of products from their items. It keeps the products' ids distinct."""

    def __init__(self, prices: PriceReader, summary: ImportSummary) -> None:
        self._prices = prices
        self._summary = summary
        self._ids: set[str] = set()

    def product(self, items: list[ExportItem]) -> Product | None:
        """The product of these items, unless it is left out. Each item that is not used is counted in the summary."""
        heads = [item for item in items if item.describes_product]
        if not heads:
            self._skip_all(items, NO_PRODUCT)
            return None
        head = next((item for item in heads if not item.skip), heads[0])
        if reason := self._fault(head):
            self._skip_all(items, reason)
            return None
        self._check_size(head, items)
        choices = {_option_text(name): _distinct(map(_option_text, each)) for name, each in head.choices.items()}
        sold = self._sold(head, items)
        if head.is_variant and any(each.item.choices != head.choices for each in sold):
            sold = [variant for each in sold for variant in self._spelled_out(each)]
            choices = {}
        sold = self._distinguished(sold, choices)
        if not sold:
            if not head.is_variant:
                self._summary.skip(head.line, "a product with no variant to sell")
            return None
        return self._assemble(head, sold, choices)

    def _skip_all(self, items: list[ExportItem], reason: str) -> None:
        for item in items:
            self._summary.skip(item.line, item.skip or reason)

    def _fault(self, head: ExportItem) -> str:
        if head.skip:
            return head.skip
        if not one_line(head.title):
            return NO_TITLE
        return "" if head.product else "no id"

    def _check_size(self, head: ExportItem, items: list[ExportItem]) -> None:
        for what, size, limit in (
            ("rows", len(items), MAX_VARIANTS),
            ("characters in its id", len(head.product), MAX_ID_LENGTH),
            ("HTML tags in its description", head.description.count("<"), MAX_TAGS),
        ):
            if size > limit:
                raise DataError(
                    f"{self._summary.place(head.line)}: the product {head.product[:40]!r} has {size:,} {what}, and the "
                    f"limit is {limit:,}. Check the cell, and that --column names the right columns."
                )

    def _sold(self, head: ExportItem, items: list[ExportItem]) -> list[_Sold]:
        sold = []
        for item in items:
            if item.skip or not (item.is_variant or item is head):
                self._summary.skip(item.line, item.skip or "repeats an earlier product")
            elif item.is_variant:
                price = self._prices.cents(item.line, item.price)
                sale = self._prices.cents(item.line, item.sale_price)
                # Exports fill an unused sale price with 0.
                is_on_sale = sale and (price is None or sale < price)
                cents = sale if is_on_sale else price
                if cents is None:
                    self._summary.skip(item.line, "no price")
                    continue
                if item.surcharge or item.discount:
                    cents = self._prices.adjusted(item, cents)
                pairs = [(_option_text(head.group_names.get(name, name)), _option_text(v)) for name, v in item.options]
                sold.append(_Sold(item, {name: value for name, value in pairs if name and value}, cents))
        return sold

    def _spelled_out(self, sold: _Sold) -> list[_Sold]:
        """A variant for each combination of the values that a row lists, where the product's other rows list others."""
        choices = sold.item.choices
        if math.prod(map(len, choices.values())) > MAX_VARIANTS:
            raise DataError(
                f"{self._summary.place(sold.item.line)}: the row lists more than {MAX_VARIANTS:,} combinations of "
                "options. Check that --column names the right columns."
            )
        groups = [[(_option_text(name), _option_text(value)) for value in each] for name, each in choices.items()]
        return [sold._replace(options=sold.options | dict(pairs)) for pairs in combinations(*groups)]

    def _distinguished(self, sold: list[_Sold], choices: dict[str, list[str]]) -> list[_Sold]:
        """The variants, each with a value in every group that is not open, and no two alike."""
        if len(sold) < 2:
            return sold
        closed = _distinct(name for each in sold for name in each.options if name not in choices)
        for each in sold:
            each.options.update({name: each.options.get(name, _NO_VALUE) for name in closed})
        titles = {(frozenset(each.options.items()), each.item.title) for each in sold}
        some_differ_only_in_title = len({options for options, _ in titles}) < len(titles)
        has_enough_skus = len(titles) <= len({each.item.sku for each in sold})
        if some_differ_only_in_title and has_enough_skus:
            for each, name in zip(sold, _variant_names(sold, len(titles)), strict=True):
                each.options["variant"] = name
        distinct: dict[frozenset[tuple[str, str]], _Sold] = {}
        for each in sold:
            earlier = distinct.setdefault(frozenset(each.options.items()), each)
            if earlier.item is not each.item:
                self._summary.skip(each.item.line, REPEAT)
                self._summary.alike = self._summary.alike or (earlier.item.line, each.item.line)
        return list(distinct.values())

    def _assemble(self, head: ExportItem, sold: list[_Sold], choices: dict[str, list[str]]) -> Product:
        groups = {name: _values(name, sold, choices) for name in _distinct([*choices, *_names(sold)])}
        options = {name: values for name, values in groups.items() if len(values) > 1}
        variants = [
            Variant(
                tuple((name, each.options[name]) for name in options if name in each.options),
                each.cents,
                self._prices.stock(each.item.line, each.item.stock),
            )
            for each in sold
        ]
        # The first variant that fits is the one sold, so an exact one goes before one that takes any value.
        variants.sort(key=lambda variant: -len(variant.options))
        cents = [variant.cents for variant in variants if variant.in_stock] or [variant.cents for variant in variants]
        titles = [one_line(each.item.title) for each in sold if each.item.describes_product]
        title = shared_title(titles or [head.title])
        description = html_as_text(head.description)
        paths = [path for each in head.categories if (path := _category_path(each))]
        path = _main_path(paths, title, description)
        # A group with one value offers no choice, so it is a fact.
        fixed = [(name, values[0]) for name, values in groups.items() if len(values) == 1]
        categories = [(CATEGORY, part) for each in paths for part in each]
        facts = _facts([*categories, *head.facts, *fixed], options)
        bullets = [*filter(None, map(one_line, head.bullets))]
        bullets += [f"{name.capitalize()}: {', '.join(values)}" for name, values in facts.items()]
        return Product(
            asin=self._clickable_id(head),
            title=title,
            prices=tuple(sorted({min(cents) / 100, max(cents) / 100})),
            description=description,
            bullets=tuple(bullets),
            category=path[-1] if path else "",
            query=path[-1].lower() if path else "",
            category_path=" › ".join(path),
            attributes=tuple(f"{name}: {value}" for name, values in facts.items() for value in values),
            options=tuple(options.items()),
            image=one_line(head.image) if head.image.lower().startswith(("http://", "https://")) else "",
            option_images=(),
            listed_groups=tuple(options),
            variants=tuple(variants),
            currency=self._summary.currency,
        )

    def _clickable_id(self, head: ExportItem) -> str:
        """The id, changed only if `click[id]` could not name it: clicks ignore case, and cannot hold a bracket."""
        start = typeable(one_line(head.product)) or "item"
        asin = start
        number = 1
        while asin.lower() in self._ids or asin.lower() in _BUTTONS:
            number += 1
            asin = f"{start}-{number}"
        self._ids.add(asin.lower())
        if asin != head.product:
            self._summary.renamed[head.product] = asin
        return asin


def _distinct(values: Iterable[str]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]


def _names(sold: list[_Sold]) -> list[str]:
    return [name for each in sold for name in each.options]


def _values(name: str, sold: list[_Sold], choices: dict[str, list[str]]) -> tuple[str, ...]:
    """The values that some variant has, in the product's own order."""
    used = dict.fromkeys(each.options.get(name, "") for each in sold)
    one_takes_any = "" in used
    listed = [value for value in choices.get(name, ()) if value in used or one_takes_any]
    return tuple(_distinct([*listed, *used]))


def _variant_names(sold: list[_Sold], wanted: int) -> list[str]:
    """What each variant's title says beyond its options, or all of it if that leaves fewer than `wanted` variants."""
    titles = [one_line(each.item.title) for each in sold]
    names = []
    for each, words in zip(sold, own_words(titles), strict=True):
        stated = " ".join(each.options.values()).split()
        new = [word for word in words if not set(_option_text(word).split()).issubset(stated)]
        names.append(option_text(" ".join(new)) or _NO_VALUE)
    told_apart = {(frozenset(each.options.items()), name) for each, name in zip(sold, names, strict=True)}
    return names if len(told_apart) == wanted else list(map(option_text, titles))


def _category_path(parts: list[str]) -> list[str]:
    return [part for part in map(one_line, parts) if part and not part.isdigit() and part.lower() not in _NO_CATEGORY]


def _main_path(paths: list[list[str]], *texts: str) -> list[str]:
    """Of several categories, the first that the product's own text names: `Bags` rather than `New Arrivals`."""
    if len(paths) < 2:
        return paths[0] if paths else []
    for text in texts:
        words = set(_terms(text[:300]))
        for path in paths:
            if words.intersection(_terms(path[-1])[-1:]):
                return path
    return paths[0]


def _terms(text: str) -> list[str]:
    return [term for word in text.lower().split() for term in _analyze(word)]


def _facts(pairs: Pairs, options: dict[str, tuple[str, ...]]) -> dict[str, list[str]]:
    facts: dict[str, dict[str, str]] = {}
    for written, text in pairs:
        name = plain_name(written)
        value = one_line(text)
        if name and value and _option_text(written) not in options:
            facts.setdefault(name, {}).setdefault(value.casefold(), value)
    return {name: list(values.values()) for name, values in facts.items()}
