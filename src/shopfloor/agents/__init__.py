"""Agents, and the clients of the models behind them. No client library is imported until a backend is made."""

from shopfloor.agents.agent import Agent, Decision, Observation, Turn
from shopfloor.agents.custom import EpisodeOutcome
from shopfloor.agents.errors import AgentError, ServiceError, SetupError
from shopfloor.agents.models.backend import Backend, Reply, SamplingParams, ToolCall
from shopfloor.agents.models.calls import ModelCall, record_call
from shopfloor.agents.models.local import TransformersBackend
from shopfloor.agents.models.remote import AnthropicBackend, OpenAIBackend

__all__ = [
    "Agent",
    "AgentError",
    "AnthropicBackend",
    "Backend",
    "Decision",
    "EpisodeOutcome",
    "ModelCall",
    "Observation",
    "OpenAIBackend",
    "Reply",
    "SamplingParams",
    "ServiceError",
    "SetupError",
    "ToolCall",
    "TransformersBackend",
    "Turn",
    "record_call",
]
