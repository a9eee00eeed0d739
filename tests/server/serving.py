"""Real servers on free loopback ports: in a thread, or as the command's own process."""

import os
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import httpx

from shopfloor.server.config import ServerConfig
from shopfloor.server.serve import BackgroundServer

PATIENCE = 120
SLOW = os.environ.get("SHOPFLOOR_TESTS_SLOW") == "1"


def connect(url, **options):
    return httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, **options)


@contextmanager
def served(suite, folder, **settings):
    """A client of a server in this process."""
    server = BackgroundServer(ServerConfig(suite, folder / "store.sqlite", **settings))
    with closing(server), connect(server.url) as http:
        http.url = server.url
        yield http


@contextmanager
def command(folder, *arguments, **options):
    """`shopfloor serve`, as a process that has a `url`. It is killed at the end."""
    words = [sys.executable, "-m", "shopfloor", "serve", "--port", 0, "--store", folder / "store.sqlite", *arguments]
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def start(http, task=0, **settings):
    return http.post("/api/episodes", json={"task_index": task, **settings}).raise_for_status().json()


def step(http, episode, action, **fields):
    return http.post(f"/api/episodes/{episode['id']}/step", json={"action": action, **fields})


def play(http, task, actions, **settings):
    """The episode after its start and after each action."""
    episode = start(http, task, **settings)
    return [episode, *(step(http, episode, action).raise_for_status().json() for action in actions)]


def purchase(shop, task):
    """Actions that buy the task's own product, with the options asked for."""
    goal = shop.tasks[task]
    title = shop.pack.product(goal.asin).title
    return [f"search[{title}]", *(f"click[{name}]" for name in (goal.asin, *goal.options, "buy now"))]


def task_with_options(shop):
    return next(goal.index for goal in shop.tasks if len(goal.options) == 2)


def ordering_tasks(cart_shop):
    """The cart tasks that choose a product and place one order."""
    for task in cart_shop.tasks:
        actions = cart_shop.oracle(task.index)
        if actions.count("click[place order]") == 1 and "click[add to cart]" in actions:
            yield task.index
