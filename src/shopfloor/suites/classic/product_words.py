"""A merchant's titles, categories and labels as a shopper reads them: what a product is, and what an option sets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from shopfloor.data.product import CATEGORY, FEATURES, Product
from shopfloor.search.stemmer import stem
from shopfloor.storefront.scales import hues, read_size

SIZE, COLOR = "size", "color"
# The properties that a label may name, and that a shopper has words for.
PROPERTIES = (
    *(SIZE, COLOR, "material", "fabric", "condition", "activity", "occasion", "style", "pattern", "design", "finish"),
    *("strap", "fit", "closure", "flavor", "scent", "length", "width", "weight", "quantity", FEATURES),
)
_SPELLINGS = {"colour": COLOR, "flavour": "flavor"}
_BY_STEM = {stem(word): _SPELLINGS.get(word, word) for word in (*PROPERTIES, *_SPELLINGS)}
_PROMPT_WORDS = (
    *("please", "choose", "select", "pick", "add", "a", "an", "the", "your", "available", "product"),
    *("option", "options", "name"),
)
_WORD = re.compile(r"\w+")
_ASIDE = re.compile(r"\(.*?\)")
_POSSESSIVE = re.compile(r"['’]s\b")
# What follows one of these in a title only qualifies the product: a "Strap for Bags" is no bag.
_END_OF_NAME = re.compile(r"\s(?:with|for|in|by|[-–—|/])\s|[,:(]", re.IGNORECASE)
_LEVEL_OF_CATEGORY = re.compile(r"\s[-–—|]\s|\s*[>:]\s*")
_CONJUNCTION = re.compile(r"\s*[&/,+]\s*|\sand\s", re.IGNORECASE)


@lru_cache(maxsize=8192)
def stems(text: str) -> tuple[str, ...]:
    """The words of a text, without their case and their endings."""
    return tuple(map(stem, _WORD.findall(_POSSESSIVE.sub("", text.casefold()).replace("_", " "))))


def ends_with(text: str, ending: str) -> bool:
    """Whether a text ends with these words, whatever their number or hyphens: `Blue T-Shirt` ends with `Tshirts`."""
    words = stems(text)
    wanted = "".join(stems(ending))
    return text == ending or any("".join(words[start:]) == wanted for start in range(len(words)))


def has_words(text: str, words: str) -> bool:
    """Whether a text holds each of these words, in any order."""
    return set(stems(words)) <= set(stems(text))


def name_in(title: str) -> str:
    """The part of a title that says what the product is, up to its noun: `Hemp Shirt` of `Hemp Shirt Navy XL`."""
    words = _END_OF_NAME.split(title, maxsplit=1)[0].split()
    while len(words) > 1 and (hues(words[-1]) or read_size(words[-1].lower()) or not stems(words[-1])):
        words.pop()
    return " ".join(words).rstrip(".!*®™")


def filed_kinds(product: Product) -> Iterator[str]:
    """What the shop's categories call a product. Of a pair such as `Hats & Scarves`, its title picks one."""
    for name, category in product.facts:
        if name == CATEGORY:
            for level in _LEVEL_OF_CATEGORY.split(category):
                kinds = [kind for kind in _CONJUNCTION.split(level) if stems(kind)]
                yield from (kind for kind in kinds if len(kinds) == 1 or has_words(product.title, kind.split()[-1]))


def is_kind(product: Product, kind: str) -> bool:
    """Whether the shop files the product under this kind, or its title calls it that.

    The words before the noun may stand anywhere in its title or its facts: a `Ring in Silver` is a `silver ring`.
    """
    qualifiers, _, noun = kind.rpartition(" ")
    names = [name_in(product.title), *filed_kinds(product)]
    whole_names = [product.title, *(value for name, value in product.facts if name == CATEGORY)]
    if stems(kind) in map(stems, whole_names) or any(ends_with(name, kind) for name in names):
        return True
    stated = " ".join([product.title, *(value for _, value in product.facts)])
    return any(ends_with(name, noun) for name in names) and has_words(stated, qualifiers)


def plain_labels(product: Product) -> dict[str, str]:
    """By the label of each option group and fact, a shopper's name for it.

    `Choose Material` is `material`, and a ring's `Ring Size` is `size`, but its `Stone Colour` is `stone color`.
    """
    about = " ".join([product.title, *(value for name, value in product.facts if name == CATEGORY)])
    groups = {group: _plain_label(group, about) for group, _ in product.options}
    plain = list(groups.values())
    distinct = {group: label if plain.count(label) == 1 else group for group, label in groups.items()}
    return {name: _plain_label(name, about) for name, _ in product.facts} | distinct


def relabelled(product: Product) -> Product:
    """The product with its `plain_labels` in its options, its variants and its facts."""
    labels = plain_labels(product)
    if all(label == plain for label, plain in labels.items()):
        return product
    return product._replace(
        options=tuple((labels[group], values) for group, values in product.options),
        attributes=tuple(f"{labels[name]}: {value}" for name, value in product.facts),
        variants=tuple(
            variant._replace(options=tuple((labels[group], value) for group, value in variant.options))
            for variant in product.variants
        ),
    )


@lru_cache(maxsize=8192)
def _plain_label(label: str, about: str) -> str:
    words = [word for word in _WORD.findall(_ASIDE.sub("", label)) if word not in _PROMPT_WORDS]
    named = [word for word in words if stem(word) in _BY_STEM]
    if not named:
        return " ".join(words) or label
    others = [word for word in words if word != named[-1]]
    # Shops add a family of products to a property, as in `style bags`.
    is_of_a_family = words[0] == named[-1] and len(others) == 1 and others[0].endswith("s")
    if is_of_a_family or has_words(about, " ".join(others)):
        return _BY_STEM[stem(named[-1])]
    return " ".join(_BY_STEM.get(stem(word), word) for word in words)
