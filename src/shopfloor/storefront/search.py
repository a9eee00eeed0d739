"""What a query finds, and whether a search for a task's instruction finds its products."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

from shopfloor.core.actions import read_action
from shopfloor.core.page import PageView
from shopfloor.core.results import Audit
from shopfloor.data.pack import Pack
from shopfloor.data.rows import label
from shopfloor.search.index import MAX_HITS
from shopfloor.storage.tables import to_bytes
from shopfloor.storefront.pages import RESULTS_PER_PAGE

_BY_LABEL = ("<q>", "<a>", "<c>")
_LABEL_NOTICE = "The agent used a <q>, <a> or <c> search, which lists products by the labels that the reward checks."


def label_search_notices(actions: Sequence[str], views: Sequence[PageView]) -> list[str]:
    """A notice if one of an episode's actions was a search by label. `views` is what each action led to."""
    accepted = [action for action, view in zip(actions, views, strict=True) if view.valid and "<" in action]
    queries = (query for name, query in map(read_action, accepted) if name == "search")
    return [_LABEL_NOTICE] if any(query.partition(" ")[0] in _BY_LABEL for query in queries) else []


def find_products(pack: Pack, seed: int, query: str) -> Sequence[int]:
    """The positions of the products that a lower-case query lists: a ranking, or a special listing such as `<r>`."""
    if not query.startswith("<"):
        return pack.index.rank(query)
    first_word, _, rest = query.partition(" ")
    if first_word == "<r>":
        return random.Random(to_bytes(f"{seed} {query}")).sample(range(len(pack)), min(MAX_HITS, len(pack)))
    labels = {
        "<q>": label("query", rest.strip()),
        "<a>": label("attribute", rest.strip()),
        "<c>": label("category", rest.partition(" ")[0].strip()),
    }
    return pack.labels.holding(labels[first_word]).data if first_word in labels else pack.index.rank(query)


def search_audit(rows: list[dict[str, Any]], *, every_product_tried: bool = False) -> Audit:
    """The audit of rows that have a best score and a `search_report`."""
    audit = Audit.of_best_scores(rows)
    ranks = [row["target_rank"] for row in rows]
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
    """Whether a search for the instruction finds the targets, and at what rank. Of several, the worst placed counts."""
    found = [pack.asin_at(position) for position in pack.index.search(instruction.lower())]
    is_found = set(targets) <= set(found) if targets else None
    return {"target_found": is_found, "target_rank": max(map(found.index, targets)) + 1 if is_found else None}
