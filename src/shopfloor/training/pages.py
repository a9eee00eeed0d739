"""Reading a page back from its text and its clickables, which is all that the policy is given."""

from __future__ import annotations

import re
from typing import NamedTuple

from shopfloor.core.nodes import SEPARATOR
from shopfloor.storefront.pages import RESULTS_PER_PAGE

BACK, PREVIOUS, NEXT, BUY = "back to search", "< prev", "next >", "buy now"
DESCRIPTION, FEATURES = "description", "features"
BUTTONS = (BACK, PREVIOUS, NEXT, DESCRIPTION, FEATURES, BUY)

_PLACE = re.compile(r"Page (\d{1,9}) \(Total results: (\d{1,9})\)")
_PRICE = re.compile(r"\$(\d{1,12}(?:\.\d+)?)")
_FIRST_BUTTON = f"{SEPARATOR}Back to Search{SEPARATOR}"


class View(NamedTuple):
    """One turn's input: the page in `text` mode, and what it offers to click."""

    text: str
    clickables: tuple[str, ...]


class Listing(NamedTuple):
    asin: str
    title: str
    prices: tuple[float, ...]


class Start(NamedTuple):
    pass


class Results(NamedTuple):
    number: int
    total: int
    listings: tuple[Listing, ...]

    @property
    def first_rank(self) -> int:
        return (self.number - 1) * RESULTS_PER_PAGE + 1


class Item(NamedTuple):
    title: str
    # Each value that can be clicked, with the name of the group that a click chooses it in.
    options: tuple[tuple[str, str], ...]


class Details(NamedTuple):
    """A sub-page of an item, or any page that is not understood."""

    text: str


Reading = Start | Results | Item | Details


def read_page(view: View) -> Reading:
    _, found, rest = view.text.partition(_FIRST_BUTTON)
    if not found:
        return Start() if "search" in view.clickables else Details(view.text)
    nodes, offered = rest.split(SEPARATOR), set(view.clickables).difference(BUTTONS)
    if place := _PLACE.fullmatch(nodes[0]):
        return Results(int(place[1]), int(place[2]), _listings(nodes[1:], offered))
    prices = [at for at, node in enumerate(nodes) if node.startswith("Price: ")]
    if BUY in view.clickables and prices:
        return Item(nodes[prices[-1] - 1], _options(nodes[1 : prices[-1] - 1], offered))
    return Details(" ".join(nodes[1:]))


def _listings(nodes: list[str], offered: set[str]) -> tuple[Listing, ...]:
    listings = []
    for at, node in enumerate(nodes):
        if node.lower() in offered:
            offered.remove(node.lower())
            title, label = [*nodes[at + 1 : at + 3], "", ""][:2]
            # A blank title has no node.
            if not _PRICE.match(label):
                title, label = "", title
            listings.append(Listing(node.lower(), title, tuple(map(float, _PRICE.findall(label)))))
    return tuple(listings)


def _options(nodes: list[str], offered: set[str]) -> tuple[tuple[str, str], ...]:
    groups, name = {}, ""
    for node in nodes:
        if node in offered:
            groups[node] = name
        elif node not in BUTTONS:
            name = node
    return tuple(groups.items())
