"""The shop as a conversation: a pure step from one frozen state to the next."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.episode import Episode, Transition
from shopfloor.core.nodes import PRODUCT
from shopfloor.core.page import Page
from shopfloor.core.rules import Rules
from shopfloor.core.settings import refuse_unknown
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.config import EpisodeConfig, Interface
from shopfloor.integrations.arguments import argument_names, read_options, read_seed
from shopfloor.integrations.infos import ending_info
from shopfloor.integrations.llenvs.extractors import AnswerExtractor
from shopfloor.integrations.llenvs.states import (
    Action,
    FrozenDict,
    Hidden,
    Metadata,
    Observation,
    Rewards,
    State,
    StepResult,
)

CONVERSATION = Interface(
    ("observation_mode", "max_steps", "thoughts"), Rules(max_steps=15, observation_mode="text_rich"), ("all",)
)
_CLICK = "click["
_REMINDER = "That reply is invalid: it holds no action, and the turn is spent. Give one action, in the form asked for."


class WebShopEnvironment:
    """A suite as a conversation. It holds no episode, so threads and branches of a search may share one."""

    def __init__(
        self,
        shop: Suite[Any],
        *,
        observation_mode: str = "text_rich",
        max_steps: int | None = None,
        thoughts: str | None = None,
        answer_extractor: AnswerExtractor | None = None,
        invalid_action_text: str | None = "[invalid action]",
        invalid_action_observation: str | None = None,
        advance_on_invalid: str | None = "__invalid_action_noop__",
        **unknown: Any,
    ) -> None:
        if unknown:
            refuse_unknown("argument", unknown, argument_names(WebShopEnvironment))
        if not hasattr(shop, "page"):
            raise UsageError(f"shop is what shopfloor.load gives, not a {type(shop).__name__}.")
        if isinstance(answer_extractor, type) or not isinstance(answer_extractor, AnswerExtractor | None):
            raise UsageError(
                "answer_extractor is an object with an `extract` method, such as TagBasedExtractor('action'), "
                f"or None, not {answer_extractor!r}."
            )
        self.shop = shop
        self.rules = EpisodeConfig.from_suite(
            shop, CONVERSATION, max_steps=max_steps, observation_mode=observation_mode, thoughts=thoughts
        ).rules
        self.observation_mode, self.max_steps = self.rules.observation_mode, self.rules.max_steps
        self.answer_extractor = answer_extractor
        self._invalid_action_text = invalid_action_text
        self._reminder = _REMINDER if invalid_action_observation is None else invalid_action_observation
        self._advance_on_invalid = advance_on_invalid

    def __len__(self) -> int:
        return len(self.shop.tasks)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[State, dict[str, Any]]:
        """Start on `options["task_index"]`; without one, on the task that `seed` draws, or else on task 0."""
        task = read_options(options, "task_index").get("task_index")
        episode = Episode(self.shop, self._drawn(seed) if task is None else task, self.rules)
        hidden = _hidden(episode, None)
        state = State(Observation(self._message(episode)), hidden, Metadata(0, is_terminal=False))
        return state, {"instruction": hidden.instruction, "task_index": episode.task, "session_id": hidden.session_id}

    def step(self, state: State, action: Action) -> StepResult:
        """A terminal state stays as it is, and earns nothing more."""
        if not isinstance(state, State):
            raise UsageError("step takes a state: the first of the two values from reset, or a result's next_state.")
        if not isinstance(action, Action) or not isinstance(action.text, str | None):
            raise UsageError(f"step takes Action(text=...) with a string, not {action!r:.200}.")
        episode = self._restore(state.hidden)
        if episode.over:
            ended = episode.step(None)
            info = _info(episode, ended, None, has_no_action=False)
            return StepResult(state, action, state, Rewards(0.0), ended.terminated, ended.truncated, info)
        said = self._action_in(action.text)
        command = self._advance_on_invalid if said is None else said
        page, transition = episode.page, episode.step(command)
        if command and not transition.observation.valid and (click := click_by_title(page, command)):
            episode, command = self._restore(state.hidden), click
            transition = episode.step(command)
        stand_in = (action.text or "") if self._invalid_action_text is None else self._invalid_action_text
        turn = (
            FrozenDict(role="assistant", content=stand_in if said is None else said),
            FrozenDict(role="user", content=self._message(episode, self._reminder if said is None else "")),
        )
        observation = Observation(state.observation.prompt, state.observation.messages + turn)
        after = State(observation, _hidden(episode, command), Metadata(episode.steps, is_terminal=episode.over))
        _, reward, terminated, truncated = transition
        info = _info(episode, transition, command, has_no_action=said is None)
        return StepResult(state, action, after, Rewards(reward), terminated, truncated, info)

    def _drawn(self, seed: int | None) -> int:
        if seed is None or not len(self):
            return 0
        from numpy.random import default_rng

        # The draw of the Gymnasium env.
        return int(default_rng(read_seed(seed)).integers(len(self)))

    def _action_in(self, reply: str | None) -> str | None:
        if reply is None or self.answer_extractor is None:
            return reply
        return (self.answer_extractor.extract(reply)[0] or "").strip() or None

    def _restore(self, hidden: Hidden) -> Episode[Any]:
        return Episode.restore(self.shop, hidden.shop_state, self.rules, hidden.episode_step, hidden.free_thoughts)

    def _message(self, episode: Episode[Any], reminder: str = "") -> str:
        hint = self.shop.tools.hint
        if self.shop.traits.repeats_help:
            hint = f"{hint}\n{self.shop.help}".rstrip()
        parts = [f"Instruction: {episode.instruction}", reminder, episode.observation.text, hint]
        return "\n\n".join(filter(None, parts))


def _hidden(episode: Episode[Any], command: str | None) -> Hidden:
    task, clickables = episode.task, episode.observation.clickables
    return Hidden(
        episode.instruction, str(task), task, episode.steps, command, clickables, episode.state, episode.free_thoughts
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
