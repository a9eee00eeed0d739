"""Starting a run, or resuming one, and playing it to its end."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from shopfloor.agents.failures import ServiceError
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.folder import EPISODES_FILE, HEADER_FILE, Header, RunFolder
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.planning import plan_run
from shopfloor.evaluation.playing import Executor
from shopfloor.evaluation.result_files import RESULTS_FILE, write_result_files
from shopfloor.evaluation.results import Run
from shopfloor.evaluation.settings import describe_changes
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import TIMEOUT, Trajectory

RESULTS_ROOT = Path("benchmark_results", "webshop")
# After this many failures of the service with nothing scored between them, it is taken to be down.
_FAILURES_IN_A_ROW = 100


@dataclass
class Tally:
    """The metrics of a run in progress."""

    planned: int
    scored: int = 0
    reward: float = 0.0
    successes: int = 0
    tokens: int = 0
    service_failures: int = 0
    failures_in_a_row: int = 0

    @property
    def played(self) -> int:
        return self.scored + self.service_failures

    def add(self, episode: Summary) -> None:
        self.tokens += episode.tokens
        if episode.is_scored:
            self.scored += 1
            self.reward += episode.reward
            self.successes += episode.success
            self.failures_in_a_row = 0
        else:
            self.service_failures += 1
            self.failures_in_a_row += 1

    def __str__(self) -> str:
        count = max(self.scored, 1)
        text = f"Score {self.reward / count:.3f}  SR {self.successes / count:.1%}  {self.tokens:,} tokens"
        return f"{text}  {self.service_failures:,} failed by the service" if self.service_failures else text


class Evaluation:
    """A planned run and its folder."""

    def __init__(self, options: RunOptions, output: Path | None = None, *, resume: bool = False) -> None:
        resumed = None
        if resume:
            output = output or _newest_run()
            if (folder := RunFolder(output)).exists():
                options, resumed = _fall_back(options, folder), folder.read_header().settings.agent
            elif not (options.agent or options.model):
                raise UsageError(f"There is no run to resume in {output}. Check the folder's name.")
        self.header = plan_run(options, resumed)
        self.folder = RunFolder(output or _new_folder())
        self._resume = resume

    def play(self, executor: Executor, watch: Callable[[Tally], None] = lambda _: None, *, details: bool = True) -> Run:
        """However this ends, each finished episode is on disk, and the result files show those so far."""
        folder, plan = self.folder, self.header.plan
        assert plan is not None
        with folder.running() as writer:
            saved, written = self._begin(), list[Summary]()
            kept = [summary for summary in saved.summaries if summary.is_scored]
            tally = Tally(plan.task_count * plan.trials)
            for summary in kept:
                tally.add(summary)
            watch(tally)
            played = {(summary.task, summary.trial) for summary in kept}
            try:
                if tally.scored < tally.planned:
                    jobs = (job for job in plan.jobs() if job not in played)
                    executor(self.header.settings, jobs, partial(self._record, writer, written, tally, watch))
            except BaseException:
                # Ctrl-C may have come between a line and its summary.
                saved, written = folder.read_trajectories(), []
                raise
            finally:
                run = Run(folder, folder.read_header(), saved.extended(written))
                if run.trajectories:
                    write_result_files(run, details=details)
                else:
                    # The same command, corrected, must be able to use this folder.
                    (folder.path / HEADER_FILE).unlink()
        return run

    def _record(
        self,
        writer: TrajectoryWriter,
        written: list[Summary],
        tally: Tally,
        watch: Callable[[Tally], None],
        episode: Trajectory,
    ) -> None:
        written.append(writer.append(episode))
        tally.add(written[-1])
        watch(tally)
        if tally.failures_in_a_row >= _FAILURES_IN_A_ROW and tally.played < tally.planned:
            raise ServiceError(
                f"The service failed in {tally.failures_in_a_row} episodes in a row, so the run stops. When it is "
                f"back, run: {self.folder.resume_command}. The last failure: {episode.error}"
            )

    def _begin(self) -> Trajectories:
        """Write the header, and give the episodes that are already on disk."""
        folder, header = self.folder, self.header
        episodes = Trajectories(folder.path / EPISODES_FILE, ())
        if self._resume and folder.exists():
            saved = folder.read_header()
            episodes = folder.read_trajectories()
            _refuse_changes(saved, header, episodes.summaries, folder.path)
            header = replace(header, created=saved.created, services=sorted({*saved.services, *header.services}))
        elif any((folder.path / name).exists() for name in (EPISODES_FILE, RESULTS_FILE)):
            raise UsageError(
                f"{folder.path} already holds a run. Add --resume to go on with it, or use another folder."
            )
        folder.write_header(header)
        return episodes


def _fall_back(options: RunOptions, folder: RunFolder) -> RunOptions:
    saved = folder.read_header()
    if saved.plan is None:
        raise UsageError(f"{folder.path} is a log, which has no tasks to resume. Use another folder.")
    try:
        return RunOptions.from_keywords(**saved.options | options.keywords())
    except UsageError as error:
        raise DataError(f"The options in {folder.path / HEADER_FILE} are damaged ({error}). Restore it.") from error


def _refuse_changes(saved: Header, asked: Header, kept: Iterable[Summary], path: Path) -> None:
    before, after = _deciding(saved), _deciding(asked)
    # More time changes no episode that has ended within the old limit.
    if after["timeout_ms"] > before["timeout_ms"] and all(episode.ended != TIMEOUT for episode in kept):
        before["timeout_ms"] = after["timeout_ms"]
    if changes := describe_changes(before, after):
        raise UsageError(
            f"The run in {path} cannot be resumed with changed settings: {'; '.join(changes)}. Leave those flags out "
            "to keep the saved settings, or start a new run in another folder."
        )


def _deciding(header: Header) -> dict[str, Any]:
    plan = header.plan
    assert plan is not None
    tasks = f"{plan.task_count:,} tasks, list {hashlib.sha256(json.dumps(plan.spans).encode()).hexdigest()[:6]}"
    return {**header.settings.flat(), "tasks": tasks, "trials": plan.trials}


def _newest_run() -> Path:
    if not (headers := list(RESULTS_ROOT.glob(f"*/{HEADER_FILE}"))):
        raise UsageError(f"There is no run to resume under {RESULTS_ROOT}. Name its folder with --output.")
    return max(headers, key=lambda header: header.stat().st_mtime_ns).parent


def _new_folder() -> Path:
    """Making it claims it, since several runs may start in one second."""
    stamp, number = datetime.now().strftime("%Y%m%d_%H%M%S"), 1
    while True:
        path = RESULTS_ROOT / (f"{stamp}_{number}" if number > 1 else stamp)
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return path
