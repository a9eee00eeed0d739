"""The rows of a comparison: runs of one name and one set-up are the seeds of one experiment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.evaluation.called_models import EpisodeModels, absent, are_other_models, model_names
from shopfloor.evaluation.compare.estimates import SeedsByTasks
from shopfloor.evaluation.metrics import VALUES, by_task
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import describe_changes
from shopfloor.evaluation.summary import Summary

# A task's id and instruction: an index names another task under another seed or pack.
TaskKey = tuple[str, str]


class Seed:
    """A run, as one repeat of an experiment."""

    def __init__(self, run: Run) -> None:
        self.run = run
        counted = run.config.counted(run.trajectories.summaries)
        trials_of_tasks = by_task(episode for episode in counted if episode.is_scored).values()
        if not trials_of_tasks and run.complete:
            raise UsageError(f"The run in {run.path} has no scored episode. Play some first, or resume it.")
        # The episodes of each task that are behind the run's Score and SR.
        self.tasks: dict[TaskKey, list[Summary]] = {
            (trials[0].task_id, trials[0].instruction): trials for trials in trials_of_tasks
        }

    @cached_property
    def origin(self) -> dict[str, Any]:
        """The settings in which seeds may differ: the sampling seed, and trained weights."""
        agent = self.run.config.agent
        origin: dict[str, Any] = {"sampling_seed": agent.sampling_seed, "checkpoint_sha256": agent.checkpoint_sha256}
        if agent.kind == "local":
            origin["model"] = agent.model
        return origin

    @cached_property
    def set_up(self) -> dict[str, Any]:
        """The settings that all seeds of an experiment share."""
        config = self.run.config
        # A learner's later trials are better, so its mean depends on their number.
        trials = config.trials if config.learns and not config.until_success else None
        return config.result_settings() | dict.fromkeys(self.origin) | {"trials": trials}

    @cached_property
    def models(self) -> list[EpisodeModels]:
        """The models that each scored episode called."""
        return [episode.models for episode in self.run.trajectories.summaries if episode.is_scored]

    @cached_property
    def outcomes(self) -> frozenset[tuple[Any, ...]]:
        """How each task went, in enough detail to tell a repeat from a run that scored the same by chance."""
        return frozenset(
            (task, episode.reward, episode.strict, episode.steps, episode.invalid_actions, episode.own_tokens)
            for task, trials in self.tasks.items()
            for episode in trials
        )

    def changes_from(self, other: Seed) -> list[str]:
        """In words, what keeps this run from being a seed of the other's experiment."""
        changes = describe_changes(other.set_up, self.set_up)
        if are_other_models(other.models, self.models):
            names = (" + ".join(model_names(seed.models)) or "none" for seed in (other, self))
            changes.append(f"the models called ({' and '.join(names)})")
        if changes or self._has_tasks_of(other):
            return changes
        return ["tasks"]

    def repeats(self, other: Seed) -> bool:
        """Whether this is the other run again, or is drawn from the same random numbers."""
        if self.run.path.resolve() == other.run.path.resolve():
            return True
        # What a learner learns depends on the order of its tasks.
        has_own_order = self.run.config.learns and not self.run.config.has_tasks_of(other.run.config)
        if self.origin != other.origin or has_own_order:
            return False
        # With no sampling seed, a service or the user's code may draw anew each time. Only the outcomes tell.
        return self.origin["sampling_seed"] is not None or self.outcomes == other.outcomes

    def _has_tasks_of(self, other: Seed) -> bool:
        if self.run.complete and other.run.complete:
            return self.tasks.keys() == other.tasks.keys()
        return set(self.run.config.episodes.tasks.indices) == set(other.run.config.episodes.tasks.indices)


@dataclass
class RunGroup:
    """The runs of one row."""

    label: str
    seeds: list[Seed]
    # What a reader must know about how the row was formed.
    warnings: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[Run]:
        """The run of each seed."""
        return [seed.run for seed in self.seeds]

    @property
    def first(self) -> Run:
        """The run whose settings stand for them all."""
        return self.seeds[0].run

    @property
    def name(self) -> str | None:
        """The name that the runs share, if they have one."""
        return self.first.config.name or None

    @property
    def models(self) -> list[str]:
        """The models that its runs called."""
        return model_names(episode.models for run in self.runs for episode in run.trajectories.summaries)

    @property
    def complete(self) -> bool:
        """Whether every run is complete. The seeds that finish first may be the good or the bad ones."""
        return all(run.complete for run in self.runs)

    @property
    def tasks(self) -> list[TaskKey]:
        """The tasks of a complete group, which each of its runs has."""
        return list(self.seeds[0].tasks)

    def table(self, measure: str, tasks: Sequence[TaskKey], *, has_bounded_rewards: bool) -> SeedsByTasks:
        """One measure of a complete group, on some of its tasks."""
        value_of = VALUES[measure]
        values = [[fmean([value_of(trial) for trial in seed.tasks[task]]) for task in tasks] for seed in self.seeds]
        clusters = [self.seeds[0].tasks[task][0].cluster for task in tasks]
        # Seeds that all played alike are worth no more episodes than one of them.
        distinct = {seed.outcomes: seed for seed in self.seeds}.values() if len(self.seeds) > 1 else self.seeds
        episodes = sum(len(seed.tasks[task]) for seed in distinct for task in tasks)
        return SeedsByTasks(measure, values, clusters, episodes, has_bounded_rewards or measure != "average_reward")

    def bounds(self, measure: str) -> list[float] | None:
        """The least and the most that the mean over the seeds can be, once every run is complete."""
        ends = [[run.metrics[measure]] * 2 if run.complete else run.metrics["bounds"][measure] for run in self.runs]
        return None if None in ends else [fmean(each) for each in zip(*ends, strict=True)]

    def changes_of(self, seed: Seed) -> list[str]:
        """In words, what keeps a run from being a further seed."""
        return next(filter(None, map(seed.changes_from, self.seeds)), [])

    def add(self, seed: Seed) -> None:
        """Take in a run of the same name and set-up. Of two that repeat each other, one counts."""
        place = next((place for place, other in enumerate(self.seeds) if seed.repeats(other)), None)
        if place is None:
            self.seeds.append(seed)
            return
        left_out = seed
        if seed.run.complete and not self.seeds[place].run.complete:
            left_out = self.seeds[place]
            self.seeds[place] = seed
        self.warnings.append(
            f"{self.label}: {left_out.run.path} repeats {self.seeds[place].run.path}, and is left out. To count as "
            "another seed, a run needs a different --sampling-seed or different weights."
        )


def group_runs(runs: Sequence[Run]) -> list[RunGroup]:
    """The rows of these runs, in the order in which they first appear. A run with no name keeps a row to itself."""
    groups: list[RunGroup] = []
    for seed in map(Seed, runs):
        namesakes = [group for group in groups if group.name and group.name == seed.run.config.name]
        if home := next((group for group in namesakes if not group.changes_of(seed)), None):
            home.add(seed)
            continue
        group = RunGroup(_label(len(groups)), [seed])
        if namesakes:
            changes = ", ".join(namesakes[0].changes_of(seed))
            group.warnings.append(
                f"{namesakes[0].label} and {group.label} are both named {group.name}, but are not averaged, since they "
                f"differ in: {changes}. Seeds differ only in --sampling-seed, or in trained weights."
            )
        groups.append(group)
    for group in groups:
        group.warnings += _seed_warnings(group)
    return groups


def at_trial(run: Run, trial: int) -> Run:
    """A run with only this trial of each task. Under `--until-success` a task that was solved earlier stays solved."""
    config = run.config
    if trial > (config.trials or 0):
        raise UsageError(f"The run in {run.path} has no planned trial {trial}. Lower --trial, or leave the run out.")
    if config.until_success and trial > 1:
        cut = replace(config, trials=trial)
        episodes = run.trajectories.where(lambda episode: episode.trial <= trial)
    else:
        cut = replace(config, trials=1, until_success=False)
        episodes = run.trajectories.where(lambda episode: episode.trial == trial)
    notices = [notice for notice in run.header.notices if notice not in config.notices]
    return replace(run, header=replace(run.header, config=cut, notices=notices + cut.notices), trajectories=episodes)


def _label(place: int) -> str:
    return ascii_uppercase[place] if place < len(ascii_uppercase) else str(place + 1)


def _seed_warnings(group: RunGroup) -> Iterator[str]:
    """What may keep a row's runs from being seeds, where only the user can tell."""
    models = dict.fromkeys(seed.origin["model"] for seed in group.seeds if "model" in seed.origin)
    if len(models) > 1:
        yield f"{group.label}: These models are averaged as seeds of one training: {', '.join(models)}."
    of_seeds = [absent(group.models, model_names(seed.models)) for seed in group.seeds if seed.run.complete]
    if seldom := sorted(set().union(*of_seeds)):
        yield f"{group.label}: Its runs are averaged, though only some of them called {', '.join(seldom)}."
    for what in ("agent", "suite"):
        codes = [code for run in group.runs if (code := run.header.code.get(what))]
        if any(code != codes[0] for code in codes):
            yield f"{group.label}: Its runs are averaged, though the code of the {what} differs between them."
    if len(group.seeds) > 1 and group.complete and len({seed.outcomes for seed in group.seeds}) == 1:
        yield f"{group.label}: All its seeds had the same outcomes, so they tell no more than one."
