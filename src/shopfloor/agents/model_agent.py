"""An agent that asks a language model, and reads the action from its reply."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from shopfloor.agents.agent import Decision, Observation
from shopfloor.agents.errors import SetupError
from shopfloor.agents.models.backend import AsyncBackend, SamplingParams
from shopfloor.agents.prompts import Prompting


class ModelAgent:
    """An agent that asks a language model for each action.

    With `seeded`, each request carries a seed that depends only on the episode and the turn.
    """

    def __init__(
        self, backend: AsyncBackend, prompting: Prompting, params: SamplingParams, *, seeded: bool = False
    ) -> None:
        if seeded and params.has_seed:
            raise SetupError(
                "Each request gets a seed of its own from --sampling-seed. Take `seed` out of --extra-body."
            )
        self._backend = backend
        self._prompting = prompting
        self._params = params
        self._seeded = seeded

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Keep the model's connections open for a run, after checking that it takes the run's seeds."""
        async with self._backend.connected():
            if self._seeded:
                self._backend.require_seed_honoured(self._params, self._prompting.tools)
            yield

    async def act(self, observation: Observation) -> Decision:
        """The next call of the model's last reply, or else the first action of a new reply."""
        if pending := self._prompting.pending(observation.history):
            return pending
        params = replace(self._params, seed=observation.seed + observation.turn) if self._seeded else self._params
        messages = self._prompting.request(observation)
        reply = await self._backend.acomplete(messages, params, self._prompting.tools)
        return self._prompting.decisions(reply, observation)[0]
