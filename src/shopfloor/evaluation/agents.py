"""From a run's settings to its agent."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, NamedTuple

from shopfloor.agents.agent import Agent
from shopfloor.agents.backend import DEFAULT_TEMPERATURE, AsyncBackend, SamplingParams
from shopfloor.agents.bridge import BridgeAgent, bridge_address
from shopfloor.agents.custom import own_agents
from shopfloor.agents.failures import SetupError
from shopfloor.agents.lexical import LexicalAgent
from shopfloor.agents.local_backend import TransformersBackend
from shopfloor.agents.model_agent import ModelAgent
from shopfloor.agents.remote_backend import RemoteBackend
from shopfloor.agents.scripted import MockAgent, OracleAgent, RandomAgent, RuleAgent
from shopfloor.agents.service import DEFAULT_REQUEST_SECONDS
from shopfloor.core.suite import Suite
from shopfloor.evaluation.settings import PROMPTED_KINDS, RunSettings

SCRIPTED_KINDS = ("rule", "lexical", "random", "mock", "oracle")


class Agents(NamedTuple):
    # Gives an episode its agent.
    new: Callable[[], Any]
    # Held while episodes are played.
    connected: Callable[[], AbstractAsyncContextManager[None]] = nullcontext


def agent_name(agent: object) -> str:
    """How a run records a class or an object. An object cannot be made again from its name."""
    if isinstance(agent, type):
        return f"{agent.__module__}:{agent.__qualname__}"
    return f"{agent_name(type(agent))} object"


def make_agents(settings: RunSettings, suite: Suite[Any], given: object = None) -> Agents:
    """`given` is the user's own class or object, if it was handed over."""
    if settings.agent.kind == "custom":
        return Agents(own_agents(settings.agent.model or "", given))
    shared = _built_in_agent(settings, suite)
    return Agents(lambda: shared, shared.connected if settings.agent.kind in PROMPTED_KINDS else nullcontext)


def _built_in_agent(settings: RunSettings, suite: Suite[Any]) -> Any:
    kind, model = settings.agent.kind, settings.agent.model or ""
    if kind in SCRIPTED_KINDS:
        scripted: dict[str, Agent] = {
            "rule": RuleAgent(),
            "lexical": LexicalAgent(),
            "random": RandomAgent(suite.tools),
            "mock": MockAgent(),
            "oracle": OracleAgent(suite, settings.rules),
        }
        return scripted[kind]
    if kind == "checkpoint":
        agent = load_checkpoint(model)
        if agent.digest != settings.agent.checkpoint_sha256:
            raise SetupError(f"The checkpoint {model} has changed since the run began. Evaluate a copy of it.")
        return agent
    if kind == "bridge":
        address = bridge_address(settings.connection.address)
        return BridgeAgent(address, settings.prompting, lambda task: suite.describe(task).id, **_patience(settings))
    return ModelAgent(_make_backend(settings, model), settings.prompting, _params(settings), seeded=kind == "local")


def load_checkpoint(path: str) -> Any:
    """The learned agent of a checkpoint, which has the checkpoint's `digest`. Like a suite, it is found by name."""
    return pkgutil.resolve_name("shopfloor.training:checkpoint_agent")(path)


def _params(settings: RunSettings) -> SamplingParams:
    agent = settings.agent
    is_default = agent.temperature is not None and not settings.connection.insists_on_temperature
    temperature = DEFAULT_TEMPERATURE if is_default else agent.temperature
    return SamplingParams(
        temperature, agent.max_tokens, extra=agent.extra_body or {}, reasoning_effort=agent.reasoning_effort
    )


def _make_backend(settings: RunSettings, model: str) -> AsyncBackend:
    if settings.agent.kind == "local":
        return TransformersBackend(model)
    return RemoteBackend(settings.agent.kind, model, None, settings.connection.address, **_patience(settings))


def _patience(settings: RunSettings) -> dict[str, Any]:
    milliseconds = settings.connection.request_timeout_ms
    return {
        "max_retries": settings.connection.retries,
        "timeout": milliseconds / 1000 if milliseconds else DEFAULT_REQUEST_SECONDS,
    }
