"""Writing down a run as it is played, and deciding when it must stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shopfloor.agents.failures import ServiceError, SetupError
from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.agent_loop import Job
from shopfloor.evaluation.early_faults import EarlyFaults
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.folder import Header, RunFolder
from shopfloor.evaluation.journal import AnsweredTurn, Journal
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import SERVICE_ERROR, STOPPED, SavedReply, Trajectory

# After this many failures of the service with nothing scored between them, it is taken to be down.
_FAILURES_IN_A_ROW = 100


class CostLimitError(ShopfloorError):
    """The run has spent what it may."""


@dataclass
class Tally:
    """The metrics of a run in progress."""

    planned: int
    scored: int = 0
    reward: float = 0.0
    successes: int = 0
    tokens: int = 0
    cost: float = 0.0
    service_failures: int = 0
    failures_in_a_row: int = 0

    @property
    def played(self) -> int:
        return self.scored + self.service_failures

    def add(self, episode: Summary) -> None:
        if episode.is_scored:
            self.scored += 1
            self.reward += episode.reward
            self.successes += episode.success
            self.failures_in_a_row = 0
        elif episode.ended == SERVICE_ERROR:
            self.service_failures += 1
            self.failures_in_a_row += 1

    def add_reply(self, reply: SavedReply | None) -> None:
        if reply:
            self.tokens += reply.prompt_tokens + reply.completion_tokens
            self.cost += reply.cost or 0.0

    def __str__(self) -> str:
        parts = []
        if self.scored:
            parts += [f"Score {self.reward / self.scored:.3f}", f"SR {self.successes / self.scored:.1%}"]
        parts.append(f"{self.tokens:,} tokens")
        if self.cost:
            parts.append(f"${self.cost:,.2f}")
        if self.service_failures:
            parts.append(f"{self.service_failures:,} interrupted")
        return "  ".join(parts)


class Recording:
    """Gives an executor its jobs, and takes its turns and episodes. `saved` is what the folder already holds."""

    def __init__(
        self,
        folder: RunFolder,
        header: Header,
        saved: Trajectories,
        writer: TrajectoryWriter,
        watch: Callable[[Tally], None],
    ) -> None:
        assert header.plan is not None
        self._folder, self._plan, self._writer, self._watch = folder, header.plan, writer, watch
        self._max_cost = header.settings.connection.max_cost
        self._scored = {(each.task, each.trial) for each in saved.summaries if each.is_scored}
        self._early_faults = EarlyFaults(self._plan.jobs())
        self._early_faults.setup_works = bool(self._scored)
        self._is_abandoned = False
        self._journal = Journal(folder.path)
        self.written: list[Summary] = []
        self.tally = Tally(self._plan.task_count * self._plan.trials)
        self._take_over(saved)
        watch(self.tally)

    def jobs(self) -> Iterator[Job]:
        """The episodes that are not scored yet, each with its turns so far."""
        self._check_cost()
        return (Job(*key, self._journal.read(*key)) for key in self._plan.jobs() if key not in self._scored)

    def record(self, event: Trajectory | AnsweredTurn) -> None:
        if self._is_abandoned:
            return
        if isinstance(event, AnsweredTurn):
            self._record_turn(event)
        # An episode that a stop cut short before its first step is as good as unplayed.
        elif event.steps or event.ended != STOPPED:
            self._write(lambda: self._early_faults.release(event))
            if self.tally.failures_in_a_row >= _FAILURES_IN_A_ROW and self.tally.played < self.tally.planned:
                raise ServiceError(
                    f"The service failed in {self.tally.failures_in_a_row} episodes in a row, so the run stops. "
                    f"The last failure: {event.error}"
                )

    def finish(self) -> None:
        """Call this when every job has been played."""
        self._write(self._early_faults.release_rest)

    def close(self) -> None:
        self._journal.close()

    def _take_over(self, saved: Trajectories) -> None:
        for summary in saved.summaries:
            if summary.is_scored:
                self._journal.remove(summary.task, summary.trial)
                self.tally.add(summary)
                self.tally.tokens += summary.tokens
                self.tally.cost += summary.usage.cost
            elif (summary.task, summary.trial) not in self._journal.episodes:
                # A run of version 1 has no journal.
                for step in saved.of([summary])[0].steps:
                    self._journal.append(AnsweredTurn(summary.task, summary.trial, step))
        for key in self._journal.episodes:
            for turn in self._journal.read(*key):
                self.tally.add_reply(turn.step.reply)

    def _record_turn(self, turn: AnsweredTurn) -> None:
        self._journal.append(turn)
        if reply := turn.step.reply:
            self.tally.add_reply(reply)
            self._watch(self.tally)
            if reply.cost is None and self._max_cost < math.inf:
                raise SetupError("No price is known for this model, so --max-cost cannot hold. Give --max-cost inf.")
            self._check_cost()

    def _check_cost(self) -> None:
        if self.tally.cost >= self._max_cost:
            raise CostLimitError("The run has reached its --max-cost.")

    def _write(self, released: Callable[[], list[Trajectory]]) -> None:
        try:
            episodes = released()
        except SetupError:
            # These turns say nothing of the agent, and the corrected command must be able to use the folder.
            self._is_abandoned = True
            self._journal.clear()
            raise
        for episode in episodes:
            self.written.append(summary := self._writer.append(episode))
            if summary.is_scored:
                self._journal.remove(summary.task, summary.trial)
            self.tally.add(summary)
            self._watch(self.tally)
