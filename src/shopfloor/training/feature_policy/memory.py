"""One episode as the policy knows it: from the pages seen to the candidate actions and their features."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.training.feature_policy import pages
from shopfloor.training.feature_policy.features import (
    ACTION_KINDS,
    FEATURES,
    BasketFeatures,
    PagingFeatures,
    PickFeatures,
    QueryFeatures,
    SituationFeatures,
    VisitFeatures,
    columns,
)
from shopfloor.training.feature_policy.instruction import (
    QUERY_KINDS,
    ParsedInstruction,
    Stems,
    parse_instruction,
    words_of,
)
from shopfloor.training.feature_policy.matching import (
    ItemMatch,
    ListingMatch,
    OptionMatch,
    WishCoverage,
    cover,
    match_item,
    match_listings,
    match_options,
    share,
)
from shopfloor.training.feature_policy.pages import (
    PolicyInput,
    SeenDetails,
    SeenItem,
    SeenPage,
    SeenResults,
    SeenStart,
    read_page,
)

Rows = NDArray[np.float32]

_SITUATION = columns("situation")
_QUERY = columns("query")
_QUERY_TRIED = FEATURES.index("query.tried")
_PAGING = columns("paging")
_PRODUCT = columns("listing", "read")
_BASKET = columns("basket")
_OPTION = columns("option")
_PICK = columns("pick")
_UNLISTED = ListingMatch._make([0.0] * len(ListingMatch._fields))
_UNVISITED = VisitFeatures._make([0.0] * len(VisitFeatures._fields))
_UNOPENED = (0.0,) * (len(ItemMatch._fields) + len(WishCoverage._fields))
# Beyond this many steps, the limit makes no difference to a choice.
_HORIZON = 15


class CandidateActions(NamedTuple):
    """The actions to choose from on a page, with a row of features for each."""

    actions: tuple[str, ...]
    rows: Rows


class _PageFeatures(NamedTuple):
    """What follows from an instruction and a page, whatever came before. Buttons come last."""

    page: SeenPage
    blank: CandidateActions
    listings: tuple[ListingMatch, ...] = ()
    item: ItemMatch | None = None


@dataclass
class _KnownProduct:
    """What the episode has shown of one product."""

    listing: ListingMatch = _UNLISTED
    item: ItemMatch | None = None
    openings: int = 0
    text: Stems = field(default_factory=lambda: words_of(""))
    read: set[str] = field(default_factory=set)
    cover: WishCoverage | None = None

    @property
    def fit(self) -> float:
        """How well the product suits the instruction, or 0 before its page was read."""
        return self.item.labelled_found + self.cover.words if self.item and self.cover else 0.0


class EpisodeMemory:
    """What the policy remembers of one episode. Call `look` with each page, and `note` with the action taken on it."""

    def __init__(self, instruction: str, max_turns: int) -> None:
        self.instruction = parse_instruction(instruction)
        self.steps_left = max_turns
        self.page: SeenPage = SeenStart()
        self.queries: list[str] = []
        # The product last opened, and the value chosen in each of its groups.
        self.asin = ""
        self.chosen: dict[str, str] = {}
        self._listings: tuple[ListingMatch, ...] = ()
        self._products: dict[str, _KnownProduct] = {}

    def look(self, view: PolicyInput) -> CandidateActions:
        """Take in a page, and give the candidate actions on it."""
        layout = _lay_out(self.instruction, view)
        self.page = layout.page
        self._listings = layout.listings
        rows = layout.blank.rows.copy()
        if isinstance(self.page, SeenStart):
            rows[:, _QUERY_TRIED] = [query in self.queries for query in self.instruction.queries]
        elif isinstance(self.page, SeenResults):
            self._describe_results(self.page, rows)
        else:
            self._describe_product(layout, rows)
        rows[:, _SITUATION] = self._situation()
        return CandidateActions(layout.blank.actions, rows)

    def note(self, action: str) -> None:
        """Take in the action that was chosen on the last page."""
        self.steps_left -= 1
        argument = action[action.find("[") + 1 : -1]
        if isinstance(self.page, SeenStart):
            self.queries.append(argument)
        elif isinstance(self.page, SeenResults):
            for listing, match in zip(self.page.listings, self._listings, strict=True):
                if listing.asin == argument:
                    self.asin = argument
                    self.chosen = {}
                    product = self._products.setdefault(argument, _KnownProduct())
                    product.listing = match
                    product.openings += 1
        elif isinstance(self.page, SeenItem):
            self.chosen.update((group, value) for value, group in self.page.options if value == argument)
            if argument in (pages.DESCRIPTION, pages.FEATURES):
                self._products[self.asin].read.add(argument)

    def _situation(self) -> SituationFeatures:
        left = max(1, self.steps_left)
        labelled = len(self.instruction.labelled)
        return SituationFeatures(
            on_results=isinstance(self.page, SeenResults),
            on_item=isinstance(self.page, SeenItem),
            on_details=isinstance(self.page, SeenDetails),
            steps_left=min(left, _HORIZON) / _HORIZON,
            hurry=2 / max(1, left - labelled),
            must_buy_soon=left <= labelled + 2,
            last_step=left == 1,
            searches=min(len(self.queries), 4) / 2,
            products_opened=min(len(self._products), 8) / 4,
            values_labelled=min(labelled, 4) / 2,
            clauses=min(len(self.instruction.clauses), 10) / 5,
        )

    def _describe_results(self, page: SeenResults, rows: Rows) -> None:
        unopened = 0
        for row, listing, match in zip(rows, page.listings, self._listings, strict=False):
            if known := self._products.get(listing.asin):
                row[_PRODUCT] = (*match, *self._findings(known))
            else:
                unopened += 1
                row[_PRODUCT] = (*match, *_UNVISITED._replace(rank_among_unopened=1 / unopened), *_UNOPENED)
        rows[:, _PAGING] = PagingFeatures(
            page_number=min(page.number, 6) / 2,
            has_more=page.first_rank + len(page.listings) <= page.total,
            opened_here=(len(page.listings) - unopened) / 4,
        )

    def _describe_product(self, layout: _PageFeatures, rows: Rows) -> None:
        product = self._products.setdefault(self.asin, _KnownProduct())
        page = layout.page
        if isinstance(page, SeenDetails) or (isinstance(page, SeenItem) and product.item is None):
            new_text = page.text if isinstance(page, SeenDetails) else page.title
            product.text = product.text.joined(words_of(new_text))
            product.item = layout.item or product.item
            product.cover = cover(self.instruction, product.text)
        rows[:, _PRODUCT] = (*product.listing, *self._findings(product))
        if isinstance(page, SeenItem):
            self._describe_choices(page, rows)

    def _findings(self, product: _KnownProduct) -> tuple[float, ...]:
        """The columns from `visit` to `read`, for a product that has been opened."""
        visit = VisitFeatures(
            opened=True,
            reopened=product.openings > 1,
            rank_among_unopened=0.0,
            fit_behind_best=max(other.fit for other in self._products.values()) - product.fit,
            read_description=pages.DESCRIPTION in product.read,
            read_features=pages.FEATURES in product.read,
        )
        matches = (*product.item, *product.cover) if product.item and product.cover else _UNOPENED
        return (*visit, *matches)

    def _describe_choices(self, item: SeenItem, rows: Rows) -> None:
        pairs = list(zip(item.options, match_options(self.instruction, item), strict=True))
        held = {group: match for (value, group), match in pairs if self.chosen.get(group) == value}
        left: list[OptionMatch] = []
        for row, ((value, group), match) in zip(rows, pairs, strict=False):
            if group in held:
                gain = held[group].behind_best_in_group - match.behind_best_in_group
                row[_PICK] = PickFeatures(chosen=self.chosen[group] == value, group_chosen=True, gain_over_chosen=gain)
            elif not match.behind_best_in_group or match.equals_labelled:
                left.append(match)
        rows[:, _BASKET] = BasketFeatures(
            groups_chosen=share(len(held), len({group for _, group in item.options})),
            labelled_left=any(match.equals_labelled for match in left),
            quoted_left=any(match.quoted for match in left),
            best_left=max((match.words_asked_for for match in left), default=0.0),
            chosen_amiss=max((match.behind_best_in_group for match in held.values()), default=0.0),
        )


@lru_cache(maxsize=512)
def _lay_out(instruction: ParsedInstruction, view: PolicyInput) -> _PageFeatures:
    page = read_page(view)
    if isinstance(page, SeenStart):
        blank = _blank("query", [f"search[{query}]" for query in instruction.queries], ())
        for row, kind, query in zip(blank.rows, QUERY_KINDS, instruction.queries, strict=True):
            one_hot = [kind == other for other in QUERY_KINDS]
            row[_QUERY] = (*one_hot, *QueryFeatures(tried=False, length=min(query.count(" "), 60) / 30))
        return _PageFeatures(page, blank)
    if isinstance(page, SeenResults):
        blank = _blank("product", [f"click[{listing.asin}]" for listing in page.listings], view.clickables)
        return _PageFeatures(page, blank, listings=match_listings(instruction, page))
    if isinstance(page, SeenItem):
        blank = _blank("option", [f"click[{value}]" for value, _ in page.options], view.clickables)
        options = match_options(instruction, page)
        if options:
            blank.rows[: len(options), _OPTION] = options
        return _PageFeatures(page, blank, item=match_item(instruction, page, options))
    return _PageFeatures(page, _blank("other", [], view.clickables))


def _blank(kind: str, actions: list[str], clickables: tuple[str, ...]) -> CandidateActions:
    """Rows for these actions and for every other click on offer, with only their kinds filled in."""
    listed = set(actions)
    others = [name for name in clickables if f"click[{name}]" not in listed]
    kinds = [kind] * len(actions) + [name if name in pages.BUTTONS else "other" for name in others]
    rows = np.zeros((len(kinds), len(FEATURES)), np.float32)
    rows[np.arange(len(kinds)), [ACTION_KINDS.index(kind) for kind in kinds]] = 1
    return CandidateActions((*actions, *(f"click[{name}]" for name in others)), rows)
