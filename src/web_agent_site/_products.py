"""The original's lists and dicts of products, and its search engine. Items are made on use: there may be millions."""

from __future__ import annotations

import json
import operator
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar, overload

import numpy as np

from shopfloor.data.locate import first_products
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.data.rows import label
from shopfloor.errors import TaskIndexError, UsageError
from shopfloor.search.index import MAX_HITS
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import WatchedDict, product_dict, watch
from web_agent_site._notices import notice
from web_agent_site._packs import default_pack

Value = TypeVar("Value")
_PRODUCTS_ARE_FIXED = "Products come from the pack. To change them, edit the product file and give it as file_path."


class ListView(Sequence[Value]):
    """A sequence that reads as a list does. `entries` holds what each item is made from."""

    def __init__(self, entries: Sequence[Any]) -> None:
        self.entries = entries

    @abstractmethod
    def _item(self, entry: Any) -> Value: ...

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Value]:
        return map(self._item, self.entries)

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice) -> list[Value]: ...
    def __getitem__(self, index: int | slice) -> Value | list[Value]:
        if isinstance(index, slice):
            return list(map(self._item, self.entries[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise TaskIndexError(f"There is no item {index}. Use a whole number from 0 to {len(self) - 1}.")
        return self._item(self.entries[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | ListView) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Iterable[Value]) -> list[Value]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Value]) -> list[Value]:
        return [*other, *self]

    def copy(self) -> list[Value]:
        """All the items, as a real list."""
        return list(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class ProductList(ListView[dict[str, Any]]):
    """The original's `all_products`."""

    def __init__(self, shop: Shop) -> None:
        super().__init__(range(len(shop.pack)))
        self.shop = shop

    def _item(self, entry: int) -> dict[str, Any]:
        return _watched_product(self.shop.pack.product_at(entry))

    def __setitem__(self, index: object, product: object) -> NoReturn:
        raise UsageError(_PRODUCTS_ARE_FIXED)


class _ByAsin(Mapping[str, Value]):
    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    @abstractmethod
    def _item(self, asin: str) -> Value: ...

    def __len__(self) -> int:
        return len(self.shop.pack)

    def __iter__(self) -> Iterator[str]:
        return map(self.shop.pack.asin_at, range(len(self)))

    def __contains__(self, asin: object) -> bool:
        return asin in self.shop.pack

    def __getitem__(self, asin: str) -> Value:
        if asin not in self:
            raise KeyError(asin)
        return self._item(asin)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,}>"


class ProductsByAsin(_ByAsin[dict[str, Any]]):
    """The original's `product_item_dict`."""

    def _item(self, asin: str) -> dict[str, Any]:
        return _watched_product(self.shop.pack.product(asin))

    def __setitem__(self, asin: str, product: object) -> NoReturn:
        raise UsageError(_PRODUCTS_ARE_FIXED)


class PricesByAsin(_ByAsin[float]):
    """The original's `product_prices`. As there, a written price counts in the reward, and pages do not show it."""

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
        """Write several prices."""
        for asin, price in prices.items():
            self[asin] = price


class AsinsByAttribute(Mapping[str, set[str]]):
    """The ids of the products with each attribute. Like the original's defaultdict, it has a set for any text."""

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


class SearchHit(NamedTuple):
    """A product's id and its BM25 score, under pyserini's names."""

    docid: str
    score: float


class SearchDocument(NamedTuple):
    """An indexed product, as pyserini gives it."""

    product: Product

    def raw(self) -> str:
        """The line that the original gives Lucene to index."""
        product = self.product
        return json.dumps({"id": product.asin, "contents": product.document(), "product": product_dict(product)})


class SearchEngine:
    """shopfloor's index, behind the two calls that forks make of pyserini's searcher.

    It searches the first `num_products` of a pack; without a pack, of the default one.
    """

    def __init__(self, pack: Pack | None, num_products: int | None = None) -> None:
        self._whole = pack
        self._num_products = num_products

    def search(self, q: str, k: int = 10) -> list[SearchHit]:
        """The best `k` products for the query `q`."""
        if k > MAX_HITS:
            notice(f"search_engine.search gives at most {MAX_HITS} hits, as many as the shop lists.")
        index = self._pack.index
        query = q.lower()
        found = index.search(query)[:k]
        if not found:
            return []
        scores = index.score(index.count_terms(query), np.array(found, np.int32)).astype(np.float32)
        return list(map(SearchHit, map(self._pack.asin_at, found), scores.tolist()))

    def doc(self, docid: str) -> SearchDocument | None:
        """The product of this id, or None."""
        return SearchDocument(self._pack.product(docid)) if docid in self._pack else None

    @cached_property
    def _pack(self) -> Pack:
        return first_products(self._whole or default_pack(), self._num_products)
