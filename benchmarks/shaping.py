"""The curves of docs/concepts/progress.md: the RL baseline under `holdout`, with and without shaping, over three seeds.

It needs the `small` pack and the `train` extra. A higher --updates takes the trainings in the folder further.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.baselines import cpu_seconds, print_table

SEEDS = (0, 1, 2)
FLAGS = {"plain": [], "shaped": ["--shaping"]}


def train(folder, updates, *flags):
    """The learning curve of one training, which goes on from what its folder holds."""
    command = [sys.executable, "-m", "shopfloor", "train", "rl", "--protocol", "holdout", "--resume", "--json"]
    command += ["--output", str(folder), "--updates", str(updates), *flags]
    before = cpu_seconds()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    print(f"{folder.name}: {cpu_seconds() - before:.0f} s of CPU", file=sys.stderr)
    points = json.loads(Path(json.loads(done.stdout)["curve"]).read_text())["points"]
    return [point for point in points if point["update"] <= updates]


def cell(points, figure):
    """A figure's mean over the seeds, and then each seed's, in percent."""
    values = [100 * point[figure] for point in points]
    return f"{fmean(values):.1f} ({', '.join(f'{value:.0f}' for value in values)})"


def main():
    """Train, and print the curves on the eval split as one table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for the trainings")
    parser.add_argument("--updates", type=int, default=150)
    options = parser.parse_args()
    curves = {name: [] for name in FLAGS}
    for seed in SEEDS:
        for name, flags in FLAGS.items():
            curves[name].append(train(options.output / f"{name}-{seed}", options.updates, "--seed", str(seed), *flags))
    rows = []
    for number, first in enumerate(curves["plain"][0]):
        points = {name: [curve[number] for curve in curves[name]] for name in FLAGS}
        cells = [cell(points[name], figure) for figure in ("eval_score", "eval_sr") for name in FLAGS]
        rows.append([first["update"], f"{first['episodes']:,}", *cells])
    print_table(["Update", "Episodes", "Score", "Score, shaped", "SR", "SR, shaped"], rows)


if __name__ == "__main__":
    main()
