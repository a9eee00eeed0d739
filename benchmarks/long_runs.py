"""`shopfloor run` beside a released one, and the time and memory of each command on a long run."""

import argparse
import json
import shutil
import sys
from pathlib import Path
from statistics import median

from benchmarks.contenders import Shopfloor, catalogue_of
from benchmarks.measuring import measure
from benchmarks.speed_report import SMALL, table

TASKS = 5000
MOST_MB_OF_STEPS = 250
# Has a program print what it alone used: samples of memory would miss a short peak.
USAGE = """
import atexit, json, resource
def report():
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(json.dumps({"cpu_seconds": used.ru_utime + used.ru_stime, "peak_mb": used.ru_maxrss * 1024 / 1e6}))
atexit.register(report)
"""
COMMAND_LINE = 'import runpy; runpy.run_module("shopfloor", run_name="__main__")'
ROWS = """
import sys, shopfloor
run = shopfloor.open_run(sys.argv[1])
steps = sum(1 for _ in run.steps())
assert steps == round(run.metrics["average_steps"] * run.metrics["total_trials"])
"""


def command(shop, *arguments, cpu_time, program=COMMAND_LINE):
    """The seconds and the peak memory of a whole command, or of another program."""
    measured = measure([shop.python, "-c", USAGE + program, *arguments], env=shop.env)
    return measured.result["cpu_seconds"] if cpu_time else measured.seconds, measured.result["peak_mb"]


def play(shop, folder, agent, trials, cpu_time):
    shutil.rmtree(folder, ignore_errors=True)
    flags = ["--profile", shop.pack, "--split", "train", "--max-tasks", TASKS, "--trials", trials]
    return command(shop, "run", folder, "--agent", agent, *flags, cpu_time=cpu_time)


def speed_rows(peer, ours, folder, passes, cpu_time):
    for agent in ("rule", "random"):
        pairs = [[play(shop, folder, agent, 1, cpu_time)[0] for shop in (peer, ours)] for _ in range(passes)]
        results = json.loads((folder / "webshop-results.json").read_text())
        steps = results["average_steps"] * results["total_trials"]
        speeds = [steps / median(side) for side in zip(*pairs, strict=True)]
        yield [f"run --agent {agent}: steps a second", *speeds, median(before / now for before, now in pairs)]


def costs(shop, folder, trials, cpu_time):
    """Each command's seconds and peak memory, on a run of the random agent."""
    measured = {"run": play(shop, folder, "random", trials, cpu_time)}
    others = {
        "run --resume": ["run", "--resume", folder],
        "report": ["report", folder],
        "export": ["export", folder],
        "compare": ["compare", folder, folder],
        "rescore": ["rescore", folder],
    }
    measured |= {name: command(shop, *arguments, cpu_time=cpu_time) for name, arguments in others.items()}
    measured["steps()"] = command(shop, folder, cpu_time=cpu_time, program=ROWS)
    shutil.rmtree(folder)
    return measured


def memory_rows(shop, folder, cpu_time):
    short, long = (costs(shop, folder, trials, cpu_time) for trials in (1, 10))
    for name, (seconds, peak) in long.items():
        yield [name, short[name][0], seconds, seconds / short[name][0], short[name][1], peak]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, help="a Python that has the released shopfloor")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/release"), help="for data and results")
    parser.add_argument("--passes", type=int, default=5)
    parser.add_argument("--no-memory", action="store_true", help="leave out the runs of 50,000 episodes")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    args = parser.parse_args()
    work = args.work.absolute()
    catalogue, folder = catalogue_of(work, SMALL), work / "long-run"
    ours = Shopfloor(work, catalogue)
    peer = args.peer_python and Shopfloor(work / "peer", catalogue, args.peer_python.absolute())
    for shop in filter(None, (peer, ours)):
        if not shop.pack.exists():
            shop.build()
    if peer:
        rows = list(speed_rows(peer, ours, folder, args.passes, args.cpu_time))
        print(table(["Measure", "The release", "This one", "Ratio"], rows))
    if not args.no_memory:
        columns = ["Command", "5,000 episodes: s", "50,000: s", "Ratio", "5,000: peak MB", "50,000: peak MB"]
        rows = list(memory_rows(ours, folder, args.cpu_time))
        print(table(columns, rows))
        peaks = {name: peak for name, *_, peak in rows}
        if peaks["steps()"] >= MOST_MB_OF_STEPS:
            sys.exit(f"steps() must stay under {MOST_MB_OF_STEPS} MB.")


if __name__ == "__main__":
    sys.exit(main())
