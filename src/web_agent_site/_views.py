"""The original's lists and dicts of products and goals, made an item at a time: there may be millions."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, overload

from shopfloor.errors import TaskIndexError
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import goal_dict, product_dict

Item = TypeVar("Item")


class _ListView(Sequence[Item]):
    """Reads as a list does, and pickles as the shop and the numbers of its items."""

    def __init__(self, shop: Shop, numbers: Sequence[int]) -> None:
        self._shop = shop
        self._numbers = numbers

    @abstractmethod
    def _item(self, number: int) -> Item: ...

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, self._numbers)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return list(map(self._item, self._numbers[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise TaskIndexError(f"There is no item {index}. Use a whole number from 0 to {len(self) - 1}.")
        return self._item(self._numbers[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | _ListView) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class GoalList(_ListView[dict[str, Any]]):
    def _item(self, number: int) -> dict[str, Any]:
        goal = self._shop.tasks[number]
        return goal_dict(goal, self._shop.pack.product(goal.asin))


class WeightList(_ListView[float]):
    def _item(self, number: int) -> float:
        return self._shop.tasks[number].weight


class ProductList(_ListView[dict[str, Any]]):
    def _item(self, number: int) -> dict[str, Any]:
        return product_dict(self._shop.pack.product_at(number))


class _ByAsin(Mapping[str, Item]):
    def __init__(self, shop: Shop) -> None:
        self._shop = shop

    @abstractmethod
    def _item(self, asin: str) -> Item: ...

    def __len__(self) -> int:
        return len(self._shop.pack)

    def __iter__(self) -> Iterator[str]:
        return map(self._shop.pack.asin_at, range(len(self)))

    def __contains__(self, asin: object) -> bool:
        return asin in self._shop.pack

    def __getitem__(self, asin: str) -> Item:
        if asin not in self:
            raise KeyError(asin)
        return self._item(asin)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class ProductsByAsin(_ByAsin[dict[str, Any]]):
    def _item(self, asin: str) -> dict[str, Any]:
        return product_dict(self._shop.pack.product(asin))


class PricesByAsin(_ByAsin[float]):
    def _item(self, asin: str) -> float:
        return self._shop.price(asin)
