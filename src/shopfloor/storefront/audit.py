"""Whether a search for a task's instruction finds its products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shopfloor.core.results import Audit
from shopfloor.data.pack import Pack
from shopfloor.storefront.pages import RESULTS_PER_PAGE


def search_audit(rows: list[dict[str, Any]], *, every_product_tried: bool = False) -> Audit:
    """The audit of rows that have a best score and a `search_report`."""
    audit, ranks = Audit.of_best_scores(rows), [row["target_rank"] for row in rows]
    not_found = sum(row["target_found"] is False for row in rows)
    summary = {
        "target_not_found": not_found,
        "target_on_first_page": sum(rank is not None and rank <= RESULTS_PER_PAGE for rank in ranks),
        "every_product_tried": every_product_tried,
    }
    return Audit(
        audit.summary | summary,
        rows,
        audit.columns | {"target_found": "Target found", "target_rank": "Rank"},
        f"{audit.conclusion} A search for the instruction misses the target of {not_found:,}.",
    )


def search_report(pack: Pack, instruction: str, targets: Sequence[str]) -> dict[str, Any]:
    """Of several targets, the worst placed counts. With none, there is nothing to find."""
    found = [pack.asin_at(position) for position in pack.index.search(instruction.lower())]
    is_found = set(targets) <= set(found) if targets else None
    return {"target_found": is_found, "target_rank": max(map(found.index, targets)) + 1 if is_found else None}
