"""What a query finds: a ranking, or one of the original's four special listings."""

from __future__ import annotations

import random
from collections.abc import Sequence

from shopfloor.core.actions import read_action
from shopfloor.core.page import PageView
from shopfloor.data.pack import Pack
from shopfloor.data.rows import label
from shopfloor.search.index import MAX_HITS
from shopfloor.storage.tables import to_bytes

_BY_LABEL = ("<q>", "<a>", "<c>")
_LABEL_NOTICE = "The agent used a <q>, <a> or <c> search, which lists products by the labels that the reward checks."


def label_search_notices(actions: Sequence[str], views: Sequence[PageView]) -> list[str]:
    """A notice if one of an episode's actions was a search by label. `views` is what each action led to."""
    accepted = [action for action, view in zip(actions, views, strict=True) if view.valid]
    queries = (query for name, query in map(read_action, accepted) if name == "search")
    return [_LABEL_NOTICE] if any(query.partition(" ")[0] in _BY_LABEL for query in queries) else []


def find_products(pack: Pack, seed: int, query: str) -> Sequence[int]:
    """The positions of the products that a lower-case query lists, in order."""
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
