"""Agents, and the clients of the models behind them. No client library is imported until a backend is made."""

from shopfloor.agents.agent import Agent, Decision, Observation, Turn
from shopfloor.agents.backend import Backend, Reply, SamplingParams, ToolCall
from shopfloor.agents.failures import AgentError, ServiceError, SetupError
from shopfloor.agents.local_backend import TransformersBackend
from shopfloor.agents.remote_backend import AnthropicBackend, OpenAIBackend

__all__ = [
    "Agent",
    "AgentError",
    "AnthropicBackend",
    "Backend",
    "Decision",
    "Observation",
    "OpenAIBackend",
    "Reply",
    "SamplingParams",
    "ServiceError",
    "SetupError",
    "ToolCall",
    "TransformersBackend",
    "Turn",
]
