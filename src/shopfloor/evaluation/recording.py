"""`shopfloor.record`: a run made of the episodes that a user's own loop plays, such as a tree search."""

from __future__ import annotations

import os
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from shopfloor.agents.models.calls import CallLog, captured_calls
from shopfloor.agents.registry import AgentConfig
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.episode import Episode, Transition
from shopfloor.core.settings import check_settings, refuse_unknown
from shopfloor.core.suite import SHOP_SETTINGS, S
from shopfloor.errors import UsageError
from shopfloor.evaluation.called_models import EpisodeModels, ModelCheck, change_notice, change_refusal
from shopfloor.evaluation.episode_config import (
    RULE_SETTINGS,
    RUN,
    TASK_SETTINGS,
    EpisodeConfig,
    Interface,
    TaskSelection,
)
from shopfloor.evaluation.episodes_file import TrajectoryWriter
from shopfloor.evaluation.result_files import remove_result_files, write_result_files
from shopfloor.evaluation.run import RECORDED, Run, open_run
from shopfloor.evaluation.run_config import RUN_SETTINGS, RunConfig, describe_changes
from shopfloor.evaluation.run_folder import EPISODES_FILE, RunFolder, RunHeader
from shopfloor.evaluation.trajectory import LEFT, Recorder, SavedReply, Trajectory, with_probes
from shopfloor.wording import counted

_RECORD = Interface((*SHOP_SETTINGS, *TASK_SETTINGS, *RULE_SETTINGS), RUN.rules)
_OWN_SETTINGS = ("name", "sampling_seed")
_UNFINISHED_NOTICE = (
    "The loop that records this run has not finished: it is still running, or was stopped by an error. Episodes that "
    "it meant to add may be missing."
)
_OVERLAP_NOTICE = (
    "Several tasks were played at once, so an episode's tokens and cost may be another's. Their totals are right."
)


@contextmanager
def record(
    folder: str | os.PathLike[str], *, resume: bool = False, allow_edits: bool = False, **settings: Any
) -> Iterator[RunRecorder]:
    """Record the episodes of your own loop as a run. Use it in a `with` statement.

    Args:
        folder: The run's folder. If it already has episodes, an error is raised unless `resume` is set.
        resume: Whether to add to the run in `folder`. The loop must call the same models as before.
        allow_edits: Whether to resume even though the loop calls other models.
        **settings: The keywords of `evaluate` that choose the shop, the tasks and the rules, and also `name` and
            `sampling_seed`.

    Yields:
        A `RunRecorder`, which starts episodes and adds them to the run.
    """
    if allow_edits and not resume:
        raise UsageError("allow_edits is for a resumed run. Add resume=True, or leave it out.")
    config = _config_of(settings)
    run_folder = RunFolder(Path(folder).absolute())
    with run_folder.running() as writer, captured_calls(config.agent.sampling_seed) as calls:
        recorder = RunRecorder(run_folder, config, writer, calls, resume=resume, allow_edits=allow_edits)
        is_finished = False
        try:
            yield recorder
            is_finished = True
        finally:
            recorder._close(is_finished=is_finished)


class RecordedEpisode(Episode[S]):
    """An `Episode` that knows its actions from the start. So does each of its forks."""

    # A step makes a new tuple, so a fork shares this one.
    actions: tuple[str, ...] = ()
    _began: float | None = None

    def step(self, action: str | None) -> Transition:
        """Take an action. What is not text is taken as a run takes a reply with no action, so that it replays."""
        action = action if isinstance(action, str) else NO_ACTION
        was_over = self.over
        transition = super().step(action)
        if not was_over:
            self.actions += (action,)
        return transition

    def fork(self) -> RecordedEpisode[S]:
        return super().fork()  # type: ignore[return-value]


class RunRecorder:
    """What `record` gives: it starts episodes, and adds them to its run. Any thread of the process may use it."""

    def __init__(
        self,
        folder: RunFolder,
        config: RunConfig,
        writer: TrajectoryWriter,
        calls: CallLog,
        *,
        resume: bool,
        allow_edits: bool,
    ) -> None:
        self._folder = folder
        self._config = config
        self._episodes = config.episodes
        self._writer = writer
        self._calls = calls
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._is_closed = False
        self._header = RunHeader.of(config)
        # The tasks that the run must have, where the settings choose none: each that was ever started.
        self._started: set[int] = set()
        # The tasks that were started since their last episode was added.
        self._in_play: set[int] = set()
        self._trials: Counter[int] = Counter()
        self._starts = 0
        self._allow_edits = allow_edits
        self._model_check = ModelCheck(())
        # Once the models have changed, every later episode is refused, whichever calls it takes.
        self._refused_change: str | None = None
        if saved := _saved_run(folder, resume=resume):
            self._take_over(saved)
        self._note(_UNFINISHED_NOTICE)
        remove_result_files(folder.path)
        self._write_header()

    @property
    def tasks(self) -> Sequence[int]:
        """The tasks that the settings choose: by default the test split, which is the protocol's if there is one."""
        return self._episodes.tasks.indices

    @property
    def tasks_left(self) -> list[int]:
        """Those of `tasks` that have no episode in the run yet."""
        return [task for task in self.tasks if task not in self._trials]

    @property
    def run(self) -> Run:
        """The run as it stands on the disk, inside the block or after it."""
        return open_run(self._folder.path)

    def start(self, task: int) -> RecordedEpisode[Any]:
        """A new episode of a task. From now on the run has no Score until an episode of this task is added."""
        task = self._episodes.check_task(task)
        episode = RecordedEpisode(self._episodes.suite, task, self._episodes.rules)
        episode._began = time.time()
        with self._writing():
            self._plan(task)
            self._in_play.add(task)
            self._starts += 1
            if (seed := self._config.agent.sampling_seed) is not None:
                # So that no start repeats another's samples, even in a resumed block.
                source = f"{seed} {self._trials.total()} {self._starts}"
                self._calls.begin_turn(random.Random(source).getrandbits(32))
        return episode

    def add(self, episode: Episode[Any]) -> Trajectory:
        """Write an episode, or a fork of one, as its task's next trial. One that is not over is scored as it stands.

        It takes the model calls that were answered since the last episode was added.
        """
        recorder, duration_ms = self._replay(episode)
        task = self._episodes.check_task(episode.task)
        with self._writing():
            self._plan(task)
            trajectory = recorder.trajectory(self._trials[task] + 1, LEFT, duration_ms)
            if calls := self._calls.take():
                trajectory = trajectory.with_closing_calls(calls)
                if self._in_play - {task} and _OVERLAP_NOTICE not in self._header.notices:
                    self._note(_OVERLAP_NOTICE)
                    self._write_header()
            self._check_models(trajectory)
            self._writer.append(trajectory)
            self._trials[task] += 1
            self._in_play.discard(task)
        return trajectory

    def _check_models(self, trajectory: Trajectory) -> None:
        models = EpisodeModels.of((), trajectory.closing_calls)
        if change := self._refused_change or self._model_check.change_in(models):
            if not self._allow_edits:
                self._refused_change = change
                raise UsageError(change_refusal(change, "allow_edits=True"))
            notice = change_notice(change, self._trials.total())
            self._header = replace(self._header, edits=[*self._header.edits, notice])
            self._write_header()
        self._model_check.accept(models)

    def _replay(self, episode: Episode[Any]) -> tuple[Recorder, float]:
        """The episode played again with its pages kept, and its milliseconds. Raises unless it is of this run."""
        remedy = "Add an episode that this recorder's start() gave, or a fork of one."
        if not isinstance(episode, RecordedEpisode) or episode._began is None:
            raise UsageError(f"This {type(episode).__name__} has no history of its steps. {remedy}")
        episodes = self._episodes
        if changes := describe_changes(episodes.spec.result_settings(), episode.suite.spec.result_settings()):
            raise UsageError(f"This episode is of another shop than the run: {'; '.join(changes)}. {remedy}")
        if episode.rules != episodes.rules:
            raise UsageError(f"This episode has {episode.rules}, and the run has {episodes.rules}. {remedy}")
        recorder = Recorder(Episode(episodes.suite, episode.task, episodes.rules))
        for action in episode.actions:
            recorder.step(action)
        again = recorder.episode
        if (again.state, again.steps) != (episode.state, episode.steps):
            raise UsageError(
                f"The actions of this episode of task {episode.task} do not lead to its state. Change an episode only "
                "with step(), and go back to an earlier state by keeping a fork() of it."
            )
        return recorder, max(0.0, time.time() - episode._began) * 1000

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise UsageError("A recorder writes from one process. Return each episode to it, and add it there.")
        with self._lock:
            if self._is_closed:
                raise UsageError("This recorder's block has ended. Start and add episodes inside the `with` block.")
            yield

    def _plan(self, task: int) -> None:
        if not self._episodes.tasks.is_chosen and task not in self._started:
            self._started.add(task)
            self._write_header()

    def _note(self, notice: str) -> None:
        self._header = replace(self._header, notices=[*self._header.notices, notice])

    def _write_header(self, trials: int = 1) -> None:
        episodes = self._episodes
        if not episodes.tasks.is_chosen:
            episodes = _with_tasks(episodes, self._started)
        config = replace(self._config, episodes=episodes, trials=trials)
        self._folder.write_header(replace(self._header, config=config))

    def _take_over(self, saved: Run) -> None:
        config = self._config
        changes = describe_changes(saved.config.result_settings(), config.result_settings())
        if saved.header.code != self._header.code:
            changes.append("the suite's code")
        self._started = set(saved.config.episodes.tasks.indices)
        if self._episodes.tasks.is_chosen and (lost := self._started.difference(self.tasks)):
            changes.append(f"tasks (it has {len(lost):,} that are not chosen now)")
        if changes:
            raise UsageError(
                f"The run in {saved.path} has other settings: {'; '.join(changes)}. Give the same settings again, or "
                "use another folder."
            )
        if config.name is None and saved.config.name:
            self._config = replace(config, name=saved.config.name, keywords={**config.keywords, "name": saved.name})
        self._header = _as_finished(saved.header)
        self._model_check = ModelCheck(episode.models for episode in saved.trajectories.summaries)
        for episode in saved.trajectories.summaries:
            self._trials[episode.task] = max(self._trials[episode.task], episode.trial)

    def _close(self, *, is_finished: bool) -> None:
        with self._writing():
            self._is_closed = True
        if is_finished:
            self._header = _as_finished(self._header)
        if dropped := self._in_play.intersection(self._trials):
            self._note(f"Started again after an episode was added, and then left out: {counted(len(dropped), 'task')}.")
        if late := self._calls.take():
            tokens = sum(reply.tokens for reply in with_probes(SavedReply.of(call.reply) for call in late))
            self._note(
                f"Made after the last episode was added, and not in the totals: {counted(len(late), 'model call')} "
                f"with {counted(tokens, 'token')}."
            )
        if strays := self._calls.strays:
            self._note(
                f"Made in threads that the block does not reach, and not in the totals: "
                f"{counted(strays, 'model call')}. Start threads with a ThreadPoolExecutor."
            )
        counts = set(self._trials.values())
        self._write_header(trials=counts.pop() if len(counts) == 1 else 1)
        if self._trials:
            write_result_files(self.run)


def _config_of(settings: dict[str, Any]) -> RunConfig:
    refuse_unknown("argument", settings, (*_RECORD.settings, *_OWN_SETTINGS))
    given = {name: settings.pop(name, None) for name in _OWN_SETTINGS}
    own = check_settings({name: value for name, value in given.items() if value is not None}, RUN_SETTINGS)
    if "name" in own and not own["name"].strip():
        raise UsageError("name is empty. Give the run a name, or leave the keyword out.")
    episodes = EpisodeConfig.from_settings(_RECORD, **settings)
    tasks = episodes.tasks
    if tasks.split is None and len(set(tasks.indices)) < len(tasks.indices):
        raise UsageError("tasks lists a task twice. List each once, and add an episode for each trial.")
    agent = AgentConfig(RECORDED, sampling_seed=own.get("sampling_seed"))
    return RunConfig(episodes, agent, trials=1, name=own.get("name"), keywords={**episodes.keywords, **own})


def _saved_run(folder: RunFolder, *, resume: bool) -> Run | None:
    """The recorded run that the folder holds and that is to go on, if any. Raises if anything could be lost."""
    has_episodes = (folder.path / EPISODES_FILE).exists()
    if not (has_episodes or folder.exists()):
        return None
    saved = open_run(folder.path)
    if not saved.is_recorded:
        raise UsageError(f"{folder.path} holds a run that shopfloor.record did not make. Use another folder.")
    if has_episodes and not resume:
        raise UsageError(f"{folder.path} already holds a run. Add resume=True to continue it, or use another folder.")
    return saved if resume else None


def _as_finished(header: RunHeader) -> RunHeader:
    return replace(header, notices=[notice for notice in header.notices if notice != _UNFINISHED_NOTICE])


def _with_tasks(episodes: EpisodeConfig, started: set[int]) -> EpisodeConfig:
    """The config with these tasks in place of its default ones. Under a protocol, other tasks are a departure."""
    usual = episodes.tasks.indices
    shared = len(started.intersection(usual))
    if shared == len(usual) == len(started):
        return episodes
    overrides = list(episodes.overrides)
    if episodes.spec.protocol:
        others = f", and {len(started) - shared:,} more" if len(started) > shared else ""
        overrides.append(f"it has {shared:,} of the protocol's {len(usual):,} test tasks{others}")
    return replace(episodes, tasks=TaskSelection(sorted(started), is_chosen=True), overrides=overrides)
