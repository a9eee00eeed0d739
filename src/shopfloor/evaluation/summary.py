"""What the metrics need of an episode. A long run is held in memory as these, and its trajectories stay on disk."""

from __future__ import annotations

from sys import intern

from msgspec import Struct

from shopfloor.core.plugins import short_name
from shopfloor.evaluation.called_models import EpisodeModels
from shopfloor.evaluation.trajectory import UNSCORED, Trajectory, probe_tokens, with_probes

REWARD_PARTS = ("r_type", "r_att", "r_option", "r_price")


class Usage(Struct, frozen=True, gc=False):
    """The totals of an episode's model replies."""

    prompt: int = 0
    completion: int = 0
    finish_reasons: tuple[str, ...] = ()
    reasoning: int = 0
    cached: int = 0
    cost: float = 0.0
    # The replies whose price is unknown.
    unpriced: int = 0
    # The part of the tokens and of the cost that went to probes of the server's context.
    probe_tokens: int = 0
    probe_cost: float = 0.0

    @classmethod
    def of(cls, trajectory: Trajectory) -> Usage:
        """The totals of a trajectory's replies."""
        if not (replies := trajectory.replies):
            return _NO_USAGE
        paid = with_probes(replies)
        return cls(
            prompt=sum(reply.prompt_tokens for reply in paid),
            completion=sum(reply.completion_tokens for reply in paid),
            finish_reasons=tuple(intern(reply.finish_reason) for reply in replies),
            reasoning=sum(reply.reasoning_tokens for reply in paid),
            cached=sum(reply.cached_tokens for reply in paid),
            cost=sum(reply.cost or 0.0 for reply in paid),
            unpriced=sum(reply.cost is None for reply in paid),
            probe_tokens=probe_tokens(replies),
            probe_cost=sum(probe.cost or 0.0 for reply in replies for probe in reply.probes),
        )


_NO_USAGE = Usage()


class Summary(Struct, frozen=True, gc=False):
    """A trajectory without its pages, replies and state. The fields are named as there."""

    # Without the folder of its file, which may move while the run lasts.
    suite: str
    task: int
    trial: int
    task_id: str
    instruction: str
    category: str
    level: int | None
    cluster: str
    group: str | None
    group_size: int
    session: str | None
    retry: bool
    closed: bool
    steps_lost: bool
    ended: str
    fault: str | None
    error: str | None
    turns: int
    steps: int
    closing_calls: int
    invalid_actions: int
    repairs: int
    duration_ms: float
    usage: Usage
    models: EpisodeModels
    reward: float
    success: bool
    strict: bool
    classic_reward: float | None
    reason: str | None
    failure_kinds: tuple[str, ...]
    # In the order of `REWARD_PARTS`.
    parts: tuple[float | None, ...]
    flags: tuple[tuple[str, bool], ...]
    notices: tuple[str, ...]
    # The place and length of the trajectory's line in `episodes.jsonl`, in bytes.
    offset: int
    size: int

    @classmethod
    def of(cls, trajectory: Trajectory, offset: int = 0, size: int = 0) -> Summary:
        """The summary of a trajectory. Text that recurs between episodes is interned, so that it is kept once."""
        result = trajectory.result
        return cls(
            suite=intern(short_name(trajectory.suite)),
            task=trajectory.task,
            trial=trajectory.trial or 0,
            task_id=intern(trajectory.task_id),
            instruction=intern(trajectory.instruction),
            category=intern(trajectory.category),
            level=trajectory.level,
            cluster=intern(trajectory.cluster),
            group=trajectory.group,
            group_size=trajectory.group_size,
            session=trajectory.session,
            retry=trajectory.retry,
            closed=trajectory.closed,
            steps_lost=trajectory.steps_lost,
            ended=intern(trajectory.ended),
            fault=trajectory.fault,
            error=trajectory.error and intern(trajectory.error),
            turns=trajectory.turns,
            steps=len(trajectory.steps),
            closing_calls=len(trajectory.closing_calls),
            invalid_actions=trajectory.invalid_actions,
            repairs=trajectory.repairs,
            duration_ms=trajectory.duration_ms,
            usage=Usage.of(trajectory),
            models=EpisodeModels.of(trajectory.steps, trajectory.closing_calls),
            reward=result.reward,
            success=result.success,
            strict=result.strict,
            classic_reward=result.classic_reward,
            reason=result.reason and intern(result.reason),
            failure_kinds=tuple({intern(failure.kind) for failure in result.failures}),
            parts=tuple(map(result.parts.get, REWARD_PARTS)),
            flags=tuple(result.flags.items()),
            notices=tuple(map(intern, result.notices)),
            offset=offset,
            size=size,
        )

    @property
    def key(self) -> tuple[str, int, int]:
        """What a run has one episode of, and is ordered by."""
        return self.suite, self.task, self.trial

    @property
    def is_scored(self) -> bool:
        """Whether the episode counts in the metrics, which an interrupted one does not."""
        return self.ended not in UNSCORED

    @property
    def tokens(self) -> int:
        """The tokens of all its requests and replies."""
        return self.usage.prompt + self.usage.completion

    @property
    def own_tokens(self) -> int:
        """Its tokens without those of probes, which fall to whichever episode first raises a doubt."""
        return self.tokens - self.usage.probe_tokens
