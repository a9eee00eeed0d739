"""`RunConfig`: from the keywords of `evaluate`, which are the flags of `shopfloor run`, to all that decides a run."""

from __future__ import annotations

import json
import math
import operator
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from shopfloor.agents.command import scripts_of
from shopfloor.agents.models.service import public_address
from shopfloor.agents.registry import AGENT_KINDS, AGENT_SETTINGS, AgentConfig
from shopfloor.core.plugins import plugin_digests, short_name, source_digests
from shopfloor.core.settings import Setting, check_settings, flag_of, refuse_unknown
from shopfloor.core.suite import SUITES, Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.episode_config import (
    EPISODE_SETTINGS,
    PROMPT_SETTINGS,
    RUN,
    TASK_SETTINGS,
    EpisodeConfig,
    rules_of_turns,
)
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import AGENT_ERROR, CRASHED
from shopfloor.evaluation.trials import Retries
from shopfloor.storage.redaction import HIDDEN, note_keys_in, redacted, without_known_secrets

_TIMEOUT = (
    "The time limit of one episode, in milliseconds. An episode that exceeds it scores 0. By default, a model and the "
    "bridge have no limit, and --command has 600000. Other agents have 120000, or 6000 per turn if the protocol or the "
    "suite allows more than 20 turns."
)
LIMIT_SETTINGS = {
    "trials": Setting("How many times each task is played. Default: 1.", 1, 10**4, int),
    "until_success": Setting(
        "Stop playing a task after its first success. --trials sets the maximum number of trials.", kind=bool
    ),
    "timeout": Setting(_TIMEOUT, 1, 10**9, int),
    "max_cost": Setting(
        "Stop when the run has cost this many US dollars. Requests that were already sent still finish, and you can "
        "resume the run. The model's price must be known.",
        0,
        math.inf,
        float,
    ),
    "score_errors": Setting(
        "Score an episode as 0 if the agent crashes. By default, the episode stays unscored until you use --resume.",
        kind=bool,
    ),
}
RUN_SETTINGS = {
    "name": Setting(
        "The label of the run in its results. `shopfloor compare` treats runs with the same name as seeds of one "
        "experiment."
    ),
    **AGENT_SETTINGS,
    **LIMIT_SETTINGS,
    **{name: EPISODE_SETTINGS[name] for name in RUN.settings},
}

# Whether these have an effect depends on the kind of agent.
DEPENDS_ON_AGENT = (*AGENT_SETTINGS, *PROMPT_SETTINGS, "max_cost")
# elizaOS allows 120 s for its 20 turns. A protocol with more turns gets as much for each.
_LEAST_TIMEOUT_MS = 120_000
_TIMEOUT_MS_PER_TURN = 6000
_PROGRAM_TIMEOUT_MS = 600_000
_LONGEST_VALUE_SHOWN = 64
_FEEDBACK_NOTICE = (
    "The agent had feedback: after each episode it was told its reward and the kinds of requirement that it missed. "
    "Its results depend on the order of the tasks, and are not comparable with those of an agent that had none. The "
    "intervals take each task to be independent of the others, so they do not show how much another run would learn. "
    "For that, compare several runs."
)


@dataclass(frozen=True)
class RunConfig:
    """The episodes of a run, the agent that plays them, and the limits. It is saved in `run.json`."""

    episodes: EpisodeConfig
    agent: AgentConfig
    # Episodes for each task. None in a log, which holds whatever was played.
    trials: int | None = None
    # Whether a task is played again only while it fails. `trials` is then the most, and a task's last trial counts.
    until_success: bool = False
    # Whether the agent is told how each episode ended, so that its episodes depend on the earlier ones.
    learns: bool = False
    timeout_ms: int | None = None
    # In US dollars.
    max_cost: float = math.inf
    # Whether a crash of the agent scores 0, and does not interrupt its episode.
    score_errors: bool = False
    # The user's label, which decides no result.
    name: str | None = None
    # The user's keywords without their secrets. A resumed run falls back on them.
    keywords: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def from_settings(cls, **settings: Any) -> RunConfig:
        """The run of a user's keywords or flags. None leaves a default."""
        refuse_unknown("argument", settings, RUN_SETTINGS)
        given = {name: value for name, value in settings.items() if value is not None}
        if isinstance(given.get("extra_body"), Mapping):
            given["extra_body"] = json.dumps(dict(given["extra_body"]))
        own = check_settings({name: given[name] for name in given if name not in RUN.settings}, RUN_SETTINGS)
        if own.get("until_success") and own.get("trials", 1) == 1:
            raise UsageError("--until-success plays a task again while it fails. Add --trials, with 2 or more.")
        if "name" in own and not own["name"].strip():
            raise UsageError("--name is empty. Give the run a name, or leave the flag out.")
        agent = AgentConfig.from_settings(own)
        notices = _check_agent_settings(agent, given)
        for_episodes = {name: value for name, value in given.items() if name in RUN.settings}
        if agent.traits.is_program:
            for_episodes["style"] = "tools"
        episodes = EpisodeConfig.from_settings(RUN, **for_episodes)
        _require_playable(agent, episodes.suite)
        agent = agent.for_suite(episodes.suite)
        notices += agent.notices
        tasks = episodes.tasks
        if len(set(tasks.indices) if tasks.split is None else tasks.indices) < len(tasks.indices):
            raise UsageError("tasks lists a task twice. List each once, and use trials to repeat them.")
        if agent.traits.has_checkpoint:
            # Found by name, since training is built on this package.
            episodes = pkgutil.resolve_name("shopfloor.training.overlap:with_training_overlap")(episodes, agent.model)
        for text in (agent.model, episodes.prompting.system, episodes.prompts.prompt_template):
            note_keys_in(text or "")
        episodes = replace(
            episodes,
            tasks=replace(tasks, notices=[*episodes.tasks.notices, *notices]),
            # The prompt is saved as it was sent, so that a later release exports the same conversations.
            prompts=replace(episodes.prompts, system_prompt=episodes.prompting.system),
        )
        return cls(
            episodes,
            agent,
            trials=own.get("trials", 1),
            until_success=own.get("until_success", False),
            timeout_ms=own.get("timeout") or _usual_timeout_ms(agent, episodes.suite),
            max_cost=own.get("max_cost", math.inf),
            score_errors=own.get("score_errors", False),
            name=own.get("name"),
            keywords=_saved_keywords(episodes, agent, own),
        )

    def resumed_with(self, **settings: Any) -> RunConfig:
        """This saved run, with a user's further keywords. Its tasks and template stay: their files may go."""
        given = {name: value for name, value in settings.items() if value is not None}
        saved = {**self.keywords, "prompt_template": self.episodes.prompts.prompt_template}
        if hidden := [flag_of(name) for name, value in saved.items() if name not in given and HIDDEN in str(value)]:
            flags = " and ".join(hidden)
            raise UsageError(f"The run's {flags} held a key, which was not saved. Give {flags} again.")
        keywords = {**self.keywords, **given}
        keeps_tasks = not given.keys() & {*TASK_SETTINGS, "levels", "kinds", "protocol", "task_file"}
        if not keeps_tasks:
            config = RunConfig.from_settings(**keywords)
            episodes = config.episodes
        else:
            others = {name: value for name, value in keywords.items() if name not in TASK_SETTINGS}
            config = RunConfig.from_settings(**others, tasks=self.episodes.tasks.indices)
            chosen_by = {name: keywords[name] for name in keywords.keys() & TASK_SETTINGS}
            config = replace(config, keywords={**config.keywords, **chosen_by})
            episodes = replace(config.episodes, tasks=self.episodes.tasks, overrides=self.episodes.overrides)
        if "prompt_template" not in given and self.episodes.prompts.prompt_template:
            system = keywords.get("system_prompt", "")
            template = self.episodes.prompts.prompt_template
            episodes = replace(
                episodes, prompts=replace(episodes.prompts, system_prompt=system, prompt_template=template)
            )
        if not self.episodes.prompts.repair:
            episodes = replace(episodes, prompts=replace(episodes.prompts, repair=False))
        return replace(config, episodes=episodes, learns=self.learns)

    def has_tasks_of(self, other: RunConfig) -> bool:
        """Whether both runs plan the same tasks, in the same order."""
        ours = self.episodes.tasks.indices
        theirs = other.episodes.tasks.indices
        return len(ours) == len(theirs) and all(map(operator.eq, ours, theirs))

    @property
    def is_log(self) -> bool:
        """Whether the run holds episodes that were played elsewhere, and so has no plan."""
        return self.trials is None

    @property
    def planned(self) -> int:
        """How many episodes the run is to have. Under `until_success` it is the most."""
        return len(self.episodes.tasks.indices) * (self.trials or 0)

    @property
    def has_independent_trials(self) -> bool:
        """Whether a task's trials are repeats of one experiment, as pass@k takes them to be."""
        return not (self.until_success or self.learns)

    @property
    def notices(self) -> list[str]:
        """What a reader must know of a run whose episodes depend on the earlier ones."""
        notices = [_FEEDBACK_NOTICE] if self.learns else []
        if self.until_success:
            notices.append(
                f"Each task was played until it succeeded, at most {self.trials:,} times. Score and SR are of each "
                f"task's last trial, so SR is the share of tasks solved within {self.trials:,} trials. Only trial 1 is "
                "comparable with a run of single trials. Counts, turns, tokens and cost are of all episodes."
            )
        elif self.learns and self.trials != 1:
            notices.append(
                "Score and SR are means over all trials, the first too. Each trial had the feedback of the earlier "
                "ones, so the results give each trial by itself, and no pass@k."
            )
        return notices

    def counted(self, played: Sequence[Summary]) -> Sequence[Summary]:
        """The episodes behind Score and SR, with those that are interrupted.

        Under `until_success` that is each task's last trial. A task that waits for another trial has none.
        """
        if not self.until_success:
            return played
        retries = self.retries(played)
        return [episode for episode in played if episode.trial == retries.last_trial(episode.task)]

    def unplayed(self, played: Sequence[Summary]) -> int:
        """How many episodes have no trajectory yet. Under `until_success` it is the fewest: one for each such task."""
        if self.until_success:
            return len(self.episodes.tasks.indices) - len(self.counted(played))
        return max(0, self.planned - len(played))

    def is_finished_by(self, played: Sequence[Summary]) -> bool:
        """Whether these episodes leave nothing to play."""
        return not self.unplayed(played) and all(episode.is_scored for episode in self.counted(played))

    def retries(self, played: Sequence[Summary]) -> Retries:
        """What `until_success` has yet to play after these episodes."""
        return Retries(self.episodes.tasks.indices, self.trials or 1, played)

    @property
    def times_models(self) -> bool:
        """Whether the time that a model takes is on an episode's clock. It is only if the user named the limit."""
        return "timeout" in self.keywords

    @property
    def crash_ending(self) -> str:
        """How an episode ends when its agent crashes."""
        return AGENT_ERROR if self.score_errors else CRASHED

    def code_digests(self) -> dict[str, dict[str, str]]:
        """For `agent` and `suite`, if they are the user's own code, the SHA-256 of each of their files as it is now."""
        agent = self.agent
        suite = self.episodes.spec.suite
        code = {"agent": {}, "suite": {} if suite in SUITES else plugin_digests(suite)}
        if agent.traits.is_users_code:
            code["agent"] = plugin_digests(agent.model or "")
        for script in scripts_of(agent.command):
            code["agent"] |= source_digests(script)
        return {what: digests for what, digests in code.items() if digests}

    def jobs(self) -> Iterator[tuple[int, int]]:
        """Each planned episode, as its task's index and its trial's number."""
        tasks = self.episodes.tasks.indices
        trials = range(1, (self.trials or 0) + 1)
        if self.has_independent_trials:
            return ((task, trial) for task in tasks for trial in trials)
        return ((task, trial) for trial in trials for task in tasks)

    def result_settings(self) -> dict[str, Any]:
        """By name, the settings on which an episode's result depends, without their secrets."""
        episodes = self.episodes
        agent = self.agent
        rules = self.episodes.rules
        is_usual = rules == rules_of_turns(episodes.max_turns, rules.observation_mode, None)
        # A checkpoint and a file of code are known by their content, so they may move.
        model = short_name(agent.model or "") if agent.traits.is_users_code else agent.model
        settings = {
            **episodes.spec.result_settings(),
            "suite": short_name(episodes.spec.suite),
            "agent": agent.kind,
            "model": None if agent.checkpoint_sha256 else model,
            "checkpoint_sha256": agent.checkpoint_sha256,
            **asdict(episodes.prompts),
            "temperature": agent.temperature,
            "sampling_seed": agent.sampling_seed,
            "reasoning_effort": agent.reasoning_effort,
            "extra_body": redacted(agent.extra_body),
            "max_tokens": agent.max_tokens,
            "protocol": episodes.spec.protocol,
            "view": rules.observation_mode,
            "max_turns": episodes.max_turns,
            "timeout_ms": self.timeout_ms,
            "thoughts": None if is_usual else rules.thoughts,
            "learns": self.learns,
            "until_success": self.until_success,
            # Otherwise more trials only measure the same thing better.
            "most_trials": self.trials if self.until_success else None,
        }
        return without_known_secrets(settings)


def describe_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Each setting that differs between two sets of `result_settings`, in words."""
    changes = []
    for name, old in before.items():
        new = after[name]
        # The digest of the pack already tells whether its products differ.
        is_same_pack = name == "num_products" and before["pack_digest"] == after["pack_digest"]
        if old == new or is_same_pack:
            continue
        words = name.replace("_", " ")
        is_short = max(len(str(old)), len(str(new))) <= _LONGEST_VALUE_SHOWN
        changes.append(f"{words} ({_on_one_line(old)} and {_on_one_line(new)})" if is_short else words)
    return changes


def _on_one_line(value: object) -> str:
    text = str(value)
    return text if text.isprintable() else repr(text)


def _check_agent_settings(agent: AgentConfig, given: Mapping[str, Any]) -> list[str]:
    """Refuse each setting that can have no effect on this agent. Gives a notice for each that is tolerated."""
    notices = []
    for name in DEPENDS_ON_AGENT:
        if given.get(name, False) is False or name in agent.traits.settings:
            continue
        if name in agent.traits.tolerated:
            notices.append(f"{flag_of(name)} has no effect on the {agent.kind} agent.")
        elif agent.traits.is_program:
            raise UsageError(f"With --command, the program is the whole agent. Leave out {flag_of(name)}.")
        else:
            remedy = "Leave it out" if given.keys() & {"agent", "model"} else "Add --model NAME, or leave it out"
            raise UsageError(f"The {agent.kind} agent takes no {name} ({flag_of(name)}). {remedy}.")
    return notices


def _require_playable(agent: AgentConfig, suite: Suite[Any]) -> None:
    baselines = suite.traits.baselines
    if agent.traits.is_baseline and agent.kind not in baselines:
        others = ", ".join(f"--agent {name}" for name in baselines if AGENT_KINDS[name].is_scripted)
        raise UsageError(f"A {agent.kind} agent cannot play the {suite.name} suite. Use {others}, or --model.")


def _usual_timeout_ms(agent: AgentConfig, suite: Suite[Any]) -> int | None:
    if agent.traits.is_prompted:
        return None
    if agent.traits.is_program:
        return _PROGRAM_TIMEOUT_MS
    protocol = suite.spec.evaluation_protocol
    turns = protocol.step_limit if protocol else suite.max_steps or 0
    return max(_LEAST_TIMEOUT_MS, _TIMEOUT_MS_PER_TURN * turns)


def _saved_keywords(episodes: EpisodeConfig, agent: AgentConfig, own: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords as a resumed run needs them: valid in any folder, and with no secret."""
    keywords = {**episodes.keywords, **own}
    # Its text is saved, and its file may go.
    keywords.pop("prompt_template", None)
    # JSON has no infinity.
    if keywords.get("max_cost") == math.inf:
        del keywords["max_cost"]
    if address := keywords.get("base_url"):
        # Any field of a query may be a key.
        keywords["base_url"] = public_address(address) + (f"?{HIDDEN}" if "?" in address else "")
    if agent.extra_body:
        keywords["extra_body"] = json.dumps(redacted(agent.extra_body))
    if agent.traits.is_users_code:
        keywords["agent"] = agent.model
    if agent.traits.is_program:
        keywords["command"] = agent.model
        del keywords["style"]
    return without_known_secrets(keywords)
