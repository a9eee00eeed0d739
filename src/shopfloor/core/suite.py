"""A `Suite`, which is a set of tasks with its rules, pages, judge and oracle, and the `ShopSpec` that opens one."""

from __future__ import annotations

import inspect
import json
import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Struct, structs

from shopfloor.core.page import OBSERVATION_MODES, Page, PageView
from shopfloor.core.plugins import load_plugin, name_of
from shopfloor.core.progress import Progress, whole_state_key
from shopfloor.core.results import Audit, Outcome, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.settings import Setting, check_settings, flag_of, is_whole_number, settings_of
from shopfloor.core.splits import SPLITS, EvaluationProtocol, TaskFilter, split_indices
from shopfloor.core.tools import SHOP_TOOLS, Toolset
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.home import SAMPLE, installed_packs, profile_from_environment
from shopfloor.data.locate import default_profile, find_pack, first_products, list_packs
from shopfloor.data.pack import Pack
from shopfloor.data.verify import official_profile
from shopfloor.errors import EmptySplitError, PackError, UsageError, require_choice
from shopfloor.storage.text import TextFile
from shopfloor.storage.versions import require_version

# Each is imported when it is first opened.
SUITES = {
    "classic": "shopfloor.suites.classic.suite:Shop",
    "cart": "shopfloor.suites.cart.suite:CartShop",
    "errands": "shopfloor.suites.errands.suite:Errands",
}
# A comparison carries each notice that ends in these words into its table and its figure.
NOT_WEBSHOP_SCORES = "results are not WebShop scores."
SAMPLE_NOTICE = f"This is the built-in sample, a generated catalogue: these {NOT_WEBSHOP_SCORES}"
EXPORT_NOTICE = f"This catalogue is a shop's own export: these {NOT_WEBSHOP_SCORES}"

# These hold large caches, so all in a process who ask for the same shop share it.
_SHARED_SUITES = ("classic", "cart")
_SHARED_SHOPS: dict[tuple[ShopSpec, Pack], Suite[Any]] = {}
_MOST_SHARED = 16
# Every suite takes these, beside those that it names in `Suite.settings`.
_COMMON_SETTINGS = ("suite", "seed", "protocol", "allow_other_pack", "levels", "kinds")
# These choose among a shop's tasks, or say where its pack is. They change no task, page or reward.
_NOT_IN_RESULTS = ("profile", "protocol", "allow_other_pack", "levels", "kinds")

_SUITE = (
    "The kind of task: classic, cart, errands, or your own suite as module:Class or file.py:Class. Default: classic, "
    "which is WebShop."
)
_PROFILE = (
    "The catalogue to use, as the name or path of a pack. Default: SHOPFLOOR_PROFILE, otherwise the protocol's "
    "catalogue. Without either, the first that is installed of full, small and the built-in sample."
)
_REWARD = (
    "The reward function: classic, strict or strict-graded. Default: classic for WebShop's goals, strict-graded for "
    "the natural tasks, and strict for other tasks."
)
_GOALS = (
    "The set of goals: human, synthetic or natural. Default: the protocol's goals, otherwise human for the full "
    "catalogue and synthetic for any other."
)
_PROTOCOL = (
    "A named set-up, which sets the catalogue, the goals, the splits and the step limit: paper, react, agentbench, "
    "agentgym, eto, eliza, verl-agent, holdout or natural."
)
_SEED = "The seed of the shop. It fixes the prices, the price limits and the order of the tasks. Default: 233."
_LEVELS = "Keep only the tasks of these levels, separated by commas. WebShop's goals have no levels."
_KINDS = "Keep only the tasks of these kinds, separated by commas. A WebShop goal's kind is its category."
_OTHER_PACK = "Allow the protocol on a catalogue other than its own. The results are then not comparable."


class ShopSpec(Struct, frozen=True):
    """All that decides a shop's tasks, pages and rewards. It is saved with a run, pickled, and filled from flags.

    A field with a `Setting` is a keyword of every interface, and a flag of every command that opens a shop.
    """

    suite: Annotated[str, Setting(_SUITE)] = "classic"
    profile: Annotated[str | None, Setting(_PROFILE)] = None
    goals: Annotated[str | None, Setting(_GOALS)] = None
    seed: Annotated[int, Setting(_SEED)] = DEFAULT_SEED
    reward: Annotated[str | None, Setting(_REWARD)] = None
    num_products: Annotated[int | None, Setting("Use only this many records, from the start of the catalogue.")] = None
    show_attrs: Annotated[bool, Setting("Show the Attributes button on product pages.")] = False
    task_file: Annotated[TextFile | None, Setting("A file of your own classic or cart tasks.")] = None
    levels: Annotated[str | None, Setting(_LEVELS)] = None
    kinds: Annotated[str | None, Setting(_KINDS)] = None
    protocol: Annotated[str | None, Setting(_PROTOCOL)] = None
    allow_other_pack: Annotated[bool, Setting(_OTHER_PACK)] = False

    # An open suite fills these in. The pack is then known by its content, so it may move.
    pack_digest: str | None = None
    tagger_sha256: str | None = None
    behaviour_version: int = 1
    # The version of tasks that have one of their own, apart from the suite's.
    task_set: str | None = None

    @classmethod
    def from_settings(cls, **settings: Any) -> ShopSpec:
        """The spec of a user's keywords or flags. `suite` may be a class, and None leaves a default."""
        checked = check_settings(as_flags(settings), SHOP_SETTINGS)
        if "task_file" in checked:
            checked["task_file"] = TextFile.read(checked["task_file"])
        return cls(**checked)

    def open(self) -> Suite[Any]:
        """The suite that this describes, with the protocol's pack and goals where the spec names none."""
        spec = self._normalised()
        suite_class = spec.suite_class
        spec._refuse_settings_not_taken(suite_class)
        spec = spec._with_protocol()
        if spec.suite not in _SHARED_SUITES:
            return _construct(suite_class, spec)
        spec = structs.replace(spec, profile=spec.profile or default_profile())
        pack = spec.open_pack()
        if (suite := _SHARED_SHOPS.get((spec, pack))) is None:
            if len(_SHARED_SHOPS) >= _MOST_SHARED:
                _SHARED_SHOPS.clear()
            suite = suite_class(spec)
            # The suite's own spec has its defaults filled in, so it is the same however the shop was asked for.
            suite = _SHARED_SHOPS[spec, pack] = _SHARED_SHOPS.setdefault((suite.spec, pack), suite)
        return suite

    def open_pack(self) -> Pack:
        """The pack that `profile` names or, once a digest is recorded, any local pack with that content."""
        if self.pack_digest is None:
            return first_products(find_pack(self.profile), self.num_products)
        for pack in self._local_packs():
            if (pack.info.digest, pack.info.tagger["sha256"]) == (self.pack_digest, self.tagger_sha256):
                return pack
        raise PackError(
            f"This run or shop was made on a pack with digest {self.pack_digest[:12]}. {self.profile} is not that "
            "pack, and no other local pack is. Import the same files again, with the same flags and under any name, "
            "or name a copy of the pack with --profile."
        )

    def with_pack(self, pack: Pack) -> ShopSpec:
        """This spec, tied to the pack's content. It names the pack in a way that another machine can follow."""
        derived = pack.info.derived_from
        names = {path.absolute(): name for name, path in installed_packs().items()}
        profile = SAMPLE if pack.info.is_sample else names.get(pack.path, str(pack.path))
        if derived and (parent := pack.name.rpartition("[")[0]) in names.values():
            profile = parent
        return structs.replace(
            self,
            profile=profile,
            num_products=derived["num_products"] if derived else None,
            pack_digest=pack.info.digest,
            tagger_sha256=pack.info.tagger["sha256"],
        )

    def result_settings(self) -> dict[str, Any]:
        """By name, the settings on which a task's pages and reward depend."""
        fields = {name: value for name, value in structs.asdict(self).items() if name not in _NOT_IN_RESULTS}
        return fields | {"task_file": self.task_file and self.task_file.sha256}

    @property
    def suite_class(self) -> type[Suite[Any]]:
        """The class that `suite` names."""
        if self.suite not in SUITES and ":" not in self.suite:
            raise UsageError(f"Unknown suite {self.suite!r}. Use one of: {', '.join(SUITES)}, or a module:Class.")
        found = pkgutil.resolve_name(SUITES[self.suite]) if self.suite in SUITES else load_plugin("suite", self.suite)
        if not (isinstance(found, type) and issubclass(found, Suite)):
            raise UsageError(f"{self.suite} is not a suite. Make it a subclass of shopfloor.Suite.")
        return found

    @property
    def evaluation_protocol(self) -> EvaluationProtocol | None:
        """The protocol that `protocol` names, among those of the suite."""
        if self.protocol is None:
            return None
        protocols = self.suite_class.traits.protocols
        if not protocols:
            raise UsageError(
                f"The {self.suite} suite has no protocols. Leave out the protocol, or use the classic suite."
            )
        return protocols[require_choice("protocol", self.protocol, protocols)]

    @property
    def task_filter(self) -> TaskFilter:
        """The filter of `levels` and `kinds`."""
        return TaskFilter(self.levels, self.kinds)

    @property
    def tasks_label(self) -> str:
        """What the tasks are called in a message, such as `human goals`."""
        return f"{self.goals} goals" if self.goals else f"{self.suite} tasks"

    def _normalised(self) -> ShopSpec:
        """The spec with its values checked, since it may have been built by hand and not by `from_settings`."""
        given = {name: getattr(self, name) for name in SHOP_SETTINGS}
        if isinstance(self.task_file, TextFile):
            del given["task_file"]
        checked = ShopSpec.from_settings(**given)
        return structs.replace(self, **{name: getattr(checked, name) for name in given})

    def _refuse_settings_not_taken(self, suite_class: type[Suite[Any]]) -> None:
        defaults = ShopSpec()
        for name in SHOP_SETTINGS:
            is_taken = name in _COMMON_SETTINGS or name in suite_class.settings
            if not is_taken and getattr(self, name) != getattr(defaults, name):
                raise UsageError(f"The {self.suite} suite takes no {name}. Leave out {flag_of(name)}.")
        if self.allow_other_pack and self.protocol is None:
            raise UsageError("--allow-other-pack (allow_other_pack) is for a protocol. Name one, or leave it out.")

    def _with_protocol(self) -> ShopSpec:
        protocol = self.evaluation_protocol
        # A spec that is tied to a pack has been through this before.
        if protocol is None or self.pack_digest is not None:
            return self
        installed = [name for name in protocol.profiles if name in installed_packs()]
        profile = self.profile or profile_from_environment() or (installed or protocol.profiles)[0]
        spec = structs.replace(self, profile=profile, goals=self.goals or protocol.goals)
        pack = spec.open_pack()
        if official_profile(pack) not in protocol.profiles and not self.allow_other_pack:
            wanted = protocol.profiles[0]
            remedy = f"Run `shopfloor data fetch {wanted}` and use --profile {wanted}"
            if self.num_products is not None:
                remedy += " without --num-products"
            if protocol.fits_other_packs:
                remedy += ", or add --allow-other-pack (allow_other_pack=True) to get results that are not comparable"
            raise UsageError(
                f"The {protocol.name} protocol is defined on WebShop's {' or '.join(protocol.profiles)} catalogue, "
                f"which the pack {pack.name} is not. {remedy}."
            )
        return spec

    def _local_packs(self) -> Iterator[Pack]:
        with suppress(PackError):
            yield first_products(find_pack(self.profile), self.num_products)
        yield from list_packs()[0]


SHOP_SETTINGS = settings_of(ShopSpec)


def as_flags(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords in the form of their flags: a suite's class by its name, and levels and kinds comma-separated."""
    flags = dict(settings)
    if isinstance(flags.get("suite"), type):
        flags["suite"] = _name_of_suite(flags["suite"])
    for name in ("levels", "kinds"):
        chosen = flags.get(name)
        if isinstance(chosen, list | tuple | range):
            flags[name] = ",".join(map(str, chosen))
        elif is_whole_number(chosen):
            flags[name] = str(chosen)
    return flags


def _name_of_suite(suite_class: type) -> str:
    name = name_of(suite_class)
    return next((built_in for built_in, place in SUITES.items() if place == name), name)


def _construct(suite_class: type[Suite[Any]], spec: ShopSpec) -> Suite[Any]:
    if missing := sorted(suite_class.__abstractmethods__):
        raise UsageError(f"The suite {spec.suite} lacks {', '.join(missing)}. Add these methods.")
    suite = suite_class(spec)
    if not hasattr(suite, "spec"):
        raise UsageError(f"The constructor of {spec.suite} must call super().__init__(spec). Add that line.")
    return suite


class Task(Protocol):
    """What the core needs of a suite's task."""

    @property
    def instruction(self) -> str:
        """What the agent is asked to do."""


class AnyState(Protocol):
    """What the core needs of a suite's state, which is a small immutable value."""

    @property
    def task(self) -> int:
        """The task's index."""

    @property
    def valid(self) -> bool:
        """Whether the last action was accepted."""

    @property
    def done(self) -> bool:
        """Whether the episode has ended."""

    @property
    def reward(self) -> float:
        """The reward, from 0 to 1, once the episode has ended."""

    def to_json(self) -> str:
        """The state as JSON text."""


S = TypeVar("S", bound=AnyState)
Subclass = TypeVar("Subclass", bound="SuiteState")


class SuiteState(Struct, frozen=True):
    """A base for a suite's state. A subclass adds fields with defaults, and is saved as JSON."""

    version: ClassVar[int] = 1

    task: int
    #: Whether the last action was accepted.
    valid: bool = True
    done: bool = False
    #: From 0 to 1, in the state that ends an episode.
    reward: float = 0.0

    def replace(self: Subclass, **changes: Any) -> Subclass:
        """A copy with some fields changed."""
        return structs.replace(self, **changes)

    def to_json(self) -> str:
        """The state as JSON text, with its version."""
        return json.dumps({"version": self.version, **msgspec.to_builtins(self)})

    @classmethod
    def from_json(cls: type[Subclass], text: str | bytes) -> Subclass:
        """The state that `to_json` wrote."""
        try:
            saved = json.loads(text)
            version = saved["version"]
            state = msgspec.convert(saved, cls)
        except (ValueError, TypeError, KeyError, msgspec.ValidationError) as error:
            raise UsageError(f"This is not a saved state ({error}). Give what `to_json` wrote.") from error
        require_version("This state", version, cls.version, UsageError)
        return state


class Traits(NamedTuple):
    """What a suite offers beyond the minimum. A subclass of a built-in suite inherits them."""

    protocols: Mapping[str, EvaluationProtocol] = {}
    # The kinds of built-in agent that can play the suite, beside language models.
    baselines: tuple[str, ...] = ("oracle", "random")
    observation_modes: tuple[str, ...] = OBSERVATION_MODES
    # Whether `shopfloor.chat` repeats the suite's help below each page.
    repeats_help: bool = True


class Suite(ABC, Generic[S]):
    """A kind of task, with its pages, its actions and its judge.

    A suite stores no episode. `step` takes an immutable state and returns a new one, so threads may share a suite.

    A subclass sets `tasks` and `state_type`, and implements `reset`, `step`, `page`, `result` and `oracle`. The methods
    that only the server needs are optional, and are described in `core/server_hooks.py`.

    Args:
        spec: The settings with which the suite is opened. A subclass must pass them to this constructor.
    """

    #: Raised whenever the same spec and actions would give another task, page or reward. Where only some of a suite's
    #: shops have changed, its constructor raises theirs before it calls this class's.
    behaviour_version: int = 1
    #: The settings of `ShopSpec` that the suite takes, beside the seed, the protocol, the levels and the kinds.
    settings: ClassVar[tuple[str, ...]] = ()
    #: The suite's own step limit. None leaves it to each interface.
    max_steps: ClassVar[int | None] = None
    #: The actions as tools, for models that call tools.
    tools: ClassVar[Toolset] = SHOP_TOOLS
    #: The first sentence of a system prompt.
    role: ClassVar[str] = "You are shopping in an online shop, to carry out the instruction that its first page shows."
    #: The text that follows `role` in a system prompt.
    help: ClassVar[str] = ""
    traits: ClassVar[Traits] = Traits()
    #: The class of the states, such as a subclass of `SuiteState`.
    state_type: ClassVar[Any]

    #: The tasks, each with an `instruction`.
    tasks: Sequence[Task]
    pack: Pack | None = None

    def __init__(self, spec: ShopSpec) -> None:
        # A class that is called directly may get the default spec, which names the classic suite.
        name = _name_of_suite(type(self)) if spec.suite in SUITES else spec.suite
        self.spec = structs.replace(spec, suite=name, behaviour_version=self.behaviour_version)
        # Around the method, so that the protocol and the filter also hold where a subclass writes its own splits.
        self.split = cache(partial(_selected_split, self, self.split))  # type: ignore[method-assign]

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        # By its path, since the other process may have another home.
        spec = structs.replace(self.spec, profile=str(self.pack.path)) if self.pack else self.spec
        return ShopSpec.open, (spec,)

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
        """Actions that earn the task's best reward. They may use what is hidden from agents.

        A suite whose best actions depend on the step limit or the view also takes `rules`.
        """

    @property
    def name(self) -> str:
        """The name under which the suite was opened."""
        return self.spec.suite

    @property
    def notices(self) -> list[str]:
        """What a reader of this suite's results must know."""
        if self.pack and self.pack.info.export:
            return [EXPORT_NOTICE]
        if self.pack and self.pack.info.is_sample:
            return [SAMPLE_NOTICE]
        return []

    def describe(self, task: int) -> TaskInfo:
        """The id, kind, level and group by which results report a task, and filters choose it."""
        return TaskInfo(f"task_{task:06}")

    def split(self, name: str) -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`, under the spec's protocol, levels and kinds.

        A subclass gives only its own splits: the constructor wraps this method in `_selected_split` for the rest.
        """
        return split_indices(name, len(self.tasks))

    def outcome(self, state: S) -> Outcome:
        """The part of the result that a trainer needs, for a suite that can give it at less cost."""
        result = self.result(state)
        require_same_reward(self, state, result)
        return Outcome(result.reward, result.success, result.parts)

    def progress(self, state: S, rules: Rules, steps_left: int | None) -> Progress:
        """What `Episode.progress` gives. By default it has only a key, made of the whole state."""
        return Progress(whole_state_key(state))

    def review(self, state: S, actions: Sequence[str], views: Sequence[PageView]) -> Result:
        """The result of a recorded episode, with what only its steps show: why it failed, and any notices."""
        result = self.result(state)
        if result.success:
            return result
        if not state.done:
            return structs.replace(result, reason="not_finished")
        return structs.replace(
            result, reason=result.failures[0].kind.replace(" ", "_") if result.failures else "failed"
        )

    def audit(self, tasks: Iterable[int]) -> Audit:
        """What `shopfloor audit tasks` finds. By default: the reward that the oracle earns in each task."""
        rows: list[dict[str, Any]] = []
        for task in tasks:
            state = self.reset(task)
            actions = self.oracle(task)
            for action in actions[: self.max_steps]:
                state = self.step(state, action)
            require_same_reward(self, state, self.result(state))
            rows.append({"task": task, "best_score": state.reward, "steps": len(actions)})
        return Audit.of_best_scores(rows)

    def state_from_json(self, text: str) -> S:
        """The state that its `to_json` wrote."""
        state: S = self.state_type.from_json(text)
        return state

    def _filtered(self, tasks: Sequence[int], where: str) -> Sequence[int]:
        """The tasks that the spec's filter accepts. A suite with millions of tasks can find them more quickly."""
        return self.spec.task_filter.keep(tasks, self.describe, where)


def _selected_split(suite: Suite[Any], own_split: Callable[[str], Sequence[int]], name: str) -> Sequence[int]:
    """A split under the protocol and the filter. Nothing else applies them to a split."""
    protocol = suite.spec.evaluation_protocol
    tasks = protocol.indices(suite.tasks, name) if protocol else own_split(name)
    if not len(tasks):
        others = ", ".join(split for split in SPLITS if split != name)
        raise EmptySplitError(f"The {name} split of the {suite.name} suite is empty. Use another: {others}.")
    return suite._filtered(tasks, f"the {name} split") if suite.spec.task_filter else tasks


def require_same_reward(suite: Suite[Any], state: AnyState, result: Result) -> None:
    """Refuse a result whose reward is not what the episode pays. Trainers read the one, and metrics the other."""
    if state.done and not math.isclose(state.reward, result.reward):
        raise UsageError(
            f"In task {state.task} of the suite {suite.name}, the final state has a reward of {state.reward}, but its "
            f"result has {result.reward}. Make `step` and `result` give the same reward."
        )
    if not state.done and result.reward != 0:
        raise UsageError(
            f"In task {state.task} of the suite {suite.name}, the result of an unfinished state has a reward of "
            f"{result.reward}, but such an episode earns 0. Make `result` give 0, or end the episode in `step`."
        )


def oracle_actions(suite: Suite[Any], task: int, rules: Rules) -> list[str]:
    """The oracle's actions for a task that is played under these rules."""
    if "rules" in inspect.signature(suite.oracle).parameters:
        return suite.oracle(task, rules=rules)  # type: ignore[call-arg]
    return suite.oracle(task)
