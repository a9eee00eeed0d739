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
    return "/".join([_ORIGINAL_HOST, *_parts(state, state.query.replace(" ", "+"), printed)])


def site_path(state: State) -> str:
    """The path at which the site serves a state's page."""
    parts = _parts(state, str(state.query.split(" ")), str(dict(state.options)))
    return "".join("/" + path_part(part) for part in parts)


def _parts(state: State, query: str, options: str) -> list[str]:
    session = state.session
    asin = state.asin or ""
    number = str(state.page_number)
    if state.view == START:
        return [session]
    if state.view == RESULTS:
        return ["search_results", session, query, number]
    if state.view == ITEM:
        return ["item_page", session, asin, query, number, options]
    if state.view == DONE:
        return ["done", session, asin, options]
    return ["item_sub_page", session, asin, query, number, state.view.capitalize(), options]


def action_link(session: str, node: Node) -> Link:
    """The request of a click in an episode whose state the server holds. The search form adds its own field."""
    return Link(f"/{path_part(session)}", "post", (("action", f"click[{node.text}]"),))


def picture_path(asin: str) -> str:
    """A path that leads to a product's picture, without the cost of reading the product now."""
    return f"/app/picture/{asin if asin.isalnum() and asin.isascii() else path_part(asin)}"


@lru_cache(maxsize=1024)
def path_part(text: str) -> str:
    """Any text, escaped to stand between two slashes."""
    return quote(text, safe="", errors="surrogatepass")
