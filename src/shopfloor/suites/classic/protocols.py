"""The published ways of running WebShop, and our own: which catalogue, goals, tasks and step limit each uses."""

from __future__ import annotations

import json
import random
from importlib import resources
from typing import Any

import numpy as np

from shopfloor.core.splits import EvaluationProtocol, split_indices
from shopfloor.errors import EmptySplitError
from shopfloor.suites.classic.goals import Goals

_ELIZA_SEED = 42
_HOLDOUT_SEED = 233
_HOLDOUT_PRODUCTS = {"test": slice(0, 100), "eval": slice(100, 150), "train": slice(150, None)}
# Ten of the 415 products hold 2,737 of the 6,910 goals, and would otherwise decide the score.
_HOLDOUT_GOALS_PER_PRODUCT = 5
_AGENTBENCH_TASKS = 200
_AGENTGYM_TASKS = 200


def _eliza_split(goals: Goals, split: str) -> list[int]:
    indices: list[int] = np.argsort(goals.order).tolist()
    random.Random(_ELIZA_SEED).shuffle(indices)
    tenth = max(1, len(indices) // 10)
    return {"test": indices[:tenth], "train": indices[tenth:]}.get(split, [])


def _holdout_split(goals: Goals, split: str) -> list[int]:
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


def _agentbench_split(goals: Goals, split: str) -> range:
    standard = split_indices(split, len(goals))
    return standard[:_AGENTBENCH_TASKS] if split == "test" else standard


def _agentgym_split(goals: Goals, split: str) -> range:
    raise EmptySplitError(
        f"The agentgym protocol has no splits of its own. Give its {_AGENTGYM_TASKS} test tasks with "
        "--tasks webshop_test.json, from the data set AgentGym/AgentEval on Hugging Face."
    )


def _eto_split(goals: Goals, split: str) -> list[int]:
    """The positions that ETO's `test_indices.json` and `train_indices.json` list, at its commit a2fc5da."""
    listed = json.loads(resources.files(__package__).joinpath("eto_tasks.json").read_bytes())
    return [index for index in listed.get(split, ()) if index < len(goals)]


_FROZEN = "Prices and price caps are frozen by the seed; the original draws them anew at each launch."
_PROMPTS = "The prompts are shopfloor's own, unless the run sets a system prompt."
_TAGGER = "Title nouns come from the pack's tagger; work from before May 2024 used en_core_web_lg."
_ALL = (
    EvaluationProtocol(
        "paper", ("full",), "human", 100,
        (
            _FROZEN, _TAGGER,
            "The paper's learned agents also see product pictures; here only they can, given the original's image "
            "features.",
        ),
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
    EvaluationProtocol(
        "agentbench", ("full",), "human", 20, (_FROZEN, _TAGGER, _PROMPTS), own_splits=_agentbench_split
    ),
    EvaluationProtocol(
        "eliza", ("full", "small"), "human", 20,
        (
            _FROZEN, _PROMPTS,
            "This is elizaOS's 90/10 split; its newer versions use the standard one. On the full catalogue, 1,062 "
            "of its 1,208 test goals are training goals of the standard split.",
            "A task's index is its place in the standard order of goals, so task ids may differ from elizaOS's.",
        ),
        own_splits=_eliza_split,
    ),
    EvaluationProtocol(
        "verl-agent", ("small",), "synthetic", 15,
        (
            _PROMPTS,
            "One seed orders the goals; verl-agent shuffles them with another seed in each worker.",
            "Little is held out: 479 of the 500 test goals ask for a product that training asks for too.",
        ),
    ),
    EvaluationProtocol("holdout", ("small",), "synthetic", 15, (), own_splits=_holdout_split, holds_out_products=True),
    EvaluationProtocol(
        "natural", ("small",), "natural", 15, (),
        own_splits=lambda goals, split: goals.split(split), reward="strict-graded", holds_out_products=True,
        fits_other_packs=False,
    ),
    EvaluationProtocol(
        "agentgym", ("small",), "synthetic", 10,
        (_FROZEN, _PROMPTS, "The test tasks are those of --tasks. Only their number is checked against AgentGym's."),
        listed_tasks=_AGENTGYM_TASKS,
        own_splits=_agentgym_split,
    ),
    EvaluationProtocol(
        "eto", ("full",), "human", 10,
        (
            _FROZEN, _TAGGER, _PROMPTS,
            "SR counts a reward of 1. The success rate that ETO's code prints counts any purchase.",
            "21 of ETO's 200 test goals are in its own train split, and 177 in the standard one.",
        ),
        own_splits=_eto_split,
    ),
)  # fmt: skip
PROTOCOLS = {protocol.name: protocol for protocol in _ALL}
