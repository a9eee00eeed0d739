"""Reading a page back from its text and its clickables, which is all that the policy is given."""

from __future__ import annotations

import re
from typing import NamedTuple

from shopfloor.core.nodes import SEPARATOR
from shopfloor.storefront.pages import RESULTS_PER_PAGE

BACK = "back to search"
PREVIOUS = "< prev"
NEXT = "next >"
DESCRIPTION = "description"
FEATURES = "features"
BUY = "buy now"
BUTTONS = (BACK, PREVIOUS, NEXT, DESCRIPTION, FEATURES, BUY)

_PLACE = re.compile(r"Page (\d{1,9}) \(Total results: (\d{1,9})\)")
_PRICE = re.compile(r"\$(\d{1,12}(?:\.\d+)?)")
_FIRST_BUTTON = f"{SEPARATOR}Back to Search{SEPARATOR}"


class PolicyInput(NamedTuple):
    """One turn's input: the page in `text` mode, and what it offers to click."""

    text: str
    clickables: tuple[str, ...]


class SeenListing(NamedTuple):
    """One search result. It has two prices if the page gives a range."""

    asin: str
    title: str
    prices: tuple[float, ...]


class SeenStart(NamedTuple):
    """The page with the search bar."""


class SeenResults(NamedTuple):
    """One page of search results, with its number and the total of all pages."""

    number: int
    total: int
    listings: tuple[SeenListing, ...]

    @property
    def first_rank(self) -> int:
        """The rank of the page's first listing, counting from 1."""
        return (self.number - 1) * RESULTS_PER_PAGE + 1


class SeenItem(NamedTuple):
    """A product's page."""

    title: str
    # Each value that can be clicked, with the name of the group that a click chooses it in.
    options: tuple[tuple[str, str], ...]


class SeenDetails(NamedTuple):
    """A sub-page of an item, or any page that is not understood."""

    text: str


SeenPage = SeenStart | SeenResults | SeenItem | SeenDetails


def read_page(view: PolicyInput) -> SeenPage:
    """The kind of page that a text is, with what it shows."""
    _, found, rest = view.text.partition(_FIRST_BUTTON)
    if not found:
        return SeenStart() if "search" in view.clickables else SeenDetails(view.text)
    nodes = rest.split(SEPARATOR)
    offered = set(view.clickables).difference(BUTTONS)
    if place := _PLACE.fullmatch(nodes[0]):
        return SeenResults(int(place[1]), int(place[2]), _listings(nodes[1:], offered))
    prices = [at for at, node in enumerate(nodes) if node.startswith("Price: ")]
    if BUY in view.clickables and prices:
        title_at = prices[-1] - 1
        return SeenItem(nodes[title_at], _options(nodes[1:title_at], offered))
    return SeenDetails(" ".join(nodes[1:]))


def _listings(nodes: list[str], offered: set[str]) -> tuple[SeenListing, ...]:
    listings = []
    for at, node in enumerate(nodes):
        if node.lower() in offered:
            offered.remove(node.lower())
            title, label = [*nodes[at + 1 : at + 3], "", ""][:2]
            # A blank title has no node.
            if not _PRICE.match(label):
                label = title
                title = ""
            listings.append(SeenListing(node.lower(), title, tuple(map(float, _PRICE.findall(label)))))
    return tuple(listings)


def _options(nodes: list[str], offered: set[str]) -> tuple[tuple[str, str], ...]:
    groups = {}
    name = ""
    for node in nodes:
        if node in offered:
            groups[node] = name
        elif node not in BUTTONS:
            name = node
    return tuple(groups.items())
