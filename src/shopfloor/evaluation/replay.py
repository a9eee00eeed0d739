"""A saved run in its shop again, which gives the progress that its files do not hold."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import structs

from shopfloor.core.episode import Episode
from shopfloor.core.plugins import is_missing
from shopfloor.core.progress import Progress
from shopfloor.core.suite import SUITES, ShopSpec, Suite
from shopfloor.data.locate import find_pack, first_products
from shopfloor.errors import DataError, PackError, UsageError
from shopfloor.evaluation.run_folder import RunHeader
from shopfloor.evaluation.trajectory import Trajectory

# The last release that has each earlier behaviour version of the built-in suites.
_RELEASES = {1: "0.1.0 (commit 8b4f7ec)"}


class ProgressReplay:
    """Works out the progress of a run's episodes by playing their actions again. `profile` names the run's pack."""

    def __init__(self, header: RunHeader, path: Path, profile: str | None = None) -> None:
        self._suite = reopen_suite(header, path, profile)
        self._rules = header.config.episodes.rules
        self._path = path

    def of(self, saved: Trajectory) -> list[Progress]:
        """The progress at an episode's start, and after each of its steps.

        An episode that was scored before its end, as one that gave up is, can earn no more after its last step.
        """
        episode = Episode(self._suite, saved.task, saved.rules or self._rules, session=saved.session)
        if episode.observation != saved.start:
            raise self._departure(saved, "its first page")
        progress = [episode.progress()]
        for number, step in enumerate(saved.steps, 1):
            transition = episode.step(step.action)
            if (transition.observation, transition.reward) != (step.observation, step.reward):
                raise self._departure(saved, f"step {number}")
            progress.append(episode.progress())
        has_stopped_early = saved.is_scored and saved.steps and not episode.over
        if has_stopped_early and progress[-1].best_reward is not None:
            progress[-1] = structs.replace(progress[-1], best_reward=saved.reward, steps_to_go=0, best_actions=())
        return progress

    def _departure(self, saved: Trajectory, place: str) -> DataError:
        return DataError(
            f"The progress of task {saved.task}, trial {saved.trial}, is unknown: its replay differs from the record "
            f"at {place}. `shopfloor rescore` lists the differences in {self._path}."
        )


def reopen_suite(header: RunHeader, path: Path, profile: str | None = None) -> Suite[Any]:
    """The suite in which a run was played, if it still behaves as it did. `profile` names a copy of its pack."""
    spec = header.config.episodes.spec
    if is_missing(spec.suite):
        raise UsageError(
            f"The run in {path} was played in the suite {spec.suite}, whose file is no longer there. Run this in the "
            "folder that has the file now. Its code must be as it was in the run."
        )
    if profile:
        _require_copy_of_pack(spec, profile)
        spec = structs.replace(spec, profile=profile)
    suite = spec.open()
    require_same_behaviour(header, path, suite)
    return suite


def _require_copy_of_pack(spec: ShopSpec, profile: str) -> None:
    """Opening the spec would pass over a wrong pack, and take any other that has the run's content."""
    if spec.pack_digest is None:
        raise UsageError(f"The {spec.suite} suite has no catalogue. Leave out --profile.")
    if first_products(find_pack(profile), spec.num_products).info.digest != spec.pack_digest:
        raise PackError(
            f"The run was made on a pack with digest {spec.pack_digest[:12]}, and {profile} is not that pack. Name a "
            "copy of it with --profile, or leave the flag out."
        )


def require_same_behaviour(header: RunHeader, path: Path, suite: Suite[Any]) -> None:
    """Refuse to replay or resume a run if today's `suite` behaves otherwise, and say which release can."""
    spec = header.config.episodes.spec
    saved = spec.behaviour_version
    current = suite.behaviour_version
    # A resume that names another suite or pack is refused for that.
    is_same_shop = (spec.suite, spec.pack_digest) == (suite.spec.suite, suite.spec.pack_digest)
    if saved == current or not is_same_shop:
        return
    if spec.suite in SUITES:
        replayer = f"shopfloor {_RELEASES.get(saved, header.shopfloor_version)}"
    else:
        replayer = f"version {saved} of the suite"
    raise UsageError(
        f"The run in {path} has behaviour version {saved} of the {spec.suite} suite, which now has version {current}, "
        f"with other tasks, pages or rewards. To rescore or resume it, use {replayer}. "
        "report, export and compare still read it here, without its progress."
    )
