"""A run's episodes as conversations with a model: as they were sent, or in shopfloor's own prompt where none was."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.agents.models.calls import ModelCall
from shopfloor.core.actions import NO_ACTION
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.trajectory import Step, Trajectory

# Why a step of a user's own agent is in no chat.
NO_CALL = "that no model call is known to have decided"
NOT_RECORDED = "whose prompt was not recorded"
UNKNOWN_CALL = "whose action may have come from any of several calls"


class Chat(NamedTuple):
    """Messages in OpenAI's format that end with an answer. It is one turn, or several that continue one another."""

    # The first turn's request, and all that follows it.
    prompt: list[dict[str, Any]]
    completion: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    # The episode's steps that its answers took, from 0.
    steps: range

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The whole conversation."""
        return self.prompt + self.completion


class Chats:
    """The chats of a run's episodes. With `our_prompt` they are in shopfloor's prompt, whatever was sent."""

    def __init__(self, run: Run, *, our_prompt: bool = False) -> None:
        traits = run.config.agent.traits
        # The bridge is prompted too, but its server writes what the model reads.
        was_sent_ours = traits.is_prompted and "prompt_template" in traits.settings
        # The user's code may have prompted a model that the run never saw.
        is_users_own = traits.is_users_code or traits.is_program or run.is_recorded
        has_model = is_users_own or any(episode.usage.finish_reasons for episode in run.trajectories.summaries)
        self._prompting = run.config.episodes.prompting
        self._as_sent = has_model and not our_prompt
        self._from_calls = self._as_sent and not was_sent_ours
        # Whether the run's actions are put into a prompt that no model was sent, although nobody asked for that.
        self.is_imitation = not has_model and not our_prompt
        # How many steps were left out so far, for each reason.
        self.left_out: Counter[str] = Counter()

    def turns(self, episode: Trajectory) -> list[Chat]:
        """A chat for each turn: its request, and its answer."""
        if self._from_calls:
            return list(self._recorded_turns(episode))
        prompting = self._prompting
        decisions = [step.decision for step in episode.steps]
        observed = [episode.start, *(step.observation for step in episode.steps)]
        chats = []
        for steps in prompting.turns(observed, decisions):
            *prompt, answer = prompting.messages(episode.instruction, observed[: steps.stop], decisions[: steps.stop])
            chats.append(Chat(prompt, [answer], prompting.tools, steps))
        return chats

    def conversations(self, episode: Trajectory) -> list[Chat]:
        """The episode in as few chats as are true: one, unless a request did not continue the one before it."""
        prompting = self._prompting
        is_cut = self._as_sent and prompting.history is not None
        if self._from_calls or is_cut or prompting.template is not None:
            return _joined(self.turns(episode))
        decisions = [step.decision for step in episode.steps]
        observed = [episode.start, *(step.observation for step in episode.steps[:-1])]
        messages = replace(prompting, history=None).messages(episode.instruction, observed, decisions)
        first = next(place for place, message in enumerate(messages) if message["role"] == "assistant")
        return [Chat(messages[:first], messages[first:], prompting.tools, range(len(decisions)))]

    def _recorded_turns(self, episode: Trajectory) -> Iterator[Chat]:
        for number, (step, calls) in enumerate(zip(episode.steps, episode.model_calls(), strict=False)):
            call = _deciding_call(step, calls)
            if isinstance(call, str):
                self.left_out[call] += 1
            else:
                yield Chat(call.messages, [_answer(call.reply)], call.tools, range(number, number + 1))


def _deciding_call(step: Step, calls: Sequence[ModelCall]) -> ModelCall | str:
    """The call that a step's action came from, or else the reason why none is known."""
    if step.own_call is not None:
        return calls[step.own_call]
    if step.reply:
        return NOT_RECORDED
    used = [call for call in calls if not call.discarded]
    if not used:
        return NO_CALL
    if len(used) == 1:
        return used[0]
    # Among samples of one request, any that writes the action is a true answer. Another request may only quote it.
    if step.action != NO_ACTION and len({call.request for call in used}) == 1:
        return next((call for call in used if call.reply.text.strip().endswith(step.action)), UNKNOWN_CALL)
    return UNKNOWN_CALL


def _answer(reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.tool_calls:
        message["tool_calls"] = [call.to_json(call.arguments) for call in reply.tool_calls]
    return message


def _joined(turns: Sequence[Chat]) -> list[Chat]:
    """Turns, with each that continues the one before it joined to that one."""
    chats: list[Chat] = []
    for turn in turns:
        if chats and _continues(turn, last := chats[-1]):
            completion = turn.messages[len(last.prompt) :]
            chats[-1] = last._replace(completion=completion, steps=range(last.steps.start, turn.steps.stop))
        else:
            chats.append(turn)
    return chats


def _continues(turn: Chat, earlier: Chat) -> bool:
    """Whether a turn's request is an earlier chat, with the answer as it was given, and then only the shop's part."""
    *request, answer = earlier.messages
    added = turn.prompt[len(request) :]
    if turn.tools != earlier.tools or turn.prompt[: len(request)] != request or not added:
        return False
    return _said(added[0]) == _said(answer) and all(message.get("role") != "assistant" for message in added[1:])


def _said(message: dict[str, Any]) -> tuple[Any, ...]:
    return message.get("role"), str(message.get("content") or "").strip(), ToolCall.all_of(message)
