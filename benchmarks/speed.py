"""shopfloor beside the original WebShop: speed, memory and disk, from 1,000 to 1.18M products.

All of it takes about an hour, 16 GB of memory and 25 GB of disk. Above 1,000 products the catalogue is generated.
"""

import argparse
import gzip
import json
import sys
from pathlib import Path
from statistics import median

from benchmarks.contenders import Original, Shopfloor, catalogue_of
from benchmarks.engines import ENGINES
from benchmarks.measuring import ROOT, SHARED, measure
from benchmarks.probes import PROBES, recorded
from benchmarks.speed_report import FULL, SMALL, draw_costs, tables

SIZES = [SMALL, 10_000, 100_000, FULL]
PARTS = ["shopfloor", "original", "probes", "engines"]
# The original's rate is steady, and all the episodes would take it a quarter of an hour.
ORIGINAL_TAKES_EVERY = 5
# One of our passes takes seconds, too short to even out the machine's noise.
PASSES = 5


def write_episodes(path, *, every=1):
    with gzip.open(path, "wt", encoding="utf-8") as file:
        for episode in [each for each in recorded("episodes") if each["source"] != "walk"][::every]:
            steps = [{"action": step["action"]} for step in episode["steps"]]
            print(json.dumps({"source": episode["source"], "goal": episode["goal"], "steps": steps}), file=file)
    return path


def replay(contender, size, episodes, *flags):
    adapted = [] if size == SMALL else ["--goals", "human", "--adapt"]
    return contender.run(ROOT / "benchmarks" / "replay.py", "time", episodes, *adapted, *flags).result


def measurements(size, parts, work, peer, clock_flags):
    """Each measurement at one size, by name, as it is made."""
    catalogue = catalogue_of(work, size)
    ours = Shopfloor(work, catalogue)
    if "shopfloor" in parts or not ours.pack.exists():
        built = ours.build_and_tag()
        episodes = write_episodes(work / "all.jsonl.gz")
        passes = [replay(ours, size, episodes, *clock_flags) for _ in range(PASSES)]
        timed = {key: median(each[key] for each in passes) for key in passes[0]}
        yield "shopfloor", built | timed
    if "probes" in parts and size == FULL:
        for probe in PROBES:
            yield probe, ours.run("-m", "benchmarks.probes", probe).result
    if "engines" in parts and size in (SMALL, FULL):
        recording = "searches" if size == SMALL else "searches_scaled"
        yield "engines", {name: ours.run("-m", "benchmarks.engines", name, recording).result for name in ENGINES}
    if "original" in parts:
        original = Original(work, catalogue, *peer)
        built = original.build()
        episodes = write_episodes(work / "some.jsonl.gz", every=ORIGINAL_TAKES_EVERY)
        yield "original", built | replay(original, size, episodes, *clock_flags)


def find_checkout(python):
    program = "import importlib.util as u; s = u.find_spec('web_agent_site'); print(*s.submodule_search_locations)"
    return Path(measure([python, "-c", program], cwd=Path(python).parent).output.strip()).parent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", type=Path, help="the Python that has the original's dependencies")
    parser.add_argument("--peer-folder", type=Path, help="the original's checkout, if that Python cannot import it")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/speed"), help="for data and results")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, choices=SIZES)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS, help="others keep their last results")
    parser.add_argument("--cpu-time", action="store_true", help="time steps by the CPU, for a busy machine")
    args = parser.parse_args()
    clock_flags = ["--cpu-time"] if args.cpu_time else []
    if not SHARED.exists():
        parser.error(f"the data and the recordings are expected in {SHARED}")
    peer = None
    if "original" in args.parts:
        if not args.peer_python:
            parser.error("give --peer-python, or leave `original` out of --parts")
        peer = args.peer_python.absolute(), args.peer_folder or find_checkout(args.peer_python.absolute())

    work = args.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    saved = work / "results.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for size in args.sizes:
        for name, result in measurements(size, args.parts, work, peer, clock_flags):
            print(f"{size:,} products, {name}: {json.dumps(result)}", file=sys.stderr)
            results.setdefault(str(size), {})[name] = result
            saved.write_text(json.dumps(results, indent=1))
    by_size = {int(size): measured for size, measured in results.items()}
    print(tables(by_size))
    draw_costs(by_size, work / "cost.svg")


if __name__ == "__main__":
    main()
