"""Pairs of a better and a worse answer to one prompt, from the trials of a task, in TRL's form for DPO."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from shopfloor.agents.models.backend import ToolCall
from shopfloor.evaluation.chats import Chat
from shopfloor.evaluation.trajectory import Trajectory


class Answer(NamedTuple):
    """A trial's answer to a prompt."""

    episode: Trajectory
    chat: Chat

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions that it took. The shop takes no notice of their case."""
        return tuple(self.episode.steps[step].action.lower() for step in self.chat.steps)

    @property
    def is_valid(self) -> bool:
        """Whether the shop accepted any of its actions."""
        return any(self.episode.steps[step].observation.valid for step in self.chat.steps)


class Preference(NamedTuple):
    """Two answers to one prompt, each with the mean reward of the trials that took its actions there."""

    chosen: Answer
    rejected: Answer
    chosen_reward: float
    rejected_reward: float

    def for_trl(self) -> dict[str, Any]:
        """The pair in TRL's conversational form, with an explicit prompt."""
        chat = self.chosen.chat
        record: dict[str, Any] = {
            "prompt": [_for_template(message) for message in chat.prompt],
            "chosen": [_for_template(message) for message in chat.completion],
            "rejected": [_for_template(message) for message in self.rejected.chat.completion],
        }
        return record | {"tools": chat.tools} if chat.tools else record


def preferences(answers: Iterable[Answer], min_reward: float | None = None) -> Iterator[Preference]:
    """For each prompt at which a task's trials acted differently, the best action against the worst.

    The chosen answer is valid, and its trial earned at least `min_reward`.
    """
    by_prompt: defaultdict[str, dict[int | None, Answer]] = defaultdict(dict)
    for answer in answers:
        # Where a trial meets a prompt again, its reward came of its last answer.
        by_prompt[prompt_key(answer.chat)][answer.episode.trial] = answer
    for of_trials in by_prompt.values():
        if preference := _preference(list(of_trials.values()), min_reward):
            yield preference


def _preference(answers: Sequence[Answer], min_reward: float | None) -> Preference | None:
    rewards = defaultdict(list)
    for answer in answers:
        rewards[answer.actions].append(answer.episode.reward)
    means = {actions: fmean(each) for actions, each in rewards.items()}

    def worth(answer: Answer) -> tuple[float, float]:
        return means[answer.actions], answer.episode.reward

    good = [each for each in answers if each.is_valid and (min_reward is None or each.episode.reward >= min_reward)]
    if not good:
        return None
    chosen = max(good, key=worth)
    rejected = min(answers, key=worth)
    better = means[chosen.actions]
    worse = means[rejected.actions]
    # Equal rewards can have means that differ in the last digit.
    return Preference(chosen, rejected, better, worse) if round(better - worse, 9) > 0 else None


def prompt_key(chat: Chat) -> str:
    """What the model was asked, without the ids that a service makes up for each tool call."""
    messages = []
    for message in chat.prompt:
        calls = [(call.name, call.arguments) for call in ToolCall.all_of(message)]
        messages.append({**message, "tool_call_id": None, "tool_calls": calls})
    return json.dumps([messages, chat.tools])


def _for_template(message: dict[str, Any]) -> dict[str, Any]:
    """A message as chat templates take it, with each call's arguments as an object."""
    calls = []
    for call in ToolCall.all_of(message):
        parsed = call.parsed_arguments()
        calls.append(call.to_json({"invalid_json": call.arguments} if parsed is None else parsed))
    return {**message, "content": message.get("content") or "", "tool_calls": calls} if calls else message
