"""How close `shopfloor run --model` comes to the time that a model server alone would take, beside other harnesses.

Inspect and verifiers play shopfloor's own tasks for them, with the same prompts, against the same scripted model on
loopback. Each is measured if you give a Python that has it and shopfloor.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.measuring import ROOT, measure
from benchmarks.speed_report import table


def shopfloor_command(python, address, settings, concurrency):
    """The command line of `shopfloor run`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    model = ["--model=waiting", f"--base-url={address}", f"--concurrency={concurrency}"]
    return [python, "-m", "shopfloor", "run", "--output=run", "--quiet", *model, *flags]


def inspect_command(python, address, settings, concurrency):
    """The command line of `inspect eval`, without its display."""
    flags = [f"-T{name}={value}" for name, value in settings.items()]
    model = ["--model=openai-api/waiting/waiting", f"--model-base-url={address}", f"--max-connections={concurrency}"]
    return [python.with_name("inspect"), "eval", "shopfloor/webshop", "--display=none", *model, *flags]


def verifiers_command(python, address, settings, concurrency):
    """The command line of `vf-eval`, without its display and its upload."""
    flags = [word for name, value in settings.items() for word in (f"--env.taskset.{name.replace('_', '-')}", value)]
    model = ["--model", "waiting", "--client.base-url", address, "--client.api-key-var", "WAITING_API_KEY"]
    output = ["--no-push", "--no-rich", "--output-dir", "run", "--max-concurrent", concurrency]
    return [python.with_name("vf-eval"), "shopfloor-verifiers", *model, *output, *flags]


HARNESSES = {"shopfloor": shopfloor_command, "Inspect": inspect_command, "verifiers": verifiers_command}


def measure_once(harness, python, wait, turns, args):
    """Seconds from the first request to the last reply, of the whole command, and of its CPU; and its peak memory."""
    settings = {"profile": args.profile, "split": "all", "max_tasks": args.episodes, "max_turns": turns}
    model = [sys.executable, "-m", "benchmarks.concurrency_server", str(wait), str(turns)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(model, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
    ):
        address = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        command = HARNESSES[harness](python, address, settings | {"style": "actions"}, args.concurrency)
        began = sum(os.times()[2:4])
        measured = measure(command, env={"WAITING_API_KEY": "none"}, cwd=folder, sample_memory=True)
        cpu = sum(os.times()[2:4]) - began
        playing, replies = server.communicate()[0].split()
    # shopfloor sends a few more requests, which check that the server does not cut long prompts.
    needed = args.episodes * turns
    if int(replies) < needed:
        sys.exit(f"{harness} asked for {replies} replies, and the episodes need {needed}:\n{measured.output[-3000:]}")
    return float(playing), measured.seconds, cpu, measured.peak_mb


def main():
    """Print a row for each harness, at each speed of the model and each length of an episode."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect-python", type=Path, help="a Python that has Inspect, openai and shopfloor")
    parser.add_argument("--verifiers-python", type=Path, help="a Python that has verifiers and shopfloor")
    parser.add_argument("--profile", default="small")
    parser.add_argument("--episodes", type=int, default=512)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--wait", type=float, nargs="+", default=[0.1, 1.0], help="seconds before each reply")
    parser.add_argument("--turns", type=int, nargs="+", default=[5], choices=range(3, 100, 2), metavar="ODD")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    args = parser.parse_args()
    given = {"shopfloor": Path(sys.executable), "Inspect": args.inspect_python, "verifiers": args.verifiers_python}
    pythons = {harness: python.absolute() for harness, python in given.items() if python}
    rows = []
    for wait, turns, harness in product(args.wait, args.turns, pythons):
        repeats = [measure_once(harness, pythons[harness], wait, turns, args) for _ in range(args.repeats)]
        ideal = math.ceil(args.episodes / args.concurrency) * turns * wait
        rows.append([wait, turns, ideal, harness, *map(median, zip(*repeats, strict=True))])
    columns = ["A reply, s", "Turns", "Ideal, s", "Harness", "Episodes, s", "Whole command, s", "CPU, s", "Peak MB"]
    print(table(columns, rows))


if __name__ == "__main__":
    main()
