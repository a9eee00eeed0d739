"""Writing down a run as it is played, and deciding when it must stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, starmap

from shopfloor.agents.errors import ServiceError, SetupError
from shopfloor.core.actions import NO_ACTION
from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.agent_loop import Job
from shopfloor.evaluation.called_models import EpisodeModels, ModelCheck, change_notice, change_refusal
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.journal import AnsweredTurn, Journal
from shopfloor.evaluation.learner_file import LearnerFile
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import (
    CRASHED,
    REFUSED,
    SERVICE_ERROR,
    STOPPED,
    SavedReply,
    Trajectory,
    with_probes,
)

# After this many failures of the service with nothing scored between them, it is taken to be down.
_FAILURES_IN_A_ROW = 100
# A crash is not retried, and is seldom chance.
_CRASHES_IN_A_ROW = 5


class CostLimitError(ShopfloorError):
    """The run has spent what it may."""


@dataclass
class Tally:
    """The metrics of a run in progress."""

    # Under `--until-success` it is the most, and falls with each success.
    planned: int
    # The limit of `--until-success`, under which only a task's latest trial is in the Score.
    most_trials: int | None = None
    scored: int = 0
    # The episodes behind `reward` and `successes`.
    counted: int = 0
    reward: float = 0.0
    successes: int = 0
    tokens: int = 0
    cost: float = 0.0
    interrupted: int = 0
    failures_in_a_row: int = 0
    crashes_in_a_row: int = 0
    _latest: dict[int, Summary] = field(default_factory=dict)

    @property
    def played(self) -> int:
        """The episodes that were scored, or that the service or a crash interrupted."""
        return self.scored + self.interrupted

    def add(self, episode: Summary) -> None:
        """Count an episode that has ended."""
        if episode.is_scored:
            self.scored += 1
            self._count(episode, 1)
            if self.most_trials:
                self._replace_earlier_trial(episode, self.most_trials)
            self.failures_in_a_row = 0
            self.crashes_in_a_row = 0
        elif episode.ended == SERVICE_ERROR:
            self.interrupted += 1
            self.failures_in_a_row += 1
        elif episode.ended == CRASHED:
            self.interrupted += 1
            self.crashes_in_a_row += 1

    def add_replies(self, replies: Iterable[SavedReply]) -> None:
        """Count the tokens and cost of replies, and of their probes."""
        for reply in with_probes(replies):
            self.tokens += reply.tokens
            self.cost += reply.cost or 0.0

    def _count(self, episode: Summary, times: int) -> None:
        self.counted += times
        self.reward += times * episode.reward
        self.successes += times * episode.success

    def _replace_earlier_trial(self, episode: Summary, most_trials: int) -> None:
        if earlier := self._latest.get(episode.task):
            self._count(earlier, -1)
        self._latest[episode.task] = episode
        if episode.success:
            self.planned -= most_trials - episode.trial

    def __str__(self) -> str:
        parts = []
        if self.counted:
            parts += [f"Score {self.reward / self.counted:.3f}", f"SR {self.successes / self.counted:.1%}"]
        parts.append(f"{self.tokens:,} tokens")
        if self.cost:
            parts.append(f"${self.cost:,.2f}")
        if self.interrupted:
            parts.append(f"{self.interrupted:,} interrupted")
        return "  ".join(parts)


class RunWriter:
    """Gives an executor its jobs, and takes its turns and episodes. `saved` is what the folder already holds.

    `watch` gets each new tally, and `announce` each scored episode once it is written. With `allow_edits`, the agent
    may go on with other models.
    """

    def __init__(
        self,
        folder: RunFolder,
        config: RunConfig,
        saved: Trajectories,
        writer: TrajectoryWriter,
        learner_file: LearnerFile,
        watch: Callable[[Tally], None],
        announce: Callable[[Trajectory], None],
        *,
        allow_edits: bool,
    ) -> None:
        self._folder = folder
        self._allow_edits = allow_edits
        self._config = config
        self._writer = writer
        self._learner_file = learner_file
        self._watch = watch
        self._announce = announce
        self._retries = config.retries(saved.summaries) if config.until_success else None
        self._max_cost = config.max_cost
        self._scored = {(each.task, each.trial) for each in saved.summaries if each.is_scored}
        self._saved = saved
        self._interrupted = {(each.task, each.trial): each for each in saved.summaries if not each.is_scored}
        self._early_faults = EarlyFaults(self._config.jobs())
        self._early_faults.setup_works = bool(self._scored)
        self._is_abandoned = False
        self._journal = Journal(folder.path)
        self.written: list[Summary] = []
        self.tally = Tally(config.planned, config.trials if config.until_success else None)
        self._take_over(saved)
        # The turns of each unfinished episode that were played before the resume. A learner plays those again.
        begun = {key: self._journal.read(*key) for key in self._journal.episodes if not config.learns}
        self._steps_before = {key: len(turns) for key, turns in begun.items()}
        earlier = [episode.models for episode in saved.summaries if episode.is_scored and episode.models.names]
        self._model_check = ModelCheck(
            earlier or [EpisodeModels.of(turn.step for turn in turns) for turns in begun.values()]
        )
        # Turns from the first call of a new model on. They are kept only if their episode shows no change of models.
        self._doubtful: dict[tuple[int, int], list[AnsweredTurn]] = {}
        watch(self.tally)

    def jobs(self) -> Iterator[Job]:
        """The episodes that are not scored yet, each with its turns so far.

        Under `--until-success` a failure adds one, so ask again after each episode, even if they had run out.
        """
        self._check_cost()
        unscored = (key for key in self._config.jobs() if key not in self._scored)
        return starmap(self._job, self._retries or unscored)

    def record(self, event: Trajectory | AnsweredTurn) -> None:
        """Write an answered turn, or an episode that has ended. Raises if the run must stop."""
        if self._is_abandoned:
            return
        if isinstance(event, AnsweredTurn):
            self._record_turn(event)
        # An episode that a stop cut short before its first step is as good as unplayed.
        elif event.steps or event.ended != STOPPED:
            self._record_episode(event)

    def finish(self) -> None:
        """Call this when every job has been played."""
        self._write(self._early_faults.release_rest)

    def close(self) -> None:
        """Tidy the run's folder."""
        self._journal.close()

    def _job(self, task: int, trial: int) -> Job:
        if self._config.learns:
            # Its state is that from before the episode.
            self._journal.remove(task, trial)
            return Job(task, trial)
        taken = self._journal.read(task, trial)
        interrupted = self._interrupted.get((task, trial))
        # The calls of an interrupted turn are kept, unless a later step has already taken them over.
        if interrupted and interrupted.closing_calls and interrupted.steps == len(taken):
            return Job(task, trial, taken, self._saved.of([interrupted])[0].closing_calls)
        return Job(task, trial, taken)

    def _take_over(self, saved: Trajectories) -> None:
        for summary in saved.summaries:
            if summary.is_scored:
                self._journal.remove(summary.task, summary.trial)
                self.tally.add(summary)
                self.tally.tokens += summary.tokens
                self.tally.cost += summary.usage.cost
            elif (summary.task, summary.trial) not in self._journal.episodes:
                # An interrupted episode that has no journal goes on from the steps of its trajectory.
                for step in saved.of([summary])[0].steps:
                    self._journal.append(AnsweredTurn(summary.task, summary.trial, step))
        for key in self._journal.episodes:
            for turn in self._journal.read(*key):
                self.tally.add_replies(turn.step.replies)

    def _record_turn(self, turn: AnsweredTurn) -> None:
        key = (turn.task, turn.trial)
        has_new_model = turn.step.calls and self._model_check.has_new(EpisodeModels.of([turn.step]))
        if key in self._doubtful or has_new_model:
            self._doubtful.setdefault(key, []).append(turn)
        else:
            self._journal.append(turn)
        self._pay_for(turn.step.replies)

    def _check_models(self, episode: Trajectory) -> None:
        key = (episode.task, episode.trial or 1)
        models = EpisodeModels.of(episode.steps[self._steps_before.get(key, 0) :], episode.closing_calls)
        if change := self._model_check.change_in(models):
            if not self._allow_edits:
                # Nothing more is written, so that the run can go on with its own models.
                self._is_abandoned = True
                raise SetupError(change_refusal(change, "--allow-edits"))
            header = self._folder.read_header()
            self._folder.write_header(replace(header, edits=[*header.edits, change_notice(change, self.tally.scored)]))
        self._model_check.accept(models)
        for turn in self._doubtful.pop(key, ()):
            self._journal.append(turn)

    def _record_episode(self, episode: Trajectory) -> None:
        self._check_models(episode)
        self._write(lambda: self._early_faults.release(episode))
        if self._retries and episode.is_scored:
            self._retries.add(episode.task, episode.trial or 1, success=episode.result.success)
        self._pay_for(episode.closing_replies)
        if self._config.learns:
            _require_scored(episode)
        elif self.tally.played < self.tally.planned:
            self._check_failures(episode)

    def _pay_for(self, replies: list[SavedReply]) -> None:
        if replies:
            self.tally.add_replies(replies)
            self._watch(self.tally)
            if self._max_cost < math.inf and any(reply.cost is None for reply in with_probes(replies)):
                raise SetupError("No price is known for this model, so --max-cost cannot hold. Give --max-cost inf.")
            self._check_cost()

    def _check_failures(self, last: Trajectory) -> None:
        tally = self.tally
        if tally.failures_in_a_row >= _FAILURES_IN_A_ROW:
            raise ServiceError(
                f"The service failed in {tally.failures_in_a_row} episodes in a row, so the run stops. "
                f"The last failure: {last.error}"
            )
        if last.ended == CRASHED and tally.crashes_in_a_row >= _CRASHES_IN_A_ROW:
            raise SetupError(
                f"The agent crashed in {tally.crashes_in_a_row} episodes in a row, so the run stops. The last crash: "
                f"{last.error}. Fix its cause, or add --score-errors to count each crash as 0."
            )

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
        if scored := [episode for episode in episodes if episode.is_scored]:
            self._learner_file.commit(scored)
        for episode in episodes:
            self.written.append(summary := self._writer.append(episode))
            if summary.is_scored:
                self._journal.remove(summary.task, summary.trial)
                self._announce(episode)
            self.tally.add(summary)
            self._watch(self.tally)


def _require_scored(episode: Trajectory) -> None:
    """Stop a learner's run at an interrupted episode, since no later one may come before it."""
    stops = f"in task {episode.task}, and a learner's episodes must keep their order, so the run stops"
    if episode.ended == SERVICE_ERROR:
        raise ServiceError(f"The service failed {stops}. The failure: {episode.error}")
    if episode.ended == CRASHED:
        raise SetupError(
            f"The agent crashed {stops}. The crash: {episode.error}. Fix its cause, or add --score-errors to count it "
            "as 0."
        )


_FIRST_EPISODES = 5
# In a run of fewer episodes than this, refusals on a later turn may be chance.
_FEWEST_EPISODES = 3
# The shortest purchase. An episode that is refused within it never had a chance.
_FIRST_TURNS = 3


class EarlyFaults:
    """Holds back hopeless episodes until another shows that the set-up works. Raises `SetupError` if none does."""

    def __init__(self, episodes: Iterable[tuple[int, int]]) -> None:
        # The first that are planned, not the first to end: at any concurrency, refused episodes end soonest.
        self._awaited = set(islice(episodes, _FIRST_EPISODES))
        self._held: list[Trajectory] = []
        self.setup_works = False

    def release(self, episode: Trajectory) -> list[Trajectory]:
        """The episodes that may be recorded, now that this one has ended."""
        if self.setup_works:
            return [episode]
        self._awaited.discard((episode.task, episode.trial or 1))
        if not episode.is_scored:
            return [episode]
        self._held.append(episode)
        if not _is_hopeless(episode):
            return self._release_all()
        if not self._awaited and len(self._held) >= _FIRST_EPISODES:
            raise self._error()
        return []

    def release_rest(self) -> list[Trajectory]:
        """The same, when there are no more episodes."""
        has_acted = any(step.action != NO_ACTION for episode in self._held for step in episode.steps)
        if self._held and (len(self._held) >= _FEWEST_EPISODES or not has_acted):
            raise self._error()
        return self._release_all()

    def _release_all(self) -> list[Trajectory]:
        held = self._held
        self._held = []
        self.setup_works = True
        return held

    def _error(self) -> SetupError:
        first = self._held[0]
        if first.ended == REFUSED:
            cause = f"The service refuses every episode within its first {_FIRST_TURNS} turns ({first.error})."
            remedy = "Check --max-tokens, --history and --style, and the size of the server's context."
        elif (reply := first.replies[0]).finish_reason == "length":
            cause = f"Every reply is cut off before an action (finish reason length, {reply.completion_tokens} tokens)."
            remedy = "Give a larger --max-tokens, or a lower --reasoning-effort."
        else:
            cause = f"The service withholds every reply as a refusal ({reply.text[:400] or 'it gives no reason'})."
            remedy = "Check --model and --system-prompt."
        return SetupError(f"{cause} No episode is scored. {remedy}")


def _is_hopeless(episode: Trajectory) -> bool:
    """Whether it was refused early, or never got a whole reply."""
    if episode.ended == REFUSED and len(episode.steps) < _FIRST_TURNS:
        return True
    return bool(episode.steps) and all(step.fault for step in episode.steps)
