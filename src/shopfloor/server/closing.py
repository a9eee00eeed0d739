"""`--close-open`: ending a log's open episodes as they stand, whether or not their server still runs."""

from __future__ import annotations

from contextlib import closing

from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.replay import reopen_suite
from shopfloor.evaluation.run import Run, open_run
from shopfloor.server.config import ServerConfig
from shopfloor.server.store import Store


def close_open_episodes(run: Run) -> Run:
    """The run, once each of its open episodes is scored as one that was left. This needs the pack, and no extra."""
    if not run.config.is_log:
        raise UsageError(
            f"--close-open is for the log of a server, and {run.path} is a planned run. "
            f"To finish that: {run.folder.resume_command}"
        )
    if not run.open_files:
        return run
    suite = reopen_suite(run.header, run.path)
    log = RunLog(run.path, suite, agent=None)
    contents = filter(None, map(log.files.read_open, run.open_files))
    for path in {log.store_of(episode) for episode, _ in contents}:
        if path:
            with closing(Store(ServerConfig(suite, path, log=log))) as store:
                store.close_open_episodes(log.id)
    # What is left has no store, has lost it, or belongs to the log of which this is a copy.
    for file in run.open_files:
        log.close_open(file)
    return open_run(run.path)
