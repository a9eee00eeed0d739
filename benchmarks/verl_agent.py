"""A batch of verl-agent's own env manager, on the shop that it vendors and on shopfloor, with its workers' memory.

One Python runs both. It needs the vendored shop's requirements, Ray, OmegaConf, psutil and shopfloor. The checkout is
copied, not changed.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from benchmarks.contenders import Original, Shopfloor, catalogue_of
from benchmarks.measuring import ROOT, measure
from benchmarks.speed_report import SMALL, figure, table

VENDORED = Path("agent_system/environments/env_package/webshop/webshop")
# Ray stays on loopback, sends no statistics, and does not lower the priority of its workers.
LOCAL_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
    "RAY_USAGE_STATS_ENABLED": 0,
    "RAY_enable_metrics_collection": 0,
    "RAY_worker_niceness": 0,
}
MEASURES = {
    "batch_s": "A batch of 15 turns, s",
    "batch_cpu_s": "A batch of 15 turns, CPU s",
    "start_s": "Starting the workers, s",
    "start_cpu_s": "Starting the workers, CPU s",
    "pss_mb": "Memory of all the workers (PSS), MB",
}


def search_path(*folders):
    """A PYTHONPATH of these folders, and then of the benchmarks."""
    return os.pathsep.join(map(str, [*folders, ROOT]))


def fresh_copy(checkout, folder):
    """A copy of verl-agent's package, without any data or index."""
    shutil.rmtree(folder, ignore_errors=True)
    left_out = shutil.ignore_patterns("data", "indexes*", "resources*")
    shutil.copytree(checkout / "agent_system", folder / "agent_system", ignore=left_out)
    return folder


def with_its_own_shop(work, catalogue, python, checkout):
    """The environment of a copy that has the data files, and the index that its own scripts build."""
    shop = Original(work, catalogue, python, checkout / VENDORED)
    if not (shop.folder / "search_engine" / "indexes").exists():
        shop.build()
    folder = fresh_copy(checkout, work / "vendored")
    for part in ("data", "search_engine/indexes"):
        (folder / VENDORED / part).symlink_to(shop.folder / part)
    return {"PYTHONPATH": search_path(folder / VENDORED, folder)}


def with_shopfloor(work, catalogue, checkout):
    """The environment of a copy that was moved to shopfloor as the migration guide says."""
    shop = Shopfloor(work, catalogue._replace(name="small"))
    if not shop.pack.exists():
        shop.build()
    folder = fresh_copy(checkout, work / "moved")
    shutil.rmtree(folder / VENDORED / "web_agent_site")
    return shop.env | {"PYTHONPATH": search_path(folder)}


def main():
    """Play the same batches on both shops, one after the other, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, required=True, help="the Python of verl-agent")
    parser.add_argument("--peer-folder", type=Path, required=True, help="a checkout of verl-agent or of a fork")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/verl-agent"), help="for the copies")
    parser.add_argument("--groups", type=int, default=2, help="verl-agent's train_batch_size")
    parser.add_argument("--group-size", type=int, default=8, help="the workers that get the same task")
    parser.add_argument("--batches", type=int, default=5, help="the median counts")
    args = parser.parse_args()
    work = args.work.absolute()
    python = args.peer_python.absolute()
    catalogue = catalogue_of(work, SMALL)
    driver = ["-m", "benchmarks.verl_agent_batch", args.groups, args.group_size, args.batches]
    sides = [
        with_its_own_shop(work, catalogue, python, args.peer_folder),
        with_shopfloor(work, catalogue, args.peer_folder),
    ]
    theirs, ours = (measure([python, *driver], env=env | LOCAL_RAY, cwd=work).result for env in sides)
    rows = [[name, theirs[key], ours[key], f"1/{figure(theirs[key] / ours[key])}"] for key, name in MEASURES.items()]
    print(table([f"{ours['workers']} workers", "The vendored shop", "shopfloor", "Ratio"], rows))
    if theirs["digest"] != ours["digest"]:
        sys.exit("The two shops gave different prompts or scores.")
    print("\nThe prompts and the scores were the same on both shops.")


if __name__ == "__main__":
    main()
