"""`EpisodeConfig`: from the keywords of any interface to a shop, its rules, its prompts and its tasks.

Every interface hands its user's keywords to this module, so a setting means the same everywhere, or is refused.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from shopfloor.core.episode import Episode, check_task, require_tasks
from shopfloor.core.plugins import absolute_name
from shopfloor.core.progress import Progress
from shopfloor.core.rules import Rules
from shopfloor.core.settings import Setting, check_settings, is_whole_number, refuse_unknown, require_count
from shopfloor.core.splits import SPLITS, EvaluationProtocol, is_consecutive_range
from shopfloor.core.suite import SHOP_SETTINGS, ShopSpec, Suite, as_flags
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.official import TAGGER_NAME
from shopfloor.data.verify import PackFacts
from shopfloor.errors import EmptySplitError, TaskIndexError, UsageError, require_choice

if TYPE_CHECKING:
    from shopfloor.agents.prompts import Prompting

# Prompts and task lists are imported on use, so that a trainer's worker starts without Jinja.

# The step limit of `shopfloor run` and of the trainers, where neither a protocol nor the suite has one.
DEFAULT_MAX_TURNS = 20
_SHAPING_DECAY = 0.9

TASK_SETTINGS = {
    "split": Setting("The split to take the tasks from: test, eval, train or all. Default: test."),
    "tasks": Setting(
        "A file that lists the tasks to play, by index or by id, instead of a split. With --suite cart, it may also "
        "be a file of your own tasks."
    ),
    "max_tasks": Setting("Play only this many tasks, from the start of the split or the list.", 1, 10**9, int),
}
RULE_SETTINGS = {
    "max_turns": Setting(
        "The step limit of an episode, which environments call max_steps. Default: the protocol's limit, otherwise "
        f"the suite's, otherwise {DEFAULT_MAX_TURNS}.",
        1,
        10**4,
        int,
    ),
    "observation_mode": Setting(
        "The view in which the agent sees a page: text, text_rich, html or react. In the react view, the reset counts "
        "as a turn. Default: the protocol's view, otherwise text."
    ),
    "thoughts": Setting(
        "How a think[...] action is treated: free, counted or invalid. With free, up to --max-turns of them do not "
        "count as turns. Default: counted in the react view, otherwise free."
    ),
}
PROMPT_SETTINGS = {
    "style": Setting(
        "How the model writes its action: actions, react or tools. Default: react in the react view, tools for a "
        "suite with its own tools, otherwise actions."
    ),
    "system_prompt": Setting("A text that replaces the built-in system prompt."),
    "prompt_template": Setting("A Jinja template file that produces the whole prompt of each turn."),
    "history": Setting("How many earlier turns the model sees. Default: all.", 0, 10**4, int),
    "no_repair": Setting("Do not repair small formatting mistakes in the model's actions.", kind=bool),
}
PROGRESS_SETTINGS = {
    "progress": Setting("Report the progress of each step to the trainer. The model does not see it.", kind=bool),
    "shaping_discount": Setting(
        "Turn on reward shaping. The value is the discount factor that your learner uses.", kind=float
    ),
    "shaping_decay": Setting(
        f"In reward shaping, the potential's factor for each step that remains. Default: {_SHAPING_DECAY}.", kind=float
    ),
}
# Gymnasium's name for the step limit. Unlike `max_turns` under ReAct's view, it never counts the reset.
_MAX_STEPS_SETTING = {"max_steps": Setting("The step limit.", kind=int)}
EPISODE_SETTINGS = (
    SHOP_SETTINGS | TASK_SETTINGS | RULE_SETTINGS | PROMPT_SETTINGS | PROGRESS_SETTINGS | _MAX_STEPS_SETTING
)

_TASKS_LISTED = 8


class Interface(NamedTuple):
    """What one interface takes of the `EPISODE_SETTINGS`, and its defaults where a user names none."""

    settings: Collection[str]
    rules: Rules
    # The first of these splits that the shop has. With a task file, the default is always `all`.
    splits: tuple[str, ...] = ("test",)


RUN = Interface(
    (*SHOP_SETTINGS, *TASK_SETTINGS, *RULE_SETTINGS, *PROMPT_SETTINGS),
    Rules(max_steps=DEFAULT_MAX_TURNS, thoughts="free"),
)


@dataclass(frozen=True)
class TaskSelection:
    """The tasks that are played, or drawn from, in order."""

    indices: Sequence[int] = ()
    # None for a user's list.
    split: str | None = None
    # Whether the user named a split, a list or a number of tasks. If not, a task that is named may be any.
    is_chosen: bool = False
    # What a reader must know about the list.
    notices: Sequence[str] = ()


@dataclass(frozen=True)
class PromptConfig:
    """How a model is prompted. Runs of other agents have one too, since exports show their episodes as chats."""

    style: str = "actions"
    # None for the built-in one.
    system_prompt: str | None = None
    history: int | None = None
    # The text of a Jinja template.
    prompt_template: str | None = None
    # Whether replies are read leniently.
    repair: bool = True


@dataclass(frozen=True)
class ProgressConfig:
    """What a trainer gets of each step's `Progress`: its fields, a shaped reward, both or neither."""

    in_infos: bool = False
    # None leaves the rewards as they are.
    discount: float | None = None
    decay: float = _SHAPING_DECAY

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> ProgressConfig:
        """The config of the `PROGRESS_SETTINGS` among a user's keywords. None leaves a default."""
        given = check_settings({name: settings.get(name) for name in PROGRESS_SETTINGS}, PROGRESS_SETTINGS)
        for name in ("shaping_discount", "shaping_decay"):
            if not 0 < given.get(name, 1) <= 1:
                raise UsageError(f"{name} is a number above 0 and at most 1, not {given[name]}. None leaves it out.")
        if "shaping_decay" in given and "shaping_discount" not in given:
            raise UsageError("shaping_decay has no effect alone. Turn shaping on with shaping_discount.")
        decay = given.get("shaping_decay", _SHAPING_DECAY)
        return cls(given.get("progress", False), given.get("shaping_discount"), decay)

    @property
    def shapes(self) -> bool:
        """Whether rewards are shaped."""
        return self.discount is not None

    @property
    def is_wanted(self) -> bool:
        """Whether progress must be worked out at all."""
        return self.in_infos or self.discount is not None

    def check_start(self, start: Progress) -> None:
        """Refuse shaping in a suite whose episodes start with this progress, if it has no potential."""
        if self.shapes and start.best_reward is None:
            raise UsageError(
                "shaping_discount needs the best reward that is left, which only the classic suite knows, under its "
                "own rules. Leave it out. progress=True gives what this suite does know."
            )

    def shaped(self, reward: float, before: Progress | None, after: Progress) -> float:
        """A step's reward as the trainer gets it. `before` is needed only under shaping."""
        if self.discount is None:
            return reward
        assert before is not None
        return reward + self.discount * after.potential(self.decay) - before.potential(self.decay)

    def info(self, progress: Progress, reward: float | None = None) -> dict[str, Any]:
        """What is added to the info of a reset, or of a step that earned `reward`."""
        info: dict[str, Any] = {"progress": progress.to_json()} if self.in_infos else {}
        if self.shapes and reward is not None:
            info["unshaped_reward"] = reward
        return info


@dataclass(frozen=True)
class EpisodeConfig:
    """A shop, its rules, its prompts and its tasks. It is a plain value, so a saved run has one without its pack."""

    spec: ShopSpec
    rules: Rules
    prompts: PromptConfig = PromptConfig()
    tasks: TaskSelection = TaskSelection()
    # Where the settings depart from their protocol, and where the protocol departs from the published set-up.
    overrides: Sequence[str] = ()
    differences: Sequence[str] = ()
    progress: ProgressConfig = ProgressConfig()
    # The user's keywords, in a form that gives this config again from any folder.
    keywords: Mapping[str, Any] = field(default_factory=dict, compare=False)
    # The suite, where it is already open.
    opened: Suite[Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_settings(cls, interface: Interface, /, **settings: Any) -> EpisodeConfig:
        """Open the shop of a user's keywords or flags, and choose its tasks. None leaves a default.

        `tasks`, or `split`, may also be a list of task indices.
        """
        given = _sort_task_files(_checked(settings, interface.settings))
        shop = {name: value for name, value in given.items() if name in SHOP_SETTINGS}
        return cls._resolve(ShopSpec.from_settings(**shop).open(), interface, given)

    @classmethod
    def from_suite(cls, suite: Suite[Any], interface: Interface, /, **settings: Any) -> EpisodeConfig:
        """The same for a shop that is already open, and so takes none of the `SHOP_SETTINGS`."""
        allowed = [name for name in interface.settings if name not in SHOP_SETTINGS]
        return cls._resolve(suite, interface, _checked(settings, allowed))

    @classmethod
    def _resolve(cls, suite: Suite[Any], interface: Interface, given: dict[str, Any]) -> EpisodeConfig:
        rules = _choose_rules(suite, interface, given)
        tasks = _choose_tasks(suite, interface, given)
        available = len(tasks.indices)
        tasks = replace(tasks, indices=tasks.indices[: given.get("max_tasks")])
        prompts = _choose_prompts(suite, rules, interface, given)
        progress = ProgressConfig.from_settings(given)
        if progress.shapes:
            progress.check_start(Episode(suite, tasks.indices[0], rules).progress())
        keywords = _portable(given, suite.spec)
        config = cls(suite.spec, rules, prompts, tasks, progress=progress, keywords=keywords, opened=suite)
        if protocol := suite.spec.evaluation_protocol:
            overrides = _overrides(config, protocol, interface, available)
            config = replace(config, overrides=overrides, differences=list(protocol.differences))
        return config

    @cached_property
    def suite(self) -> Suite[Any]:
        """The open suite."""
        return self.spec.open() if self.opened is None else self.opened

    @property
    def max_turns(self) -> int | None:
        """The step limit as `--max-turns` counts it. ReAct's client counts the reset as a turn."""
        if self.rules.max_steps is None:
            return None
        return self.rules.max_steps + (self.rules.observation_mode == "react")

    @cached_property
    def prompting(self) -> Prompting:
        """What turns an episode into a model's requests, and its replies into actions."""
        from shopfloor.agents.prompts import Prompting, system_prompt

        prompts = self.prompts
        view = self.rules.observation_mode
        suite_class = self.spec.suite_class if self.opened is None else type(self.opened)
        if prompts.system_prompt is not None:
            system = prompts.system_prompt
        elif prompts.prompt_template:
            # A template is the whole prompt.
            system = ""
        else:
            system = system_prompt(suite_class, prompts.style, view, self.rules.max_steps)
        return Prompting(
            system, prompts.style, view, prompts.history, suite_class.tools, prompts.prompt_template, prompts.repair
        )

    def check_task(self, task: Any) -> int:
        """A task that a user names, if the chosen split, the levels and the kinds allow it."""
        if self.tasks.is_chosen:
            if not is_whole_number(task) or operator.index(task) not in self._chosen:
                raise TaskIndexError(
                    f"There is no task {task!r} in the chosen split. Use {_choices(self.tasks.indices)}."
                )
            return operator.index(task)
        index = check_task(self.suite, task)
        task_filter = self.spec.task_filter
        if task_filter and not task_filter.accepts(self.suite.describe(index)):
            raise TaskIndexError(f"Task {index} is not of the {task_filter}. Use {_choices(self.tasks.indices)}.")
        return index

    def start(self, task: Any, *, session: str | None = None) -> Episode[Any]:
        """A new episode of a task that `check_task` allows."""
        return Episode(self.suite, self.check_task(task), self.rules, session=session)

    @cached_property
    def _chosen(self) -> Collection[int]:
        indices = self.tasks.indices
        return indices if isinstance(indices, range) else frozenset(indices)


def rules_of_turns(max_turns: int | None, view: str, thoughts: str | None, usual_thoughts: str = "free") -> Rules:
    """The rules of a limit in turns. ReAct's client counts the reset and every thought."""
    if max_turns is None:
        return Rules(None, view, thoughts or "counted")
    if view == "react":
        return Rules(max_turns - 1, view, thoughts or "counted")
    return Rules(max_turns, view, thoughts or usual_thoughts)


def _checked(settings: dict[str, Any], allowed: Collection[str]) -> dict[str, Any]:
    """The settings that were given, each of the right type. A list of tasks, under either name, comes as `tasks`."""
    for name in ("shaping_discount", "shaping_decay"):
        if name in settings and name not in allowed and "progress" in allowed:
            raise UsageError(
                f"{name} has no effect on a trainer that takes one reward an episode, since shaping adds the same to "
                "every episode of a task. Leave it out, and credit single steps from what progress=True gives."
            )
    refuse_unknown("argument", settings, allowed)
    given = {name: value for name, value in as_flags(settings).items() if value is not None}
    if "split" in given and "tasks" in given:
        raise UsageError("--tasks lists indices among all tasks, so it takes no --split. Leave one of them out.")
    for name in ("split", "tasks"):
        if not isinstance(given.get(name, ""), str | os.PathLike):
            listed = given.pop(name)
            return check_settings(given, EPISODE_SETTINGS) | {"tasks": listed}
    return check_settings(given, EPISODE_SETTINGS)


def _sort_task_files(given: dict[str, Any]) -> dict[str, Any]:
    """Given alone, either of `tasks` and `task_file` takes a list of tasks or a file of the user's own."""
    names = [name for name in ("tasks", "task_file") if name in given]
    if len(names) != 1 or not isinstance(path := given[names[0]], str):
        return given
    from shopfloor.evaluation.task_list import holds_own_tasks

    others = {name: value for name, value in given.items() if name != names[0]}
    takes_own_tasks = "task_file" in ShopSpec.from_settings(suite=given.get("suite")).suite_class.settings
    if holds_own_tasks(Path(path).expanduser(), expected=takes_own_tasks and names[0] == "task_file"):
        return others | {"task_file": path}
    if "split" in others:
        # It cannot be a list, so the suite says what is wrong with it.
        return given
    return others | {"tasks": path}


def _choose_rules(suite: Suite[Any], interface: Interface, given: Mapping[str, Any]) -> Rules:
    """The user's choices; else the protocol's; else the suite's own step limit; else the interface's defaults."""
    protocol = suite.spec.evaluation_protocol
    defaults = interface.rules
    views = suite.traits.observation_modes
    if "system_prompt" in interface.settings:
        # An address alone gives a model nothing to go by.
        views = tuple(view for view in views if view != "url")
    usual_view = protocol.view if protocol else defaults.observation_mode
    view = require_choice("observation mode", given.get("observation_mode", usual_view), views)
    usual_limit = protocol.step_limit if protocol else suite.max_steps or defaults.max_steps
    if protocol or "max_turns" in interface.settings:
        rules = rules_of_turns(given.get("max_turns", usual_limit), view, None, defaults.thoughts)
    else:
        rules = Rules(usual_limit, view, defaults.thoughts)
    max_steps = require_count("max_steps", given["max_steps"]) if "max_steps" in given else rules.max_steps
    return Rules(max_steps, view, given.get("thoughts", rules.thoughts))


def _choose_tasks(suite: Suite[Any], interface: Interface, given: Mapping[str, Any]) -> TaskSelection:
    require_tasks(suite)
    if "tasks" in given:
        return _listed_tasks(suite, given["tasks"])
    if "split" in given:
        return TaskSelection(suite.split(given["split"]), given["split"], is_chosen=True)
    *preferred, last = ("all",) if suite.spec.task_file else interface.splits
    for split in preferred:
        try:
            return TaskSelection(suite.split(split), split, is_chosen="max_tasks" in given)
        except EmptySplitError:
            continue
    return TaskSelection(suite.split(last), last, is_chosen="max_tasks" in given)


def _listed_tasks(suite: Suite[Any], listed: Any) -> TaskSelection:
    indices: Sequence[int]
    notices: list[str] = []
    if isinstance(listed, str):
        from shopfloor.evaluation.task_list import read_task_list

        path = Path(listed).expanduser()
        indices, notices = read_task_list(path, len(suite.tasks), lambda task: suite.describe(task).id)
    else:
        indices = _checked_indices(listed, len(suite.tasks))
    if task_filter := suite.spec.task_filter:
        kept = task_filter.keep(indices, suite.describe, "the list")
        if len(kept) < len(indices):
            notices = [*notices, f"Of the {len(indices):,} listed tasks, only {len(kept):,} have the {task_filter}."]
        indices = kept
    return TaskSelection(indices, None, is_chosen=True, notices=notices)


def _checked_indices(listed: Any, count: int) -> Sequence[int]:
    if isinstance(listed, range):
        # A range may hold millions of tasks, and its two ends vouch for the rest.
        to_check = [*listed[:1], *listed[-1:]]
    else:
        to_check = list(listed) if isinstance(listed, Iterable) else []
    if not to_check or not all(is_whole_number(index) and 0 <= index < count for index in to_check):
        raise UsageError(
            f"A split is one of {', '.join(SPLITS)}, and a list of tasks has task indices from 0 to {count - 1}."
        )
    return listed if isinstance(listed, range) else tuple(map(operator.index, to_check))


def _choose_prompts(suite: Suite[Any], rules: Rules, interface: Interface, given: Mapping[str, Any]) -> PromptConfig:
    style = "react" if rules.observation_mode == "react" else suite.tools.default_style
    if "system_prompt" not in interface.settings:
        return PromptConfig(style)
    from shopfloor.agents.prompts import STYLES, read_template

    return PromptConfig(
        style=require_choice("style", given.get("style", style), STYLES),
        system_prompt=given.get("system_prompt"),
        history=given.get("history"),
        prompt_template=read_template(given["prompt_template"]) if "prompt_template" in given else None,
        repair=not given.get("no_repair"),
    )


def _portable(given: Mapping[str, Any], spec: ShopSpec) -> dict[str, Any]:
    """The keywords as JSON values, with absolute paths, and with the pack that was in fact opened."""
    keywords = dict(given)
    for name in keywords.keys() & {"tasks", "task_file", "prompt_template"}:
        if isinstance(keywords[name], str):
            keywords[name] = str(Path(keywords[name]).expanduser().absolute())
        else:
            # The selection itself is kept beside the keywords.
            del keywords[name]
    if "suite" in keywords:
        keywords["suite"] = absolute_name(keywords["suite"])
    if spec.profile:
        keywords["profile"] = spec.profile
    if spec.num_products:
        keywords["num_products"] = spec.num_products
    return keywords


def shop_overrides(spec: ShopSpec, pack: PackFacts | None, protocol: EvaluationProtocol) -> list[str]:
    """Each setting of the shop that departs from the protocol, in words."""
    used_and_usual: dict[str, tuple[object, object]] = {"suite": (spec.suite, "classic")}
    if pack and pack.official not in protocol.profiles:
        used_and_usual["pack"] = pack.name, " or ".join(f"the official {name}" for name in protocol.profiles)
    used_and_usual |= {
        "tagger": (pack and pack.tagger, TAGGER_NAME),
        "kind of goals": (spec.goals, protocol.goals),
        "reward": (spec.reward, protocol.reward),
        "seed": (spec.seed, DEFAULT_SEED),
        "Attributes button": ("on" if spec.show_attrs else "off", "off"),
        "filter": (str(spec.task_filter) or "none", "none"),
    }
    return departures_in_words(used_and_usual)


def departures_in_words(used_and_usual: Mapping[str, tuple[object, object]]) -> list[str]:
    """A phrase for each setting, by its name, whose value is not the usual one."""
    return [f"the {name} is {used}, not {usual}" for name, (used, usual) in used_and_usual.items() if used != usual]


def _overrides(config: EpisodeConfig, protocol: EvaluationProtocol, interface: Interface, available: int) -> list[str]:
    """Each setting that departs from the protocol, in words. `available` counts the tasks before `max_tasks`."""
    rules = config.rules
    tasks = config.tasks
    pack = PackFacts.of(config.suite.pack) if config.suite.pack else None
    usual_thoughts = "counted" if rules.observation_mode == "react" else interface.rules.thoughts
    used_and_usual: dict[str, tuple[object, object]] = {
        "step limit": (config.max_turns, protocol.step_limit),
        "view": (rules.observation_mode, protocol.view),
        "rule for thoughts": (rules.thoughts, usual_thoughts),
        "split": (tasks.split or "a list of tasks", "a list of tasks" if protocol.listed_tasks else "test"),
        "number of tasks": (len(tasks.indices), protocol.listed_tasks or available),
    }
    return [*shop_overrides(config.spec, pack, protocol), *departures_in_words(used_and_usual)]


def _choices(indices: Sequence[int]) -> str:
    if is_consecutive_range(indices):
        return f"a whole number from {indices[0]} to {indices[-1]}"
    return f"one of its {len(indices):,} tasks, such as {', '.join(map(str, indices[:_TASKS_LISTED]))}"
