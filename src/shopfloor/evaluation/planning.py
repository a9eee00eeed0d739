"""From a user's options to a run's settings and its list of episodes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shopfloor.agents.command_line import public_command, read_command
from shopfloor.agents.prompts import STYLES
from shopfloor.agents.service import public_address
from shopfloor.agents.templates import read_template
from shopfloor.core.rules import THOUGHTS
from shopfloor.core.settings import flag_of
from shopfloor.core.spec import ShopSpec
from shopfloor.core.suite import Suite
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.official import TAGGER_NAME
from shopfloor.data.verifying import official_profile
from shopfloor.errors import UsageError, require_choice
from shopfloor.evaluation.agents import SCRIPTED_KINDS, load_checkpoint
from shopfloor.evaluation.folder import Header, Plan, spans_of
from shopfloor.evaluation.model_options import MODEL_KINDS, connection_of, provider_of, with_sampling
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.settings import PROMPTED_KINDS, REMOTE_KINDS, AgentSettings, RunSettings
from shopfloor.evaluation.task_lists import holds_own_tasks, read_task_list
from shopfloor.suites.classic.protocols import EvaluationProtocol, find_protocol

_DEFAULT_TURNS = 20
# elizaOS allows 120 s for its 20 turns. A protocol with more turns gets as much for each.
_TIMEOUT_MS_PER_TURN = 6000
_COMMAND_TIMEOUT_MS = 600_000
_MODEL_OPTIONS = (
    "agent", "model", "provider", "base_url", "style", "prompt_template", "no_repair", "history", "temperature",
    "max_tokens", "reasoning_effort", "extra_body", "max_cost", "retries", "request_timeout",
)  # fmt: skip
_VIEWS_LEFT_OUT = ("url",)


def plan_run(options: RunOptions, resumed: AgentSettings | None = None) -> Header:
    """`resumed` is the agent of the run that goes on, if there is one."""
    options = _sort_task_files(options)
    command = () if options.command is None else read_command(options.command)
    if command:
        options = _for_command(options, command)
    protocol = None if options.protocol is None else find_protocol(options.protocol)
    spec = ShopSpec.from_settings(**options.shop)
    if protocol:
        spec = protocol.preset(spec)
        _require_protocol_pack(protocol, spec, options)
    suite = spec.open()
    usual_turns = protocol.step_limit if protocol else suite.max_steps or _DEFAULT_TURNS
    views = [mode for mode in suite.observation_modes if mode not in _VIEWS_LEFT_OUT]
    agent = _with_prompt_settings(_agent_settings(options, suite), options, resumed)
    connection = replace(connection_of(agent.kind, options), command=command)
    # A model's speed is its service's, and says nothing of how it shops.
    usual_timeout = None if agent.kind in PROMPTED_KINDS else _TIMEOUT_MS_PER_TURN * max(usual_turns, _DEFAULT_TURNS)
    settings = RunSettings(
        shop=suite.spec,
        agent=agent,
        protocol=options.protocol,
        view=require_choice("observation mode", _view(options), views),
        max_turns=options.max_turns or usual_turns,
        timeout_ms=options.timeout or usual_timeout,
        connection=connection,
        thoughts=options.thoughts and require_choice("rule for thoughts", options.thoughts, THOUGHTS),
    )
    # The prompt is saved as it was sent, so that a later release exports the same conversations.
    settings = replace(settings, agent=replace(agent, system_prompt=settings.prompting.system))
    split, indices, notices = _choose_tasks(options, protocol, suite)
    plan = Plan(spans_of(indices[: options.max_tasks]), options.trials or 1, split, notices=notices)
    if protocol:
        overrides = _overrides(protocol, settings, plan, len(indices))
        plan = replace(plan, overrides=overrides, differences=list(protocol.differences))
    services = [public_address(connection.address)] if connection.address else []
    return Header.of(settings, suite, plan=plan, options=_kept_options(options, suite.spec), services=services)


def _for_command(options: RunOptions, command: tuple[str, ...]) -> RunOptions:
    """The options of a run whose agent is a program, with the command as it may be saved."""
    for name in _MODEL_OPTIONS:
        if getattr(options, name) is not None:
            raise UsageError(f"With --command, the program is the whole agent. Leave out {flag_of(name)}.")
    return replace(options, command=public_command(command), timeout=options.timeout or _COMMAND_TIMEOUT_MS)


def _sort_task_files(options: RunOptions) -> RunOptions:
    """Given alone, either of `--tasks` and `--task-file` takes a list of tasks or a file of the user's own."""
    named = [path for path in (options.tasks, options.shop.get("task_file")) if path is not None]
    if len(named) != 1:
        return options
    shop = {name: value for name, value in options.shop.items() if name != "task_file"}
    takes_own_tasks = "task_file" in ShopSpec.from_settings(**shop).suite_class.settings
    if takes_own_tasks and holds_own_tasks(Path(named[0]).expanduser(), expected=options.tasks is None):
        return replace(options, tasks=None, shop=shop | {"task_file": named[0]})
    return replace(options, tasks=named[0], shop=shop)


def _kept_options(options: RunOptions, spec: ShopSpec) -> dict[str, Any]:
    """The options as a resumed run needs them: valid in any folder, and with no password."""
    kept = replace(options, prompt_template=None).keywords()
    for name in kept.keys() & {"tasks", "task_file"}:
        kept[name] = str(Path(kept[name]).expanduser().absolute())
    # JSON has no infinity.
    if options.max_cost == math.inf:
        del kept["max_cost"]
    if options.base_url:
        kept["base_url"] = public_address(options.base_url)
    return kept | ({"profile": spec.profile} if spec.profile else {})


def _view(options: RunOptions) -> str:
    return options.observation_mode or (find_protocol(options.protocol).view if options.protocol else "text")


def _require_protocol_pack(protocol: EvaluationProtocol, spec: ShopSpec, options: RunOptions) -> None:
    pack, wanted = spec.open_pack(), protocol.profiles[0]
    if official_profile(pack) not in protocol.profiles and not options.allow_other_pack:
        raise UsageError(
            f"The {protocol.name} protocol is defined on WebShop's {' or '.join(protocol.profiles)} catalogue, "
            f"which the pack {pack.name} is not. Run `shopfloor data fetch {wanted}` and use --profile {wanted}, "
            "or add --allow-other-pack to get a result that says it is not comparable."
        )


def _choose_tasks(
    options: RunOptions, protocol: EvaluationProtocol | None, suite: Any
) -> tuple[str | None, Sequence[int], list[str]]:
    """The split's name, the tasks, and what a reader must know about their list."""
    if options.tasks is None:
        split = options.split or ("all" if suite.spec.task_file else "test")
        return split, protocol.indices(suite.tasks, split) if protocol else suite.split(split), []
    if options.split:
        raise UsageError("--tasks lists indices among all tasks, so it takes no --split. Leave one of them out.")
    listed = read_task_list(Path(options.tasks).expanduser(), len(suite.tasks), lambda task: suite.describe(task).id)
    return None, listed.indices, listed.notices


def _overrides(protocol: EvaluationProtocol, settings: RunSettings, plan: Plan, available: int) -> list[str]:
    shop, pack = settings.shop, settings.shop.open_pack()
    choices = {
        "pack": (pack.name, " or ".join(f"the official {name}" for name in protocol.profiles)),
        "tagger": (pack.info.tagger["name"], TAGGER_NAME),
        "kind of goals": (shop.goals, protocol.goals),
        "reward": (shop.reward, "classic"),
        "seed": (shop.seed, DEFAULT_SEED),
        "step limit": (settings.max_turns, protocol.step_limit),
        "view": (settings.view, protocol.view),
        "Attributes button": ("on" if shop.show_attrs else "off", "off"),
        "rule for thoughts": (settings.rules.thoughts, replace(settings, thoughts=None).rules.thoughts),
        "split": (plan.split or "a list from a file", "a list from a file" if protocol.listed_tasks else "test"),
        "number of tasks": (plan.task_count, protocol.listed_tasks or available),
    }
    if official_profile(pack) in protocol.profiles:
        del choices["pack"]
    return [f"the {name} is {used}, not {usual}" for name, (used, usual) in choices.items() if used != usual]


def _agent_settings(options: RunOptions, suite: Suite[Any]) -> AgentSettings:
    if options.command:
        return AgentSettings("command", options.command, None, "tools", options.system_prompt)
    kind, model = _agent_kind(options)
    if kind in (*SCRIPTED_KINDS, "checkpoint") and kind not in suite.baselines:
        others = ", ".join(f"--agent {name}" for name in suite.baselines if name in SCRIPTED_KINDS)
        raise UsageError(f"A {kind} agent cannot play the {suite.name} suite. Use {others}, or --model.")
    if options.base_url and kind not in REMOTE_KINDS:
        raise UsageError("--base-url is for a remote model or the bridge. Add --model NAME, or leave it out.")
    named_style = options.agent if options.agent in STYLES else options.style
    usual_style = "react" if _view(options) == "react" else suite.tools.default_style
    style = require_choice("style", named_style or usual_style, STYLES)
    settings = AgentSettings(kind, model, None, style, options.system_prompt, options.history)
    if kind == "checkpoint":
        return replace(settings, checkpoint_sha256=load_checkpoint(model or "").digest)
    return with_sampling(settings, options) if kind in MODEL_KINDS else settings


def _with_prompt_settings(agent: AgentSettings, options: RunOptions, resumed: AgentSettings | None) -> AgentSettings:
    """A resumed run keeps its template, whose file may be gone, and its way of reading replies."""
    template = resumed.prompt_template if resumed else None
    if options.prompt_template is not None:
        if agent.kind == "bridge":
            raise UsageError("The bridge's server writes its own prompts. Leave out --prompt-template.")
        template = read_template(options.prompt_template)
    repair = not options.no_repair and (resumed is None or resumed.repair)
    return replace(agent, prompt_template=template, repair=repair)


def _agent_kind(options: RunOptions) -> tuple[str, str | None]:
    name, model = options.agent, options.model
    # elizaOS's scripts pass --model beside --bridge and --mock, where it is only a label.
    if name in ("bridge", "mock"):
        return name, model if name == "bridge" else None
    if name is None or name in STYLES:
        if model:
            return provider_of(model, options), model
        if name or options.provider or options.base_url or model is not None:
            raise UsageError("This needs a model. Add --model NAME.")
        return "rule", None
    if model:
        raise UsageError(f"--agent {name} takes no model. Leave out --agent or --model.")
    if name in SCRIPTED_KINDS:
        return name, None
    if name and Path(name).exists():
        return "checkpoint", str(Path(name).absolute())
    if ":" in name:
        return "custom", name
    raise UsageError(
        f"Unknown agent {name!r}. Use one of {', '.join(SCRIPTED_KINDS)}, a module:Class, the path of a checkpoint, "
        "or --model NAME."
    )
