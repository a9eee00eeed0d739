"""An agent that asks a language model, and reads the action from its reply."""

from __future__ import annotations

from dataclasses import replace

from shopfloor.agents.agent import Decision, Observation
from shopfloor.agents.models.backend import AsyncBackend, SamplingParams
from shopfloor.agents.prompts import Prompting


class ModelAgent:
    """An agent that asks a language model for each action.

    With `seeded`, each request carries a seed that depends only on the episode and the turn.
    """

    def __init__(
        self, backend: AsyncBackend, prompting: Prompting, params: SamplingParams, *, seeded: bool = False
    ) -> None:
        self._backend = backend
        self.connected = backend.connected
        self._prompting = prompting
        self._params = params
        self._seeded = seeded

    async def act(self, observation: Observation) -> Decision:
        """The next call of the model's last reply, or else the first action of a new reply."""
        if pending := self._prompting.pending(observation.history):
            return pending
        params = replace(self._params, seed=observation.seed + observation.turn) if self._seeded else self._params
        messages = self._prompting.request(observation)
        reply = await self._backend.acomplete(messages, params, self._prompting.tools)
        return self._prompting.decisions(reply, observation)[0]
