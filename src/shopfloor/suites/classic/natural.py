"""The natural tasks: instructions in a shopper's own words for WebShop's 1,000 products, and their verdict.

A model wrote and labelled them, and they are not WebShop's. `natural_tasks/` has a file for each split. After a line
with the version, each line is a task. It names options by their positions, so it holds none of the catalogue's text.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from shopfloor.core.checks import Check
from shopfloor.core.splits import SPLITS
from shopfloor.data.draws import NO_CAP
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.data.verify import official_profile
from shopfloor.errors import UsageError, require_choice
from shopfloor.storage.versions import require_version
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.strict import Verdict

NATURAL = "natural"
# Raised whenever an instruction or a label changes. Results of two versions are not comparable.
NATURAL_VERSION = 1
KINDS = ("paraphrase", "option", "details", "choice", "negation")
FOLDER = Path(__file__).with_name("natural_tasks")

# By product id, the groups in which the instruction forces a choice, each with every value that meets it.
Accepted = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass(frozen=True, slots=True)
class NaturalGoal(Goal):
    """A goal that lists every purchase that meets it. Its `asin` and `options` are the first of them."""

    accepted: Accepted
    kind: str = ""

    @classmethod
    def of(cls, index: int, instruction: str, accepted: Accepted, price_cap: float, kind: str = "") -> NaturalGoal:
        """The goal of these purchases."""
        asin, groups = next(iter(accepted.items()))
        options = tuple(values[0] for values in groups.values())
        return cls(index, instruction, asin, (), options, tuple(groups), price_cap, 1.0, accepted, kind)


class _SavedTask(msgspec.Struct, forbid_unknown_fields=True):
    instruction: str
    kind: str
    # In dollars. None where the instruction names no limit.
    budget: float | None
    # As `Accepted`, with each group and each value given by its position on the product's page.
    products: dict[str, dict[int, list[int]]]


class TaskSet(NamedTuple):
    """The content of the task files."""

    tasks: list[_SavedTask]
    splits: dict[str, range]
    # The version and the digest, as results record them.
    name: str


@cache
def read_task_set() -> TaskSet:
    """The tasks that come with this release: those of test, then eval, then train."""
    decoder = msgspec.json.Decoder(_SavedTask)
    digest = hashlib.sha256()
    tasks: list[_SavedTask] = []
    splits = {}
    for split in ("test", "eval", "train"):
        path = FOLDER / f"{split}.jsonl"
        # By line, since a checkout on Windows may have other line ends.
        header, *lines = path.read_bytes().splitlines()
        require_version(path, msgspec.json.decode(header)["version"], NATURAL_VERSION)
        digest.update(b"\n".join([header, *lines, b""]))
        splits[split] = range(len(tasks), len(tasks) + len(lines))
        tasks += map(decoder.decode, lines)
    splits["all"] = range(len(tasks))
    return TaskSet(tasks, splits, f"{NATURAL} {NATURAL_VERSION} ({digest.hexdigest()[:12]})")


class NaturalGoals(Goals):
    """The natural tasks on the official 1,000 products. They are equally weighted, and no seed changes their order."""

    are_own = True

    def __init__(self, pack: Pack) -> None:
        if official_profile(pack) != "small":
            raise UsageError(
                f"The natural tasks are labelled on WebShop's 1,000 products, which the pack {pack.name} is not. Run "
                "`shopfloor data fetch small`, use --profile small, and leave out --num-products."
            )
        self._pack = pack
        self._set = read_task_set()
        positions = np.array([pack.position(next(iter(task.products))) for task in self._set.tasks], np.int32)
        super().__init__(positions, np.arange(len(positions) + 1), np.ones(len(positions), np.int8))

    def split(self, name: str) -> Sequence[int]:
        return self._set.splits[require_choice("split", name, SPLITS)]

    def _make_goal(self, index: int) -> NaturalGoal:
        task = self._set.tasks[index]
        accepted: dict[str, dict[str, tuple[str, ...]]] = {}
        for asin, groups in task.products.items():
            accepted[asin] = {}
            for group, positions in groups.items():
                name, values = self._pack.product(asin).options[group]
                accepted[asin][name] = tuple(values[position] for position in positions)
        price_cap = NO_CAP if task.budget is None else task.budget
        return NaturalGoal.of(index, task.instruction, accepted, price_cap, task.kind)


def judge_natural(goal: NaturalGoal, bought: Product, chosen: Mapping[str, str], price: float) -> Verdict:
    """The verdict on a purchase with these options, at this price. Only an accepted product has options to check."""
    checks = [Check("type", " or ".join(goal.accepted), f"{bought.asin} {bought.title}", bought.asin in goal.accepted)]
    for group, values in goal.accepted.get(bought.asin, {}).items():
        wanted = f"{group} = {' or '.join(values)}"
        checks.append(Check("option", wanted, chosen.get(group, "none chosen"), chosen.get(group) in values))
    limit = f"at most ${goal.price_cap:.2f}" if goal.has_price_cap else "no limit"
    checks.append(Check("price", limit, f"${price:.2f}", price <= goal.price_cap or not goal.has_price_cap))
    return Verdict(tuple(checks))
