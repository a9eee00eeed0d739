"""This shopfloor beside a released one, in turns in one run, at 1,000 and at 1.18M products.

Each has the pack of its own default import. Packs that are in the work folder already are kept.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

from benchmarks.contenders import Shopfloor, catalogue_of
from benchmarks.measuring import ROOT
from benchmarks.speed import replay, write_episodes
from benchmarks.speed_report import FULL, SMALL, table

STEPS = {"steps_per_s": "steps a second", "search_ms": "one search step, ms", "start_s": "import to first page, s"}
TAGGED_TITLES = 51_000


def shops_of(work, size, peer_python):
    catalogue = catalogue_of(work, size)
    shops = [Shopfloor(work / "peer", catalogue, peer_python), Shopfloor(work, catalogue)]
    for shop in shops:
        if not shop.pack.exists():
            shop.build()
    return shops


def row(name, key, pairs):
    sides = (median(each[key] for each in side) for side in zip(*pairs, strict=True))
    return [name, *sides, median(now[key] / before[key] for before, now in pairs)]


def small_rows(shops, episodes, passes):
    pairs = [[replay(shop, SMALL, episodes) for shop in shops] for _ in range(3 * passes)]
    yield from (row(f"1,000 products: {name}", key, pairs) for key, name in STEPS.items())


def full_rows(shops, episodes, passes):
    pairs = [[replay(shop, FULL, episodes) for shop in shops] for _ in range(passes)]
    yield from (row(f"1.18M: {name}", key, pairs) for key, name in STEPS.items())
    yield row(f"1.18M: private MB of a worker after {pairs[0][0]['purchases']:,} purchases", "private_mb", pairs)
    crowd = shops[1].run("-m", "benchmarks.probes", "crowd").result
    yield [f"1.18M: MB of {crowd['workers']} workers and the pack", "not run", crowd["all_with_pack_mb"], ""]


def tagging_rows(shops, work):
    """The first 1,000 titles are the real ones."""
    titles = work / "titles.json"
    shops[1].run("-m", "benchmarks.tagging", "write", titles, TAGGED_TITLES)
    before, now = (shop.run(ROOT / "benchmarks" / "tagging.py", "time", titles).result for shop in shops)
    yield row("Tagging a title, ms", "ms", [(before, now)])
    same = sum(old == new for old, new in zip(before["nouns"], now["nouns"], strict=True))
    yield ["Titles with the same nouns", len(before["nouns"]), same, same / len(before["nouns"])]


def main():
    parts = ["small", "full", "tagging"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, required=True, help="a Python that has the released shopfloor")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/release"), help="for data and results")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--passes", type=int, default=3)
    args = parser.parse_args()
    work, peer = args.work.absolute(), args.peer_python.absolute()
    work.mkdir(parents=True, exist_ok=True)
    episodes = write_episodes(work / "all.jsonl.gz")
    rows = {
        "small": lambda: small_rows(shops_of(work, SMALL, peer), episodes, args.passes),
        "full": lambda: full_rows(shops_of(work, FULL, peer), episodes, args.passes),
        "tagging": lambda: tagging_rows(shops_of(work, FULL, peer), work),
    }
    print(table(["Measure", "The release", "This one", "Ratio"], [row for part in args.parts for row in rows[part]()]))


if __name__ == "__main__":
    sys.exit(main())
