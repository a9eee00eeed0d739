"""The one method that an agent has, and what it is given."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from shopfloor.agents.models.backend import Reply
from shopfloor.core.episode import Episode
from shopfloor.core.page import Page


class Decision(NamedTuple):
    """An action, with the model's reply that it was read from, and the agent's notes."""

    action: str
    reply: Reply | None = None
    #: Whether the action had to be repaired, since the reply did not write it exactly.
    repaired: bool = False
    #: Whatever the agent wants kept with the step, as a JSON value: a plan, say, or its candidates' scores.
    notes: Any = None


class Turn(NamedTuple):
    """An earlier turn: what the agent saw, and what it answered."""

    observation: Observation
    decision: Decision


@dataclass(frozen=True)
class Observation:
    """All that an agent knows. The hidden goal is not in it."""

    instruction: str
    page: Page
    #: What the run shows of the page: its observation mode, or the protocol's own view.
    text: str
    #: What `click[...]` may name, and whether the page has a search bar.
    clickables: tuple[str, ...]
    has_search_bar: bool
    #: Whether the last action was accepted.
    valid: bool = True
    history: tuple[Turn, ...] = field(default=(), repr=False)
    turns_left: int = 1
    task: int = 0
    trial: int = 1
    #: Depends only on the run's seed and sampling seed, the task and the trial.
    seed: int = 0
    #: The agent's own state: one dict for the whole episode, empty at its start.
    memory: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, episode: Episode[Any], history: tuple[Turn, ...], trial: int, seed: int, memory: dict[str, Any]
    ) -> Observation:
        """The observation on which an episode's next action is to be chosen."""
        last = episode.observation
        limit = episode.rules.max_steps
        return cls(
            instruction=episode.instruction,
            page=episode.page,
            text=last.text,
            clickables=last.clickables,
            has_search_bar=last.has_search_bar,
            valid=last.valid,
            history=history,
            turns_left=sys.maxsize if limit is None else limit - episode.steps,
            task=episode.task,
            trial=trial,
            seed=seed,
            memory=memory,
        )

    @property
    def turn(self) -> int:
        """The number of earlier turns."""
        return len(self.history)


class Agent(Protocol):
    """Chooses actions. A plain `act` runs in a thread, and an `async def act` on the run's event loop.

    One object may play several episodes at once, so an episode's state goes in `observation.memory`.
    """

    def act(self, observation: Observation) -> str | Decision:
        """The next action, or a `Decision` that also holds the reply behind it."""
