"""The CPU time of a step through each interface, and of each command, beside the bare shop's in the same run.

The tables put the worst gap first. `--parts` and `--workloads` choose what is measured, and the rest keeps its last
results. It needs Linux, `../shared`, Chromium, and the extras `bench`, `browser`, `mcp`, `tables` and `train`.
"""

import argparse
import json
import math
import os
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.interfaces.commands import COMMANDS, time_commands
from benchmarks.interfaces.workloads import WORKLOADS, open_shop, save_scripts, scripts_of, shop_settings
from benchmarks.measuring import measure
from benchmarks.speed_report import figure, table


class Interface(NamedTuple):
    """A row of the table of steps. `baseline` names the timer that it is compared with."""

    label: str
    baseline: str = "bare"
    suites: tuple[str, ...] = ("classic", "cart", "errands")
    # One pass of a slow interface takes seconds, which evens out the noise.
    is_slow: bool = False


INTERFACES = {
    "text": Interface("The drop-in, `text` view", suites=("classic",)),
    "html": Interface("The drop-in, `html` view", suites=("classic",)),
    "gymnasium": Interface("Gymnasium"),
    "chat": Interface("`shopfloor.chat`"),
    "evaluate": Interface("`evaluate` with an agent class"),
    "remote": Interface("`RemoteEnv` with its server", is_slow=True),
    "mcp": Interface("MCP, to an empty server", "empty_mcp", is_slow=True),
    "browser": Interface("A browser, to a bare page load", "page_load", ("classic", "cart"), is_slow=True),
}


def time_steps(scripts, settings, names, rounds):
    """Each interface's figures and their ratios to its baseline's. A round runs them all, one after another."""
    environment = {"SHOPFLOOR_PROFILE": settings.get("profile", "")}
    pairs = {name: [] for name in names}
    for number in range(rounds):
        passes = {}
        for name in names:
            if number and INTERFACES[name].is_slow:
                continue
            baseline = INTERFACES[name].baseline
            for timer in (baseline, name):
                if timer not in passes:
                    command = [sys.executable, "-m", "benchmarks.interfaces.steps", timer, scripts]
                    passes[timer] = measure(command, env=environment).result
            if baseline == "bare" and not math.isclose(passes[name]["reward"], passes["bare"]["reward"], rel_tol=1e-3):
                sys.exit(f"{name} did not earn the bare shop's rewards on {scripts}: {passes}")
            pairs[name].append((passes[name], passes[baseline]))
    return {name: summary(measured) for name, measured in pairs.items()}


def summary(pairs):
    """The medians of some passes of an interface and of its baseline."""
    found = {
        "us": median(ours["us"] for ours, _ in pairs),
        "baseline_us": median(baseline["us"] for _, baseline in pairs),
        "ratio": median(ours["us"] / baseline["us"] for ours, baseline in pairs),
    }
    if "start_s" in pairs[0][0]:
        found["start_ratio"] = median(ours["start_s"] / baseline["start_s"] for ours, baseline in pairs)
    return found


def steps_table(results):
    """A row for each interface, and a column for each workload."""
    workloads = [name for name in WORKLOADS if name in results]

    def row(label, interface, cell):
        found = [results[workload].get(interface) for workload in workloads]
        return [label, *(cell(each) if each else "" for each in found)]

    worst = {}
    for measured in results.values():
        for name, found in measured.items():
            worst[name] = max(worst.get(name, 0), found["ratio"])
    rows = [
        row(INTERFACES[name].label, name, lambda found: f"{found['ratio']:.1f}× ({figure(found['us'])} µs)")
        for name in sorted(worst, key=worst.get, reverse=True)
    ]
    rows.append(row("MCP's start, to an empty server's", "mcp", lambda found: f"{found['start_ratio']:.1f}×"))
    rows.append(row("The bare shop", "evaluate", lambda found: f"{figure(found['baseline_us'])} µs"))
    return table(["A step through", *(WORKLOADS[name].label for name in workloads)], rows)


def commands_table(results):
    """A row for each command, and a column for each workload.

    A cell has the CPU seconds at the two sizes, and the ratio of the larger to the bare shop's time for the same steps.
    """
    workloads = [name for name in WORKLOADS if name in results]

    def cell(usual, large):
        seconds = f"{usual['cpu_s']:.1f}, {large['cpu_s']:.1f}"
        return f"{seconds} ({large['cpu_s'] / large['bare_s']:.1f}×)" if "bare_s" in large else seconds

    def at_the_large_size(name):
        return [measured[name][-1] for measured in results.values() if name in measured]

    def worst_gap(name):
        return max((each["cpu_s"] / each.get("bare_s", math.inf), each["cpu_s"]) for each in at_the_large_size(name))

    rows = []
    for name in sorted({name for measured in results.values() for name in measured}, key=worst_gap, reverse=True):
        cells = [cell(*results[workload][name]) if name in results[workload] else "" for workload in workloads]
        rows.append([f"`{name}`", *cells, max(each["peak_mb"] for each in at_the_large_size(name))])
    return table(["Command", *(WORKLOADS[name].label for name in workloads), "Peak MB"], rows)


def measure_workload(name, args, results):
    """Add what the arguments ask for on one workload to the results."""
    workload = WORKLOADS[name]
    interfaces = [part for part in args.parts if part in INTERFACES and workload.suite in INTERFACES[part].suites]
    # A command draws its own episodes, and an import needs no shop, so one workload is enough for it.
    commands = [part for part in args.parts if part in COMMANDS and (part != "import" or name == "classic")]
    if workload.episodes != "drawn":
        commands = []
    if not interfaces and not commands:
        return
    print(f"Timing {workload.label}", file=sys.stderr)
    settings = shop_settings(workload, args.work, args.large_products)
    if interfaces:
        scripts = scripts_of(workload, open_shop(settings), args.seed)
        path = save_scripts(args.work / f"scripts-{name}.json", settings, scripts)
        results["steps"].setdefault(name, {}).update(time_steps(path, settings, interfaces, args.rounds))
    if commands:
        measured = time_commands(settings, commands, args.episodes, args.seed, args.work / "commands")
        results["commands"].setdefault(name, {}).update(measured)


def main():
    """Measure the chosen parts, save them beside the earlier results, and print all."""
    parts = [*INTERFACES, *COMMANDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts, help="none prints the last results")
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/speed"), help="for data and results")
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    parser.add_argument("--seed", type=int, default=0, help="draws the tasks and the detours")
    parser.add_argument("--large-products", type=int, default=100_000, help="the size of the large catalogue")
    parser.add_argument("--episodes", type=int, default=200, help="the usual size of a command's input")
    args = parser.parse_args()
    args.work = args.work.absolute()
    args.work.mkdir(parents=True, exist_ok=True)
    os.environ["SHOPFLOOR_HOME"] = str(args.work / "home")
    saved = args.work / "interfaces.json"
    results = json.loads(saved.read_text()) if saved.exists() else {"steps": {}, "commands": {}}
    for name in args.workloads:
        measure_workload(name, args, results)
        saved.write_text(json.dumps(results, indent=1))
    print(steps_table(results["steps"]), commands_table(results["commands"]), sep="\n\n")


if __name__ == "__main__":
    main()
