"""A run folder for episodes that were played elsewhere: on the site, or in the original's logs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from shopfloor.agents.registry import AgentConfig
from shopfloor.core.episode import Episode
from shopfloor.core.plugins import absolute_name, edited_files, plugin_digests
from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.episode_config import EpisodeConfig, PromptConfig, rules_of_turns
from shopfloor.evaluation.episodes_file import TrajectoryWriter, fix_last_line
from shopfloor.evaluation.log_files import ExtraPurchase, LogFiles, OpenEpisode
from shopfloor.evaluation.result_files import remove_result_files
from shopfloor.evaluation.run_config import RunConfig, describe_changes
from shopfloor.evaluation.run_folder import EPISODES_FILE, RunFolder, RunHeader
from shopfloor.evaluation.trajectory import LEFT, Recorder, Trajectory

_RETRY_NOTICE = "This was a retry of a task whose answer the person had been shown."
_LOST_STEPS_NOTICE = "Its steps are unknown, since it was closed without its server's store, or in a copy of its log."


class LoggedAction(Struct, frozen=True, omit_defaults=True):
    """An action with the marks of its `Step`."""

    action: str
    inferred: bool = False
    typed: str | None = None


def inferred_route(actions: Sequence[str]) -> list[LoggedAction]:
    """Actions that lead to a page which was asked for. The request itself stands for the last."""
    return [LoggedAction(action, inferred=number < len(actions)) for number, action in enumerate(actions, 1)]


class RunLog:
    """The run at `path`, which is started if there is none. Any number of processes may have it, and it can be pickled.

    With no `agent`, the run must exist, and the caller answers for the suite being the run's.
    """

    def __init__(self, path: str | os.PathLike[str], suite: Suite[Any], agent: str | None = "human") -> None:
        self.folder = RunFolder(Path(path).absolute())
        self.files = LogFiles(self.folder.path)
        self._suite = suite
        self._rules = rules_of_turns(None, "text", None)
        with self.folder.writing():
            header = self._start_or_check(agent) if agent else self.folder.read_header()
            self._require_same_code(header)
            self.id = self.files.id() or self.files.new_id()

    def part_from(self, known_place: Path) -> None:
        """Take an id of its own if this log is a copy: the one with its id is still in another place."""
        with self.folder.writing():
            # Another worker may have done so.
            self.id = self.files.id() or self.id
            if LogFiles(known_place).id() == self.id and not known_place.samefile(self.folder.path):
                self.id = self.files.new_id()

    def add_notice(self, notice: str) -> None:
        """Make the run's results carry a notice from now on."""
        with self.folder.writing():
            header = self.folder.read_header()
            if notice not in header.notices:
                self.folder.write_header(replace(header, notices=[*header.notices, notice]))
        remove_result_files(self.folder.path)

    def begin(self, episode: OpenEpisode) -> None:
        """Note an episode as open. Until it is recorded under its session, the run is incomplete."""
        remove_result_files(self.folder.path)
        if episode.store and Path(episode.store).anchor == self.folder.path.anchor:
            relative = os.path.relpath(Path(episode.store).resolve(), self.folder.path.resolve())
            episode = structs.replace(episode, relative_store=relative)
        self.files.begin(episode)

    def store_of(self, episode: OpenEpisode) -> Path | None:
        """The store that has an open episode's actions, if it can be found."""
        places = (self.folder.path / place for place in (episode.relative_store, episode.store) if place)
        return next((place for place in places if place.exists()), None)

    def add_purchase(self, purchase: ExtraPurchase) -> None:
        """Count a purchase beside the Score."""
        remove_result_files(self.folder.path)
        with self.folder.writing():
            self.files.add_purchase(purchase)

    def close_open(self, file: Path) -> None:
        """Record an open episode from its file alone, unless it has ended by now."""
        with self.folder.ending():
            if not (content := self.files.read_open(file)):
                return
            episode, calls = content
            self.record(
                episode.task,
                [call.action for call in calls],
                rules=episode.rules,
                session=episode.session,
                duration_ms=calls[-1].seconds * 1000 if calls else 0.0,
                closed=True,
                steps_lost=episode.store is not None,
            )
            self.files.end(episode.session)

    def record(
        self,
        task: int,
        actions: Iterable[str | LoggedAction],
        *,
        rules: Rules | None = None,
        session: str | None = None,
        duration_ms: float = 0.0,
        retry: bool = False,
        closed: bool = False,
        steps_lost: bool = False,
        writer: TrajectoryWriter | None = None,
    ) -> Trajectory:
        """Replay the actions and append the trajectory, as the task's next trial.

        To record many, give the `writer` of `folder.appending()`. Otherwise each waits for the disk.
        """
        played_view = None
        if rules and rules.observation_mode not in ("react", self._rules.observation_mode):
            played_view = rules.observation_mode
            # A log shows pages as text. Only ReAct's view also decides what an action does.
            rules = structs.replace(rules, observation_mode=self._rules.observation_mode)
        recorder = Recorder(Episode(self._suite, task, rules or self._rules, session=session), session)
        logged = [LoggedAction(each) if isinstance(each, str) else each for each in actions]
        for each in logged:
            recorder.step(each.action)
        played = recorder.trajectory(None, LEFT, duration_ms)
        steps = [
            structs.replace(step, inferred=each.inferred, typed=each.typed)
            for step, each in zip(played.steps, logged, strict=False)
        ]
        notices = list(played.result.notices)
        if steps_lost:
            notices.append(_LOST_STEPS_NOTICE)
        if retry:
            notices.append(_RETRY_NOTICE)
        trajectory = structs.replace(
            played,
            rules=rules,
            steps=steps,
            result=structs.replace(played.result, notices=notices),
            retry=retry,
            closed=closed,
            steps_lost=steps_lost,
            played_view=played_view,
        )
        remove_result_files(self.folder.path)
        (writer or self.folder).append(trajectory)
        return trajectory

    def size(self) -> int:
        """In bytes, without what a killed writer left of a line. 0 if the log cannot be written."""
        path = self.folder.path / EPISODES_FILE
        try:
            with self.folder.writing(), FileIO(path, "r+") as file:
                fix_last_line(file)
                return file.seek(0, os.SEEK_END)
        except OSError:
            return 0

    def holds(self, session: str, start: int) -> bool:
        """Whether this session's trajectory was written after the log had the size `start`."""
        if self.size() <= start:
            return False
        mark = f'"session":{json.dumps(session)}'.encode()
        with (self.folder.path / EPISODES_FILE).open("rb") as file:
            file.seek(start)
            return any(mark in line.replace(b'": ', b'":') and line.endswith(b"\n") for line in file)

    def _start_or_check(self, agent: str) -> RunHeader:
        folder = self.folder
        # Nobody's reply is read here, so none is repaired.
        episodes = EpisodeConfig(self._suite.spec, self._rules, PromptConfig(repair=False), opened=self._suite)
        config = RunConfig(episodes, AgentConfig(agent))
        if not folder.exists():
            folder.write_header(RunHeader.of(config))
        header = folder.read_header()
        if changes := describe_changes(header.config.result_settings(), config.result_settings()):
            raise UsageError(f"The run in {folder.path} has other settings: {'; '.join(changes)}. Use another folder.")
        return header

    def _require_same_code(self, header: RunHeader) -> None:
        if "suite" not in header.code:
            return
        spec = header.config.episodes.spec
        present = absolute_name(self._suite.spec.suite)
        now = plugin_digests(present)
        edited = edited_files(header.code["suite"], now)
        if not edited:
            return
        if (self.folder.path / EPISODES_FILE).exists() or self.files.open_files():
            places = "" if spec.suite == present else f" It began with {spec.suite}, and this is {present}."
            raise UsageError(
                f"The suite's code has changed since the log in {self.folder.path} began ({', '.join(edited)}), so its "
                f"Score would come from two suites.{places} Restore that code, or start a new log in another folder."
            )
        # Code that has shown no episode has decided nothing.
        episodes = replace(header.config.episodes, spec=structs.replace(spec, suite=present))
        self.folder.write_header(replace(header, config=replace(header.config, episodes=episodes), code={"suite": now}))
