"""An episode: the one place that counts steps, truncates and pays the reward."""

from __future__ import annotations

import copy
from typing import Any, Generic, NamedTuple

from shopfloor.core import react
from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.page import Page, PageView
from shopfloor.core.progress import Progress
from shopfloor.core.results import Result
from shopfloor.core.rules import Rules
from shopfloor.core.splits import check_task_index
from shopfloor.core.suite import S, Suite, require_same_reward
from shopfloor.errors import UsageError, require_choice

_NO_RULES = Rules()


class Transition(NamedTuple):
    """What one action led to."""

    observation: PageView
    # The episode's reward on the step that ends it, and 0 on every other.
    reward: float
    terminated: bool
    truncated: bool


class Episode(Generic[S]):
    """One attempt at a task. It counts the steps, applies the step limit and pays the reward.

    Every interface translates to and from this class.

    Args:
        suite: The suite, such as the shop that `load` returns.
        task: The task's index among all tasks of the suite.
        rules: The step limit, the view and the rule for thoughts. By default there is no step limit.
        session: The episode's name in the addresses of pages.
    """

    def __init__(self, suite: Suite[S], task: int, rules: Rules = _NO_RULES, *, session: str | None = None) -> None:
        require_choice("observation mode", rules.observation_mode, suite.traits.observation_modes)
        self._start(suite, suite.reset(check_task(suite, task), session=session), rules, 0, 0)

    @classmethod
    def restore(cls, suite: Suite[S], state: S, rules: Rules, steps: int, free_thoughts: int = 0) -> Episode[S]:
        """An episode whose state and counts were kept elsewhere."""
        episode = cls.__new__(cls)
        episode._start(suite, state, rules, steps, free_thoughts)
        return episode

    def _start(self, suite: Suite[S], state: S, rules: Rules, steps: int, free_thoughts: int) -> None:
        self.suite = suite
        self.rules = rules
        self.state = state
        # The steps that count towards the limit, and the think actions that did not.
        self.steps = steps
        self.free_thoughts = free_thoughts
        self._observation: PageView | None = None

    @property
    def task(self) -> int:
        """The task's index."""
        return self.state.task

    @property
    def instruction(self) -> str:
        """What the task asks for."""
        return self.suite.tasks[self.task].instruction

    @property
    def page(self) -> Page:
        """The page of the current state."""
        return self.suite.page(self.state)

    @property
    def observation(self) -> PageView:
        """What the agent was last shown."""
        if self._observation is None:
            self._observation = self._observe(valid=self.state.valid)
        return self._observation

    @property
    def steps_left(self) -> int | None:
        """How many more steps the limit allows; None if there is no limit."""
        limit = self.rules.max_steps
        return None if limit is None else max(limit - self.steps, 0)

    @property
    def terminated(self) -> bool:
        """Whether the suite has ended the episode, as a purchase does."""
        return self.state.done

    @property
    def truncated(self) -> bool:
        """Whether the step limit has ended the episode."""
        limit = self.rules.max_steps
        return limit is not None and self.steps >= limit and not self.state.done

    @property
    def over(self) -> bool:
        """Whether the episode is terminated or truncated."""
        return self.state.done or self.truncated

    def step(self, action: str | None) -> Transition:
        """Take an action, which may be any text. None spends a step and leaves the state as it is.

        Once the episode is over, an action is invalid, changes nothing and earns nothing.
        """
        if self.over:
            return Transition(self._observe(valid=False), 0.0, self.terminated, self.truncated)
        if action is None:
            self.steps += 1
            return self._transition(self._observe(valid=False))
        # One character more than a suite reads is enough to keep the action invalid.
        action = action[: MAX_ACTION_LENGTH + 1] if isinstance(action, str) else ""
        is_thought = self.rules.thoughts != "invalid" and action.startswith("think[")
        return self._transition(self._think() if is_thought else self._act(action))

    def advance(self, state: S) -> Transition:
        """Count a step that was taken elsewhere, such as in a browser, and that led to this state."""
        if self.over:
            return self.step(None)
        self.state = state
        self.steps = self.steps + 1
        return self._transition(self._observe(valid=state.valid))

    def fork(self) -> Episode[S]:
        """An independent copy, for a search or for a group of rollouts."""
        return copy.copy(self)

    def result(self) -> Result:
        """The suite's verdict on the current state."""
        result = self.suite.result(self.state)
        require_same_reward(self.suite, self.state, result)
        return result

    def progress(self) -> Progress:
        """How far the episode has come, and the best that it can still do. It tells of the hidden goal."""
        return self.suite.progress(self.state, self.rules, self.steps_left)

    def _transition(self, observation: PageView) -> Transition:
        self._observation = observation
        done = self.state.done
        return Transition(observation, self.state.reward if done else 0.0, done, self.truncated)

    def _think(self) -> PageView:
        limit = self.rules.max_steps
        if self.rules.thoughts == "free" and (limit is None or self.free_thoughts < limit):
            self.free_thoughts += 1
        else:
            self.steps += 1
        return self._observe(valid=True, answer="OK.")

    def _act(self, action: str) -> PageView:
        self.steps += 1
        if self.rules.observation_mode != "react":
            self.state = self.suite.step(self.state, action)
            return self._observe(valid=self.state.valid)
        before = self.page
        if allowed := react.allows(before, action):
            self.state = self.suite.step(self.state, action)
        valid = allowed and self.state.valid
        answer = react.answer(before, action, self.page, valid=valid, reward=self.state.reward)
        return self._observe(valid=valid, answer=answer)

    def _observe(self, *, valid: bool, answer: str | None = None) -> PageView:
        page = self.page
        mode = self.rules.observation_mode
        if mode == "react":
            text = answer or react.page_text(page)
            clickables = react.clickables(page)
        else:
            text = answer or page.view(mode)
            clickables = tuple(page.targets)
        page_text = None if mode == "text" and answer is None else page.text
        return PageView(page.kind, text, clickables, page.has_search_bar, valid, page_text)


def check_task(suite: Suite[Any], task: Any) -> int:
    """The task as a plain integer, if the suite has it."""
    require_tasks(suite)
    return check_task_index(task, len(suite.tasks))


def require_tasks(suite: Suite[Any]) -> None:
    """Refuse a shop that has no task at all, and say why it may have none."""
    if len(suite.tasks):
        return
    if suite.pack is None:
        raise UsageError(f"The suite {suite.name} has no tasks. Give it some in `tasks`.")
    if suite.pack.info.export:
        raise UsageError(
            f"The pack {suite.pack.name} has no tasks, since each of its products is sold out or free. Check the "
            "export's prices and stock, and import it again."
        )
    raise UsageError(
        f"The pack {suite.pack.name} has no {suite.spec.tasks_label}. Use the other kind of goals, more products, or "
        "a pack imported with its instruction and attribute files."
    )
