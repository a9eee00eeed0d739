"""The columns that describe one candidate action. A checkpoint's weights mean nothing under other columns."""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.training.feature_policy.instruction import QUERY_KINDS
from shopfloor.training.feature_policy.matching import ItemMatch, ListingMatch, OptionMatch, WishCoverage
from shopfloor.training.feature_policy.pages import BUTTONS

ACTION_KINDS = ("query", "product", "option", *BUTTONS, "other")


class SituationFeatures(NamedTuple):
    """The columns for the kind of page, the steps that are left, and the episode so far."""

    on_results: float
    on_item: float
    on_details: float
    steps_left: float
    hurry: float
    must_buy_soon: float
    last_step: float
    searches: float
    products_opened: float
    values_labelled: float
    clauses: float


class QueryFeatures(NamedTuple):
    """The columns for a query, beside its kind."""

    tried: float
    length: float


class PagingFeatures(NamedTuple):
    """The columns for a page of results as a whole."""

    page_number: float
    has_more: float
    opened_here: float


class VisitFeatures(NamedTuple):
    """The columns for what earlier steps found out about a product."""

    opened: float
    reopened: float
    rank_among_unopened: float
    fit_behind_best: float
    read_description: float
    read_features: float


class BasketFeatures(NamedTuple):
    """The columns for the options that are chosen on a product's page, and those still to choose."""

    groups_chosen: float
    labelled_left: float
    quoted_left: float
    best_left: float
    chosen_amiss: float


class PickFeatures(NamedTuple):
    """The columns that compare an option with the one that is chosen in its group."""

    chosen: float
    group_chosen: float
    gain_over_chosen: float


# Checkpoints store the names of these blocks and of their fields, in this order.
_BLOCKS: dict[str, tuple[str, ...]] = {
    "action": ACTION_KINDS,
    "situation": SituationFeatures._fields,
    "query": QUERY_KINDS + QueryFeatures._fields,
    "paging": PagingFeatures._fields,
    "listing": ListingMatch._fields,
    "visit": VisitFeatures._fields,
    "item": ItemMatch._fields,
    "read": WishCoverage._fields,
    "basket": BasketFeatures._fields,
    "option": OptionMatch._fields,
    "pick": PickFeatures._fields,
}
FEATURES = tuple(f"{block}.{name}" for block, names in _BLOCKS.items() for name in names)


def columns(first: str, last: str | None = None) -> slice:
    """Where a block lies in a row, or a run of neighbouring blocks."""
    final = last or first
    start = FEATURES.index(f"{first}.{_BLOCKS[first][0]}")
    end = FEATURES.index(f"{final}.{_BLOCKS[final][-1]}")
    return slice(start, end + 1)
