"""The record of an episode. It holds all that metrics, reports and exports need, so they open no pack."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET, Struct, UnsetType, field, structs

from shopfloor.agents.agent import Decision
from shopfloor.agents.errors import SetupError
from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.agents.models.calls import ModelCall, json_copy
from shopfloor.core.actions import MAX_ACTION_LENGTH, NO_ACTION
from shopfloor.core.episode import Episode, Transition
from shopfloor.core.page import PageView
from shopfloor.core.results import Result
from shopfloor.core.rules import Rules
from shopfloor.core.suite import require_same_reward
from shopfloor.errors import DataError
from shopfloor.storage.excerpts import Excerpt, TextSeries
from shopfloor.storage.redaction import HIDDEN, redacted

# How an episode ended. `left` is one that was neither finished nor truncated.
DONE = "done"
TURN_LIMIT = "turn_limit"
LEFT = "left"
TIMEOUT = "timeout"
AGENT_ERROR = "agent_error"
REFUSED = "refused"
# Interrupted: by the service, by a crash of the agent or by the whole run's stop. These are not scored, and a resumed
# run goes on with them. A run that scores errors ends a crashed episode as an `AGENT_ERROR`.
SERVICE_ERROR = "service_error"
CRASHED = "crashed"
STOPPED = "stopped"
UNSCORED = (SERVICE_ERROR, CRASHED, STOPPED)

FAULTS = ("refusal", "timeout", "cut_off")
_REPLY_FAULTS = {"length": "cut_off", "refusal": "refusal"}
_ENDING_FAULTS = {REFUSED: "refusal", TIMEOUT: "timeout"}
_STRAY_CALLS = (
    "A model was called from a thread that belongs to no episode, so tokens and cost may be too low. Start an agent's "
    "threads with concurrent.futures.ThreadPoolExecutor, and wait for them."
)


class SavedReply(Struct, frozen=True):
    """A model's `Reply` as a run stores it. The fields mean the same."""

    text: str
    # Each with `id`, `name` and `arguments`.
    tool_calls: list[dict[str, str]]
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    raw: Any
    reasoning: str = ""
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    message: Any = None
    # Unset, this takes no room in the file.
    saved_probes: list[SavedReply] | UnsetType = field(name="probes", default=UNSET)

    @property
    def probes(self) -> list[SavedReply]:
        """The requests that checked the server's context after this one."""
        return self.saved_probes or []

    @property
    def tokens(self) -> int:
        """The tokens of its request and its own, without those of its probes."""
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def of(cls, reply: Reply) -> SavedReply:
        """The stored form of a reply."""
        fields = {**vars(reply), "tool_calls": [call._asdict() for call in reply.tool_calls]}
        probes = [cls.of(probe) for probe in fields.pop("probes")]
        return cls(**fields, saved_probes=probes or UNSET)

    def restored(self) -> Reply:
        """The reply as its backend gave it."""
        calls = tuple(ToolCall.from_json(call, number) for number, call in enumerate(self.tool_calls))
        fields = {**structs.asdict(self), "tool_calls": calls}
        del fields["saved_probes"]
        return Reply(**fields, probes=tuple(probe.restored() for probe in self.probes))


def with_probes(replies: Iterable[SavedReply]) -> list[SavedReply]:
    """All that was paid for with these replies: each of them, and its probes."""
    return [paid for reply in replies for paid in (reply, *reply.probes)]


def probe_tokens(replies: Iterable[SavedReply]) -> int:
    """The tokens of these replies' probes."""
    return sum(probe.tokens for reply in replies for probe in reply.probes)


class SavedCall(Struct, frozen=True, omit_defaults=True):
    """A `ModelCall` as a run stores it. `Trajectory.model_calls` gives it whole."""

    # Its messages and tools, in terms of the episode's earlier calls.
    request: list[Excerpt]
    # None in the call that gave its step's own reply.
    reply: SavedReply | None = None
    model: str | None = None
    seed: int | None = None
    discarded: bool = False

    @classmethod
    def of(cls, call: ModelCall, requests: TextSeries, *, is_steps_own: bool = False) -> SavedCall:
        """The stored form of a call that follows these requests."""
        reply = None if is_steps_own else SavedReply.of(call.reply)
        return cls(requests.write(call.request), reply, call.model, call.seed, call.discarded)

    def restored(self, requests: TextSeries, steps_reply: SavedReply | None = None) -> ModelCall:
        """The call as it was made after these requests."""
        try:
            messages, tools = json.loads(requests.read(self.request))
        except (ValueError, TypeError, RecursionError) as error:
            raise DataError(f"A saved model call is damaged ({error}). Restore the run's files.") from error
        if (reply := self.reply or steps_reply) is None:
            raise DataError("A saved model call has lost its reply. Restore the run's files.")
        return ModelCall(messages, tools, reply.restored(), self.model, self.seed, self.discarded)


class Step(Struct, frozen=True):
    """An action and what it led to. A renamed field has its other name in the run folder's format."""

    action: str
    observation: PageView = field(name="screen")
    reward: float
    done: bool
    reply: SavedReply | None = None
    repaired: bool = False
    # On the site: a step that nobody took, but that leads to the page which was asked for; a search's words as typed.
    inferred: bool = False
    typed: str | None = None
    # Unset, these take no room in the file.
    saved_calls: list[SavedCall] | UnsetType = field(name="calls", default=UNSET)
    saved_notes: Any = field(name="notes", default=UNSET)

    @property
    def calls(self) -> list[SavedCall]:
        """The model calls of the user's own agent. The built-in agent's one call is told by `reply` alone."""
        return self.saved_calls or []

    @property
    def notes(self) -> Any:
        """The notes of the agent's `Decision`, or None."""
        return None if self.saved_notes is UNSET else self.saved_notes

    @property
    def decision(self) -> Decision:
        """What the agent answered in this step."""
        return Decision(self.action, self.reply.restored() if self.reply else None, self.repaired, self.notes)

    @property
    def replies(self) -> list[SavedReply]:
        """Each reply that a model gave in this step."""
        if not self.saved_calls:
            return [self.reply] if self.reply else []
        replies = [call.reply or self.reply for call in self.calls]
        if self.own_call is None:
            replies.append(self.reply)
        return [reply for reply in replies if reply]

    @property
    def own_call(self) -> int | None:
        """The place in `calls` of the one that gave `reply`, or the answer of which `reply` is an edited copy."""
        if self.reply is None:
            return None
        for place, call in enumerate(self.calls):
            if call.reply is None:
                return place
        for place, call in enumerate(self.calls):
            if call.reply and call.reply.raw is not None and call.reply.raw == self.reply.raw and not call.discarded:
                return place
        return None

    @property
    def fault(self) -> str | None:
        """`cut_off` or `refusal`, if that is why the reply has no action."""
        if self.reply is None or self.action != NO_ACTION:
            return None
        return _REPLY_FAULTS.get(self.reply.finish_reason)


class Trajectory(Struct, frozen=True):
    """One episode: its task, its steps and its result. It is a line of `episodes.jsonl`."""

    suite: str
    task: int
    # From 1. A logged episode may have None, and is then numbered when the run is read.
    trial: int | None
    task_id: str
    instruction: str
    # These three, `group` and `group_size` are the task's `TaskInfo`.
    target: str | None
    category: str
    level: int | None
    session: str | None
    ended: str
    error: str | None
    turns: int
    duration_ms: float
    result: Result = field(name="judged")
    # The final state, as `Suite.state_from_json` reads it.
    state: str
    start: PageView
    steps: list[Step]
    group: str | None = None
    group_size: int = 1
    # In a server's log, each episode has rules of its own. None stands for the run's.
    rules: Rules | None = None
    # Whether the person had already finished this task, and so could have seen its answer.
    retry: bool = False
    # Whether it was still open in a log, and `--close-open` ended it.
    closed: bool = False
    # Whether it was closed without its server's store, which had its steps.
    steps_lost: bool = False
    # In a log, the view in which it was played, where that is not the one in which its pages are kept.
    played_view: str | None = None
    # The model calls that no step followed: those of a turn that gave no action, and of `on_episode_end`.
    closing_calls: list[SavedCall] = []

    @property
    def reward(self) -> float:
        """The episode's reward."""
        return self.result.reward

    @property
    def actions(self) -> list[str]:
        """The action of each step."""
        return [step.action for step in self.steps]

    @property
    def is_scored(self) -> bool:
        """Whether the episode counts in the metrics, which an interrupted one does not."""
        return self.ended not in UNSCORED

    @property
    def fault(self) -> str | None:
        """Which of `FAULTS` ended the episode, if one did."""
        if self.ended == TURN_LIMIT and self.steps:
            return self.steps[-1].fault
        return _ENDING_FAULTS.get(self.ended)

    @property
    def cluster(self) -> str:
        """The name of the episode's cluster.

        Episodes of one cluster are not independent: their tasks are related, or are the same.
        """
        return self.group or self.target or self.task_id

    @property
    def replies(self) -> list[SavedReply]:
        """The model's replies, in order."""
        return [reply for step in self.steps for reply in step.replies] + self.closing_replies

    @property
    def closing_replies(self) -> list[SavedReply]:
        """The replies of `closing_calls`."""
        return [call.reply for call in self.closing_calls if call.reply]

    def model_calls(self) -> list[list[ModelCall]]:
        """The recorded calls of each step, with their whole messages. One more list ends it: the closing calls."""
        return restored_calls(self.steps, self.closing_calls, TextSeries())

    def with_closing_calls(self, calls: Sequence[ModelCall], strays: int = 0) -> Trajectory:
        """The trajectory with more calls after its last step, and with a notice if their log counted `strays`."""
        result = self.result
        if strays and _STRAY_CALLS not in result.notices:
            result = structs.replace(result, notices=[*result.notices, _STRAY_CALLS])
        if not calls:
            return structs.replace(self, result=result)
        requests = TextSeries()
        restored_calls(self.steps, self.closing_calls, requests)
        added = [SavedCall.of(call, requests) for call in calls]
        return structs.replace(self, result=result, closing_calls=[*self.closing_calls, *added])

    @property
    def tokens(self) -> int:
        """The tokens of all its requests and replies, with their probes."""
        return sum(reply.tokens for reply in with_probes(self.replies))

    @property
    def repairs(self) -> int:
        """How many of its actions were repaired."""
        return sum(step.repaired for step in self.steps)

    @property
    def invalid_actions(self) -> int:
        """How many of its actions the page did not accept."""
        return sum(not step.observation.valid for step in self.steps)


def restored_calls(steps: Iterable[Step], closing: Iterable[SavedCall], requests: TextSeries) -> list[list[ModelCall]]:
    """The calls of each of an episode's first steps, and then its closing calls. `requests` takes in their requests."""
    calls = [[call.restored(requests, step.reply) for call in step.calls] for step in steps]
    return [*calls, [call.restored(requests) for call in closing]]


class Recorder:
    """Steps a new episode, and keeps each step for its trajectory."""

    def __init__(self, episode: Episode[Any], session: str | None = None) -> None:
        self.episode = episode
        self.start = episode.observation
        self.steps: list[Step] = []
        self._session = session
        self._requests = TextSeries()

    def step(
        self,
        action: str,
        reply: Reply | None = None,
        repaired: bool = False,
        notes: Any = None,
        calls: Sequence[ModelCall] = (),
    ) -> Transition:
        """Take an action, and record it with the model calls of its turn. An action after the end is not recorded."""
        was_over = self.episode.over
        transition = self.episode.step(action)
        if not was_over:
            observation, reward, terminated, _ = transition
            saved = SavedReply.of(reply) if reply else None
            step = Step(action[: MAX_ACTION_LENGTH + 1], observation, reward, terminated, saved, repaired)
            if calls:
                step = structs.replace(step, saved_calls=self._saved_calls(calls, reply))
            if notes is not None:
                # A copy, since the agent may go on to change them.
                step = structs.replace(step, saved_notes=json_copy(notes))
            self.steps.append(step)
        return transition

    def _saved_calls(self, calls: Sequence[ModelCall], reply: Reply | None) -> list[SavedCall]:
        alike = [call for call in calls if call.reply == reply and not call.discarded]
        # Two requests may get equal replies.
        own = min(alike, key=lambda call: call.reply is not reply, default=None)
        return [SavedCall.of(call, self._requests, is_steps_own=call is own) for call in calls]

    def require_replayed(self, saved: Step) -> None:
        """Stop if the last step, which took a saved one again, went elsewhere because its action had lost a key."""
        if HIDDEN in saved.action and self.steps[-1].observation.text != saved.observation.text:
            raise SetupError(
                f"An action in task {self.episode.task} held a key, which was not saved, so that episode cannot be "
                "resumed. Keep keys out of the agent's actions, and start a new run in another folder."
            )

    def trajectory(
        self,
        trial: int | None = 1,
        ended: str = LEFT,
        duration_ms: float = 0.0,
        error: str | None = None,
        *,
        is_stored: bool = False,
    ) -> Trajectory:
        """The record so far. `ended` and `error` say why it stops here, unless the episode is over.

        The replay of an episode that `is_stored` may have a result whose reward is not what the episode paid.
        """
        episode = self.episode
        suite = episode.suite
        if episode.over:
            ended = DONE if episode.terminated else TURN_LIMIT
            error = None
        info = suite.describe(episode.task)
        result = suite.review(
            episode.state, [step.action for step in self.steps], [step.observation for step in self.steps]
        )
        if not is_stored:
            require_same_reward(suite, episode.state, result)
        return Trajectory(
            suite=suite.name,
            task=episode.task,
            trial=trial,
            task_id=info.id,
            instruction=episode.instruction,
            target=info.target,
            category=info.category,
            level=info.level,
            group=info.group,
            group_size=info.group_size,
            session=self._session,
            ended=ended,
            error=error and redacted(error),
            turns=episode.steps,
            duration_ms=round(duration_ms, 3),
            result=structs.replace(result, strict_success=result.strict),
            state=episode.state.to_json(),
            start=self.start,
            steps=list(self.steps),
        )
