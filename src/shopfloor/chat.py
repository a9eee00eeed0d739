"""The shop as a conversation, with the shape and the main names of llenvs."""

from shopfloor.agents.models.backend import Backend, Reply, SamplingParams
from shopfloor.agents.models.remote import OpenAIBackend
from shopfloor.integrations.llenvs.environment import (
    Action,
    State,
    StepResult,
    WebShopAdapter,
    WebShopEnvironment,
    environment_registry,
)
from shopfloor.integrations.llenvs.extractors import (
    AnswerExtractor,
    CodeBlockExtractor,
    CompositeExtractor,
    LastLineExtractor,
    RegexExtractor,
    TagBasedExtractor,
)
from shopfloor.integrations.llenvs.runner import BatchResult, TrajectoryResult, TrajectoryRunner

__all__ = [
    "Action",
    "AnswerExtractor",
    "Backend",
    "BatchResult",
    "CodeBlockExtractor",
    "CompositeExtractor",
    "LastLineExtractor",
    "OpenAIBackend",
    "RegexExtractor",
    "Reply",
    "SamplingParams",
    "State",
    "StepResult",
    "TagBasedExtractor",
    "TrajectoryResult",
    "TrajectoryRunner",
    "WebShopAdapter",
    "WebShopEnvironment",
    "environment_registry",
]
