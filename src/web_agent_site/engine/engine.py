"""Loading products, searching them, and reading an action."""

from __future__ import annotations

from shopfloor.core.actions import split_action
from shopfloor.suites.classic.suite import load
from web_agent_site._notices import watch_module
from web_agent_site._packs import PathName, default_pack, named_pack, note_in_use, packs_in_use
from web_agent_site._products import AsinsByAttribute, PricesByAsin, ProductList, ProductsByAsin, SearchEngine
from web_agent_site.utils import DEFAULT_ATTR_PATH, DEFAULT_FILE_PATH, HUMAN_ATTR_PATH

__all__ = [
    "DEFAULT_ATTR_PATH",
    "DEFAULT_FILE_PATH",
    "HUMAN_ATTR_PATH",
    "init_search_engine",
    "load_products",
    "parse_action",
]


def load_products(
    filepath: PathName | None = DEFAULT_FILE_PATH,
    num_products: int | None = None,
    human_goals: bool | int | None = True,
    *,
    attrpath: PathName | None = None,
) -> tuple[ProductList, ProductsByAsin, PricesByAsin, AsinsByAttribute]:
    """The products as a list and by id, their prices, and the ids under each attribute. Each is read on use."""
    pack = named_pack(filepath, attrpath, human_goals=bool(human_goals))
    if pack is None:
        pack = default_pack()
    shop = load(pack.path, goals="human" if human_goals else "synthetic", num_products=num_products)
    note_in_use(shop.pack)
    return ProductList(shop), ProductsByAsin(shop), PricesByAsin(shop), AsinsByAttribute(shop.pack)


def init_search_engine(num_products: int | None = None) -> SearchEngine:
    """A searcher of the catalogue that was loaded last, or else of the default pack."""
    return SearchEngine(next(iter(packs_in_use()), None), num_products)


def parse_action(action: str) -> tuple[str, str | None]:
    """The action's name and argument, or the whole text and None if it has no such form."""
    return split_action(action)


watch_module(__name__)
