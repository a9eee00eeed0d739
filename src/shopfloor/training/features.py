"""The columns that describe one candidate action. A checkpoint's weights mean nothing under other columns."""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.training.matching import Cover, ItemMatch, ListingMatch, OptionMatch
from shopfloor.training.pages import BUTTONS
from shopfloor.training.request import QUERY_KINDS

ACTION_KINDS = ("query", "product", "option", *BUTTONS, "other")


class Situation(NamedTuple):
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


class Query(NamedTuple):
    tried: float
    length: float


class Paging(NamedTuple):
    page_number: float
    has_more: float
    opened_here: float


class Findings(NamedTuple):
    """What earlier steps found out about a product."""

    opened: float
    reopened: float
    rank_among_unopened: float
    fit_behind_best: float
    read_description: float
    read_features: float


class Basket(NamedTuple):
    groups_chosen: float
    labelled_left: float
    quoted_left: float
    best_left: float
    chosen_amiss: float


class Pick(NamedTuple):
    chosen: float
    group_chosen: float
    gain_over_chosen: float


_BLOCKS: dict[str, tuple[str, ...]] = {
    "action": ACTION_KINDS,
    "situation": Situation._fields,
    "query": QUERY_KINDS + Query._fields,
    "paging": Paging._fields,
    "listing": ListingMatch._fields,
    # Checkpoints store these names.
    "visit": Findings._fields,
    "item": ItemMatch._fields,
    "read": Cover._fields,
    "basket": Basket._fields,
    "option": OptionMatch._fields,
    "pick": Pick._fields,
}
FEATURES = tuple(f"{block}.{name}" for block, names in _BLOCKS.items() for name in names)


def columns(first: str, last: str | None = None) -> slice:
    """Where a block lies in a row, or a run of neighbouring blocks."""
    final = last or first
    return slice(FEATURES.index(f"{first}.{_BLOCKS[first][0]}"), FEATURES.index(f"{final}.{_BLOCKS[final][-1]}") + 1)
