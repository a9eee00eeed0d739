"""What a shopper could ask for and get one product of an export: its kind, its facts and its options."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.pack import Pack
from shopfloor.data.product import BRAND, FEATURES, TAGS, Product
from shopfloor.data.rows import label
from shopfloor.search.analyzer import analyze
from shopfloor.search.index import PostingLists
from shopfloor.storefront.scales import hues, read_size
from shopfloor.suites.classic.instructions import is_phrase, is_plural, is_sayable
from shopfloor.suites.classic.own_goals import Want, is_wordy, meets
from shopfloor.suites.classic.product_words import (
    COLOR,
    SIZE,
    ends_with,
    filed_kinds,
    has_words,
    is_kind,
    name_in,
    plain_labels,
    relabelled,
    stems,
)

_ROUND_FIGURES = (10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90)
_LIMITS: list[int] = [*range(100, 1000, 100), *(each * 10**power for power in range(2, 15) for each in _ROUND_FIGURES)]
# Categories that are departments, materials or sales talk, and no kind of product.
_NO_KINDS = frozenset(
    stems(
        "men women ladies gents kids children boys girls babies adults unisex arrivals essentials others products "
        "items goods deals offers specials sellers bestsellers favorites favourites collections basics extras "
        "accessories gifts supplies sports series options services classics sales brands sets packs bundles kits "
        "combos pieces parts editions designs styles new christmas holidays pets dogs cats electronics linens arts "
        "cotton microfiber polyester silk wool leather silver gold copper steel wood care flavors colors sizes"
    )
)
# Tags are the merchant's own notes. Only these mean the same to every shopper.
_QUALITIES = (
    *("handmade", "vintage", "organic", "vegan", "waterproof", "recycled", "reusable", "wireless", "adjustable"),
    *("lightweight", "hypoallergenic", "gluten free", "gluten-free", "machine washable", "dishwasher safe"),
)
_FOREIGN_WORDS = "de di para con und mit für pour avec het voor och og dla için và и для"
_SHARE_OF_A_LANGUAGE = 0.4
_WORD = re.compile(r"[^\W\d_]{3,}")
_SEVERAL_THINGS = re.compile(r"\s(?:and|&|\+)\s", re.IGNORECASE)
# Of the products of a category, to see what is usual in it.
_MOST_COMPARED = 12


def is_english(pack: Pack) -> bool:
    """Whether the shop's text is English, as far as the small words of other languages show."""
    postings = PostingLists(pack.container, "index")
    return all(len(postings.holding(term)) < _SHARE_OF_A_LANGUAGE * len(pack) for term in analyze(_FOREIGN_WORDS))


def kinds_of(pack: Pack, product: Product) -> list[str]:
    """What a shopper would call the product, from its categories and tags. Its title must bear that out."""
    name = name_in(product.title)
    if _SEVERAL_THINGS.search(name):
        return []
    filed = [kind for kind in filed_kinds(product) if _is_kind_of_product(kind, product)]
    tags = [value for fact, value in product.facts if fact == TAGS and _is_kind_of_product(value, product)]
    named = [kind for kind in filed if ends_with(name, kind.split()[-1]) and not _is_a_name(pack, product, kind)]
    # A tag may be any word of the title, such as a pattern's name. It is a kind if many titles end with it.
    named = named or [tag for tag in tags if ends_with(name, tag) and _ends_many_titles(pack, tag)]
    if named:
        kinds = [_with_noun(kind, name.split()[-1]) for kind in named]
        return [kind for kind in dict.fromkeys(kinds) if not _names_another_colour(product.title, kind)]
    # Some titles are only a model's name. Where the title holds some kind's noun, the category is in doubt.
    last_word = name.rpartition(" ")[2].lower()
    is_another_kind = any(len(_filed_under(pack, word)) for word in (last_word, f"{last_word}s"))
    own = [kind for kind in filed if is_plural(kind) and ends_with(product.category, kind)]
    # So it is where most titles of the category hold its noun: this may be a strap among baskets.
    titles = [pack.listing_at(position)[0] for position in same_category(pack, product)[:_MOST_COMPARED].tolist()]
    own = [kind for kind in own if 3 * sum(has_words(title, kind.split()[-1]) for title in titles) < len(titles)]
    return [] if is_another_kind else [kind for kind in own if not has_words(product.title, kind.split()[-1])]


def facts_to_ask(pack: Pack, product: Product, kind: str) -> list[Want]:
    """The facts, under their plain labels, that can be said and that set the product apart from some of its kind."""
    labels = plain_labels(product)
    stated = [(name, value, Want(labels[name], value)) for name, value in product.facts]
    stated += [(TAGS, tag, Want(FEATURES, tag)) for name, tag in product.facts if tag.lower() in _QUALITIES]
    stated += [(FEATURES, bullet, Want(FEATURES, bullet)) for bullet in product.bullets]
    groups = [labels[group] for group, _ in product.options]
    wants = []
    for name, value, want in stated:
        is_new = want.name not in groups and set(stems(value)).isdisjoint(stems(kind))
        if not (is_new and is_sayable(want)) or _title_states_another(pack, product, name, want):
            continue
        others = np.setdiff1d(same_category(pack, product), _stating(pack, name, value), assume_unique=True)
        compared = map(pack.product_at, others[:_MOST_COMPARED].tolist())
        if any(is_kind(other, kind) and not meets(want, relabelled(other), {}) for other in compared):
            wants.append(want)
    return list(dict.fromkeys(wants))


def options_to_ask(product: Product, options: Mapping[str, str]) -> Iterator[Want]:
    """The chosen options of a relabelled product, but for those that its title contradicts."""
    for group, value in options.items():
        want = Want(group, value, is_option=True)
        if not contradicts_title(want, product):
            yield want


def contradicts_title(want: Want, product: Product) -> bool:
    """Whether the title of a relabelled product names another value than the wanted one, as `Blue Mug` does for red."""
    title = product.title.lower()
    if _says(title, want.value):
        return False
    values = dict(product.options).get(want.name, ())
    least = max(_share_in(title, want.value), 0.5)
    if any(_says(title, value) or (is_wordy(value) and _share_in(title, value) > least) for value in values):
        return True
    if want.name == SIZE and (size := read_size(want.value)):
        named = [each for each in map(read_size, re.findall(r"[\w'’.-]{2,}", title)) if each]
        return size not in named and any(each.scale == size.scale for each in named)
    return want.name == COLOR and bool(hues(title)) and hues(title).isdisjoint(hues(want.value))


def same_category(pack: Pack, product: Product) -> NDArray[np.int32]:
    """The positions of the products whose main category is this one's."""
    return pack.labels.holding(label("category", product.category))


def limits_above(cents: int) -> list[int]:
    """The two nearest round figures above a price. Limits below ten are whole units."""
    above = bisect_right(_LIMITS, cents)
    return _LIMITS[above : above + 2]


def _is_kind_of_product(kind: str, product: Product) -> bool:
    is_brand = any(name == BRAND and has_words(value, kind) for name, value in product.facts)
    # `Games Cards` is a list that has lost its comma, unlike `Kids Shoes`.
    is_a_list = any(is_plural(word) and _NO_KINDS.isdisjoint(stems(word)) for word in kind.split()[:-1])
    return is_phrase(kind) and stems(kind)[-1] not in _NO_KINDS and not (is_brand or is_a_list)


def _is_a_name(pack: Pack, product: Product, kind: str) -> bool:
    """Whether a category is a game, a maker or a line of products: the shop's prose never has it in lower case."""
    noun = kind.split()[-1]
    if is_plural(noun):
        return False
    alike = map(pack.product_at, same_category(pack, product)[:_MOST_COMPARED].tolist())
    uses = re.findall(rf"\b{re.escape(noun)}", " ".join(each.description for each in alike), re.IGNORECASE)
    return not is_wordy(noun) or (len(uses) >= 3 and not any(use.islower() for use in uses))


def _with_noun(kind: str, noun: str) -> str:
    """The kind with a title's noun, which is singular unless the product is a pair."""
    *qualifiers, own_noun = kind.split()
    is_the_same = stems(noun) == stems(own_noun) and is_phrase(noun)
    return " ".join([*qualifiers, noun.lower() if is_the_same else own_noun])


def _ends_many_titles(pack: Pack, tag: str) -> bool:
    titles = [pack.listing_at(position)[0] for position in pack.index.rank(tag.lower())[:10]]
    return sum(ends_with(name_in(title), tag) for title in titles) >= 3


def _filed_under(pack: Pack, category: str) -> NDArray[np.int32]:
    return pack.labels.holding(label("query", category))


def _stating(pack: Pack, name: str, value: str) -> NDArray[np.int32]:
    return pack.labels.holding(label("attribute", f"{name}: {value}"))


def _title_states_another(pack: Pack, product: Product, name: str, want: Want) -> bool:
    """Whether the title holds what other products state under this name, as `Linen Shirt` does for cotton."""
    if name in (TAGS, FEATURES) or has_words(product.title, want.value):
        return False
    words = [word for word in _WORD.findall(product.title.lower()) if not has_words(want.value, word)]
    is_anothers = any(len(_stating(pack, name, spelling)) for word in words for spelling in (word, word.title()))
    return is_anothers or contradicts_title(want, product)


def _names_another_colour(title: str, kind: str) -> bool:
    return bool(hues(title)) and not hues(kind) <= hues(title)


def _share_in(title: str, value: str) -> float:
    words = set(stems(value))
    return len(words.intersection(stems(title))) / max(len(words), 1)


def _says(title: str, value: str) -> bool:
    return len(value) > 1 and bool(re.search(rf"(?<![\w'’-]){re.escape(value.lower())}(?![\w-])", title))
