"""Giving each episode an instance of a user's own agent. `core/plugins.py` loads its class."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from shopfloor.agents.agent import Observation
from shopfloor.agents.errors import SetupError
from shopfloor.core.plugins import load_plugin
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import redacted


def own_agents(name: str, given: object = None) -> Callable[[], Any]:
    """What gives each episode its agent. A class is made anew each time, so it may keep state on itself."""
    try:
        found = load_plugin("agent", name) if given is None else given
    except UsageError as error:
        raise SetupError(redacted(str(error))) from error
    act = getattr(found, "act", None)
    if not callable(act):
        raise SetupError(f"The agent {name} has no method act(observation). Add one that returns an action.")
    if not inspect.isclass(found):
        return lambda: found
    if inspect.iscoroutinefunction(act):
        return lambda: _AsyncInstance(name, found)
    return lambda: _BlockingInstance(name, found)


def keeps_state(agent: object) -> bool:
    """Whether an episode's own agent has attributes, which may hold what it has seen."""
    if not isinstance(agent, _OwnInstance):
        return False
    return bool(getattr(agent.made, "__dict__", None) or getattr(agent.made, "__slots__", None))


class _OwnInstance:
    """An agent that is made for one episode."""

    made: Any = None


class _AsyncInstance(_OwnInstance):
    """An agent whose `act` is awaited. It is made at once, on the run's event loop."""

    def __init__(self, name: str, agent_class: type) -> None:
        self.made = _make(name, agent_class)
        self.act = self.made.act


class _BlockingInstance(_OwnInstance):
    """A blocking agent is made in the thread in which it acts, since its constructor may block or bind to it."""

    def __init__(self, name: str, agent_class: type) -> None:
        self._name = name
        self._class = agent_class

    def act(self, observation: Observation) -> Any:
        """The agent's answer. The first call makes the agent."""
        if self.made is None:
            self.made = _make(self._name, self._class)
        return self.made.act(observation)


def _make(name: str, agent_class: type) -> Any:
    try:
        return agent_class()
    except Exception as error:
        cause = redacted(repr(error))
        raise SetupError(
            f"The agent {name} cannot be made ({cause}). Its constructor must work with no arguments."
        ) from error
