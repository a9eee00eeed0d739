"""The table of docs/guides/training.md: train three baselines under each protocol, and evaluate all six agents.

It needs the `small` pack and the `train` extra, and takes about 3 minutes of CPU time.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

PROTOCOLS = ["holdout", "verl-agent"]
SCRIPTED = {"Random": ["--agent", "random"], "Rule": ["--agent", "rule"], "Mock": ["--mock"]}
# Each one's folder, and what follows `shopfloor train`.
LEARNED = {
    "Imitation": ("imitation", ["imitation"]),
    "RL": ("rl", ["rl"]),
    "Imitation + RL": ("both", ["rl", "--init", "imitation"]),
}
FIGURES = ["average_reward", "success_rate", "strict_success_rate"]


def cpu_seconds():
    """The CPU time of all finished child processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def shopfloor(folder, name, *arguments):
    """A command's result and times, which are kept, so that no finished command is run twice."""
    kept = folder / f"{name}.json"
    if not kept.exists():
        command = [sys.executable, "-m", "shopfloor", *arguments, "--protocol", folder.name, "--output", name, "--json"]
        wall = time.perf_counter()
        cpu = cpu_seconds()
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(done.returncode)
        times = {"wall": time.perf_counter() - wall, "cpu": cpu_seconds() - cpu}
        kept.write_text(json.dumps(json.loads(done.stdout) | times))
    return json.loads(kept.read_text())


def cell(result, figure):
    """A figure with its interval, in percent."""
    low, high = result["intervals"][figure]
    return f"{100 * result[figure]:.1f} ({100 * low:.1f}–{100 * high:.1f})"


def print_table(header, rows):
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def main():
    """Train, evaluate, and print the tables of scores and of costs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for the checkpoints and the runs")
    parser.add_argument("--protocol", choices=PROTOCOLS, action="append")
    parser.add_argument("--train-only", action="store_true", help="leave the test split untouched")
    options = parser.parse_args()
    scores = []
    costs = []
    for protocol in options.protocol or PROTOCOLS:
        folder = options.output / protocol
        agents = dict(SCRIPTED)
        folder.mkdir(parents=True, exist_ok=True)
        for agent, (name, arguments) in LEARNED.items():
            trained = shopfloor(folder, name, "train", *arguments)
            agents[agent] = ["--agent", name]
            best = trained["best"]
            facts = [f"{trained['last']['episodes']:,}", best["update"], f"{100 * best['eval_sr']:.1f}"]
            costs.append([f"`{protocol}`", agent, *facts, f"{trained['cpu']:.0f} s", f"{trained['wall']:.0f} s"])
        if options.train_only:
            continue
        for agent, flags in agents.items():
            result = shopfloor(folder, f"run-{flags[-1].strip('-')}", "run", *flags)
            scores.append([f"`{protocol}`", agent, *(cell(result, figure) for figure in FIGURES)])
    print_table(["Protocol", "Agent", "Score", "SR", "Strict SR"], scores)
    print_table(["Protocol", "Agent", "Episodes", "Update kept", "Its eval SR", "CPU time", "Wall time"], costs)


if __name__ == "__main__":
    main()
