"""What a reader of a comparison must know. A warning casts doubt on it, and a note only explains it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields

from shopfloor.core.plugins import short_name
from shopfloor.core.suite import NOT_WEBSHOP_SCORES
from shopfloor.evaluation.compare.groups import RunGroup
from shopfloor.evaluation.episode_config import PromptConfig
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import RunConfig, describe_changes
from shopfloor.wording import listed

# The table shows the agent and the seeds.
_SHOWN = ("agent", "model", "checkpoint_sha256", "sampling_seed")
_PROMPTING = (
    *(each.name for each in fields(PromptConfig)),
    *("temperature", "max_tokens", "reasoning_effort", "extra_body"),
)
# These belong to the agent, so they are what is being compared. Any other setting changes the test itself.
_OF_THE_AGENT = (*_PROMPTING, "learns")
# These have a caveat of their own.
_OF_THE_TRIES = ("until_success", "most_trials")


def setting_warnings(groups: Sequence[RunGroup]) -> Iterator[str]:
    """Where the shop, the rules or the plan of a row differ from those of the first."""
    first, *others = groups
    labels_of_changes = defaultdict(list)
    for group in others:
        for change in _changes_of_the_test(first, group):
            labels_of_changes[change].append(group.label)
    for change, labels in labels_of_changes.items():
        which = f" of A differ from those of {listed(labels)}" if len(others) > 1 else " differ"
        yield f"The settings{which}: {change}."
    for group in others:
        both_are_complete = first.complete and group.complete
        if not both_are_complete and not group.first.config.has_tasks_of(first.first.config):
            yield f"A and {group.label} were planned on different tasks, so their difference may be due to the tasks."


def run_notices(groups: Sequence[RunGroup]) -> Iterator[str]:
    """Each notice of the runs, once. Unless all have it, the rows or the single runs that do come before it."""
    notices = [[run.notices for run in group.runs] for group in groups]
    for notice in dict.fromkeys(notice for of_group in notices for of_run in of_group for notice in of_run):
        holders = []
        for group, of_group in zip(groups, notices, strict=True):
            paths = [run.path for run, of_run in zip(group.runs, of_group, strict=True) if notice in of_run]
            if len(paths) == len(group.runs):
                holders.append(group.label)
            elif paths:
                holders.append(f"{group.label} ({', '.join(map(str, paths))})")
        is_of_all = holders == [group.label for group in groups]
        yield notice if is_of_all else f"{listed(holders)}: {notice}"


def agent_notes(groups: Sequence[RunGroup]) -> Iterator[str]:
    """How the agent of a row differs from that of the first, and which trained agents have a single seed."""
    first, *others = groups
    labels_of_changes = defaultdict(list)
    for group in others:
        if changes := _changes_of_the_agent(first.first.config, group.first.config):
            labels_of_changes[", ".join(changes)].append(group.label)
    for change, labels in labels_of_changes.items():
        yield f"{listed(labels)}: The agent differs from that of A in: {change}."
    trained = [group for group in groups if group.first.config.learns or group.first.config.agent.traits.has_checkpoint]
    if labels := [group.label for group in trained if len(group.seeds) == 1]:
        yield f"{listed(labels)}: With one seed, the intervals leave out the luck of the learning itself."


def caveats(group: RunGroup, first: RunGroup) -> list[str]:
    """What a paper must say beside a row, each in a short sentence. A table or a figure carries no warnings."""
    found = list(dict.fromkeys(caveat for run in group.runs for caveat in _run_caveats(run)))
    if changes := _changes_of_the_test(first, group, _OF_THE_TRIES):
        found.append(f"The shop or its rules are not those of the first row: {', '.join(changes)}.")
    return found


def _run_caveats(run: Run) -> Iterator[str]:
    config = run.config
    if config.learns:
        yield "The agent had feedback after each episode."
    if config.until_success:
        yield f"Each task was tried until it succeeded, up to {config.trials:,} times."
    if run.is_recorded:
        yield "The agent could branch, and so see rewards before it chose."
    if config.agent.traits.sees_hidden_goal:
        yield "The agent sees the hidden goal."
    if run.overrides:
        yield f"The set-up departs from the {config.episodes.spec.protocol} protocol: {'; '.join(run.overrides)}."
    if config.agent.checkpoint_sha256:
        # Such as that it was trained on these tasks.
        yield from config.episodes.tasks.notices
    # Such as that the agent searched by the labels that the reward checks.
    yield from (notice for episode in run.trajectories.summaries for notice in episode.notices)
    if run.header.edits:
        yield "The run was resumed with an agent or a suite that may not have been the same."
    suite = config.episodes.spec.suite
    if notices := [notice for notice in run.header.notices if notice.endswith(NOT_WEBSHOP_SCORES)]:
        yield from notices
    elif suite != "classic":
        yield f"The tasks are those of the suite {short_name(suite)}: these {NOT_WEBSHOP_SCORES}"


def _changes_of_the_test(first: RunGroup, second: RunGroup, apart_from: Sequence[str] = ()) -> list[str]:
    ours = first.first
    theirs = second.first
    ignored = {*_SHOWN, *_OF_THE_AGENT, *apart_from}
    # The default time limit follows from the kind of agent.
    if not (ours.config.times_models or theirs.config.times_models):
        ignored.add("timeout_ms")
    before = {name: value for name, value in ours.config.result_settings().items() if name not in ignored}
    changes = describe_changes(before, theirs.config.result_settings())
    suite_codes = [run.header.code.get("suite") for run in (ours, theirs)]
    if all(suite_codes) and suite_codes[0] != suite_codes[1]:
        changes.append("the code of the suite")
    return changes


def _changes_of_the_agent(first: RunConfig, second: RunConfig) -> list[str]:
    both_are_prompted = first.agent.traits.is_prompted and second.agent.traits.is_prompted
    names = [name for name in _OF_THE_AGENT if both_are_prompted or name not in _PROMPTING]
    before = {name: value for name, value in first.result_settings().items() if name in names}
    return describe_changes(before, second.result_settings())
