"""What a user asks of a run: the keywords of `evaluate`, which are also the flags of `shopfloor run`."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from shopfloor.core.settings import Setting, check_settings, settings_of
from shopfloor.core.spec import SHOP_SETTINGS, as_flags

_PROTOCOLS = "paper, react, agentbench, agentgym, eliza, verl-agent or holdout. Sets pack, goals, tasks and step limit."
_THOUGHTS = "What think[...] does: free (the default; up to --max-turns do not count as turns), counted or invalid."
_COMMAND = "A program that speaks MCP, started for each episode. It may hold {prompt}, {mcp_url} and {mcp_config}."
_PROVIDERS = (
    "openai (any compatible server), openai-responses, anthropic (the default for claude-*), google (for gemini-*), "
    "openrouter or local."
)
_TIMEOUT = "Milliseconds for each trial. Default: none for a model or the bridge; else 120000, or 6000 a turn."
_EFFORTS = "none, minimal, low, medium, high, xhigh or max. Default: the model's own."
_MAX_TOKENS = "The longest reply, with its reasoning. Default: the service's own."
_MAX_COST = "Stop, resumably, when the run has cost this many US dollars."


@dataclass(frozen=True)
class RunOptions:
    """None leaves the choice to the protocol, the suite, or the run that is resumed."""

    agent: Annotated[str | None, Setting("rule (the default), lexical, random, oracle, module:Class or a path.")] = None
    command: Annotated[str | None, Setting(_COMMAND)] = None
    model: Annotated[str | None, Setting("A language model's name.")] = None
    provider: Annotated[str | None, Setting(_PROVIDERS)] = None
    base_url: Annotated[str | None, Setting("The service's address, such as http://localhost:8000/v1.")] = None
    style: Annotated[str | None, Setting("How the model answers: actions, react or tools. Default: the suite's.")] = (
        None
    )
    system_prompt: Annotated[str | None, Setting("Replaces the built-in system prompt.")] = None
    prompt_template: Annotated[str | None, Setting("A Jinja file that writes each turn's whole prompt.")] = None
    no_repair: Annotated[bool | None, Setting("Take only actions that a reply writes exactly.")] = None
    history: Annotated[int | None, Setting("How many earlier turns the model sees. Default: all.", 0, 10**4)] = None
    temperature: Annotated[float | None, Setting("Default: 0, unless the service refuses it.")] = None
    max_tokens: Annotated[int | None, Setting(_MAX_TOKENS, 1, 10**7)] = None
    reasoning_effort: Annotated[str | None, Setting(_EFFORTS)] = None
    extra_body: Annotated[str | None, Setting("A JSON object with further fields for each request.")] = None
    max_cost: Annotated[float | None, Setting(_MAX_COST, 0, math.inf)] = None
    retries: Annotated[int | None, Setting("Retries of a failed request. Default: 5.", 0, 1000)] = None
    request_timeout: Annotated[int | None, Setting("In milliseconds. Default: 600000.", 1, 10**9)] = None

    protocol: Annotated[str | None, Setting(_PROTOCOLS)] = None
    allow_other_pack: Annotated[bool | None, Setting("Run a protocol on a pack that it is not defined on.")] = None
    split: Annotated[str | None, Setting("test (the default), eval, train or all.")] = None
    tasks: Annotated[str | None, Setting("A file that lists the tasks to play.")] = None
    max_tasks: Annotated[int | None, Setting("Play only the first tasks.", 1, 10**9)] = None
    trials: Annotated[int | None, Setting("Episodes for each task. Default: 1.", 1, 10**4)] = None
    max_turns: Annotated[int | None, Setting("Default: the protocol's, the suite's, or else 20.", 1, 10**4)] = None
    timeout: Annotated[int | None, Setting(_TIMEOUT, 1, 10**9)] = None
    observation_mode: Annotated[str | None, Setting("text (the default), text_rich, html or react.")] = None
    thoughts: Annotated[str | None, Setting(_THOUGHTS)] = None

    # The settings of `ShopSpec` that were given.
    shop: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> RunOptions:
        if isinstance(keywords.get("extra_body"), Mapping):
            keywords["extra_body"] = json.dumps(dict(keywords["extra_body"]))
        checked = check_settings(as_flags(keywords), RUN_SETTINGS)
        shop = {name: checked.pop(name) for name in SHOP_SETTINGS if name in checked}
        return cls(**checked, shop=shop)

    def keywords(self) -> dict[str, Any]:
        """The options that were given."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return given.pop("shop") | given  # type: ignore[no-any-return]


RUN_SETTINGS = settings_of(RunOptions) | SHOP_SETTINGS
