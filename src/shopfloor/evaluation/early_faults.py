"""Telling a fault that would end every episode from one that ends some, by how a run's first episodes go."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from shopfloor.agents.failures import SetupError
from shopfloor.core.actions import NO_ACTION
from shopfloor.evaluation.trajectory import REFUSED, Trajectory

_FIRST_EPISODES = 5
# In a run of fewer episodes than this, refusals on a later turn may be chance.
_FEWEST_EPISODES = 3
# The shortest purchase. An episode that is refused within it never had a chance.
_FIRST_TURNS = 3


class EarlyFaults:
    """Holds back hopeless episodes until another shows that the set-up works. Raises `SetupError` if none does."""

    def __init__(self, episodes: Iterable[tuple[int, int]]) -> None:
        # The first that are planned, not the first to end: at any concurrency, refused episodes end soonest.
        self._awaited = set(islice(episodes, _FIRST_EPISODES))
        self._held: list[Trajectory] = []
        self.setup_works = False

    def release(self, episode: Trajectory) -> list[Trajectory]:
        """The episodes that may be recorded, now that this one has ended."""
        if self.setup_works:
            return [episode]
        self._awaited.discard((episode.task, episode.trial or 1))
        if not episode.is_scored:
            return [episode]
        self._held.append(episode)
        if not _is_hopeless(episode):
            return self._release_all()
        if not self._awaited and len(self._held) >= _FIRST_EPISODES:
            raise self._error()
        return []

    def release_rest(self) -> list[Trajectory]:
        """The same, when there are no more episodes."""
        has_acted = any(step.action != NO_ACTION for episode in self._held for step in episode.steps)
        if self._held and (len(self._held) >= _FEWEST_EPISODES or not has_acted):
            raise self._error()
        return self._release_all()

    def _release_all(self) -> list[Trajectory]:
        held, self._held, self.setup_works = self._held, [], True
        return held

    def _error(self) -> SetupError:
        first = self._held[0]
        if first.ended == REFUSED:
            cause = f"The service refuses every episode within its first {_FIRST_TURNS} turns ({first.error})."
            remedy = "Check --max-tokens, --history and --style, and the size of the server's context."
        elif (reply := first.replies[0]).finish_reason == "length":
            cause = f"Every reply is cut off before an action (finish reason length, {reply.completion_tokens} tokens)."
            remedy = "Give a larger --max-tokens, or a lower --reasoning-effort."
        else:
            cause = f"The service withholds every reply as a refusal ({reply.text[:400] or 'it gives no reason'})."
            remedy = "Check --model and --system-prompt."
        return SetupError(f"{cause} No episode is scored. {remedy}")


def _is_hopeless(episode: Trajectory) -> bool:
    """Whether it was refused early, or never got a whole reply."""
    if episode.ended == REFUSED and len(episode.steps) < _FIRST_TURNS:
        return True
    return bool(episode.steps) and all(step.fault for step in episode.steps)
