"""This shopfloor beside a released one, in turns in one run."""

import argparse
import sys
from pathlib import Path
from statistics import median

from benchmarks.contenders import Shopfloor, catalogue_of
from benchmarks.speed import replay, write_episodes
from benchmarks.speed_report import SMALL, table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, required=True, help="a Python that has the released shopfloor")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/release"), help="for data and results")
    parser.add_argument("--passes", type=int, default=9)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    args = parser.parse_args()
    work = args.work.absolute()
    catalogue = catalogue_of(work, SMALL)
    episodes = write_episodes(work / "all.jsonl.gz")
    shops = [Shopfloor(work / "peer", catalogue, args.peer_python.absolute()), Shopfloor(work, catalogue)]
    for shop in shops:
        if not shop.pack.exists():
            shop.build()
    clock = ["--cpu-time"] if args.cpu_time else []
    pairs = [[replay(shop, SMALL, episodes, *clock) for shop in shops] for _ in range(args.passes)]
    rows = [
        [
            key,
            *(median(each[key] for each in side) for side in zip(*pairs, strict=True)),
            median(b[key] / a[key] for a, b in pairs),
        ]
        for key in ("steps_per_s", "start_s", "search_ms", "click_ms", "buy_ms")
    ]
    print(table(["Measure", "The release", "This one", "Ratio"], rows))


if __name__ == "__main__":
    sys.exit(main())
