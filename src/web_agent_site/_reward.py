"""The reward of a purchase against a goal's dict, which may be a caller's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.data.tagger import Tagger, find_tagger
from shopfloor.errors import PackError, UsageError
from shopfloor.suites.classic.natural import NaturalGoal, judge_natural
from shopfloor.suites.classic.reward import match_purchase
from shopfloor.suites.classic.strict import judge_purchase
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import goal_from_dict, target_from_dict
from web_agent_site._packs import default_pack, packs_in_use


def score_purchase(
    shop: Shop, goal: Mapping[str, Any], asin: str, price: float, options: Mapping[str, str]
) -> tuple[float, dict[str, Any]]:
    """The shop's kind of reward, and its parts."""
    with explaining_missing_keys():
        wanted = goal_from_dict(goal)
        target = target_from_dict(goal)
        bought = shop.pack.product(asin)
    if isinstance(wanted, NaturalGoal):
        verdict = judge_natural(wanted, bought, options, price)
    elif shop.reward == "classic":
        match = match_purchase(wanted, target, bought, price, options.values(), partial(title_nouns, first=shop.pack))
        return match.reward, dict(match.parts)
    else:
        verdict = judge_purchase(wanted, target, bought, price, options)
    reward = float(verdict.passed) if shop.reward == "strict" else verdict.graded
    return reward, dict(verdict.parts)


@contextmanager
def explaining_missing_keys() -> Iterator[None]:
    """A context in which a key that a caller's dict lacks becomes an error with a remedy."""
    try:
        yield
    except KeyError as error:
        raise UsageError(
            f"The product or the goal lacks the key {error}. Take them from env.server.product_item_dict and "
            "env.server.goals."
        ) from error


def title_nouns(product: Product, first: Pack | None = None) -> Sequence[str]:
    """The nouns of a title, from a pack that holds it under any id. Only a title that none holds needs the tagger."""
    packs = [first] if first else packs_in_use()
    if not packs:
        with suppress(PackError):
            packs = [default_pack()]
    for pack in packs:
        if product.asin in pack and pack.product(product.asin).title == product.title:
            return pack.nouns(product)
    for pack in packs:
        for position in pack.index.search(product.title.lower()):
            if pack.listing_at(position)[0] == product.title:
                return pack.nouns(pack.product_at(position))
    tagger = next((pack.tagger for pack in packs if not pack.info.is_sample), None) or find_tagger()
    return _tagged(tagger, product.title)


@lru_cache(maxsize=1024)
def _tagged(tagger: Tagger, title: str) -> Sequence[str]:
    return tagger.nouns([title])[0]
