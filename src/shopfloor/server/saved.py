"""An episode as the store holds it."""

from __future__ import annotations

from typing import Any, NamedTuple

from shopfloor.core.episode import Episode

# The site's two interfaces. A session that was started on the front page is a person's.
SITE, PERSON = "site", "person"


class StoredEpisode(NamedTuple):
    """An episode as the store last saw it. Step a fork of it, and store that with `Store.advance`."""

    number: int
    # Each interface has ids of its own, so that none reaches another's episodes.
    interface: str
    id: str
    started: float
    touched: float
    episode: Episode[Any]

    @property
    def action_count(self) -> int:
        return self.episode.steps + self.episode.free_thoughts
