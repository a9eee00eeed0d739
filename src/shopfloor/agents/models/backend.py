"""What every model client takes and gives."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from shopfloor.agents.errors import SetupError
from shopfloor.errors import UsageError, require_choice

# Both in OpenAI's chat format, whatever the backend. An assistant message may hold its `Reply` under "reply".
Message = Mapping[str, Any]
Tool = Mapping[str, Any]

REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# Some templates write an empty element when reasoning is off.
_REASONING_IN_TEXT = re.compile(r"\s*<think>\s*(?!</think>)\S")


@dataclass(frozen=True)
class SamplingParams:
    """How a model's reply is sampled. A value of None is not sent, so the service's own default holds."""

    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop_sequences: Sequence[str] = ()
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    #: Further fields of the request, sent as they are. Each replaces any field of the same name.
    extra: Mapping[str, Any] = field(default_factory=dict)
    reasoning_effort: str | None = None
    #: Asks Anthropic to cache the messages. That pays only if the next request begins with them.
    cache: bool = False

    def __post_init__(self) -> None:
        if self.temperature is not None and not 0 <= self.temperature < math.inf:
            raise UsageError(f"The temperature must be 0 or more, not {self.temperature!r}.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise UsageError(f"max_tokens must be 1 or more, not {self.max_tokens!r}.")
        if self.reasoning_effort is not None:
            require_choice("reasoning effort", self.reasoning_effort, REASONING_EFFORTS)
        stops = self.stop_sequences
        object.__setattr__(self, "stop_sequences", (stops,) if isinstance(stops, str) else tuple(stops))

    @property
    def has_seed(self) -> bool:
        """Whether it decides the seed, in `seed` or among the further fields."""
        return self.seed is not None or "seed" in self.extra or "seed" in self.extra.get("generationConfig", ())


class ToolCall(NamedTuple):
    """A call of a tool, as a model made it."""

    id: str
    name: str
    #: As the model wrote them, so perhaps not JSON.
    arguments: str

    @classmethod
    def from_json(cls, call: Any, number: int) -> ToolCall:
        """Read a call in OpenAI's format or flat, however malformed. `number` stands in for a missing id."""
        call = call if isinstance(call, dict) else {}
        function = call["function"] if isinstance(call.get("function"), dict) else call
        arguments = function.get("arguments", function.get("input", function.get("parameters", "")))
        return cls(
            str(call.get("id") or f"call_{number}"),
            str(function.get("name") or ""),
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )

    @classmethod
    def all_of(cls, message: Message) -> tuple[ToolCall, ...]:
        """The calls of a message in OpenAI's format."""
        return tuple(cls.from_json(call, number) for number, call in enumerate(message.get("tool_calls") or ()))

    def to_json(self, arguments: str | dict[str, Any]) -> dict[str, Any]:
        """The call in OpenAI's format, with its arguments as text, or as the object that a chat template takes."""
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}}

    def parsed_arguments(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object."""
        try:
            parsed = json.loads(self.arguments or "{}")
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request, with its tokens and cost."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    #: `stop`, `length` (cut off), `tool_calls` or `refusal`.
    finish_reason: str = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0
    #: The service's whole answer, as plain JSON values.
    raw: Any = None
    #: What the service gave apart from the text.
    reasoning: str = ""
    #: These are counted in `completion_tokens` and in `prompt_tokens` too.
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    #: In US dollars, or None where no price is known.
    cost: float | None = None
    #: The message as its backend sends it back, where it has more than the text and the calls, such as signatures.
    message: Any = None
    #: The further requests that checked whether the server read the whole conversation. Their usage is counted apart.
    probes: tuple[Reply, ...] = ()


class Backend(Protocol):
    """A client of a language model. It is safe to call from several threads."""

    def complete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """The model's reply to messages and tools in OpenAI's format.

        Raises `ServiceError`, `SetupError` or `AgentError`.
        """


class AsyncBackend(Backend, Protocol):
    """A backend that a run can await."""

    async def acomplete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """`complete`, for an `async def`."""

    def connected(self) -> AbstractAsyncContextManager[None]:
        """A block that lasts for a run. It opens and closes the connections of the running event loop."""

    def require_seed_honoured(self, params: SamplingParams, tools: Sequence[Tool]) -> None:
        """Raise a `SetupError` if such a request would go without the seed that `--sampling-seed` gives it."""


def still_reasons(model: str) -> SetupError:
    """The error for a model whose reasoning `--reasoning-effort none` does not turn off."""
    return SetupError(
        f"{model} still reasons with --reasoning-effort none. Give another effort, or leave the flag out."
    )


def require_effort_honoured(model: str, params: SamplingParams, reply: Reply) -> None:
    """Refuse a reply that has reasoning, if none was asked for."""
    has_reasoning = reply.reasoning.strip() or reply.reasoning_tokens or _REASONING_IN_TEXT.match(reply.text)
    if params.reasoning_effort == "none" and has_reasoning:
        raise still_reasons(model)


def without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields whose value is not None."""
    return {name: value for name, value in fields.items() if value is not None}


def token_count(usage: Any, *names: str) -> int:
    """The sum of these counts in a reply's `usage`, which a service may leave out or fill with nulls."""
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return sum(count for count in counts if isinstance(count, int))


def stated_cost(usage: Any) -> float | None:
    """The price in US dollars that a service states in a reply's `usage`, or None if it states none."""
    try:
        cost = float(usage["cost"])
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    return cost if 0 <= cost < math.inf else None
