"""How long `shopfloor mcp` takes to answer its first request, beside an empty server on the same SDK.

Each round starts every server once, so that a busy machine slows them alike. It needs the `mcp` extra.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from statistics import median

import psutil

from shopfloor.core.suite import SUITES

EMPTY = "from mcp.server import MCPServer; MCPServer('empty').run()"
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def first_answer(arguments):
    """The seconds from the start of a server to its answer, by the clock and of its CPU."""
    began = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}
        print(json.dumps(request), file=server.stdin, flush=True)
        answer = server.stdout.readline()
        seconds = time.perf_counter() - began, sum(psutil.Process(server.pid).cpu_times()[:2])
    if '"result"' not in answer:
        sys.exit(f"python {' '.join(arguments)} did not answer. Run it to see why.")
    return seconds


def main():
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--profile", default="small", help="The pack of the classic suite.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        servers = {"empty": ["-c", EMPTY]}
        servers |= {suite: ["-m", "shopfloor", "mcp", "--suite", suite] for suite in SUITES}
        servers["classic"] += ["--profile", options.profile]
        servers["classic, with --output"] = [*servers["classic"], "--output", folder]
        # The first round builds the built-in packs and fills the disk's cache.
        _, *rounds = [{name: first_answer(each) for name, each in servers.items()} for _ in range(options.rounds + 1)]
    print("| Server | Seconds | Ratio | CPU seconds | Ratio |\n| --- | --- | --- | --- | --- |")
    for name in servers:
        cells = [name]
        for clock in (0, 1):
            ratio = median(each[name][clock] / each["empty"][clock] for each in rounds)
            cells += [f"{median(each[name][clock] for each in rounds):.2f}", f"{ratio:.2f}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
