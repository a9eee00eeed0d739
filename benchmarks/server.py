"""One worker of `shopfloor serve` under load, on the real 1,000 products, and its pages beside the original's site.

The requests are those of the recorded episodes of language models. It takes about three minutes on two cores.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from itertools import accumulate, cycle, islice
from pathlib import Path

import psutil

import shopfloor
from benchmarks.contenders import Original, Shopfloor, catalogue_of
from benchmarks.measuring import serving
from benchmarks.probes import recorded
from benchmarks.server_load import Load, apply_load
from shopfloor.storefront.urls import site_path

PARTS = ["steps", "growth", "pages"]
CLIENTS = 256
PAGE_CLIENTS = 8
ROUNDS = 3
PINGS = 12_000
BATCH = 64
# The original's rate is steady, and all the episodes would take it minutes.
PAGES_OF_EVERY = 30
# Its own start-up would listen on every address, log each request, and print all its sessions at each purchase.
FLASK_SITE = """
import logging, werkzeug.serving
from web_agent_site import app as site
app = site.app
site.print = lambda *_: None
logging.getLogger("werkzeug").setLevel(logging.ERROR)
app.test_client().get("/fixed_0")
server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"""


@contextmanager
def our_server(pack, work, goals="synthetic", python=sys.executable):
    """A `shopfloor serve` with a new store, once it answers."""
    with tempfile.TemporaryDirectory(dir=work) as folder:
        options = ["--profile", pack, "--goals", goals, "--port", 0, "--store", Path(folder) / "store.sqlite"]
        with serving(python, "-m", "shopfloor", "serve", *options) as server:
            # The address is printed a little before the worker is ready.
            apply_load(server, 1, ping, [None])
            yield server


def recorded_episodes():
    """Each task with its actions, up to the purchase."""
    for episode in recorded("episodes"):
        if episode["source"] != "walk" and episode["goals"] == "synthetic":
            last = next((n for n, step in enumerate(episode["steps"], 1) if step["done"]), None)
            yield episode["goal"], [step["action"] for step in episode["steps"][:last]]


async def ping(connection, _):
    """Ask for the empty route."""
    await connection.call("GET", "/api/ping")
    return 1


async def play(connection, episode):
    """Take an episode's actions, one request each."""
    id, actions = episode
    for action in actions:
        await connection.call("POST", f"/api/episodes/{id}/step", json.dumps({"action": action}).encode())
    return len(actions)


async def play_together(connection, episodes):
    """Take the actions of several episodes, one batch for each turn."""
    for turn in range(max(len(actions) for _, actions in episodes)):
        steps = [{"id": id, "action": actions[turn]} for id, actions in episodes if turn < len(actions)]
        reply = await connection.call("POST", "/api/steps", json.dumps({"steps": steps}).encode())
        assert reply.count(b'"status":200') == len(steps)
    return sum(len(actions) for _, actions in episodes)


async def abandon(connection, episode):
    """Start an episode, and leave it after its first action."""
    task, actions = episode
    return await play(connection, (await connection.start(task), actions[:1]))


async def browse(connection, paths):
    """Load these pages."""
    for path in paths:
        await connection.call("GET", path)
    return len(paths)


def show(name, load, **more):
    """Print a load's rate and CPU time, and any further figures."""
    extras = "".join(f", {key.replace('_', ' ')} {value:,.2f}" for key, value in more.items())
    print(f"{name}: {load.rate:,.0f} a second, {load.cpu_us:,.0f} µs of server CPU each{extras}", flush=True)


def median(loads):
    """The load with the middle rate."""
    return sorted(loads, key=lambda load: load.rate)[len(loads) // 2]


def start_all(server, episodes):
    """The load, and each new episode's id with its actions."""
    started = []

    async def start(connection, episode):
        started.append((await connection.start(episode[0]), episode[1]))
        return 1

    return apply_load(server, CLIENTS, start, episodes), started


def one_round(server, episodes):
    """The empty route, the starts and the steps, back to back so that the machine is the same for them."""
    empty = apply_load(server, CLIENTS, ping, range(PINGS))
    starts, started = start_all(server, episodes)
    return empty, starts, apply_load(server, CLIENTS, play, started)


def measure_steps(server, episodes):
    """Print the rates of steps, alone and in batches, as shares of the empty route's."""
    empty, starts, steps = map(median, zip(*[one_round(server, episodes) for _ in range(ROUNDS)], strict=True))
    whole = Load(steps.count, steps.seconds + starts.seconds, steps.cpu_seconds + starts.cpu_seconds)
    _, started = start_all(server, episodes)
    batches = [started[first : first + BATCH] for first in range(0, len(started), BATCH)]
    batched = apply_load(server, CLIENTS // BATCH, play_together, batches)
    show("Empty route", empty)
    for name, load in (("Steps", steps), ("Steps, with the time of the starts", whole), ("Steps in batches", batched)):
        show(name, load, share_of_the_empty_rate=load.rate / empty.rate, by_CPU=empty.cpu_us / load.cpu_us)


def measure_growth(server, episodes):
    """Print the rate of steps and the memory as open episodes pile up.

    Most are left after their first action. The timed ones are whole, and are not closed either.
    """
    held = 0
    for total in (10_000, 100_000):
        apply_load(server, CLIENTS, abandon, islice(cycle(episodes), total - held - ROUNDS * len(episodes)))
        rounds = [one_round(server, episodes) for _ in range(ROUNDS)]
        empty, _, steps = map(median, zip(*rounds, strict=True))
        held = total
        resident = psutil.Process(server.pid).memory_info().rss / 1e6
        show(f"Steps at {total:,} open", steps, share_of_the_empty_rate=steps.rate / empty.rate, resident_MB=resident)


def page_paths(shop, episodes):
    """The addresses of some episodes. The original's site has only human goals, and no query with a slash."""
    for task, actions in episodes[::PAGES_OF_EVERY]:
        task %= len(shop.tasks)
        states = accumulate(actions, shop.step, initial=shop.reset(task, session=f"fixed_{task}"))
        yield [site_path(state) for state in states if "/" not in state.query]


def measure_pages(ours, work, sessions, peer):
    """Print the rate of pages, beside the original's if there is a peer."""
    with our_server(ours.pack, work, "human") as server:
        pages = apply_load(server, PAGE_CLIENTS, browse, sessions)
    show(f"Pages ({pages.count:,})", pages)
    if peer:
        original = Original(work, ours.catalogue, *peer)
        if not (original.folder / "search_engine" / "indexes").exists():
            original.build()
        environment = os.environ | {"PYTHONPATH": str(original.folder)}
        with serving(original.python, "-c", FLASK_SITE, env=environment, cwd=original.folder) as server:
            theirs = apply_load(server, PAGE_CLIENTS, browse, sessions)
        show("The original's pages", theirs, ours_over_theirs=pages.rate / theirs.rate)


def main():
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, help="the Python that has the original's dependencies")
    parser.add_argument("--peer-folder", type=Path, help="the original's checkout")
    parser.add_argument("--earlier-python", type=Path, help="the Python of another shopfloor, to compare steps with")
    parser.add_argument("--work", type=Path, default=Path("benchmark_results/server"), help="for the pack and stores")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    args = parser.parse_args()
    if bool(args.peer_python) != bool(args.peer_folder):
        parser.error("give both --peer-python and --peer-folder, or neither")
    work = args.work.absolute()
    ours = Shopfloor(work, catalogue_of(work, 1000))
    if not ours.pack.exists():
        ours.build()
    episodes = list(recorded_episodes())
    for part, measure in (("steps", measure_steps), ("growth", measure_growth)):
        if part in args.parts:
            with our_server(ours.pack, work) as server:
                measure(server, episodes)
    if args.earlier_python:
        print("The other shopfloor:")
        with our_server(ours.pack, work, python=args.earlier_python.absolute()) as server:
            measure_steps(server, episodes)
    if "pages" in args.parts:
        peer = args.peer_python and (args.peer_python.absolute(), args.peer_folder)
        measure_pages(ours, work, list(page_paths(shopfloor.load(ours.pack, goals="human"), episodes)), peer)


if __name__ == "__main__":
    main()
