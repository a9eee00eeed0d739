"""A run as it stands, finished or not: its episodes, its metrics and what a reader must know about them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from shopfloor.core.progress import Progress
from shopfloor.core.rules import Rules
from shopfloor.core.splits import EvaluationProtocol
from shopfloor.errors import UsageError
from shopfloor.evaluation.called_models import model_names
from shopfloor.evaluation.display import describe_agent, describe_run, headline
from shopfloor.evaluation.episode_config import PROGRESS_SETTINGS, RUN, departures_in_words, shop_overrides
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.log_files import LogFiles
from shopfloor.evaluation.metrics import by_task, compute_metrics, has_bounded_rewards
from shopfloor.evaluation.replay import ProgressReplay
from shopfloor.evaluation.rows import episode_row, step_rows
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.run_folder import RUN_VERSION, RunFolder, RunHeader
from shopfloor.evaluation.sessions import is_on_site
from shopfloor.evaluation.tables import ResultTable, html_table
from shopfloor.evaluation.trajectory import AGENT_ERROR, CRASHED, Trajectory
from shopfloor.storage.unicode import well_formed
from shopfloor.wording import counted

# The kind of agent in a run that `shopfloor.record` made.
RECORDED = "recorded"

_BRANCHING_NOTICE = (
    "A loop of the user's own played these episodes. Its agent could branch, and so could see rewards and progress "
    "before it chose what to add. Only the steps of the added episodes count towards the step limit."
)
_NO_CALLS_NOTICE = (
    "Tokens are not recorded: no model was called through shopfloor's backends, and no call was given to `record_call`."
)
_HIDDEN_GOAL_NOTICE = "This agent sees the hidden goal: its results are an upper limit, not an agent's score."
_STATUSES = ((0.7, "success"), (0.4, "partial"), (0.0, "needs_improvement"))


@dataclass(frozen=True)
class Run:
    """The result of an evaluation, with its metrics and trajectories. `evaluate` and `open_run` return one.

    Attributes:
        trajectories: The record of each episode, as a sequence that is read from the disk on use.
    """

    folder: RunFolder
    header: RunHeader
    trajectories: Trajectories
    # Of a log: the file of each episode that has begun and not ended, and the purchases that are in no episode.
    open_files: Sequence[Path] = ()
    extra_purchases: int = 0

    def __repr__(self) -> str:
        measures = ", ".join(f"{label} {value}" for label, value, _ in headline(self.metrics)[:2])
        return f"<{describe_agent('Run', self.models)} in {self.path}: {measures}>"

    def _repr_html_(self) -> str:
        """The run as a notebook shows it: its main measures, and its notices."""
        rows = [list(row) for row in headline(self.metrics)]
        return html_table(
            ResultTable(describe_run(self.header, self.models), ["Measure", "Value", "Interval"], rows), self.notices
        )

    @property
    def config(self) -> RunConfig:
        """What was played, by whom, and under which limits."""
        return self.header.config

    @property
    def name(self) -> str:
        """The run's `--name`, or else its agent's label."""
        return self.config.name or self.agent_label

    @property
    def agent_label(self) -> str:
        """The agent's name in results, with the `models` that it called."""
        return describe_agent(self.config.agent.label, self.models)

    @cached_property
    def models(self) -> list[str]:
        """The models that the user's own agent or loop called. The one that most episodes called comes first."""
        return model_names(episode.models for episode in self.trajectories.summaries)

    @property
    def path(self) -> Path:
        """The run's folder."""
        return self.folder.path

    @property
    def is_recorded(self) -> bool:
        """Whether `shopfloor.record` made it, from the episodes of a user's own loop."""
        return self.config.agent.kind == RECORDED

    @property
    def complete(self) -> bool:
        """Whether every episode that was planned, or in a log begun, is scored."""
        return not self.metrics["missing_trials"]

    @property
    def score(self) -> float | None:
        """The mean reward. An incomplete run has none: see `metrics["bounds"]`."""
        score: float | None = self.metrics["average_reward"]
        return score

    @property
    def success_rate(self) -> float | None:
        """The share of successes. An incomplete run has none."""
        rate: float | None = self.metrics["success_rate"]
        return rate

    def episodes(self, *, progress: bool = False, profile: str | None = None) -> Iterator[dict[str, Any]]:
        """A flat row for each episode, read from the disk one at a time. `pandas.DataFrame` takes them as they are.

        `progress` adds the milestones that it reached, as in `steps`.
        """
        progress_of = self.progress_source(progress, profile)
        labels = self._labels()
        summaries = self.trajectories.summaries
        flags = sorted({name for summary in summaries for name, _ in summary.flags})
        in_score = {summary.key for summary in self.config.counted(summaries) if summary.is_scored}
        for summary, episode in zip(summaries, self.trajectories, strict=True):
            yield {**labels, **episode_row(episode, flags, progress_of(episode)), "counted": summary.key in in_score}

    def steps(self, *, progress: bool = False, profile: str | None = None) -> Iterator[dict[str, Any]]:
        """A flat row for each step of each episode, read from the disk one episode at a time.

        `progress` adds the progress before and after it. That needs the run's pack, of which `profile` may name a copy.
        """
        progress_of = self.progress_source(progress, profile)
        labels = self._labels()
        for episode in self.trajectories:
            yield from (labels | row for row in step_rows(episode, progress_of(episode)))

    def progress_source(self, progress: bool, profile: str | None) -> Callable[[Trajectory], Sequence[Progress]]:
        """A function that gives an episode's progress at its start and after each step; without `progress`, none."""
        if PROGRESS_SETTINGS["progress"].check("progress", progress):
            return ProgressReplay(self.header, self.path, profile).of
        if profile:
            raise UsageError("--profile names the pack that progress is worked out on. Add --progress, or drop it.")
        return lambda episode: ()

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `webshop-results.json`: elizaOS's keys, and ours beside them."""
        header = self.header
        episodes = self.config.episodes
        metrics = compute_metrics(
            self.trajectories.summaries, self.unplayed, len(episodes.tasks.indices), self.extra_purchases, self.config
        )
        if self.open_files:
            # These would rest on the trials that ended first.
            metrics |= {"pass_at_k": {}, "pass_hat_k": {}}
        status = "incomplete"
        if metrics["scored_trials"] and not metrics["missing_trials"]:
            status = next(name for least, name in _STATUSES if metrics["success_rate"] >= least)
        return {
            "version": RUN_VERSION,
            **metrics,
            "summary": {"status": status, "timestamp": header.created, "mode": self.config.agent.kind},
            "open_episodes": len(self.open_files),
            "complete": not metrics["missing_trials"],
            "notices": self.notices,
            "protocol": {
                "name": episodes.spec.protocol,
                "overrides": self.overrides,
                "differences": list(episodes.differences),
            },
            "settings": self._settings(),
        }

    @cached_property
    def overrides(self) -> list[str]:
        """Each departure from the run's protocol, in words. In a log, each episode has rules of its own."""
        episodes = self.config.episodes
        protocol = episodes.spec.evaluation_protocol
        if not (protocol and self.config.is_log):
            return list(episodes.overrides)
        # `shopfloor mcp` has the defaults of a planned run, and the server those of an env.
        thoughts = (RUN.rules if self.config.agent.kind == "mcp" else Rules()).thoughts
        counts = Counter(text for episode in self.trajectories for text in _departures(episode, protocol, thoughts))
        in_episodes = [f"{text}, in {counted(count, 'episode')}" for text, count in counts.items()]
        return [*shop_overrides(episodes.spec, self.header.pack, protocol), *in_episodes]

    @property
    def unplayed(self) -> int:
        """How many episodes have no trajectory, though they were planned or have begun."""
        episodes = self.trajectories.summaries
        if self.is_recorded:
            # A loop may add any number of trials, and owes each task one.
            return len(self.config.episodes.tasks.indices) - len({episode.task for episode in episodes})
        return self.config.unplayed(episodes) + len(self.open_files)

    @property
    def notices(self) -> list[str]:
        """What a reader of the results must know."""
        notices = [*_standing_notices(self.header), *self.protocol_notices]
        episodes = self.trajectories.summaries
        for notice, count in Counter(notice for episode in episodes for notice in episode.notices).items():
            notices.append(f"In {count:,} of {counted(len(episodes), 'episode')}: {notice}")
        if not has_bounded_rewards(episodes):
            rewards = [episode.reward for episode in episodes]
            notices.append(
                f"This run's rewards go from {min(rewards):g} to {max(rewards):g}, outside 0 to 1. Score is their "
                "plain mean, and has no bounds while episodes are missing."
            )
        if failed := [episode for episode in episodes if not episode.is_scored]:
            how = "starts each one again" if self.config.learns else "continues from each one's last step"
            notices.append(
                f"Interrupted and not scored: {len(failed):,} of {counted(len(episodes), 'episode')}. "
                f"--resume {how}. The first: {failed[0].error}"
            )
        if any(episode.ended == CRASHED for episode in failed):
            notices.append("A crash of the agent is no result. Fix its cause, or add --score-errors to count it as 0.")
        if self.config.score_errors and (errors := sum(episode.ended == AGENT_ERROR for episode in episodes)):
            notices.append(f"Under --score-errors, an error of the agent counts as 0 in {counted(errors, 'episode')}.")
        limit = self.config.max_cost
        if (failed or self.unplayed) and sum(episode.usage.cost for episode in episodes) >= limit:
            notices.append(f"The run stopped at its --max-cost of ${limit:g}. Give --resume a higher one.")
        if self.is_recorded:
            return notices + self._recording_notices()
        if self.unplayed and not self.config.is_log:
            least = "at least " if self.config.until_success else ""
            notices.append(f"The run is unfinished, with {least}{counted(self.unplayed, 'episode')} left for --resume.")
        return notices + self.log_notices

    @property
    def protocol_notices(self) -> list[str]:
        """The notice of the run's departures from its protocol, if it has any."""
        if not self.overrides:
            return []
        return [
            f"This run departs from the {self.config.episodes.spec.protocol} protocol, so it is not comparable with "
            f"results under it: {'; '.join(self.overrides)}."
        ]

    @property
    def log_notices(self) -> list[str]:
        """Those of the notices that tell of an empty log, of open and closed episodes, and of extra purchases."""
        notices = []
        if self.config.is_log and not self.trajectories and not self.open_files:
            notices.append("This log is empty: no episode has begun under it.")
        if self.open_files:
            notices.append(
                f"Begun and still open: {counted(len(self.open_files), 'episode')}. Until they end, the run has "
                "bounds and no Score. `shopfloor report --close-open` ends them, and scores them as they stand."
            )
        closed = [episode for episode in self.trajectories.summaries if episode.closed]
        lost = sum(episode.steps_lost for episode in closed)
        if whole := len(closed) - lost:
            notices.append(f"Ended by --close-open, and scored as they stood: {counted(whole, 'episode')}.")
        if lost:
            notices.append(
                f"Ended by --close-open with their steps lost, and scored as unplayed: {counted(lost, 'episode')}."
            )
        if self.extra_purchases:
            notices.append(
                f"Clients were shown the reward of {counted(self.extra_purchases, 'extra purchase')}. Only a "
                "session's first purchase counts, if clicks can make it and the session was not closed. Give each "
                "trial of a task a session name of its own."
            )
        return notices

    def _recording_notices(self) -> list[str]:
        """What a reader must know of a run that a user's own loop has played."""
        episodes = self.trajectories.summaries
        notices = [_BRANCHING_NOTICE]
        if self.unplayed:
            notices.append(
                f"No episode was added for {counted(self.unplayed, 'task')} that the loop chose or started, so the run "
                "has bounds and no Score. Resume it with shopfloor.record(..., resume=True), and add one for each."
            )
        elif not episodes:
            notices.append("This run is empty: no episode was started.")
        tasks = by_task(episodes).values()
        if len(counts := {len(trials) for trials in tasks}) > 1:
            mean = fmean(fmean(episode.reward for episode in trials) for trials in tasks)
            notices.append(
                f"Tasks have from {min(counts):,} to {max(counts):,} trials, and Score and SR count each episode once. "
                f"With each added task counted once, as in `compare`, the Score is {mean:.4f}."
            )
        if episodes and not any(episode.usage.finish_reasons for episode in episodes):
            notices.append(_NO_CALLS_NOTICE)
        return notices

    def _labels(self) -> dict[str, Any]:
        """The columns that tell this run's rows from another's."""
        labels = {"run": str(self.path), "name": self.name, "sampling_seed": self.config.agent.sampling_seed}
        return well_formed(labels)

    def _settings(self) -> dict[str, Any]:
        config = self.config
        pack = self.header.pack
        flat = config.result_settings()
        return {
            "name": config.name,
            **flat,
            "model": config.agent.model,
            "system_prompt": flat["system_prompt"] if config.agent.traits.is_prompted else None,
            "sees_hidden_goal": config.agent.traits.sees_hidden_goal,
            "services": self.header.services,
            "pack": pack and asdict(pack),
            "tagger": pack and pack.tagger,
            "split": config.episodes.tasks.split,
            "levels": config.episodes.spec.levels,
            "kinds": config.episodes.spec.kinds,
            "trials": config.trials,
            "score_errors": config.score_errors,
            "shopfloor_version": self.header.shopfloor_version,
        }


def open_run(path: str | os.PathLike[str]) -> Run:
    """The run in a folder, finished or not."""
    folder = RunFolder(path)
    header = folder.read_header()
    files = LogFiles(folder.path)
    # In this order, an episode that ends meanwhile is in at least one of the two.
    open_files = files.open_files()
    trajectories = folder.read_trajectories()
    ended = (episode.session for episode in trajectories.summaries)
    return Run(folder, header, trajectories, files.still_open(open_files, ended), files.count_purchases())


def _standing_notices(header: RunHeader) -> list[str]:
    """What holds of a run before any episode is played."""
    notices = [*header.notices, *header.config.episodes.tasks.notices, *header.edits]
    if header.config.agent.traits.sees_hidden_goal:
        notices.append(_HIDDEN_GOAL_NOTICE)
    return notices


def _departures(episode: Trajectory, protocol: EvaluationProtocol, usual_thoughts: str) -> list[str]:
    """Each rule of a logged episode that departs from the protocol, in words."""
    rules = episode.rules
    if rules is None:
        return []
    # ReAct's client counts the reset as a turn.
    is_react = rules.observation_mode == "react"
    limit = "none" if rules.max_steps is None else rules.max_steps + is_react
    used_and_usual: dict[str, tuple[object, object]] = {
        "step limit": (limit, protocol.step_limit),
        "rule for thoughts": (rules.thoughts, "counted" if is_react else usual_thoughts),
    }
    # A page of the site is its own view.
    if not is_on_site(episode.session or ""):
        used_and_usual["view"] = (episode.played_view or rules.observation_mode, protocol.view)
    return departures_in_words(used_and_usual)
