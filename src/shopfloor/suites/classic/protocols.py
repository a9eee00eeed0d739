"""The published ways of running WebShop, and our own: which catalogue, goals, tasks and step limit each uses."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from shopfloor.core.spec import ShopSpec
from shopfloor.core.suite import SPLITS, split_indices
from shopfloor.data.goals import Goal
from shopfloor.data.home import default_profile
from shopfloor.errors import UsageError, require_choice

_ELIZA_SEED, _HOLDOUT_SEED = 42, 233
_HOLDOUT_PRODUCTS = {"test": slice(0, 100), "eval": slice(100, 150), "train": slice(150, None)}
# Ten of the 415 products hold 2,737 of the 6,910 goals, and would otherwise decide the score.
_HOLDOUT_GOALS_PER_PRODUCT = 5
_AGENTBENCH_TASKS = 200


class ShuffledGoals(Protocol):
    """What splitting needs of `shop.tasks`."""

    @property
    def order(self) -> NDArray[np.uint32]: ...
    def product_positions(self) -> NDArray[np.int32]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Goal: ...


@dataclass(frozen=True)
class EvaluationProtocol:
    """A preset of a shop, rules and a list of tasks."""

    name: str
    # The official catalogues that it is defined on. The first is its default.
    profiles: tuple[str, ...]
    goals: str
    step_limit: int
    # Where shopfloor's run still differs from the published one.
    differences: tuple[str, ...]
    # An observation mode, or `react` for that client's view and its way of counting steps.
    view: str = "text"
    # Where the test tasks are a list that the user brings, their number.
    listed_tasks: int | None = None

    def preset(self, spec: ShopSpec) -> ShopSpec:
        """The spec, with this protocol's pack and goals where it names none."""
        if spec.suite != "classic":
            raise UsageError("Protocols are defined on the classic suite. Leave out the protocol or the suite.")
        profile = spec.profile or default_profile() or self.profiles[0]
        return structs.replace(spec, profile=profile, goals=spec.goals or self.goals)

    def indices(self, goals: ShuffledGoals, split: str = "test") -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`, given `shop.tasks`."""
        if require_choice("split", split, SPLITS) == "all":
            return split_indices(split, len(goals))
        if self.listed_tasks:
            raise UsageError(
                f"The {self.name} protocol has no splits of its own. Give its {self.listed_tasks} test tasks with "
                "--tasks webshop_test.json, from the data set AgentGym/AgentEval on Hugging Face."
            )
        if self.name in _OWN_SPLITS:
            if indices := _OWN_SPLITS[self.name](goals, split):
                return indices
            raise UsageError(f"The {self.name} protocol has no {split} tasks on this pack. Use another split or pack.")
        standard = split_indices(split, len(goals))
        return standard[:_AGENTBENCH_TASKS] if (self.name, split) == ("agentbench", "test") else standard


def _eliza_split(goals: ShuffledGoals, split: str) -> list[int]:
    indices: list[int] = np.argsort(goals.order).tolist()
    random.Random(_ELIZA_SEED).shuffle(indices)
    tenth = max(1, len(indices) // 10)
    return {"test": indices[:tenth], "train": indices[tenth:]}.get(split, [])


def _holdout_split(goals: ShuffledGoals, split: str) -> list[int]:
    positions = goals.product_positions()
    products, first_goals = np.unique(positions, return_index=True)
    by_id = sorted(zip((goals[index].asin for index in first_goals.tolist()), products.tolist(), strict=True))
    random.Random(_HOLDOUT_SEED).shuffle(by_id)
    chosen = [position for _, position in by_id[_HOLDOUT_PRODUCTS[split]]]
    indices: list[Any] = np.flatnonzero(np.isin(positions, chosen)).tolist()
    if split == "train":
        return indices
    by_product: dict[int, list[int]] = {}
    for index in indices:
        by_product.setdefault(int(positions[index]), []).append(index)
    return sorted(index for each in by_product.values() for index in each[:_HOLDOUT_GOALS_PER_PRODUCT])


_OWN_SPLITS = {"eliza": _eliza_split, "holdout": _holdout_split}

_FROZEN = "Prices and price caps are frozen by the seed; the original draws them anew at each launch."
_PROMPTS = "The prompts are shopfloor's own, unless the run sets a system prompt."
_TAGGER = "Title nouns come from the pack's tagger; work from before May 2024 used en_core_web_lg."
_ALL = (
    EvaluationProtocol(
        "paper", ("full",), "human", 100,
        (_FROZEN, _TAGGER, "The paper's learned agents also see product pictures; agents here see only text."),
    ),
    EvaluationProtocol(
        "react", ("full",), "human", 15,
        (
            _FROZEN, _TAGGER, _PROMPTS,
            "The model gets chat messages, where ReAct completes one text that is cut to a fixed length.",
            "Clicks are matched in any case, where ReAct's client wants the page's own spelling.",
        ),
        view="react",
    ),
    EvaluationProtocol("agentbench", ("full",), "human", 20, (_FROZEN, _TAGGER, _PROMPTS)),
    EvaluationProtocol(
        "eliza", ("full", "small"), "human", 20,
        (
            _FROZEN, _PROMPTS,
            "This is elizaOS's 90/10 split; its newer versions use the standard one. On the full catalogue, 1,062 "
            "of its 1,208 test goals are training goals of the standard split.",
            "A task's index is its place in the standard order of goals, so task ids may differ from elizaOS's.",
        ),
    ),
    EvaluationProtocol(
        "verl-agent", ("small",), "synthetic", 15,
        (
            _PROMPTS,
            "One seed orders the goals; verl-agent shuffles them with another seed in each worker.",
            "Little is held out: 479 of the 500 test goals ask for a product that training asks for too.",
        ),
    ),
    EvaluationProtocol("holdout", ("small",), "synthetic", 15, ()),
    EvaluationProtocol(
        "agentgym", ("small",), "synthetic", 10,
        (_FROZEN, _PROMPTS, "The test tasks are those of --tasks. Only their number is checked against AgentGym's."),
        listed_tasks=200,
    ),
)  # fmt: skip
PROTOCOLS = {protocol.name: protocol for protocol in _ALL}


def find_protocol(name: str) -> EvaluationProtocol:
    return PROTOCOLS[require_choice("protocol", name, PROTOCOLS)]
