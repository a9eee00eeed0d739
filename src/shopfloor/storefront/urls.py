"""Addresses: the one that the original reports for a state, and those that work on the site."""

from __future__ import annotations

import json
from functools import lru_cache
from urllib.parse import quote

from shopfloor.core.nodes import Link, Node
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, State

_ORIGINAL_HOST = "http://127.0.0.1:3000"


def reported_url(state: State) -> str:
    """A state's address as the original writes it: unescaped, and with the options as JSON only on an item page."""
    options = dict(state.options)
    printed = json.dumps(options) if state.view == ITEM else str(options)
    return _ORIGINAL_HOST + _path(state, state.session, state.asin or "", state.query.replace(" ", "+"), printed)


def site_path(state: State) -> str:
    """The path at which the site serves a state's page."""
    options = options_part(state.options) if state.options else "%7B%7D"
    return _path(state, path_part(state.session), path_part(state.asin or ""), _query_part(state.query), options)


def options_part(options: tuple[tuple[str, str], ...]) -> str:
    """The chosen options as Python prints a dict, escaped. The path of a product's page ends with them."""
    # A page's links differ in one option, so each is escaped by itself.
    return f"%7B{'%2C%20'.join(map(_option_part, options))}%7D"


@lru_cache(maxsize=256)
def _query_part(query: str) -> str:
    return _escaped(str(query.split(" ")))


@lru_cache(maxsize=4096)
def _option_part(option: tuple[str, str]) -> str:
    group, value = option
    return _escaped(f"{group!r}: {value!r}")


def _path(state: State, session: str, asin: str, query: str, options: str) -> str:
    view = state.view
    if view == ITEM:
        return f"/item_page/{session}/{asin}/{query}/{state.page_number}/{options}"
    if view == RESULTS:
        return f"/search_results/{session}/{query}/{state.page_number}"
    if view == START:
        return f"/{session}"
    if view == DONE:
        return f"/done/{session}/{asin}/{options}"
    return f"/item_sub_page/{session}/{asin}/{query}/{state.page_number}/{view.capitalize()}/{options}"


def action_link(session: str, node: Node) -> Link:
    """The request of a click in an episode whose state the server holds. The search form adds its own field."""
    return Link(f"/{path_part(session)}", "post", (("action", f"click[{node.text}]"),))


def picture_path(asin: str) -> str:
    """A path that leads to a product's picture, without the cost of reading the product now."""
    return f"/app/picture/{asin if asin.isalnum() and asin.isascii() else path_part(asin)}"


@lru_cache(maxsize=1024)
def path_part(text: str) -> str:
    """Any text, escaped to stand between two slashes."""
    return _escaped(text)


def _escaped(text: str) -> str:
    if text.isalnum() and text.isascii():
        return text
    return quote(text, safe="", errors="surrogatepass")
