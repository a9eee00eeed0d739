"""Who played the episodes of a site's log."""

from __future__ import annotations

from collections import defaultdict

from shopfloor.evaluation import display
from shopfloor.evaluation.metrics import compute_metrics
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.sessions import logged_person
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.tables import ResultTable
from shopfloor.evaluation.trajectory import Trajectory


def person_behind(episode: Trajectory) -> str:
    """The id of the browser in which a person played the episode. It is empty for any other episode."""
    return logged_person(episode.session or "") or ""


def people_table(run: Run) -> ResultTable:
    """The table of the main measures by person, over the whole log. It has no rows unless a person played."""
    played: defaultdict[str, list[Summary]] = defaultdict(list)
    if run.config.is_log:
        for summary, episode in zip(run.trajectories.summaries, run.trajectories, strict=True):
            played[person_behind(episode)].append(summary)
    rows = [_row(person, played[person]) for person in sorted(played) if person]
    if rows and "" in played:
        rows.append(_row("(others)", played[""]))
    title = "By person, of the ended episodes only" if run.metrics["missing_trials"] else "By person"
    return ResultTable(title, ["Person", "Episodes", *display.MEASURES.values()], rows)


def _row(name: str, episodes: list[Summary]) -> list[str]:
    values = {label: value for label, value, _ in display.headline(compute_metrics(episodes))}
    return [name, f"{len(episodes):,}", *(values[label] for label in display.MEASURES.values())]
