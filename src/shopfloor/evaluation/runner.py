"""Starting a run or resuming one, and playing its episodes, many at once, to its end."""

from __future__ import annotations

import asyncio
import math
import warnings
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from shopfloor.agents.custom import find_agent, learns, may_remember, misspelt_hooks, saves_state
from shopfloor.agents.errors import ServiceError, SetupError
from shopfloor.agents.models.extra_body import refuse_replaced_settings
from shopfloor.agents.registry import AgentContext
from shopfloor.core.plugins import edited_files
from shopfloor.core.settings import check_settings
from shopfloor.errors import DataError, ShopfloorWarning, UsageError
from shopfloor.evaluation.agent_loop import AgentLoop, Job, Record, RunStop
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.journal import Journal
from shopfloor.evaluation.learner_file import LearnerFile
from shopfloor.evaluation.replay import require_same_behaviour
from shopfloor.evaluation.result_files import RESULTS_FILE, write_result_files
from shopfloor.evaluation.run import RECORDED, Run
from shopfloor.evaluation.run_config import RUN_SETTINGS, RunConfig, describe_changes
from shopfloor.evaluation.run_folder import EPISODES_FILE, HEADER_FILE, RunFolder, RunHeader
from shopfloor.evaluation.run_writer import CostLimitError, RunWriter, Tally
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.threads import run_to_end
from shopfloor.evaluation.trajectory import TIMEOUT, Trajectory

RESULTS_ROOT = Path("benchmark_results", "webshop")
_SHARED_OBJECT_NOTICE = (
    "The run was resumed, and its episodes share one agent object, whose attributes are not saved. If it carries "
    "anything from one episode to the next, this is not the result of an unbroken run. Give such an agent "
    "on_episode_end, state_dict and load_state_dict."
)


class Evaluation:
    """A planned run and its folder."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        output: Path | None = None,
        *,
        agent: object = None,
        is_local: bool = True,
        resume: bool = False,
        allow_edits: bool = False,
    ) -> None:
        """`settings` are the keywords of `RunConfig.from_settings`. Nothing is played or written yet.

        `agent` is the user's own class or object, if it was handed over. One that is named is loaded here only if the
        run `is_local`, since this machine may lack what it needs.
        """
        if allow_edits and not resume:
            raise UsageError("--allow-edits is for a resumed run. Add --resume, or leave it out.")
        is_begun = False
        if resume:
            output = output or _newest_run()
            self.config = _resumed_config(settings, RunFolder(output))
            is_begun = _has_played(RunFolder(output))
        else:
            self.config = RunConfig.from_settings(**settings)
        self._output = output
        self._given = agent
        self._is_local = is_local
        self._resume = resume
        self._allow_edits = allow_edits
        if not is_begun:
            # Only for a new run: one that an earlier release began with such a field must still resume.
            if body := self.config.agent.extra_body:
                has_tools = bool(self.config.episodes.prompting.tools)
                refuse_replaced_settings(body, self.config.agent.kind, self.config.keywords, has_tools=has_tools)
            self.config = replace(self.config, learns=learns(self.own_agent))
            for name in misspelt_hooks(self.own_agent):
                message = (
                    f"The agent's method {name} is never called by the run, so the agent is not told how its episodes "
                    "end. If it is meant to learn, name the method on_episode_end."
                )
                warnings.warn(message, ShopfloorWarning, stacklevel=3)
        self.header = RunHeader.of(self.config)

    @cached_property
    def folder(self) -> RunFolder:
        """The run's folder. If the user named none, asking for it makes a new one."""
        return RunFolder(self._output or _new_folder())

    @cached_property
    def learner_file(self) -> LearnerFile:
        """Where the agent's state is saved, if it learns."""
        return LearnerFile(self.folder.path)

    @cached_property
    def own_agent(self) -> Any:
        """The user's own class or object. None for any other agent, and for one that only a cluster loads."""
        agent = self.config.agent
        is_here = self._is_local or self._given is not None
        return find_agent(agent.model or "", self._given) if agent.traits.is_users_code and is_here else None

    def play(
        self,
        executor: Executor,
        watch: Callable[[Tally], None] = lambda _: None,
        *,
        announce: Callable[[Trajectory], None] = lambda _: None,
        details: bool = True,
    ) -> Run:
        """Play what is left of the run, and give it. `announce` gets each scored episode once it is written.

        However this ends, each answered turn is on disk, and the result files show the episodes so far.
        """
        folder = self.folder
        with folder.running() as writer:
            saved = self._begin(writer, announce)
            run_writer = RunWriter(
                folder, self.config, saved, writer, self.learner_file, watch, announce, allow_edits=self._allow_edits
            )
            with closing(run_writer):
                try:
                    if not self.config.is_finished_by(saved.summaries):
                        self._play(executor, run_writer)
                except BaseException:
                    # Ctrl-C may have come between a line and its summary.
                    saved = folder.read_trajectories()
                    run_writer.written = []
                    raise
                finally:
                    run = Run(folder, folder.read_header(), saved.extended(run_writer.written))
                    if run.trajectories:
                        write_result_files(run, details=details)
        return run

    def _play(self, executor: Executor, run_writer: RunWriter) -> None:
        try:
            executor(self.config, run_writer.jobs(), run_writer.record)
            run_writer.finish()
        except CostLimitError:
            # This stop was asked for. The run's notices tell of it.
            pass
        except (ServiceError, SetupError) as error:
            if _has_played(self.folder):
                error.args = (f"{error}\nWhat was played is saved. {self.how_to_resume}",)
            raise

    @property
    def how_to_resume(self) -> str:
        """A sentence for the user of a run that has stopped."""
        if self.config.learns and not saves_state(self.own_agent):
            return "The agent has no state_dict, so the run cannot be resumed after its first scored episode."
        if self._given is not None:
            return f"To resume, call shopfloor.evaluate(agent, output={str(self.folder.path)!r}, resume=True)."
        return f"To resume: {self.folder.resume_command}"

    def _begin(self, writer: TrajectoryWriter, announce: Callable[[Trajectory], None]) -> Trajectories:
        """Write the header, and give the episodes that are already on disk."""
        folder = self.folder
        header = self.header
        episodes = Trajectories(folder.path / EPISODES_FILE, ())
        if _has_played(folder):
            if not (self._resume and folder.exists()):
                raise UsageError(
                    f"{folder.path} already holds a run. Add --resume to continue it, or use another folder."
                )
            saved = folder.read_header()
            require_same_behaviour(saved, folder.path, self.config.episodes.suite)
            episodes = folder.read_trajectories()
            _refuse_changes(saved.config, self.config, episodes.summaries, folder.path)
            if self.config.learns and not self.config.is_finished_by(episodes.summaries):
                for episode in self.learner_file.restore(_count_scored(episodes.summaries)):
                    episodes = episodes.extended([writer.append(episode)])
                    announce(episode)
            header = replace(header, created=saved.created, services=sorted({*saved.services, *header.services}))
            header = self._with_edits(header, saved, episodes.summaries)
            if not self.config.is_finished_by(episodes.summaries):
                header = self._with_memory_checked(header, _count_scored(episodes.summaries))
        else:
            self.learner_file.remove()
        folder.write_header(header)
        return episodes

    def _with_memory_checked(self, header: RunHeader, scored: int) -> RunHeader:
        """The header, with a notice if the agent may have lost what it had learned. Raises if it surely has."""
        agent = self.own_agent
        cannot = f"The run in {self.folder.path} cannot be resumed"
        if learns(agent) != self.config.learns:
            change = "gained" if learns(agent) else "lost"
            raise UsageError(f"{cannot}: its agent has {change} on_episode_end. Start a new run in another folder.")
        is_saved = self.learner_file.restored is not None
        if self.config.learns and (scored or is_saved) and not (is_saved and saves_state(agent)):
            raise UsageError(
                f"{cannot}: its agent learns, and would continue without what it has learned. That needs state_dict() "
                f"and load_state_dict(state) from the run's start, and their {self.learner_file.path.name}. Give the "
                "agent both methods, and start a new run in another folder."
            )
        if self.config.learns or not (scored and may_remember(agent)):
            return header
        warnings.warn(_SHARED_OBJECT_NOTICE, ShopfloorWarning, stacklevel=5)
        return replace(header, edits=list(dict.fromkeys([*header.edits, _SHARED_OBJECT_NOTICE])))

    def _with_edits(self, header: RunHeader, saved: RunHeader, kept: Sequence[Summary]) -> RunHeader:
        """The header, with a notice if the agent's or the suite's code has changed. Raises unless that is allowed."""
        scored = _count_scored(kept)
        if self.config.is_finished_by(kept):
            return replace(header, code=saved.code, edits=saved.edits)
        # Code that never took a step has decided nothing.
        if not (scored or any(episode.steps for episode in kept) or Journal(self.folder.path).episodes):
            return header
        code = dict(header.code)
        notices = list(saved.edits)
        for what, before in saved.code.items():
            code[what] = before | code.get(what, {})
            edited = ", ".join(edited_files(before, code[what]))
            if edited and not self._allow_edits:
                raise UsageError(
                    f"The {what}'s code has changed since the run in {self.folder.path} was played ({edited}), so "
                    f"its Score would come from two {what}s. Start a new run in another folder, or, if you only fixed "
                    "a crash, add --allow-edits."
                )
            if edited:
                notices.append(
                    f"The {what}'s code was edited ({edited}) after {scored:,} of {self.config.planned:,} episodes "
                    "were scored, and the run was resumed under --allow-edits."
                )
        return replace(header, code=code, edits=notices)


def _resumed_config(settings: Mapping[str, Any], folder: RunFolder) -> RunConfig:
    names_agent = any(settings.get(name) for name in ("agent", "model", "command"))
    if not folder.exists() and not names_agent:
        raise UsageError(f"There is no run to resume in {folder.path}. Check the folder's name.")
    # While nothing has been played, a corrected command may leave out what was wrong.
    if names_agent and not (folder.exists() and _has_played(folder)):
        return RunConfig.from_settings(**settings)
    saved = folder.read_header().config
    if saved.is_log:
        raise UsageError(f"{folder.path} is a log, which has no tasks to resume. Use another folder.")
    if saved.agent.kind == RECORDED:
        raise UsageError(f"Your own loop recorded {folder.path}. Resume it with shopfloor.record(..., resume=True).")
    try:
        check_settings(saved.keywords, RUN_SETTINGS)
    except UsageError as error:
        raise DataError(f"The options in {folder.path / HEADER_FILE} are damaged ({error}). Restore it.") from error
    return saved.resumed_with(**settings)


def _refuse_changes(saved: RunConfig, asked: RunConfig, kept: Iterable[Summary], path: Path) -> None:
    before = saved.result_settings() | {"trials": saved.trials}
    after = asked.result_settings() | {"trials": asked.trials}
    del before["most_trials"]
    # More time changes no episode that has ended within the old limit.
    has_grown = (asked.timeout_ms or math.inf) > (saved.timeout_ms or math.inf)
    if has_grown and all(episode.ended != TIMEOUT for episode in kept):
        before["timeout_ms"] = asked.timeout_ms
    changes = describe_changes(before, after)
    if not saved.has_tasks_of(asked):
        counts = [len(config.episodes.tasks.indices) for config in (saved, asked)]
        filters = [config.episodes.spec.task_filter._asdict() for config in (saved, asked)]
        changes += describe_changes(*filters)
        changes.append(f"tasks ({counts[0]:,} tasks and another list of {counts[1]:,})")
    if not changes:
        return
    cannot = f"The run in {path} cannot be resumed"
    old = saved.episodes.spec
    new = asked.episodes.spec
    names_same_pack = (old.profile, old.num_products) == (new.profile, new.num_products)
    if names_same_pack and old.pack_digest != new.pack_digest:
        raise UsageError(
            f"{cannot}: the pack {old.profile} has been replaced since the run was played. Name a copy "
            "of the earlier pack with --profile, or start a new run in another folder."
        )
    has_same_flag = saved.keywords.get("system_prompt") == asked.keywords.get("system_prompt")
    if len(changes) == 1 and has_same_flag and before["system_prompt"] != after["system_prompt"]:
        raise UsageError(
            f"{cannot}: its suite now gives another system prompt, which --allow-edits does not cover. Restore the "
            "suite's role, help and tools, or start a new run in another folder."
        )
    raise UsageError(
        f"{cannot} with changed settings: {'; '.join(changes)}. Leave those flags out to keep the saved settings, or "
        "start a new run in another folder."
    )


def _count_scored(episodes: Iterable[Summary]) -> int:
    return sum(episode.is_scored for episode in episodes)


def _has_played(folder: RunFolder) -> bool:
    has_results = any((folder.path / name).exists() for name in (EPISODES_FILE, RESULTS_FILE))
    return has_results or bool(Journal(folder.path).episodes)


def _newest_run() -> Path:
    if not (headers := list(RESULTS_ROOT.glob(f"*/{HEADER_FILE}"))):
        raise UsageError(f"There is no run to resume under {RESULTS_ROOT}. Name its folder with --output.")
    return max(headers, key=lambda header: header.stat().st_mtime_ns).parent


def _new_folder() -> Path:
    """Making it claims it, since several runs may start in one second."""
    stamp = datetime.now().strftime("%Y%m%d_%H%M%S")
    number = 1
    while True:
        path = RESULTS_ROOT / (f"{stamp}_{number}" if number > 1 else stamp)
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return path


# Plays a run's jobs in any order, and records each one's turns and then its trajectory. An error ends the call, and
# is raised. A recorded episode may add a job.
Executor = Callable[[RunConfig, Iterator[Job], Record], None]


class Player:
    """Plays a run's episodes with its agent. `agent` is a user's own class or object, if it was given directly."""

    def __init__(self, config: RunConfig, agent: object = None) -> None:
        episodes = config.episodes
        make = config.agent.traits.make
        assert make is not None
        self._config = config
        self._agents = make(AgentContext(config.agent, episodes.suite, episodes.rules, episodes.prompting, agent))

    def play_all(self, jobs: Iterator[Job], record: Record, concurrency: int = 1) -> None:
        """Failures of the agent or the service are part of the record. Only what stops the whole run is raised."""
        run_to_end(self._play_all(jobs, record, concurrency))

    async def _play_all(self, jobs: Iterator[Job], record: Record, concurrency: int) -> None:
        async with self._agents.connected():
            await play_jobs(self._play, jobs, record, concurrency)

    async def _play(self, job: Job, stop: RunStop) -> Trajectory:
        return await AgentLoop(self._config, job, stop).run(self._agents.new())


async def play_jobs(
    play: Callable[[Job, RunStop], Awaitable[Trajectory]], jobs: Iterator[Job], record: Record, concurrency: int
) -> None:
    """Play this many jobs at once, until they run out or the run stops. The reason for a stop is raised."""
    stop = RunStop(record)

    def next_job() -> Job | None:
        with stop.lock:
            return None if stop.error else next(jobs, None)

    async def work() -> None:
        while job := next_job():
            stop.record(await play(job, stop))
            # An agent that never waits would leave no moment at which to cancel the run.
            await asyncio.sleep(0)

    workers = [asyncio.create_task(work()) for _ in range(concurrency)]
    everyone = asyncio.gather(*workers)
    endings: list[asyncio.Future[Any]] = [everyone, stop.overdue]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(everyone, *workers, return_exceptions=True)
    if stop.error:
        raise stop.error
    everyone.result()
