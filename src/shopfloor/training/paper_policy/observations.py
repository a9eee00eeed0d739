"""A page as the paper's agents see it: its text, its picture, and the candidates for the next action."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shopfloor.core.actions import search_for
from shopfloor.core.nodes import PRODUCT, Group
from shopfloor.core.page import Page
from shopfloor.storage.unicode import well_formed
from shopfloor.suites.classic.held_out import without_case_or_quotes

# Whenever the list of clicks grows beyond the first number, it is cut to its first few and some random others.
_MOST_CLICKS = 20
_FIRST_KEPT = 6
_OTHERS_KEPT = 10


class Candidate(NamedTuple):
    """An action on offer."""

    # As the model reads it. A product is named by its title.
    text: str
    # As the shop takes it.
    action: str


class Choice(NamedTuple):
    """All that the choice model is given in one turn."""

    # The page's `text_rich` view.
    state: str
    candidates: tuple[Candidate, ...]
    # The address of the product's picture, which only an item page has.
    picture: str | None = None


def cleaned(text: str) -> str:
    """A state or a candidate as it is tokenized: in lower case, and without quotation marks."""
    return without_case_or_quotes(well_formed(text)).replace("[sep]", "[SEP]")


def search_choice(page: Page, queries: Sequence[str]) -> Choice:
    """The choice among some queries, on the search page."""
    return Choice(page.text_rich, tuple(Candidate(f"search[{query}]", search_for(query)) for query in queries))


def click_choice(page: Page, generator: random.Random, needed: Sequence[str] = ()) -> Choice:
    """The choice among a page's clicks. A long list is cut at random, with the same draws as the original makes.

    `needed` are the actions that a teacher advises. If all of them are cut, the first is put back.
    """
    clicks = list(_clicks(page))
    offered: list[Candidate] = []
    for click in clicks:
        offered.append(click)
        if len(offered) > _MOST_CLICKS:
            offered = offered[:_FIRST_KEPT] + generator.sample(offered[_FIRST_KEPT:], _OTHERS_KEPT)
    if not any(click.action in needed for click in offered):
        offered += [click for click in clicks if click.action in needed][:1]
    return Choice(page.text_rich, tuple(offered), _picture(page))


def _clicks(page: Page) -> Iterator[Candidate]:
    titles = _titles(page)
    for name in page.clickables:
        if name != "search":
            shown = f"item - {titles[name]}" if name in titles else name
            yield Candidate(f"click[{shown}]", f"click[{name}]")


def _titles(page: Page) -> dict[str, str]:
    """The title of each listed product, by the name of its link. Both are in lower case."""
    titles = {}
    for block in page.blocks:
        texts = {node.role: node.text.lower() for node in block.group.nodes()}
        if PRODUCT in texts and "title" in texts:
            titles[texts[PRODUCT]] = texts["title"]
    return titles


def _picture(page: Page) -> str | None:
    for block in page.blocks:
        for child in block.group.children:
            if isinstance(child, Group) and child.kind == "product":
                return child.image
    return None
