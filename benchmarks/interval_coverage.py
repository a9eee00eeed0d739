"""How often the intervals of `compare` cover the truth, in simulated experiments whose means are known."""

import argparse
import itertools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from shopfloor.evaluation.compare.estimates import Difference, SeedsByTasks, estimate

# An episode's skill is a sum of normal effects, and it passes a threshold or not. These are their SDs, beside a luck
# of 1. At a rate of 30%, the seeds' effects make their SRs differ with an SD of 0, 2 and 8 points.
TASK_SD = 1.0
METHOD_BY_TASK_SD = 0.5
SEED_SD = {"none": 0.0, "small": 0.085, "large": 0.35}
# The SR of two methods. An episode's reward is the share of four thresholds that it passes, and all is success.
RATES = {"middle": (0.3, 0.36), "near 0": (0.02, 0.03)}
THRESHOLDS_BELOW_SUCCESS = {"middle": (0, 0.5, 1, 1.5), "near 0": (0, 0.2, 0.4, 0.6)}
MEAN_CLUSTER_SIZE = 3
MEASURES = {"average_reward": "Score", "success_rate": "SR"}


class Cell(NamedTuple):
    seeds: int
    tasks: int
    is_clustered: bool
    seed_effect: str
    level: str


GRID = [Cell(*each) for each in itertools.product((2, 3, 5, 10), (50, 150, 500), (False, True), SEED_SD, RATES)]


def thresholds(cell, rate):
    """In SDs of the skill."""
    return [NormalDist().inv_cdf(1 - rate) - below for below in THRESHOLDS_BELOW_SUCCESS[cell.level]]


def true_means(cell, rate):
    chances = [1 - NormalDist().cdf(threshold) for threshold in thresholds(cell, rate)]
    return {"average_reward": sum(chances) / len(chances), "success_rate": rate}


def experiment(cell, generator):
    """The tables of two methods by measure, on newly drawn tasks and seeds."""
    sizes = generator.geometric(1 / MEAN_CLUSTER_SIZE if cell.is_clustered else 1, cell.tasks)
    clusters = np.repeat(np.arange(cell.tasks), sizes)[: cell.tasks]

    def task_effects(sd):
        # Half of the variance is shared by a cluster.
        return sd * (generator.normal(size=cell.tasks)[clusters] + generator.normal(size=cell.tasks)) / math.sqrt(2)

    ease = task_effects(TASK_SD)
    seed_sd = SEED_SD[cell.seed_effect]
    for rate in RATES[cell.level]:
        skill = ease + task_effects(METHOD_BY_TASK_SD) + seed_sd * generator.normal(size=(cell.seeds, 1))
        skill += generator.normal(size=skill.shape)
        skill /= math.hypot(TASK_SD, METHOD_BY_TASK_SD, seed_sd, 1)
        rewards = np.mean([skill > threshold for threshold in thresholds(cell, rate)], axis=0)
        values = {"average_reward": rewards, "success_rate": rewards == 1}
        yield {name: SeedsByTasks(name, values[name].tolist(), clusters.tolist(), rewards.size) for name in MEASURES}


def coverage(cell, repeats):
    """The share of intervals that cover the truth, for each measure of the first method and for its difference."""
    generator = np.random.default_rng(GRID.index(cell))
    first_truth, second_truth = (true_means(cell, rate) for rate in RATES[cell.level])
    covered = {column: 0 for label in MEASURES.values() for column in (label, f"{label} difference")}
    for _ in range(repeats):
        first, second = experiment(cell, generator)
        for name, label in MEASURES.items():
            low, high = estimate(first[name])["interval"]
            covered[label] += low <= first_truth[name] <= high
            low, high = Difference(first[name], second[name], is_paired=True).interval()
            covered[f"{label} difference"] += low <= second_truth[name] - first_truth[name] <= high
    return {column: count / repeats for column, count in covered.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000, help="Experiments in each cell.")
    repeats = parser.parse_args().repeats
    print("A line for each cell. A star marks a coverage outside 93% to 97%.")
    for cell in GRID:
        shares = coverage(cell, repeats).items()
        print(cell, *(f"{name} {share:.2%}{'' if 0.93 <= share <= 0.97 else '*'}" for name, share in shares), sep="; ")


if __name__ == "__main__":
    main()
