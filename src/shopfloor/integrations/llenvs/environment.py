"""The shop as a conversation: its frozen states, the pure step between them, and llenvs' way to get one by name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.episode import Episode, Transition
from shopfloor.core.nodes import PRODUCT
from shopfloor.core.page import Page
from shopfloor.core.rules import Rules
from shopfloor.core.settings import Setting, refuse_unknown
from shopfloor.core.suite import SHOP_SETTINGS, AnyState, ShopSpec, Suite
from shopfloor.errors import UsageError, require_choice
from shopfloor.evaluation.episode_config import PROGRESS_SETTINGS, EpisodeConfig, Interface
from shopfloor.integrations.envs import (
    argument_names,
    draw_task,
    ending_info,
    progress_at_start,
    progress_before,
    read_options,
    read_seed,
    with_progress,
)
from shopfloor.integrations.llenvs.extractors import AnswerExtractor

# The splits are Gymnasium's, so that a seed draws the same task in both.
CONVERSATION = Interface(
    (*SHOP_SETTINGS, "split", "observation_mode", "max_steps", "thoughts", *PROGRESS_SETTINGS),
    Rules(max_steps=15, observation_mode="text_rich"),
    splits=("train", "all"),
)
_ADAPTER = "webshop"
# The adapter's bare name leaves the view to the protocol, or else to the default.
_VIEWS = {"webshop:text": "text", "webshop:text_rich": "text_rich", "webshop:html": "html", _ADAPTER: None}
_HUMAN_GOALS = Setting("llenvs' way to name the kind of goals.", kind=bool)
_CLICK = "click["
_REMINDER = "That reply is invalid: it holds no action, and the turn is spent. Give one action, in the form asked for."


class FrozenDict(dict[str, Any]):
    """A dict that cannot be changed, since the branches of an episode share it. JSON and model clients take it."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A state is frozen. Change a copy: dict(message).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[FrozenDict], tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)


@dataclass(frozen=True)
class Action:
    """A model's reply."""

    text: str | None = None

    @classmethod
    def from_text(cls, text: str) -> Action:
        """The action of this reply."""
        return cls(text)


@dataclass(frozen=True)
class ChatObservation:
    """The conversation so far."""

    # The first observation.
    prompt: str
    # For each turn since, an assistant's and a user's message, as `role` and `content`.
    messages: tuple[FrozenDict, ...] = ()


@dataclass(frozen=True)
class HiddenState:
    """The part of a state that the model is not shown."""

    instruction: str
    session_id: str
    task_index: int
    episode_step: int
    # What the shop was last given.
    last_action: str | None
    # What the current page offers to click.
    available_actions: tuple[str, ...]
    shop_state: AnyState
    free_thoughts: int = 0


@dataclass(frozen=True)
class StateMetadata:
    """How many steps an episode has taken, and whether it is over."""

    step: int
    is_terminal: bool


@dataclass(frozen=True)
class State:
    """All of an episode so far. Any env with the same settings can step it, any number of times."""

    observation: ChatObservation
    hidden: HiddenState
    metadata: StateMetadata


@dataclass(frozen=True)
class StepRewards:
    """What one step earned, with any shaping."""

    total: float


@dataclass(frozen=True)
class StepResult:
    """One step: the states before and after it, the action, and what it led to."""

    state: State
    action: Action
    next_state: State
    rewards: StepRewards
    terminated: bool
    truncated: bool
    info: dict[str, Any]

    @property
    def done(self) -> bool:
        """Whether the episode is over, for either reason."""
        return self.terminated or self.truncated


class WebShopEnvironment:
    """A suite as a conversation. It holds no episode, so threads and branches of a search may share one.

    `shop` is an open shop, with its protocol, levels and kinds. Without one, the settings of `ShopSpec` open it.
    """

    def __init__(
        self,
        shop: Suite[Any] | None = None,
        *,
        split: str | Iterable[int] | None = None,
        observation_mode: str | None = None,
        max_steps: int | None = None,
        thoughts: str | None = None,
        progress: bool | None = None,
        shaping_discount: float | None = None,
        shaping_decay: float | None = None,
        answer_extractor: AnswerExtractor | None = None,
        invalid_action_text: str | None = "[invalid action]",
        invalid_action_observation: str | None = None,
        advance_on_invalid: str | None = "__invalid_action_noop__",
        **shop_settings: Any,
    ) -> None:
        refuse_unknown("argument", shop_settings, [*argument_names(WebShopEnvironment), *SHOP_SETTINGS])
        if isinstance(answer_extractor, type) or not isinstance(answer_extractor, AnswerExtractor | None):
            raise UsageError(
                "answer_extractor is an object with an `extract` method, such as TagBasedExtractor('action'), "
                f"or None, not {answer_extractor!r}."
            )
        settings: dict[str, Any] = {
            "split": split,
            "observation_mode": observation_mode,
            "max_steps": max_steps,
            "thoughts": thoughts,
            "progress": progress,
            "shaping_discount": shaping_discount,
            "shaping_decay": shaping_decay,
        }
        if shop is None:
            self.config = EpisodeConfig.from_settings(CONVERSATION, **settings, **shop_settings)
        elif not hasattr(shop, "page"):
            raise UsageError(f"shop is what shopfloor.load gives, not a {type(shop).__name__}.")
        elif shop_settings:
            raise UsageError(f"This shop is already open. Give {', '.join(shop_settings)} where you open it.")
        else:
            self.config = EpisodeConfig.from_suite(shop, CONVERSATION, **settings)
        self.shop = self.config.suite
        self.rules = self.config.rules
        self.task_indices = self.config.tasks.indices
        self.observation_mode = self.rules.observation_mode
        self.max_steps = self.rules.max_steps
        self.answer_extractor = answer_extractor
        self._invalid_action_text = invalid_action_text
        self._reminder = _REMINDER if invalid_action_observation is None else invalid_action_observation
        self._advance_on_invalid = advance_on_invalid

    def __len__(self) -> int:
        """The number of all the shop's tasks, among which an index counts."""
        return len(self.shop.tasks)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[State, dict[str, Any]]:
        """The first state and the info of `options["task_index"]`, else of a task that `seed` draws, else the first."""
        task = read_options(options, "task_index").get("task_index")
        episode = self.config.start(self._unnamed_task(seed) if task is None else task)
        hidden = _hidden(episode, None)
        state = State(ChatObservation(self._message(episode)), hidden, StateMetadata(0, is_terminal=False))
        info = {"instruction": hidden.instruction, "task_index": episode.task, "session_id": hidden.session_id}
        return state, info | progress_at_start(self.config.progress, episode)

    def step(self, state: State, action: Action) -> StepResult:
        """The result of a reply to this state. A terminal state stays as it is, and earns nothing more."""
        if not isinstance(state, State):
            raise UsageError("step takes a state: the first of the two values from reset, or a result's next_state.")
        if not isinstance(action, Action) or not isinstance(action.text, str | None):
            raise UsageError(f"step takes Action(text=...) with a string, not {action!r:.200}.")
        episode = self._restore(state.hidden)
        before = progress_before(self.config.progress, episode)
        if episode.over:
            ended = episode.step(None)
            info = _info(episode, ended, None, has_no_action=False)
            reward, info = with_progress(self.config.progress, before, episode, ended.reward, info)
            return StepResult(state, action, state, StepRewards(reward), ended.terminated, ended.truncated, info)
        said = self._action_in(action.text)
        command = self._advance_on_invalid if said is None else said
        page = episode.page
        transition = episode.step(command)
        if command and not transition.observation.valid and (click := click_by_title(page, command)):
            command = click
            episode = self._restore(state.hidden)
            transition = episode.step(command)
        messages = state.observation.messages + self._turn(episode, action, said)
        after = State(
            ChatObservation(state.observation.prompt, messages),
            _hidden(episode, command),
            StateMetadata(episode.steps, is_terminal=episode.over),
        )
        _, reward, terminated, truncated = transition
        info = _info(episode, transition, command, has_no_action=said is None)
        reward, info = with_progress(self.config.progress, before, episode, reward, info)
        return StepResult(state, action, after, StepRewards(reward), terminated, truncated, info)

    def _unnamed_task(self, seed: int | None) -> int:
        if seed is None:
            is_restricted = self.config.tasks.is_chosen or bool(self.config.spec.task_filter)
            return self.task_indices[0] if is_restricted else 0
        from numpy.random import default_rng

        return draw_task(self.task_indices, default_rng(read_seed(seed)))

    def _turn(self, episode: Episode[Any], action: Action, said: str | None) -> tuple[FrozenDict, FrozenDict]:
        """The two messages that a step adds. `said` is the action that was found in the reply."""
        reminder = ""
        if said is None:
            reminder = self._reminder
            said = self._invalid_action_text
        if said is None:
            said = action.text or ""
        answer = self._message(episode, reminder)
        return FrozenDict(role="assistant", content=said), FrozenDict(role="user", content=answer)

    def _action_in(self, reply: str | None) -> str | None:
        if reply is None or self.answer_extractor is None:
            return reply
        return (self.answer_extractor.extract(reply)[0] or "").strip() or None

    def _restore(self, hidden: HiddenState) -> Episode[Any]:
        return Episode.restore(self.shop, hidden.shop_state, self.rules, hidden.episode_step, hidden.free_thoughts)

    def _message(self, episode: Episode[Any], reminder: str = "") -> str:
        hint = self.shop.tools.hint
        if self.shop.traits.repeats_help:
            hint = f"{hint}\n{self.shop.help}".rstrip()
        parts = [f"Instruction: {episode.instruction}", reminder, episode.observation.text, hint]
        return "\n\n".join(filter(None, parts))


def _hidden(episode: Episode[Any], command: str | None) -> HiddenState:
    return HiddenState(
        instruction=episode.instruction,
        session_id=str(episode.task),
        task_index=episode.task,
        episode_step=episode.steps,
        last_action=command,
        available_actions=episode.observation.clickables,
        shop_state=episode.state,
        free_thoughts=episode.free_thoughts,
    )


def _info(episode: Episode[Any], transition: Transition, command: str | None, *, has_no_action: bool) -> dict[str, Any]:
    return {
        "webshop_reward": transition.reward,
        "action": command,
        "done": transition.terminated,
        "invalid_action_format": has_no_action,
        "valid": transition.observation.valid,
        **ending_info(episode),
    }


def click_by_title(page: Page, action: str) -> str | None:
    """The click on the one product of the page that has this title, whatever its case and spacing."""
    if not action.startswith(_CLICK) or len(action) > MAX_ACTION_LENGTH:
        return None
    # Not read as the shop reads an action, since a title may hold brackets.
    title = _plain(action.partition("\n")[0].rpartition("]")[0].removeprefix(_CLICK))
    named = {
        node.text.lower()
        for node, following in pairwise(page.nodes)
        if node.role == PRODUCT and following.role == "title" and _plain(following.text) == title
    }
    return f"click[{named.pop()}]" if title and len(named) == 1 else None


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


class WebShopAdapter:
    """llenvs' adapter for WebShop, which makes an environment from its name."""

    name = _ADAPTER

    def list_environments(self) -> list[str]:
        """The names of the environments, one for each view."""
        return [name for name in _VIEWS if name != _ADAPTER]

    def get_environment_info(self, name: str = _ADAPTER) -> dict[str, str]:
        """An environment's `name`, `adapter` and `type`."""
        return {"name": require_choice("environment", name, _VIEWS), "adapter": self.name, "type": "multi_turn"}

    def get_environment(
        self,
        name: str = _ADAPTER,
        observation_mode: str | None = None,
        *,
        human_goals: bool | None = None,
        pure_step: bool = True,
        **settings: Any,
    ) -> WebShopEnvironment:
        """The environment of this name. Other keywords are those of `WebShopEnvironment`. Every step is pure."""
        allowed = [*argument_names(self.get_environment, WebShopEnvironment), *SHOP_SETTINGS]
        refuse_unknown("argument", settings, [each for each in allowed if each != "shop"])
        named_view = _VIEWS[require_choice("environment", name, _VIEWS)]
        view = named_view if observation_mode is None else observation_mode
        spec = ShopSpec.from_settings(**{each: settings.get(each) for each in SHOP_SETTINGS})
        settings["goals"] = _choose_goals(human_goals, spec)
        return WebShopEnvironment(observation_mode=view, **settings)


def _choose_goals(human_goals: bool | None, spec: ShopSpec) -> str | None:
    """The `goals` setting that `human_goals` stands for. llenvs' default holds only where nothing else decides."""
    asked = "human"
    if human_goals is not None and not _HUMAN_GOALS.check("human_goals", human_goals):
        asked = "synthetic"
    if "goals" not in spec.suite_class.settings:
        decided = None
        reason = f"the {spec.suite} suite has its own tasks"
    elif spec.task_file:
        decided = None
        reason = "task_file gives the tasks"
    elif spec.goals:
        decided = spec.goals
        reason = f"goals is {spec.goals!r}"
    elif protocol := spec.evaluation_protocol:
        decided = protocol.goals
        reason = f"the {protocol.name} protocol uses {protocol.goals} goals"
    elif spec.open_pack().info.export:
        decided = "synthetic"
        reason = "a shop's own export has only synthetic goals"
    else:
        return asked
    if human_goals is not None and asked != decided:
        raise UsageError(f"human_goals is {human_goals!r}, but {reason}. Leave out human_goals.")
    return spec.goals


class EnvironmentRegistry:
    """llenvs' registry of adapters, which here has only WebShop's."""

    def get(self, name: str = _ADAPTER, adapter: str = _ADAPTER, **settings: Any) -> WebShopEnvironment:
        """The environment of this name. It takes the keywords of `WebShopAdapter.get_environment`."""
        require_choice("adapter", adapter, [_ADAPTER])
        return WebShopAdapter().get_environment(name, **settings)


environment_registry = EnvironmentRegistry()
