"""One episode as the policy knows it: from the pages seen to the candidate actions and their features."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.training import pages
from shopfloor.training.features import (
    ACTION_KINDS,
    FEATURES,
    Basket,
    Findings,
    Paging,
    Pick,
    Query,
    Situation,
    columns,
)
from shopfloor.training.matching import (
    Cover,
    ItemMatch,
    ListingMatch,
    OptionMatch,
    cover,
    match_item,
    match_listings,
    match_options,
    share,
)
from shopfloor.training.pages import Details, Item, Reading, Results, Start, View, read_page
from shopfloor.training.request import QUERY_KINDS, Request, Words, read_request, words_of

Rows = NDArray[np.float32]

_SITUATION, _QUERY, _PAGING, _BASKET = map(columns, ("situation", "query", "paging", "basket"))
_PRODUCT, _OPTION, _PICK = columns("listing", "read"), columns("option"), columns("pick")
_UNLISTED = ListingMatch._make([0.0] * len(ListingMatch._fields))
_UNOPENED = (0.0,) * (len(ItemMatch._fields) + len(Cover._fields))
# Beyond this many steps, the limit makes no difference to a choice.
_HORIZON = 15


class Candidates(NamedTuple):
    actions: tuple[str, ...]
    rows: Rows


class _Layout(NamedTuple):
    """What follows from a request and a page, whatever came before. Buttons come last."""

    page: Reading
    blank: Candidates
    listings: tuple[ListingMatch, ...] = ()
    item: ItemMatch | None = None


@dataclass
class _Product:
    listing: ListingMatch = _UNLISTED
    item: ItemMatch | None = None
    openings: int = 0
    text: Words = field(default_factory=lambda: words_of(""))
    read: set[str] = field(default_factory=set)
    cover: Cover | None = None

    @property
    def fit(self) -> float:
        return self.item.labelled_found + self.cover.words if self.item and self.cover else 0.0


class Memory:
    """Call `look` with each page, and `note` with the action taken on it."""

    def __init__(self, instruction: str, max_turns: int) -> None:
        self.request = read_request(instruction)
        self.steps_left = max_turns
        self.page: Reading = Start()
        self.queries: list[str] = []
        # The product last opened, and the value chosen in each of its groups.
        self.asin = ""
        self.chosen: dict[str, str] = {}
        self._listings: tuple[ListingMatch, ...] = ()
        self._products: dict[str, _Product] = {}

    def look(self, view: View) -> Candidates:
        layout = _lay_out(self.request, view)
        self.page, self._listings = layout.page, layout.listings
        rows = layout.blank.rows.copy()
        if isinstance(self.page, Start):
            rows[:, _QUERY.stop - len(Query._fields)] = [query in self.queries for query in self.request.queries]
        elif isinstance(self.page, Results):
            self._describe_results(self.page, rows)
        else:
            self._describe_product(layout, rows)
        rows[:, _SITUATION] = self._situation()
        return Candidates(layout.blank.actions, rows)

    def note(self, action: str) -> None:
        self.steps_left -= 1
        argument = action[action.find("[") + 1 : -1]
        if isinstance(self.page, Start):
            self.queries.append(argument)
        elif isinstance(self.page, Results):
            for listing, match in zip(self.page.listings, self._listings, strict=True):
                if listing.asin == argument:
                    self.asin, self.chosen = argument, {}
                    product = self._products.setdefault(argument, _Product())
                    product.listing, product.openings = match, product.openings + 1
        elif isinstance(self.page, Item):
            self.chosen.update((group, value) for value, group in self.page.options if value == argument)
            if argument in (pages.DESCRIPTION, pages.FEATURES):
                self._products[self.asin].read.add(argument)

    def _situation(self) -> Situation:
        left, labelled = max(1, self.steps_left), len(self.request.labelled)
        return Situation(
            isinstance(self.page, Results),
            isinstance(self.page, Item),
            isinstance(self.page, Details),
            min(left, _HORIZON) / _HORIZON,
            2 / max(1, left - labelled),
            left <= labelled + 2,
            left == 1,
            min(len(self.queries), 4) / 2,
            min(len(self._products), 8) / 4,
            min(labelled, 4) / 2,
            min(len(self.request.clauses), 10) / 5,
        )

    def _describe_results(self, page: Results, rows: Rows) -> None:
        unopened = 0
        for row, listing, match in zip(rows, page.listings, self._listings, strict=False):
            if known := self._products.get(listing.asin):
                row[_PRODUCT] = (*match, *self._findings(known))
            else:
                unopened += 1
                row[_PRODUCT] = (*match, *Findings(False, False, 1 / unopened, 0.0, False, False), *_UNOPENED)
        has_more = page.first_rank + len(page.listings) <= page.total
        rows[:, _PAGING] = Paging(min(page.number, 6) / 2, has_more, (len(page.listings) - unopened) / 4)

    def _describe_product(self, layout: _Layout, rows: Rows) -> None:
        product, page = self._products.setdefault(self.asin, _Product()), layout.page
        if isinstance(page, Details) or (isinstance(page, Item) and product.item is None):
            product.text = product.text.joined(words_of(page.text if isinstance(page, Details) else page.title))
            product.item, product.cover = layout.item or product.item, cover(self.request, product.text)
        rows[:, _PRODUCT] = (*product.listing, *self._findings(product))
        if isinstance(page, Item):
            self._describe_choices(page, rows)

    def _findings(self, product: _Product) -> tuple[float, ...]:
        behind = max(other.fit for other in self._products.values()) - product.fit
        read = (pages.DESCRIPTION in product.read, pages.FEATURES in product.read)
        matches = (*product.item, *product.cover) if product.item and product.cover else _UNOPENED
        return (*Findings(True, product.openings > 1, 0.0, behind, *read), *matches)

    def _describe_choices(self, item: Item, rows: Rows) -> None:
        pairs = list(zip(item.options, match_options(self.request, item), strict=True))
        held = {group: match for (value, group), match in pairs if self.chosen.get(group) == value}
        left: list[OptionMatch] = []
        for row, ((value, group), match) in zip(rows, pairs, strict=False):
            if group in held:
                gain = held[group].behind_best_in_group - match.behind_best_in_group
                row[_PICK] = Pick(self.chosen[group] == value, True, gain)
            elif not match.behind_best_in_group or match.equals_labelled:
                left.append(match)
        rows[:, _BASKET] = Basket(
            share(len(held), len({group for _, group in item.options})),
            any(match.equals_labelled for match in left),
            any(match.quoted for match in left),
            max((match.words_asked_for for match in left), default=0.0),
            max((match.behind_best_in_group for match in held.values()), default=0.0),
        )


@lru_cache(maxsize=512)
def _lay_out(request: Request, view: View) -> _Layout:
    page = read_page(view)
    if isinstance(page, Start):
        blank = _blank("query", [f"search[{query}]" for query in request.queries], ())
        for row, kind, query in zip(blank.rows, QUERY_KINDS, request.queries, strict=True):
            row[_QUERY] = (*(kind == other for other in QUERY_KINDS), *Query(False, min(query.count(" "), 60) / 30))
        return _Layout(page, blank)
    if isinstance(page, Results):
        blank = _blank("product", [f"click[{listing.asin}]" for listing in page.listings], view.clickables)
        return _Layout(page, blank, listings=match_listings(request, page))
    if isinstance(page, Item):
        blank = _blank("option", [f"click[{value}]" for value, _ in page.options], view.clickables)
        options = match_options(request, page)
        if options:
            blank.rows[: len(options), _OPTION] = options
        return _Layout(page, blank, item=match_item(request, page, options))
    return _Layout(page, _blank("other", [], view.clickables))


def _blank(kind: str, actions: list[str], clickables: tuple[str, ...]) -> Candidates:
    """Rows for these actions and for every other click on offer, with only their kinds filled in."""
    listed = set(actions)
    others = [name for name in clickables if f"click[{name}]" not in listed]
    kinds = [kind] * len(actions) + [name if name in pages.BUTTONS else "other" for name in others]
    rows = np.zeros((len(kinds), len(FEATURES)), np.float32)
    rows[np.arange(len(kinds)), [ACTION_KINDS.index(kind) for kind in kinds]] = 1
    return Candidates((*actions, *(f"click[{name}]" for name in others)), rows)
