"""All that decides a run's episodes, as values that can be saved, compared and sent to another process."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from shopfloor.agents.prompts import Prompting, system_prompt
from shopfloor.agents.providers import PROVIDERS
from shopfloor.agents.service import DEFAULT_RETRIES
from shopfloor.core.rules import Rules
from shopfloor.core.spec import ShopSpec

REMOTE_KINDS = (*PROVIDERS, "bridge")
PROMPTED_KINDS = (*REMOTE_KINDS, "local")
_NESTED = ("shop", "agent", "connection")


@dataclass(frozen=True)
class AgentSettings:
    # A scripted agent's name, a provider's, `local`, `bridge`, `custom`, `checkpoint`, `command`, `mcp` or `human`.
    kind: str
    # The model's name, the `module:Class`, the checkpoint's path or the command.
    model: str | None = None
    checkpoint_sha256: str | None = None
    # Agents without a model have a style and a prompt too: exports show their episodes as conversations.
    style: str = "actions"
    system_prompt: str | None = None
    history: int | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    extra_body: dict[str, Any] | None = None
    max_tokens: int | None = None
    # The text of a Jinja template.
    prompt_template: str | None = None
    # Whether replies are read leniently. Early runs had no repairs.
    repair: bool = False

    @property
    def label(self) -> str:
        return f"{self.model} ({self.kind})" if self.model else self.kind


@dataclass(frozen=True)
class Connection:
    """How a service is reached. It is not saved, and a resumed run may change it."""

    address: str | None = field(default=None, repr=False)
    retries: int = DEFAULT_RETRIES
    request_timeout_ms: int | None = None
    # In US dollars.
    max_cost: float = math.inf
    # These two hold where the user named the temperature, or the timeout. Defaults give way to a model.
    insists_on_temperature: bool = False
    times_models: bool = False
    # The words of `--command`, which may hold a key.
    command: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class RunSettings:
    shop: ShopSpec
    agent: AgentSettings
    protocol: str | None = None
    # An observation mode, or `react`.
    view: str = "text"
    # A log has neither limit, and a model has no time limit by default.
    max_turns: int | None = None
    timeout_ms: int | None = None
    connection: Connection = Connection()
    # None for the usual rule of the view.
    thoughts: str | None = None

    @property
    def rules(self) -> Rules:
        if self.max_turns is None:
            return Rules(None, self.view, self.thoughts or "counted")
        if self.view == "react":
            # ReAct's client counts the reset as a step.
            return Rules(self.max_turns - 1, self.view, self.thoughts or "counted")
        return Rules(self.max_turns, self.view, self.thoughts or "free")

    @property
    def prompting(self) -> Prompting:
        agent, suite = self.agent, self.shop.suite_class
        system = agent.system_prompt
        if system is None:
            # A template is the whole prompt.
            system = "" if agent.prompt_template else system_prompt(suite, agent.style, self.view, self.rules.max_steps)
        return Prompting(
            system, agent.style, self.view, agent.history, suite.tools, agent.prompt_template, agent.repair
        )

    def flat(self) -> dict[str, Any]:
        """What decides results, by name."""
        agent = asdict(self.agent)
        if agent["checkpoint_sha256"]:
            agent["model"] = None
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _NESTED}
        return {**self.shop.deciding(), "agent": agent.pop("kind"), **agent, **own}


def describe_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Each setting that differs, in words."""
    # The digest of the pack already tells whether its products differ.
    names = [name for name in before if name != "num_products" or before["pack_digest"] != after["pack_digest"]]
    changed = [(name.replace("_", " "), before[name], after[name]) for name in names if before[name] != after[name]]
    return [
        f"{name} ({old} and {new})" if max(len(str(old)), len(str(new))) <= 64 else name for name, old, new in changed
    ]
