"""A user's own agent: finding it, telling whether it learns, and giving each episode an instance."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from shopfloor.agents.agent import Observation, Turn
from shopfloor.agents.errors import SetupError
from shopfloor.core.plugins import load_plugin
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import redacted

_HOOK = "on_episode_end"
_WORD = re.compile("[A-Z]?[a-z]+")
_ENDING = re.compile("end(s|ed)?|done|over|finish(ed)?|completed?")
# Two slips of the hand leave a name this much like the hook's.
_LIKENESS = 0.88
# What only the program that called `evaluate` has: an object, or a class of its script or of a function.
_OF_ONE_PROGRAM = re.compile(r"^__main__:|<locals>| object$")


@dataclass(frozen=True)
class EpisodeOutcome:
    """What an agent's `on_episode_end` is told of an episode. The hidden goal is not in it."""

    task: int
    trial: int
    #: How often the task may yet be played in this run.
    trials_left: int
    instruction: str
    reward: float
    success: bool
    #: `done`, `turn_limit`, `timeout`, `agent_error` or `refused`.
    ended: str
    #: The kinds of requirement that were missed, such as `option`, in the order of the alphabet.
    missed: tuple[str, ...]
    #: `success`, `ended` and `missed` in words, for a model.
    feedback: str
    history: tuple[Turn, ...] = field(repr=False)


def find_agent(name: str, given: object = None) -> Any:
    """The user's class or object: the one that was handed over, or else the one of this name."""
    try:
        found = load_plugin("agent", name) if given is None else given
    except UsageError as error:
        if _OF_ONE_PROGRAM.search(name):
            raise SetupError(
                f"The agent {name} cannot be loaded by its name, since only the Python program that made it has it. "
                "To resume its run, call shopfloor.evaluate(agent, output=FOLDER, resume=True) there."
            ) from error
        raise SetupError(redacted(str(error))) from error
    if not _has_method(found, "act"):
        raise SetupError(f"The agent {name} has no method act(observation). Add one that returns an action.")
    if learns(found) and _has_method(found, "state_dict") != _has_method(found, "load_state_dict"):
        raise SetupError(f"The agent {name} has only one of state_dict() and load_state_dict(state). Add the other.")
    return found


def learns(agent: object) -> bool:
    """Whether a class or an object asks to be told how each episode ended."""
    return _has_method(agent, _HOOK)


def misspelt_hooks(agent: object) -> list[str]:
    """The public methods that look meant for `on_episode_end`, in an agent that has none of that name."""
    if learns(agent):
        return []
    return [name for name in dir(agent) if _is_like_hook(name) and _has_method(agent, name)]


def _is_like_hook(name: str) -> bool:
    if name.startswith("_"):
        return False
    words = [word.lower() for word in _WORD.findall(name)]
    others = [word for word in words if word not in ("on", "episode")]
    has_its_words = "episode" in words and len(others) == 1 and _ENDING.fullmatch(others[0])
    return bool(has_its_words) or SequenceMatcher(None, name, _HOOK).ratio() >= _LIKENESS


def saves_state(agent: object) -> bool:
    """Whether a learner can give its state, and take it back."""
    return _has_method(agent, "state_dict")


def learner_refusal(flag: str) -> UsageError:
    """The error for a flag that would have a learner play several episodes at once."""
    return UsageError(
        f"The agent has on_episode_end, so it plays one episode at a time, each after the last. Leave out {flag}."
    )


def own_agents(name: str, given: object = None) -> Callable[[], Any]:
    """What gives each episode its agent. A class is made anew each time, so it may keep state on itself."""
    found = find_agent(name, given)
    if learns(found):
        # Only a worker of Ray gets here with one: the driver need not be able to load an agent that it names.
        raise learner_refusal("--ray")
    is_async = inspect.iscoroutinefunction(found.act)
    if not inspect.isclass(found):
        return lambda: found
    if is_async:
        return lambda: _AsyncInstance(name, found)
    return lambda: _BlockingInstance(name, found)


def keeps_state(agent: object) -> bool:
    """Whether an episode's own agent has attributes, which may hold what it has seen."""
    return isinstance(agent, _OwnInstance) and _has_attributes(agent.made)


def may_remember(agent: object) -> bool:
    """Whether all episodes share this object, and it has attributes that may hold what it saw in earlier ones."""
    return not inspect.isclass(agent) and _has_attributes(agent)


def _has_attributes(agent: object) -> bool:
    return bool(getattr(agent, "__dict__", None) or getattr(agent, "__slots__", None))


def _has_method(agent: object, name: str) -> bool:
    return callable(getattr(agent, name, None))


class _OwnInstance:
    """An agent that is made for one episode."""

    made: Any = None


class _AsyncInstance(_OwnInstance):
    """An agent whose `act` is awaited. It is made at once, on the run's event loop."""

    def __init__(self, name: str, agent_class: type) -> None:
        self.made = make_agent(name, agent_class)
        self.act = self.made.act


class _BlockingInstance(_OwnInstance):
    """A blocking agent is made in the thread in which it acts, since its constructor may block or bind to it."""

    def __init__(self, name: str, agent_class: type) -> None:
        self._name = name
        self._class = agent_class

    def act(self, observation: Observation) -> Any:
        """The agent's answer. The first call makes the agent."""
        if self.made is None:
            self.made = make_agent(self._name, self._class)
        return self.made.act(observation)


def make_agent(name: str, agent_class: type) -> Any:
    """A new instance of the user's class."""
    try:
        return agent_class()
    except Exception as error:
        cause = redacted(repr(error))
        raise SetupError(
            f"The agent {name} cannot be made ({cause}). Its constructor must work with no arguments."
        ) from error
