"""An agent that asks a language model, and reads the action from its reply."""

from __future__ import annotations

from dataclasses import replace

from shopfloor.agents.agent import Decision, Observation
from shopfloor.agents.backend import Backend, SamplingParams
from shopfloor.agents.prompts import Prompting, without_reply


class ModelAgent:
    """With `seeded`, each request carries a seed that depends only on the episode and the turn."""

    def __init__(self, backend: Backend, prompting: Prompting, params: SamplingParams, *, seeded: bool = False) -> None:
        self._backend = backend
        self._prompting = prompting
        self._params = params
        self._seeded = seeded

    def act(self, observation: Observation) -> Decision:
        if pending := self._prompting.pending(observation.history):
            return pending
        params = replace(self._params, seed=observation.seed + observation.turn) if self._seeded else self._params
        messages = list(map(without_reply, self._prompting.request(observation)))
        reply = self._backend.complete(messages, params, self._prompting.tools)
        return self._prompting.decisions(reply, observation)[0]
