"""What was acknowledged survives `kill -9`, and workers share it."""

import os
import random
import secrets
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import reduce
from itertools import islice

import httpx
import psutil

from tests.evaluation.runs import read_lines
from tests.server.serving import command, connect, ordering_tasks, start, step, wait_until

KILLS = 100 if os.environ.get("SHOPFLOOR_TESTS_SLOW") == "1" else 6
SHOPPERS = 32


class Shoppers:
    """Each plays tasks that place an order, and sends a request again until it is answered."""

    def __init__(self, shop, http):
        self.shop, self.http = shop, http
        self.scripts = {task: shop.oracle(task) for task in islice(ordering_tasks(shop), SHOPPERS)}
        self.url = None
        self.stopping = False
        # By episode, its task and the steps that were acknowledged.
        self.acknowledged = {}
        self.orders, self.cut_off = [], []

    def send(self, path, body):
        while True:
            try:
                return self.http.post(wait_until(lambda: self.url) + path, json=body).raise_for_status().json()
            except httpx.TransportError:
                self.cut_off.append(path)

    def shop_until_stopped(self, task):
        while not self.stopping:
            id = self.send("/api/episodes", {"task_index": task})["id"]
            for number, action in enumerate(self.scripts[task], 1):
                episode = self.send(f"/api/episodes/{id}/step", {"action": action, "request_id": secrets.token_hex()})
                assert (episode["steps"], episode["valid"]) == (number, True)
                self.acknowledged[id] = task, number
                self.orders += [id] * (action == "click[place order]")
            assert episode["reward"] == 1.0

    def check_store(self, folder, copy):
        """On a copy, so that the next server meets the files as the crash left them."""
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy)
        lines = "SELECT order_number, asin, quantity FROM order_lines WHERE episode = ? ORDER BY order_number, position"
        with closing(sqlite3.connect(copy / "store.sqlite")) as store:
            assert store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            for id, (task, acknowledged) in self.acknowledged.copy().items():
                number, steps = store.execute("SELECT number, steps FROM episodes WHERE id = ?", (id,)).fetchone()
                assert steps >= acknowledged
                orders = reduce(self.shop.step, self.scripts[task][:steps], self.shop.reset(task)).account.orders
                expected = [(order.number, line.asin, line.quantity) for order in orders for line in order.lines]
                assert store.execute(lines, (number,)).fetchall() == expected


def test_kills_under_load_lose_and_double_no_order_and_no_log_line(cart_shop, tmp_path):
    folder, flags = tmp_path / "served", ["--suite", "cart", "--log", tmp_path / "log"]
    with connect("") as http, ThreadPoolExecutor(SHOPPERS) as pool:
        shoppers, generator = Shoppers(cart_shop, http), random.Random(0)
        running = [pool.submit(shoppers.shop_until_stopped, task) for task in shoppers.scripts]
        for kill in range(KILLS):
            with command(folder, *flags) as server:
                shoppers.url, enough = server.url, len(shoppers.orders) + generator.randint(4, 24)
                wait_until(lambda n=enough: len(shoppers.orders) >= n or any(each.done() for each in running))
                shoppers.url = None
                server.kill()
            if kill % 10 < 3:
                shoppers.check_store(folder, tmp_path / "copy")
        with command(folder, *flags) as server:
            shoppers.url, shoppers.stopping = server.url, True
            for each in running:
                each.result()
            assert http.get(f"{server.url}/api/metrics").json()["episodes_finished"] == len(shoppers.orders)
    shoppers.check_store(folder, tmp_path / "copy")
    print(f"{len(shoppers.orders)} orders; {len(shoppers.cut_off)} requests were cut off")
    assert len(set(shoppers.orders)) == len(shoppers.orders) >= KILLS * 4
    logged = [episode["session"].split(":")[1] for episode in read_lines(tmp_path / "log" / "episodes.jsonl")]
    assert sorted(logged) == sorted(shoppers.orders)
    assert shoppers.cut_off


def test_workers_share_episodes_are_replaced_and_end_with_their_parent(cart_shop, tmp_path):
    task = next(ordering_tasks(cart_shop))
    by_worker = {}

    def meet_workers(number):
        http = connect(server.url)
        if by_worker.setdefault(http.get("/api/metrics").json()["worker"], http) is not http:
            http.close()
        return len(by_worker) == number

    with command(tmp_path, "--suite", "cart", "--workers", 2) as server:
        wait_until(lambda: meet_workers(2))
        clients = list(by_worker.values())
        episode = start(clients[0], task)
        replies = [step(clients[n % 2], episode, action).json() for n, action in enumerate(cart_shop.oracle(task))]
        assert replies[-1]["reward"] == 1.0
        killed = psutil.Process(next(iter(by_worker)))
        killed.kill()
        wait_until(lambda: not is_running(killed.pid))
        wait_until(lambda: meet_workers(3))
        assert list(by_worker.values())[-1].get(f"/api/episodes/{episode['id']}").json() == replies[-1]
    for http in by_worker.values():
        http.close()
    wait_until(lambda: not any(map(is_running, by_worker)))


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
