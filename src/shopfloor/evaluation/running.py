"""Starting a run, or resuming one, and playing it to its end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from shopfloor.agents.failures import ServiceError, SetupError
from shopfloor.errors import UsageError
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.folder import EPISODES_FILE, HEADER_FILE, RunFolder
from shopfloor.evaluation.journal import Journal
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.planning import plan_run
from shopfloor.evaluation.playing import Executor
from shopfloor.evaluation.recording import CostLimitError, Recording, Tally
from shopfloor.evaluation.result_files import RESULTS_FILE, write_result_files
from shopfloor.evaluation.results import Run
from shopfloor.evaluation.resuming import refuse_changes, resumed_options

RESULTS_ROOT = Path("benchmark_results", "webshop")


class Evaluation:
    """A planned run and its folder."""

    def __init__(self, options: RunOptions, output: Path | None = None, *, resume: bool = False) -> None:
        resumed = None
        if resume:
            folder = RunFolder(output := output or _newest_run())
            names_agent = options.agent or options.model or options.command
            # While nothing has been played, a corrected command may leave out what was wrong.
            if folder.exists() and (_has_played(folder) or not names_agent):
                options, resumed = resumed_options(options, folder), folder.read_header().settings.agent
            elif not names_agent:
                raise UsageError(f"There is no run to resume in {output}. Check the folder's name.")
        self.header = plan_run(options, resumed)
        self.folder = RunFolder(output or _new_folder())
        self._resume = resume

    def play(self, executor: Executor, watch: Callable[[Tally], None] = lambda _: None, *, details: bool = True) -> Run:
        """However this ends, each answered turn is on disk, and the result files show the episodes so far."""
        folder = self.folder
        with folder.running() as writer:
            saved = self._begin()
            with closing(Recording(folder, self.header, saved, writer, watch)) as recording:
                try:
                    self._play(executor, recording)
                except BaseException:
                    # Ctrl-C may have come between a line and its summary.
                    saved, recording.written = folder.read_trajectories(), []
                    raise
                finally:
                    run = Run(folder, folder.read_header(), saved.extended(recording.written))
                    if run.trajectories:
                        write_result_files(run, details=details)
        return run

    def _play(self, executor: Executor, recording: Recording) -> None:
        try:
            if recording.tally.scored < recording.tally.planned:
                executor(self.header.settings, recording.jobs(), recording.record)
                recording.finish()
        except CostLimitError:
            # This stop was asked for. The run's notices tell of it.
            pass
        except (ServiceError, SetupError) as error:
            if _has_played(self.folder):
                error.args = (f"{error}\nWhat was played is saved. To go on: {self.folder.resume_command}",)
            raise

    def _begin(self) -> Trajectories:
        """Write the header, and give the episodes that are already on disk."""
        folder, header = self.folder, self.header
        episodes = Trajectories(folder.path / EPISODES_FILE, ())
        if _has_played(folder):
            if not (self._resume and folder.exists()):
                raise UsageError(
                    f"{folder.path} already holds a run. Add --resume to go on with it, or use another folder."
                )
            saved, episodes = folder.read_header(), folder.read_trajectories()
            refuse_changes(saved, header, episodes.summaries, folder.path)
            header = replace(header, created=saved.created, services=sorted({*saved.services, *header.services}))
        folder.write_header(header)
        return episodes


def _has_played(folder: RunFolder) -> bool:
    has_results = any((folder.path / name).exists() for name in (EPISODES_FILE, RESULTS_FILE))
    return has_results or bool(Journal(folder.path).episodes)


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
