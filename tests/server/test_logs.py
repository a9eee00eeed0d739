"""A log holds just what was played under it: every episode that was begun, and each one once."""

import json
import random
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import accumulate, count, islice

import pytest
from websockets.sync.client import connect as connect_socket

from shopfloor import load
from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run import open_run
from shopfloor.server.closing import close_open_episodes
from shopfloor.storefront.state import DONE, State
from shopfloor.storefront.urls import site_path
from tests.catalogues import make_pack, record
from tests.evaluation.runs import play as play_run
from tests.evaluation.runs import read_lines
from tests.server.serving import (
    PATIENCE,
    command,
    connect,
    ordering_tasks,
    play,
    purchase,
    served,
    start,
    step,
    task_with_options,
    wait_until,
)
from tests.server.test_stores import old_store
from tests.support import needs_signals, run_cli


@contextmanager
def logging_to(log, shop, folder, **settings):
    """A client of a server over the folder's store. `log` may be None."""
    with served(shop, folder, log=log and RunLog(log, shop, "visitors"), **settings) as http:
        yield http


def addresses(shop, task, session=None):
    """The pages on the way to a task's own product, from the start page to the receipt."""
    first = shop.reset(task, session=session or f"fixed_{task}")
    return [site_path(state) for state in accumulate(purchase(shop, task), shop.step, initial=first)]


def visit(http, paths):
    for path in paths:
        http.get(path).raise_for_status()


def receipt(task, asin, options=()):
    return site_path(State(task, f"fixed_{task}", DONE, asin=asin, options=options))


def rewards_of(shop, tasks):
    return [shop.match(task, shop.tasks[task].asin, shop.tasks[task].options).reward for task in tasks]


def test_open_episodes_give_bounds_until_a_flag_closes_them_after_a_kill(sample_shop, tmp_path):
    log = tmp_path / "log"
    with command(tmp_path, "--log", log, "--workers", 2) as server:
        for task in range(20):
            with connect(server.url) as http:
                visit(http, addresses(sample_shop, task)[: None if task < 10 else task % 3 + 1])
    total = sum(rewards_of(sample_shop, range(10)))
    results = json.loads(run_cli("report", log, "--json").stdout)["results"]
    assert (results["average_reward"], results["complete"], results["open_episodes"]) == (None, False, 10)
    assert results["bounds"]["average_reward"] == pytest.approx([total / 20, (total + 10) / 20])
    assert "--close-open" in results["notices"][-1]
    assert "Ended by --close-open, and scored as they stood: 10" in run_cli("report", log, "--close-open").stdout
    run = open_run(log)
    assert (run.score, run.complete) == (pytest.approx(total / 20), True)
    assert [each.turns for each in run.trajectories if each.closed] == [task % 3 for task in range(10, 20)]
    run_cli("rescore", log)
    with logging_to(log, sample_shop, tmp_path, idle_seconds=0.01) as http:
        wait_until(lambda: not http.get("/api/metrics").json()["episodes_live"])
    assert open_run(log).trajectories == run.trajectories


def test_an_episode_that_is_closed_under_a_running_server_is_over_for_its_client(sample_shop, tmp_path):
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        episode = play(http, 3, ["search[mug]"])[-1]
        run_cli("export", tmp_path / "log", "--close-open")
        assert step(http, episode, "click[next >]").status_code == 404
    (chat,) = read_lines(tmp_path / "log" / "chat.jsonl")
    assert (chat["messages"][-1]["content"], chat["metadata"]["closed"]) == ("search[mug]", True)


@pytest.mark.parametrize("change", ["the log moves", "the store is deleted", "the store is replaced"])
def test_open_episodes_can_be_closed_whatever_became_of_the_files(sample_shop, tmp_path, change):
    log, folder = tmp_path / "log", tmp_path / "store"
    with logging_to(log, sample_shop, folder) as http:
        visit(http, addresses(sample_shop, 3)[:2])
    if change == "the log moves":
        log = log.rename(tmp_path / "moved")
    else:
        shutil.rmtree(folder)
    if change == "the store is replaced":
        with logging_to(log, sample_shop, folder) as http:
            visit(http, addresses(sample_shop, 3))
    run = close_open_episodes(open_run(log))
    (closed,) = (each for each in run.trajectories if each.closed)
    is_lost = change != "the log moves"
    assert (run.complete, closed.turns, "steps are unknown" in " ".join(run.notices)) == (True, 1 - is_lost, is_lost)
    assert len(run.trajectories) == 1 + (change == "the store is replaced")


def test_the_flag_is_refused_for_a_planned_run(tmp_path):
    with pytest.raises(UsageError, match="--resume"):
        close_open_episodes(play_run(tmp_path))


def test_a_new_log_in_the_place_of_an_old_one_gets_its_own_episodes(sample_shop, tmp_path):
    for _ in range(2):
        shutil.rmtree(tmp_path / "log", ignore_errors=True)
        with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
            visit(http, addresses(sample_shop, 0) + addresses(sample_shop, 1)[:2])
        run = open_run(tmp_path / "log")
        assert ([each.task for each in run.trajectories], len(run.open_files), run.extra_purchases) == ([0], 1, 0)


@pytest.mark.parametrize("version", [1, 3])
def test_what_an_earlier_release_left_open_enters_no_log(sample_shop, tmp_path, version):
    old_store(tmp_path, version, "classic")
    with logging_to(tmp_path / "log", sample_shop, tmp_path, idle_seconds=0.01) as http:
        wait_until(lambda: not http.get("/api/metrics").json()["episodes_live"])
    run = open_run(tmp_path / "log")
    assert (len(run.trajectories), run.complete) == (0, True)


class Clients:
    """Clients of every interface, whose episodes outlast the servers. Each episode has a task of its own."""

    def __init__(self, shop, generator):
        self.shop, self.generator = shop, generator
        self.tasks = count()
        # By task: the log of each episode that was begun, and the requests that it has yet to send.
        self.logs, self.rest = {}, {}
        self.bought = set()

    def begin(self, http, log, sockets):
        task = next(self.tasks)
        actions = purchase(self.shop, task)
        self.logs[task] = log
        interface = self.generator.choice(["api", "agentgym", "openenv", "person", "scraper"])
        if interface == "api":
            path = f"/api/episodes/{start(http, task)['id']}/step"
            self.rest[task] = [("POST", path, {"action": action}) for action in actions]
        elif interface == "agentgym":
            env = http.post("/create").json()
            http.post("/reset", json={"env_idx": env, "session_id": task}).raise_for_status()
            self.rest[task] = [("POST", "/step", {"env_idx": env, "action": action}) for action in actions]
        elif interface == "openenv":
            socket = sockets.enter_context(connect_socket(f"ws{http.url[4:]}/ws", proxy=None))
            socket.send(json.dumps({"type": "reset", "data": {"task_index": task}}))
            socket.recv(PATIENCE)
        elif interface == "person":
            # A double click sends the form twice, and follows the second answer.
            _, session = (http.post("/app/start", data={"task": task}).headers["location"][1:] for _ in range(2))
            visit(http, [f"/{session}"])
            self.rest[task] = [("GET", path, None) for path in addresses(self.shop, task, session)[1:]]
        else:
            # Only a server with a log follows a scraper, so each stays with the server that it began on.
            paths = addresses(self.shop, task)
            if self.generator.random() < 0.5:
                self.bought.add(task)
                visit(http, paths)
            else:
                visit(http, paths[:2])

    def go_on(self, http):
        if not self.rest:
            return
        task = self.generator.choice(sorted(self.rest))
        for _ in range(min(self.generator.randint(1, 5), len(self.rest[task]))):
            method, path, body = self.rest[task].pop(0)
            http.request(method, path, json=body).raise_for_status()
        if not self.rest[task]:
            del self.rest[task]
            self.bought.add(task)


@pytest.mark.parametrize("seed", range(3))
def test_each_log_holds_exactly_the_episodes_begun_under_it(sample_shop, tmp_path, seed):
    generator = random.Random(seed)
    clients = Clients(sample_shop, generator)
    logs = [tmp_path / "first", tmp_path / "second"]
    for log in [*logs, *generator.choices([*logs, None], k=8)]:
        if generator.random() < 0.2:
            with logging_to(log, sample_shop, tmp_path, idle_seconds=0.01) as http:
                wait_until(lambda http=http: not http.get("/api/metrics").json()["episodes_live"])
            clients.rest.clear()
        with logging_to(log, sample_shop, tmp_path) as http, ExitStack() as sockets:
            for _ in range(4):
                clients.begin(http, log, sockets)
                clients.go_on(http)
        if log:
            run = open_run(log)
            assert len(run.trajectories) + len(run.open_files) == Counter(clients.logs.values())[log]
    for log in logs:
        run = close_open_episodes(open_run(log))
        begun = [task for task, its_log in clients.logs.items() if its_log == log]
        assert ([each.task for each in run.trajectories], run.complete, run.extra_purchases) == (begun, True, 0)
        assert {each.task for each in run.trajectories if each.ended == "done"} == clients.bought & set(begun)


def test_a_branch_belongs_to_the_log_of_its_original(sample_shop, tmp_path):
    with logging_to(None, sample_shop, tmp_path) as http:
        unlogged = play(http, 0, ["search[mug]"])[-1]
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        for episode in (unlogged, start(http, 1)):
            http.post(f"/api/episodes/{episode['id']}/branch").raise_for_status()
    assert [each.task for each in close_open_episodes(open_run(tmp_path / "log")).trajectories] == [1, 1]


def test_an_agentgym_env_begins_its_episode_when_it_is_first_shown(sample_shop, tmp_path):
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        read, stepped, closed, _ = (http.post("/create").json() for _ in range(4))
        for path in ("/observation", "/instruction_text"):
            http.get(path, params={"env_idx": read}).raise_for_status()
        http.post("/step", json={"env_idx": stepped, "action": "search[mug]"}).raise_for_status()
        http.post("/close", json={"env_idx": closed}).raise_for_status()
    assert sorted(each.turns for each in close_open_episodes(open_run(tmp_path / "log")).trajectories) == [0, 1]


@pytest.mark.parametrize("expires", [False, True])
def test_back_to_the_start_and_forward_is_logged_once(sample_shop, tmp_path, expires):
    paths = addresses(sample_shop, 3)
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        visit(http, paths)
    with logging_to(tmp_path / "log", sample_shop, tmp_path, idle_seconds=0.01 if expires else 600) as http:
        wait_until(lambda: http.get("/api/metrics").json()["episodes_live"] == (not expires))
        visit(http, paths[::-1] + paths)
    run = open_run(tmp_path / "log")
    assert (len(run.trajectories), run.complete, run.extra_purchases) == (1, True, 0)


@pytest.mark.parametrize("protocol", [None, "verl-agent"])
def test_the_first_purchase_counts_and_the_others_are_counted_beside_the_score(home, tmp_path, protocol):
    shop = load("sample", protocol=protocol, allow_other_pack=bool(protocol))
    first, *others = [product.asin for product in shop.search("mug") if product.asin != shop.tasks[3].asin][:6]
    with logging_to(tmp_path / "log", shop, tmp_path) as http:
        visit(http, [receipt(3, asin) for asin in (first, *others, *others, first)])
        visit(http, addresses(shop, 3))
    run = open_run(tmp_path / "log")
    assert ([each.result.purchased for each in run.trajectories], run.complete) == ([first], True)
    assert run.score == shop.match(3, first, ()).reward < rewards_of(shop, [3])[0]
    assert (run.metrics["extra_purchases"], "6 extra purchases" in run.notices[-1]) == (6, True)


@pytest.mark.parametrize("options", ["unknown", "swapped", "misspelt"])
def test_no_reward_is_shown_without_a_trace_or_before_the_purchase_that_counts(sample_shop, tmp_path, options):
    task = task_with_options(sample_shop)
    best = list(accumulate(purchase(sample_shop, task), sample_shop.step, initial=sample_shop.reset(task)))[-1]
    (one, first), (other, second) = best.options
    tried = {
        "unknown": ((one, "nope"),),
        "swapped": ((other, first), (one, second)),
        "misspelt": ((one, f"{first}!"), (other, second)),
    }[options]
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        assert http.get(receipt(task, best.asin), headers={"sec-fetch-site": "cross-site"}).status_code == 403
        visit(http, [receipt(task, best.asin, tried)] * 2 + addresses(sample_shop, task))
    run = open_run(tmp_path / "log")
    shown = sample_shop.match(task, best.asin, [value for _, value in tried]).reward
    expected = {"unknown": (shown, 1), "swapped": (shown, 0), "misspelt": (0, 2)}[options]
    assert (len(run.trajectories), run.score, run.extra_purchases) == (1, *expected)
    run_cli("rescore", run.path)


def test_a_session_that_was_closed_gets_no_other_trial(sample_shop, tmp_path):
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        visit(http, addresses(sample_shop, 3)[:-1])
        close_open_episodes(open_run(tmp_path / "log"))
        visit(http, addresses(sample_shop, 3)[::-1])
    run = open_run(tmp_path / "log")
    assert (len(run.trajectories), run.score, run.extra_purchases) == (1, 0, 1)


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_only_a_visit_begins_an_episode(sample_shop, cart_shop, tmp_path, suite):
    with logging_to(tmp_path / "log", cart_shop if suite == "cart" else sample_shop, tmp_path) as http:
        for name in ("robots.txt", "sitemap.xml", "apple-touch-icon.png", "index.html", ".env"):
            assert http.get(f"/{name}").status_code == 404
        http.head("/fixed_0").raise_for_status()
        for headers in ({"sec-purpose": "prefetch"}, {"sec-fetch-site": "cross-site"}):
            http.get("/fixed_0", headers=headers).raise_for_status()
        assert http.get("/api/metrics").json()["episodes_started"] == 0
        visit(http, ["/fixed_0", "/fixed_0", "/gpt-4.1"])
    assert len(open_run(tmp_path / "log").open_files) == 2


def post(http, shop, task, steps):
    """Take some steps of a cart task's solution, and ask for each page by its plain address."""
    for number, action in list(enumerate(shop.oracle(task)))[steps]:
        assert http.post(f"/fixed_{task}", data={"action": action, "steps": number}).status_code == 303
        visit(http, [f"/fixed_{task}"])


def test_each_log_gets_its_own_cart_sessions_and_one_under_way_goes_on(cart_shop, tmp_path, caplog):
    read, finished, resumed, left = islice(ordering_tasks(cart_shop), 4)
    with logging_to(tmp_path / "first", cart_shop, tmp_path) as http:
        visit(http, [f"/fixed_{read}"])
        post(http, cart_shop, finished, slice(None))
        for task in (resumed, left):
            post(http, cart_shop, task, slice(1))
    with logging_to(tmp_path / "second", cart_shop, tmp_path) as http:
        post(http, cart_shop, resumed, slice(1, None))
        visit(http, [f"/fixed_{task}" for task in (read, finished, left)])
        assert http.post(f"/fixed_{left}", data={"action": cart_shop.oracle(left)[1], "steps": 1}).status_code == 409
        for task in (read, finished, left):
            post(http, cart_shop, task, slice(None))
    first, second = (open_run(tmp_path / name) for name in ("first", "second"))
    assert [each.ended for each in first.trajectories] == ["left", "done", "done", "left"]
    assert ([each.task for each in second.trajectories], second.score) == ([read, finished, left], 1)
    assert caplog.text.count("starts again") == caplog.text.count(f"fixed_{left} starts again") == 1


@pytest.mark.parametrize("is_served", [False, True])
def test_a_copy_of_a_log_leaves_the_episodes_of_the_original_alone(sample_shop, tmp_path, is_served):
    first, *rest = purchase(sample_shop, 3)
    with logging_to(tmp_path / "log", sample_shop, tmp_path) as http:
        episode = play(http, 3, [first])[-1]
        copy = shutil.copytree(tmp_path / "log", tmp_path / "copy")
        if is_served:
            with logging_to(copy, sample_shop, tmp_path) as other:
                play(other, 4, purchase(sample_shop, 4))
        said = run_cli("report", copy, "--close-open").stdout
        assert ("steps lost" in said, "as they stood" in said) == (True, False)
        for action in rest:
            step(http, episode, action).raise_for_status()
    assert [each.actions for each in open_run(tmp_path / "log").trajectories] == [[first, *rest]]
    assert (len(open_run(copy).trajectories), open_run(copy).complete) == (1 + is_served, True)


@pytest.mark.parametrize("protocol", ["verl-agent", "react"])
def test_a_log_lists_the_rules_that_depart_from_its_protocol(home, tmp_path, protocol):
    shop = load("sample", protocol=protocol, allow_other_pack=True, seed=5)
    usual = shop.spec.evaluation_protocol
    log = tmp_path / "log"
    with logging_to(log, shop, tmp_path) as http:
        visit(http, addresses(shop, 3))
        start(http, 3)
        of_the_shop = close_open_episodes(open_run(log)).overrides
        assert [text.split()[1] for text in of_the_shop] == ["pack", "tagger", "seed"]
        start(http, 3, max_steps=100, observation_mode="html", thoughts="free")
    departures = [
        f"the step limit is 100, not {usual.step_limit}, in 1 episode",
        "the rule for thoughts is free, not invalid, in 1 episode",
        f"the view is html, not {usual.view}, in 1 episode",
    ]
    assert departures[0] in " ".join(run_cli("report", log, "--close-open").stdout.split())
    assert json.loads((log / "webshop-results.json").read_text())["protocol"]["overrides"] == of_the_shop + departures
    assert departures[0] in run_cli("compare", log, log, "--json").stdout


def test_the_commands_say_that_a_log_is_empty_and_why_episodes_are_left_out(sample_shop, tmp_path):
    log = tmp_path / "log"
    with logging_to(log, sample_shop, tmp_path) as http:
        assert "This log is empty" in run_cli("report", log).stdout
        for actions in ([], [], ["search[mug]"], purchase(sample_shop, 3)):
            play(http, 3, actions)
    said = run_cli("export", log, "--close-open", "--min-reward", 0.1).stdout
    assert "left out 3 (2 with no step, 1 below --min-reward)" in said


@needs_signals
def test_a_worker_that_finds_another_pack_stops_the_server(tmp_path):
    pack = make_pack(tmp_path / "first", [record()]).path
    with command(tmp_path, "--profile", pack, "--goals", "synthetic", "--workers", 2, stderr=subprocess.PIPE) as server:
        with connect(server.url) as http:
            http.get("/api/health").raise_for_status()
        make_pack(tmp_path / "other", [record("MUG0000002")]).path.replace(pack)
        # uvicorn then restarts its workers.
        server.send_signal(signal.SIGHUP)
        _, errors = server.communicate(timeout=PATIENCE)
    assert (server.returncode, "Traceback" in errors, errors.count("Error:")) == (1, False, 1)
    assert "Start the server again" in errors
