"""The original's lists and dicts of products, made an item at a time: there may be millions."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, TypeVar, overload

from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.data.rows import label
from shopfloor.errors import TaskIndexError, UsageError
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import product_dict
from web_agent_site._notices import notice
from web_agent_site._watched import WatchedDict, watch

Item = TypeVar("Item")
_PRODUCTS_ARE_FIXED = "Products come from the pack. To change them, edit the product file and give it as file_path."


class ListView(Sequence[Item]):
    """Reads as a list does. `entries` holds what each item is made from."""

    def __init__(self, entries: Sequence[Any]) -> None:
        self.entries = entries

    @abstractmethod
    def _item(self, entry: Any) -> Item: ...

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, self.entries)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return list(map(self._item, self.entries[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise TaskIndexError(f"There is no item {index}. Use a whole number from 0 to {len(self) - 1}.")
        return self._item(self.entries[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | ListView) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Iterable[Item]) -> list[Item]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Item]) -> list[Item]:
        return [*other, *self]

    def copy(self) -> list[Item]:
        return list(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class ProductList(ListView[dict[str, Any]]):
    def __init__(self, shop: Shop) -> None:
        super().__init__(range(len(shop.pack)))
        self.shop = shop

    def _item(self, entry: int) -> dict[str, Any]:
        return _watched_product(self.shop.pack.product_at(entry))

    def __setitem__(self, index: object, product: object) -> NoReturn:
        raise UsageError(_PRODUCTS_ARE_FIXED)


class _ByAsin(Mapping[str, Item]):
    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    @abstractmethod
    def _item(self, asin: str) -> Item: ...

    def __len__(self) -> int:
        return len(self.shop.pack)

    def __iter__(self) -> Iterator[str]:
        return map(self.shop.pack.asin_at, range(len(self)))

    def __contains__(self, asin: object) -> bool:
        return asin in self.shop.pack

    def __getitem__(self, asin: str) -> Item:
        if asin not in self:
            raise KeyError(asin)
        return self._item(asin)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class ProductsByAsin(_ByAsin[dict[str, Any]]):
    def _item(self, asin: str) -> dict[str, Any]:
        return _watched_product(self.shop.pack.product(asin))

    def __setitem__(self, asin: str, product: object) -> NoReturn:
        raise UsageError(_PRODUCTS_ARE_FIXED)


class PricesByAsin(_ByAsin[float]):
    """As in the original, a written price counts in the reward, while pages keep the product's own label."""

    def __init__(self, shop: Shop) -> None:
        super().__init__(shop)
        self.edited: dict[str, float] = {}

    def _item(self, asin: str) -> float:
        return self.edited[asin] if asin in self.edited else self.shop.price(asin)

    def __setitem__(self, asin: str, price: float) -> None:
        if asin not in self:
            raise UsageError(f"There is no product {asin!r} to price. {_PRODUCTS_ARE_FIXED}")
        self.edited[asin] = price

    def update(self, prices: Mapping[str, float]) -> None:
        for asin, price in prices.items():
            self[asin] = price


class AsinsByAttribute(Mapping[str, set[str]]):
    """Like the original's defaultdict, it gives an empty set for an attribute that no product has."""

    def __init__(self, pack: Pack) -> None:
        self._pack = pack

    def __getitem__(self, attribute: str) -> set[str]:
        return set(map(self._pack.asin_at, self._pack.labels.holding(label("attribute", attribute)).tolist()))

    def __contains__(self, attribute: object) -> bool:
        return isinstance(attribute, str) and bool(self[attribute])

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)

    @cached_property
    def _attributes(self) -> list[str]:
        return list(dict.fromkeys(attribute for product in self._pack for attribute in product.attributes))


def _watched_product(product: Product) -> WatchedDict:
    return watch(WatchedDict(product_dict(product)), _note_product_edit)


def _note_product_edit() -> None:
    notice(f"A change to a product's dict stays in that dict, and changes no page or reward. {_PRODUCTS_ARE_FIXED}")
