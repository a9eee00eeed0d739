"""How close `shopfloor run` comes to the time that a slow model server alone would take."""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from statistics import median

from benchmarks.measuring import ROOT


def measure_once(wait, turns, args):
    """Seconds from the first request to the last reply, of the whole command, and of the command's CPU."""
    command = [sys.executable, "-m", "benchmarks.concurrency_server", str(wait), str(turns)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        whole, cpu = timed_run(f"http://127.0.0.1:{int(server.stdout.readline())}/v1", turns, args)
        return float(server.communicate()[0]), whole, cpu


def timed_run(address, turns, args):
    flags = {"profile": args.profile, "split": "all", "max-tasks": args.episodes, "concurrency": args.concurrency}
    with tempfile.TemporaryDirectory() as folder:
        flags |= {"model": "waiting", "base-url": address, "max-turns": turns, "output": folder}
        command = [sys.executable, "-m", "shopfloor", "run", "--json", *(f"--{k}={v}" for k, v in flags.items())]
        began, used = time.perf_counter(), children_cpu()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds, cpu = time.perf_counter() - began, children_cpu() - used
    if done.returncode:
        sys.exit(done.stderr)
    results = json.loads(done.stdout)
    assert (results["endings"], results["average_turns"]) == ({"done": args.episodes}, turns), results
    return seconds, cpu


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="small")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--wait", type=float, nargs="+", default=[0.1, 1.0], help="seconds before each reply")
    parser.add_argument("--turns", type=int, nargs="+", default=[5, 15], choices=range(3, 100, 2), metavar="ODD")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    args = parser.parse_args()
    print("| A reply, s | Turns an episode | Ideal, s | Episodes, s | Ratio | Whole command, s | Ratio | CPU, s |")
    print("| --- " * 8 + "|")
    for wait, turns in product(args.wait, args.turns):
        repeats = [measure_once(wait, turns, args) for _ in range(args.repeats)]
        playing, whole, cpu = map(median, zip(*repeats, strict=True))
        ideal = math.ceil(args.episodes / args.concurrency) * turns * wait
        times = " | ".join(f"{seconds:.1f} | {seconds / ideal:.2f}" for seconds in (playing, whole))
        print(f"| {wait:g} | {turns} | {ideal:.1f} | {times} | {cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
