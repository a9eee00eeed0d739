"""A suite: a set of tasks with its rules, pages, tools, judge and oracle."""

from __future__ import annotations

import json
import operator
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from shopfloor.core.browsing import Browsing
from shopfloor.core.page import OBSERVATION_MODES, Observation, Page
from shopfloor.core.results import Audit, Outcome, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.settings import is_whole_number
from shopfloor.core.spec import ShopSpec
from shopfloor.core.tools import SHOP_TOOLS, Toolset
from shopfloor.data.pack import Pack
from shopfloor.errors import TaskIndexError, UsageError, require_choice

_SPLIT_BOUNDS = {"test": (0, 500), "eval": (500, 1500), "train": (1500, None), "all": (0, None)}
SPLITS = tuple(_SPLIT_BOUNDS)
SAMPLE_NOTICE = "This is the built-in sample, a generated catalogue: these results are not WebShop scores."
EXPORT_NOTICE = "This catalogue is a shop's own export: these results are not WebShop scores."


class Task(Protocol):
    @property
    def instruction(self) -> str: ...


class AnyState(Protocol):
    """What the core needs of a suite's state, which is a small immutable value."""

    @property
    def task(self) -> int: ...
    @property
    def valid(self) -> bool: ...
    @property
    def done(self) -> bool: ...
    @property
    def reward(self) -> float: ...
    def to_json(self) -> str: ...


S = TypeVar("S", bound=AnyState)
Subclass = TypeVar("Subclass", bound="SuiteState")


class SuiteState(msgspec.Struct, frozen=True):
    """A base for a suite's state. A subclass adds fields with defaults, and is saved as JSON."""

    version: ClassVar[int] = 1

    task: int
    # Whether the last action was accepted.
    valid: bool = True
    done: bool = False
    reward: float = 0.0

    def replace(self: Subclass, **changes: Any) -> Subclass:
        return msgspec.structs.replace(self, **changes)

    def to_json(self) -> str:
        return json.dumps({"version": self.version, **msgspec.to_builtins(self)})

    @classmethod
    def from_json(cls: type[Subclass], text: str | bytes) -> Subclass:
        try:
            saved = json.loads(text)
            if saved["version"] > cls.version:
                raise ValueError(f"its version, {saved['version']}, is newer than this suite")
            return msgspec.convert(saved, cls)
        except (ValueError, TypeError, KeyError, msgspec.ValidationError) as error:
            raise UsageError(f"This is not a saved state ({error}). Give what `to_json` wrote.") from error


class StateTables(Protocol):
    """SQLite tables in which a server keeps a part of each state. `episode` is a key of its table `episodes`."""

    schema: str

    def rest_of(self, state: Any) -> Any: ...
    def read(self, connection: Any, episode: int, rest: Any) -> Any: ...
    def write(self, connection: Any, episode: int, before: Any | None, after: Any) -> None: ...


class Suite(ABC, Generic[S]):
    """Tasks, and a pure step over immutable states. A suite holds no episode, so threads may share one.

    A subclass sets `tasks` and `state_type`, and writes `reset`, `step`, `page`, `result` and `oracle`.
    """

    # Raised whenever the same spec and actions would give another task, page or reward.
    behaviour_version: ClassVar[int] = 1
    # The settings of `ShopSpec` that the suite takes, beside the seed.
    settings: ClassVar[tuple[str, ...]] = ()
    # The suite's own step limit. None leaves it to each interface.
    max_steps: ClassVar[int | None] = None
    tools: ClassVar[Toolset] = SHOP_TOOLS
    # A system prompt starts with these two.
    role: ClassVar[str] = "You are shopping in an online shop, to carry out the instruction that its first page shows."
    help: ClassVar[str] = ""
    observation_modes: ClassVar[tuple[str, ...]] = OBSERVATION_MODES
    # The built-in agents that can play the suite, beside language models.
    baselines: ClassVar[tuple[str, ...]] = ("oracle", "random")
    state_type: ClassVar[Any]
    # Without tables, a server keeps the whole state as JSON.
    tables: ClassVar[StateTables | None] = None

    tasks: Sequence[Task]
    pack: Pack | None = None

    def __init__(self, spec: ShopSpec) -> None:
        self.spec = msgspec.structs.replace(spec, behaviour_version=self.behaviour_version)
        self.seed = spec.seed

    @classmethod
    def from_spec(cls, spec: ShopSpec) -> Suite[S]:
        return cls(spec)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        return ShopSpec.open, (self.spec,)

    @abstractmethod
    def reset(self, task: int, *, session: str | None = None) -> S:
        """The first state of a task. `session` is the episode's name in addresses, which a suite may ignore."""

    @abstractmethod
    def step(self, state: S, action: str) -> S:
        """The state after `action`, which may be any string. The state that ends an episode holds its reward."""

    @abstractmethod
    def page(self, state: S) -> Page:
        """What the agent sees."""

    @abstractmethod
    def result(self, state: S) -> Result:
        """The verdict on a state, which may not be the end of its episode."""

    @abstractmethod
    def oracle(self, task: int) -> list[str]:
        """Actions that earn the task's best reward. They may use what is hidden from agents."""

    @property
    def name(self) -> str:
        return self.spec.suite

    @property
    def notices(self) -> list[str]:
        """What a reader of this suite's results must know."""
        if self.pack and self.pack.info.export:
            return [EXPORT_NOTICE]
        return [SAMPLE_NOTICE] if self.pack and self.pack.info.is_sample else []

    @property
    def action_hint(self) -> str:
        """What the conversation interface writes below each page."""
        return f"{self.tools.hint}\n{self.help}".rstrip()

    @property
    def identity(self) -> dict[str, Any]:
        """What decides the tasks and rewards, besides the pack and the seed. A server's store is tied to it."""
        deciding = self.spec.deciding()
        names = [name for name in deciding if name in ("suite", "behaviour_version", *self.settings)]
        return {name: deciding[name] for name in names if deciding[name]}

    def draw_task(self, generator: random.Random) -> int:
        """The task of a session that names none."""
        return generator.choice(self.split("all"))

    def describe(self, task: int) -> TaskInfo:
        return TaskInfo(f"task_{task:06}")

    def split(self, name: str) -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`, with the spec's levels and kinds."""
        indices = split_indices(name, len(self.tasks))
        if self.spec.levels is None and self.spec.kinds is None:
            return indices
        if name not in self._chosen_tasks:
            self._chosen_tasks[name] = self._choose(name, indices)
        return self._chosen_tasks[name]

    @cached_property
    def _chosen_tasks(self) -> dict[str, Sequence[int]]:
        return {}

    def _choose(self, split: str, indices: Sequence[int]) -> Sequence[int]:
        infos = [self.describe(task) for task in indices]
        levels = _chosen("level", self.spec.levels, {str(info.level) for info in infos})
        kinds = _chosen("kind", self.spec.kinds, {info.category for info in infos})
        pairs = zip(indices, infos, strict=True)
        if chosen := tuple(task for task, info in pairs if str(info.level) in levels and info.category in kinds):
            return chosen
        raise UsageError(f"No task of the {split} split has both such a level and such a kind. Choose more of either.")

    def check_task(self, task: Any) -> int:
        return check_task_index(task, len(self.tasks))

    def outcome(self, state: S) -> Outcome:
        """The part of the result that a trainer needs, for a suite that can give it at less cost."""
        result = self.result(state)
        return Outcome(result.reward, result.success, result.parts)

    def failure_reason(self, state: S, result: Result, observations: Sequence[Observation]) -> str:
        """Why an episode is no success, as one of a few names."""
        if not state.done:
            return "not_finished"
        return result.failures[0].kind.replace(" ", "_") if result.failures else "failed"

    def action_notices(self, actions: Sequence[str]) -> list[str]:
        """What a reader must know about an episode's accepted actions, where its final state does not show it."""
        return []

    def oracle_under(self, task: int, rules: Rules) -> list[str]:
        """The oracle's actions, for a suite in which the best ones depend on the step limit or the view."""
        return self.oracle(task)

    def browsing(self) -> Browsing:
        """How the site follows a person who goes back to an earlier page."""
        return Browsing(self.step)

    def state_from_json(self, text: str) -> S:
        state: S = self.state_type.from_json(text)
        return state

    def audit(self, tasks: Iterable[int]) -> Audit:
        """What `shopfloor audit tasks` finds. By default: the reward that the oracle earns in each task."""
        rows: list[dict[str, Any]] = []
        for task in tasks:
            state, actions = self.reset(task), self.oracle(task)
            for action in actions[: self.max_steps]:
                state = self.step(state, action)
            rows.append({"task": task, "best_score": state.reward, "steps": len(actions)})
        return Audit.of_best_scores(rows)


def _chosen(what: str, listed: str | None, present: set[str]) -> set[str]:
    if listed is None:
        return present
    names = listed.lower().replace(",", " ").split() or [listed]
    return {require_choice(what, name, sorted(present)) for name in names}


def split_indices(name: str, tasks: int) -> range:
    """WebShop's standard split, cut to the tasks present."""
    first, end = _SPLIT_BOUNDS[require_choice("split", name, SPLITS)]
    indices = range(tasks)[first:end]
    if not indices:
        raise UsageError(
            f"The {name} split is empty: it starts at task {first}, and there are {tasks} tasks. "
            "Use the test split, other goals or a larger pack."
        )
    return indices


def check_task_index(task: Any, tasks: int) -> int:
    if not is_whole_number(task) or not 0 <= task < tasks:
        raise TaskIndexError(f"There is no task {task!r}. Use a whole number from 0 to {tasks - 1}.")
    return operator.index(task)
