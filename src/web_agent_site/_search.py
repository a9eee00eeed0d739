"""shopfloor's index, behind the two calls that forks make of pyserini's searcher."""

from __future__ import annotations

import json
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shopfloor.data.locate import first_products
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.search.index import MAX_HITS
from web_agent_site._dicts import product_dict
from web_agent_site._notices import notice
from web_agent_site._packs import default_pack


class Hit(NamedTuple):
    docid: str
    score: float


class Document(NamedTuple):
    product: Product

    def raw(self) -> str:
        """The line that the original gives Lucene to index."""
        product = self.product
        return json.dumps({"id": product.asin, "contents": product.document(), "product": product_dict(product)})


class SearchEngine:
    """Searches the first `num_products` of a pack; without a pack, of the default one."""

    def __init__(self, pack: Pack | None, num_products: int | None = None) -> None:
        self._whole, self._num_products = pack, num_products

    def search(self, q: str, k: int = 10) -> list[Hit]:
        if k > MAX_HITS:
            notice(f"search_engine.search gives at most {MAX_HITS} hits, as many as the shop lists.")
        index, query = self._pack.index, q.lower()
        found = index.search(query)[:k]
        if not found:
            return []
        scores = index.score(index.count_terms(query), np.array(found, np.int32)).astype(np.float32)
        return list(map(Hit, map(self._pack.asin_at, found), scores.tolist()))

    def doc(self, docid: str) -> Document | None:
        return Document(self._pack.product(docid)) if docid in self._pack else None

    @cached_property
    def _pack(self) -> Pack:
        return first_products(self._whole or default_pack(), self._num_products)
