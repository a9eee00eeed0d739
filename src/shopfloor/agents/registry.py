"""The kinds of agent, in one table: how each is made, which settings it takes, and how a run treats it."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from shopfloor.agents.bridge import BridgeAgent, bridge_address
from shopfloor.agents.command import public_command, read_command
from shopfloor.agents.custom import own_agents
from shopfloor.agents.model_agent import ModelAgent
from shopfloor.agents.models.backend import SamplingParams
from shopfloor.agents.models.extra_body import read_extra_body
from shopfloor.agents.models.local import TransformersBackend
from shopfloor.agents.models.remote import PROVIDERS, RemoteBackend
from shopfloor.agents.models.service import DEFAULT_REQUEST_SECONDS, DEFAULT_RETRIES
from shopfloor.agents.prompts import STYLES, Prompting
from shopfloor.agents.scripted import LexicalAgent, MockAgent, OracleAgent, RandomAgent, RuleAgent, TeacherAgent
from shopfloor.core.plugins import absolute_name
from shopfloor.core.rules import Rules
from shopfloor.core.settings import Setting
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError, require_choice

_AGENT = (
    "The agent that plays: rule, lexical, random, oracle, teacher, paper-il, paper-il-rl, the path of a checkpoint, or "
    "your own class as module:Class or file.py:Class. For a language model, use --model instead. Default: rule."
)
_COMMAND = (
    "A program that acts as the agent through MCP. It is started once for each episode. The command may contain the "
    "placeholders {prompt}, {mcp_url} and {mcp_config}."
)
_PROVIDER = (
    "How the model is called: openai (also for any compatible server), openai-responses, anthropic, google, openrouter "
    "or local. Default: anthropic for claude-*, google for gemini-*, otherwise openai."
)
_SAMPLING_SEED = (
    "The seed of the random choices of the agent and its model. Vary it to repeat an experiment. The shop and its "
    "tasks stay the same. Default: no seed is sent to a service."
)
AGENT_SETTINGS = {
    "agent": Setting(_AGENT),
    "command": Setting(_COMMAND),
    "model": Setting(
        "The name of the language model to evaluate. With paper-il or paper-il-rl, it names other weights for the "
        "choice model."
    ),
    "search_model": Setting(
        "The name or folder of another search model for paper-il or paper-il-rl. Use none for no search model."
    ),
    "device": Setting(
        "The device for a local model or the paper's agents: cpu, cuda, cuda:N or mps. Default: a GPU if there is one."
    ),
    "provider": Setting(_PROVIDER),
    "base_url": Setting("The address of the model's server, such as http://localhost:8000/v1."),
    "temperature": Setting("The sampling temperature. Default: the model's own.", kind=float),
    "sampling_seed": Setting(_SAMPLING_SEED, 0, 2**32 - 1, int),
    "max_tokens": Setting(
        "The maximum number of tokens in one reply, including its reasoning. Default: 32000 for Anthropic, 8192 for a "
        "local model, otherwise the service's own limit.",
        1,
        10**7,
        int,
    ),
    "reasoning_effort": Setting(
        "How much the model reasons: none, minimal, low, medium, high, xhigh or max. Default: the model's own."
    ),
    "extra_body": Setting(
        "A JSON object with extra fields for each request. For a local model, the fields are arguments of "
        "Transformers' generate, or chat_template_kwargs."
    ),
    "retries": Setting("How many times a failed request is retried. Default: 5.", 0, 1000, int),
    "request_timeout": Setting(
        "The time limit of one request, in milliseconds. A request that exceeds it is retried only once. Default: "
        "600000.",
        1,
        10**9,
        int,
    ),
}
# The provider of a model whose name starts so.
_MAKERS = {"claude-": "anthropic", "gemini-": "google"}
_PAPER_AGENTS = ("paper-il", "paper-il-rl")


@dataclass(frozen=True)
class AgentConfig:
    """Which agent plays, and how its model is sampled and reached."""

    # A key of `AGENT_KINDS`; in a log, who played, such as `human`.
    kind: str
    # The model's name, the `module:Class`, the checkpoint's path, or the command without its secrets.
    model: str | None = None
    checkpoint_sha256: str | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    # As it is sent. It is saved without its secrets.
    extra_body: dict[str, Any] | None = field(default=None, repr=False)
    max_tokens: int | None = None
    sampling_seed: int | None = None
    # The search model of the paper's agents, which a run knows by `checkpoint_sha256`.
    search_model: str | None = None

    # The fields below decide no result, and some may hold a key. They are never saved.
    address: str | None = field(default=None, repr=False)
    retries: int = DEFAULT_RETRIES
    request_seconds: float = DEFAULT_REQUEST_SECONDS
    command: tuple[str, ...] = field(default=(), repr=False)
    device: str | None = None
    # What a result must say of the agent.
    notices: tuple[str, ...] = ()

    @classmethod
    def from_settings(cls, given: Mapping[str, Any]) -> AgentConfig:
        """The agent that a user's checked settings name."""
        if "command" in given:
            words = read_command(given["command"])
            return cls("command", public_command(words), command=words)
        config = cls(*_kind_and_model(given), retries=given.get("retries", DEFAULT_RETRIES))
        config = replace(config, sampling_seed=given.get("sampling_seed"))
        if "request_timeout" in given:
            config = replace(config, request_seconds=given["request_timeout"] / 1000)
        return config.traits.configure(config, given)

    def for_suite(self, suite: Suite[Any]) -> AgentConfig:
        """This config, completed for the suite that it is to play."""
        return self.traits.prepare(self, suite)

    @property
    def traits(self) -> AgentTraits:
        """The row of its kind."""
        return AGENT_KINDS.get(self.kind, _LOGGED)

    @property
    def label(self) -> str:
        """Its name in results."""
        return f"{self.model} ({self.kind})" if self.model else self.kind


class AgentContext(NamedTuple):
    """What an agent is made from."""

    config: AgentConfig
    suite: Suite[Any]
    rules: Rules
    prompting: Prompting
    # The user's own class or object, if it was handed over.
    given: object = None


class AgentSupply(NamedTuple):
    """Where a run's episodes get their agents."""

    # Gives an episode its agent.
    new: Callable[[], Any]
    # Held while episodes are played.
    connected: Callable[[], AbstractAsyncContextManager[None]] = nullcontext


class AgentTraits(NamedTuple):
    """A row of the table. All that depends on the kind of agent is asked of this."""

    # None for a kind that plays outside the agent loop.
    make: Callable[[AgentContext], AgentSupply] | None = None
    # The settings of the agent, the prompts and the cost that have an effect on it. Any other is refused.
    settings: tuple[str, ...] = ()
    # As in elizaOS, a script may pass these whatever the agent. A notice says that they have no effect.
    tolerated: tuple[str, ...] = ()
    # Fills in its config from those settings.
    configure: Callable[[AgentConfig, Mapping[str, Any]], AgentConfig] = lambda config, given: config
    # Fills in what depends on the suite, or takes long.
    prepare: Callable[[AgentConfig, Suite[Any]], AgentConfig] = lambda config, suite: config
    # It plays only the suites that list it among their baselines. Its turns cost nothing, so they need no journal.
    is_baseline: bool = False
    # It answers at once, so it needs no thread and no clock.
    is_scripted: bool = False
    # A model answers its prompts. Its speed is that model's, so it has no time limit by default.
    is_prompted: bool = False
    # It is a program of its own, which is started for each episode.
    is_program: bool = False
    # It is the user's code, whose state a resumed run rebuilds by showing it its turns.
    is_users_code: bool = False
    has_checkpoint: bool = False
    sees_hidden_goal: bool = False


def agent_name(agent: object) -> str:
    """How a run records a class or an object. An object cannot be made again from its name."""
    if isinstance(agent, type):
        return f"{agent.__module__}:{agent.__qualname__}"
    return f"{agent_name(type(agent))} object"


def _kind_and_model(given: Mapping[str, Any]) -> tuple[str, str | None]:
    name = given.get("agent")
    model = given.get("model")
    if name is None:
        if model:
            return _provider_of(model, given), model
        if given.keys() & {"model", "provider", "base_url"}:
            raise UsageError("This needs a model. Add --model NAME.")
        return "rule", None
    if name in _PAPER_AGENTS:
        return name, model
    if name == "bridge":
        # The bridge's server chooses its model, so the name is only a label.
        return name, model
    scripted = [kind for kind, row in AGENT_KINDS.items() if row.is_scripted]
    if name in scripted:
        return name, None
    if name and Path(name).exists():
        return "checkpoint", str(Path(name).absolute())
    if ":" in name:
        return "custom", absolute_name(name)
    other = f"--model NAME with --style {name}" if name in STYLES else "--model NAME"
    raise UsageError(
        f"Unknown agent {name!r}. Use one of {', '.join([*scripted, *_PAPER_AGENTS])}, a module:Class, the path of a "
        f"checkpoint, or {other}."
    )


def _provider_of(model: str, given: Mapping[str, Any]) -> str:
    if "provider" in given:
        return require_choice("provider", given["provider"], [*PROVIDERS, "local"])
    maker = next((name for start, name in _MAKERS.items() if model.startswith(start)), "openai")
    may_be_a_gateway = given.get("base_url") or (maker == "google" and os.environ.get("OPENAI_BASE_URL"))
    if maker != "openai" and may_be_a_gateway:
        raise UsageError(
            f"At another address, {model} may speak either API, and each is sent its own key. Add --provider {maker} "
            f"(with {PROVIDERS[maker].key_variables[0]}) or --provider openai (with OPENAI_API_KEY)."
        )
    return maker


def _configure_sampling(config: AgentConfig, given: Mapping[str, Any]) -> AgentConfig:
    params = SamplingParams(
        given.get("temperature"), given.get("max_tokens"), reasoning_effort=given.get("reasoning_effort")
    )
    return replace(
        config,
        temperature=params.temperature,
        max_tokens=params.max_tokens,
        reasoning_effort=params.reasoning_effort,
        extra_body=read_extra_body(given["extra_body"]) if "extra_body" in given else None,
    )


def _configure_service(config: AgentConfig, given: Mapping[str, Any]) -> AgentConfig:
    return replace(_configure_sampling(config, given), address=PROVIDERS[config.kind].address(given.get("base_url")))


def _configure_local(config: AgentConfig, given: Mapping[str, Any]) -> AgentConfig:
    return replace(_configure_sampling(config, given), device=given.get("device"))


def _configure_bridge(config: AgentConfig, given: Mapping[str, Any]) -> AgentConfig:
    return replace(config, address=bridge_address(given.get("base_url")))


def _configure_learned(config: AgentConfig, given: Mapping[str, Any]) -> AgentConfig:
    temperature = SamplingParams(given.get("temperature")).temperature
    return replace(config, temperature=temperature, search_model=given.get("search_model"), device=given.get("device"))


def _learned_agents() -> Any:
    # Found by name, since training is built on this package.
    return pkgutil.resolve_name("shopfloor.training.agents")


def _make_learned(context: AgentContext) -> AgentSupply:
    agent = _learned_agents().make_agent(context)
    return AgentSupply(lambda: agent)


def _make_custom(context: AgentContext) -> AgentSupply:
    return AgentSupply(own_agents(context.config.model or "", context.given))


def _make_bridge(context: AgentContext) -> AgentSupply:
    config = context.config
    agent = BridgeAgent(
        bridge_address(config.address),
        context.prompting,
        max_retries=config.retries,
        timeout=config.request_seconds,
    )
    return AgentSupply(lambda: agent, agent.connected)


def _make_remote_model(context: AgentContext) -> AgentSupply:
    config = context.config
    backend = RemoteBackend(
        config.kind,
        config.model or "",
        None,
        config.address,
        max_retries=config.retries,
        timeout=config.request_seconds,
    )
    agent = ModelAgent(backend, context.prompting, _sampling_params(context), seeded=config.sampling_seed is not None)
    return AgentSupply(lambda: agent, agent.connected)


def _make_local_model(context: AgentContext) -> AgentSupply:
    backend = TransformersBackend(context.config.model or "", device=context.config.device)
    agent = ModelAgent(backend, context.prompting, _sampling_params(context), seeded=True)
    return AgentSupply(lambda: agent, agent.connected)


def _sampling_params(context: AgentContext) -> SamplingParams:
    config = context.config
    prompting = context.prompting
    return SamplingParams(
        config.temperature,
        config.max_tokens,
        extra=config.extra_body or {},
        reasoning_effort=config.reasoning_effort,
        # Only then does each request begin with the one before it.
        cache=prompting.history is None and prompting.template is None,
    )


# These shape the chats that a run is exported as, so they have an effect whoever plays.
_EXPORTS = ("style", "system_prompt", "prompt_template", "history")
_SAMPLING = ("temperature", "sampling_seed", "max_tokens", "reasoning_effort", "extra_body")
_MODEL = (*_EXPORTS, *_SAMPLING, "no_repair", "model", "provider")
_SERVICE = ("base_url", "retries", "request_timeout")


def _scripted(make: Callable[[AgentContext], Any], *settings: str, **more: Any) -> AgentTraits:
    def supply(context: AgentContext) -> AgentSupply:
        agent = make(context)
        return AgentSupply(lambda: agent)

    return AgentTraits(supply, ("agent", *_EXPORTS, *settings), is_baseline=True, is_scripted=True, **more)


def _learned(*settings: str, **more: Any) -> AgentTraits:
    return AgentTraits(
        _make_learned,
        ("agent", *_EXPORTS, "temperature", "sampling_seed", "device", *settings),
        configure=_configure_learned,
        prepare=lambda config, suite: _learned_agents().prepare(config, suite.pack),
        is_baseline=True,
        **more,
    )


AGENT_KINDS = {
    "rule": _scripted(lambda context: RuleAgent()),
    "lexical": _scripted(lambda context: LexicalAgent()),
    "random": _scripted(lambda context: RandomAgent(context.suite.tools), "sampling_seed"),
    "mock": _scripted(lambda context: MockAgent(), tolerated=("model", "provider", "temperature")),
    "oracle": _scripted(lambda context: OracleAgent(context.suite, context.rules), sees_hidden_goal=True),
    "teacher": _scripted(lambda context: TeacherAgent(context.suite, context.rules), sees_hidden_goal=True),
    "checkpoint": _learned(has_checkpoint=True),
    **dict.fromkeys(_PAPER_AGENTS, _learned("model", "search_model")),
    "custom": AgentTraits(_make_custom, ("agent", *_EXPORTS, "sampling_seed", "max_cost"), is_users_code=True),
    "command": AgentTraits(None, ("command", "system_prompt"), is_program=True),
    "bridge": AgentTraits(
        _make_bridge,
        ("agent", "model", "style", "system_prompt", "history", "no_repair", "max_cost", *_SERVICE),
        tolerated=("provider", "temperature"),
        configure=_configure_bridge,
        is_prompted=True,
    ),
    "local": AgentTraits(_make_local_model, (*_MODEL, "device"), configure=_configure_local, is_prompted=True),
    **dict.fromkeys(
        PROVIDERS,
        AgentTraits(
            _make_remote_model, (*_MODEL, *_SERVICE, "max_cost"), configure=_configure_service, is_prompted=True
        ),
    ),
}
# Whoever played a log: people, visitors of a server, or an MCP client.
_LOGGED = AgentTraits()
