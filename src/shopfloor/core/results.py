"""What a suite says about a task and about the end of an episode."""

from __future__ import annotations

from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct, field

from shopfloor.wording import counted

# Where an instruction opens with a date or limits, this line comes before the request. The report lists what follows.
REQUEST_HEADING = "The customer writes:\n"


class TaskInfo(NamedTuple):
    """How results name and group a task. Agents do not see it."""

    id: str
    category: str = ""
    level: int | None = None
    #: The product that the task was written for.
    target: str | None = None
    #: The set of tasks that this one was generated with, and how many it has. Results give the share passed whole.
    group: str | None = None
    group_size: int = 1

    @property
    def cluster(self) -> str:
        """Tasks of one cluster are not independent, which widens the intervals."""
        return self.group or self.target or self.id


class Outcome(NamedTuple):
    """The part of a `Result` that a trainer needs."""

    reward: float
    success: bool
    # The reward explained, as plain JSON values. Empty while the episode is not over.
    parts: Mapping[str, Any]


class Failure(Struct, frozen=True):
    """A check that an episode did not pass."""

    kind: str
    text: str


class CheckRow(Struct, frozen=True, array_like=True):
    """One check in a `CheckTable`."""

    cells: list[str]
    # A sentence under the row, such as why its verdicts differ.
    note: str = ""


class CheckTable(Struct, frozen=True):
    """What was asked beside what was done, with a row for each check."""

    columns: list[str]
    rows: list[CheckRow]

    def lines(self) -> list[str]:
        """The table as plain text, with its columns aligned."""
        rows = [CheckRow(self.columns), *self.rows]
        widths = [max(map(len, column)) for column in zip(*(row.cells for row in rows), strict=True)]
        lines = []
        for row in rows:
            lines.append("  ".join(map(str.ljust, row.cells, widths)).rstrip())
            if row.note:
                lines.append(f"    {row.note}")
        return lines


class Result(Struct, frozen=True):
    """The verdict on an episode. The renamed fields keep their names in the run folder's format."""

    reward: float
    success: bool
    failures: list[Failure] = field(default_factory=list, name="misses")
    parts: dict[str, Any] = field(default_factory=dict)
    #: Lines for a person. They may show what is hidden from the agent.
    explanation: list[str] = field(default_factory=list)
    #: Whether every check passed, where the reward is more lenient than that.
    strict_success: bool | None = field(default=None, name="strict")
    purchased: str | None = None
    #: WebShop's own reward, where the shop pays another.
    classic_reward: float | None = None
    #: From `Suite.review`: why the episode is no success, as one of a few names.
    reason: str | None = field(default=None, name="failure")
    #: Facts such as `harm`. Results give the rate of each.
    flags: dict[str, bool] = field(default_factory=dict)
    #: What a reader of the run's results must know about this episode. Results count the episodes that have each.
    notices: list[str] = field(default_factory=list)
    #: Shown to a person with the explanation.
    table: CheckTable | None = None

    @property
    def strict(self) -> bool:
        """Whether every check passed."""
        return self.success if self.strict_success is None else self.strict_success

    def explained(self) -> str:
        """The table and the explanation as plain text; or the failures, if the suite explains nothing."""
        table = [*self.table.lines(), ""] if self.table else []
        return "\n".join([*table, *self.explanation] or [failure.text for failure in self.failures])


class Audit(NamedTuple):
    """A row for each task, with a summary. `columns` and `conclusion` are what the terminal shows of them."""

    summary: dict[str, Any]
    tasks: list[dict[str, Any]]
    # Each column's heading, by the key of its value in a row.
    columns: dict[str, str]
    conclusion: str

    @classmethod
    def of_best_scores(cls, rows: list[dict[str, Any]]) -> Audit:
        """The audit of rows that each have a `task` and its `best_score`."""
        mean = fmean(row["best_score"] for row in rows)
        short = sum(row["best_score"] < 1 for row in rows)
        return cls(
            {"tasks": len(rows), "mean_best_score": mean, "full_score_unreachable": short},
            rows,
            {"task": "Task", "best_score": "Best score"},
            f"The best scores average {mean:.4f}, and {counted(short, 'task')} cannot reach 1.",
        )


REWARDS = ("classic", "strict", "strict-graded")
