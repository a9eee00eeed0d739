"""`shopfloor serve`: its access rules, its store and its log."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.server.config import ServerConfig, check_access
from shopfloor.server.serve import prepare
from shopfloor.storefront.urls import site_path
from tests.server.serving import (
    PATIENCE,
    command,
    connect,
    ordering_tasks,
    play,
    purchase,
    served,
    step,
    task_with_options,
    wait_until,
)
from tests.support import needs_signals, run_cli


@needs_signals
def test_it_serves_the_sample_on_loopback_behind_a_token(tmp_path):
    with command(tmp_path, env=os.environ | {"SHOPFLOOR_TOKEN": "sesame"}) as server, connect(server.url) as http:
        assert server.url.startswith("http://127.0.0.1:")
        for path in ("/", "/fixed_0", "/api/health", "/list_envs"):
            assert http.get(path).status_code == 401
            assert http.get(path, headers={"Authorization": "Bearer other"}).status_code == 401
            assert http.get(path, headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert http.post("/api/episodes/x/step").status_code == 401
        assert http.get("/api/health", auth=("anyone", "sesame")).json()["is_sample"]
        taken = run_cli("serve", "--port", server.url.rpartition(":")[2], status=None)
        assert "--port" in taken.stderr
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == 0
        assert "sesame" not in server.stdout.read()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "shop.invalid"])
def test_any_other_address_needs_a_token_or_its_waiver(host):
    with pytest.raises(UsageError, match="needs a token"):
        check_access(host, None, no_token=False)
    check_access(host, "sesame", no_token=False)
    check_access(host, None, no_token=True)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 1", "another program"), (None, "another shop")],
)
def test_a_store_that_does_not_fit_is_refused(sample_shop, cart_shop, tmp_path, damage, cause):
    store = tmp_path / "store.sqlite"
    prepare(ServerConfig(sample_shop if damage else cart_shop, store))
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(damage or "")
    with pytest.raises(DataError, match=cause):
        prepare(ServerConfig(sample_shop, store))


def test_a_file_that_is_no_store_is_left_alone(sample_shop, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with pytest.raises(DataError, match="--store"):
        prepare(ServerConfig(sample_shop, notes))
    assert notes.read_text() == "my notes\n" * 100


def test_the_final_state_check_reads_the_tables(cart_http, cart_shop, tmp_path):
    task = next(ordering_tasks(cart_shop))
    *actions, finish = cart_shop.oracle(task)
    with served(cart_shop, tmp_path) as http, closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
        episode = play(http, task, actions)[-1]
        with store:
            store.execute("UPDATE order_lines SET quantity = quantity + 1")
        assert step(http, episode, finish).json()["reward"] == 0.0
    assert play(cart_http, task, [*actions, finish])[-1]["reward"] == 1.0


def test_logged_episodes_are_a_run(sample_shop, tmp_path):
    task, log = task_with_options(sample_shop), tmp_path / "episodes"
    actions, state = purchase(sample_shop, task), sample_shop.reset(task, session=f"fixed_{task}")
    with command(tmp_path, "--log", log, "--workers", 2) as server, connect(server.url) as http:
        http.get(site_path(state))
        for action in actions:
            state = sample_shop.step(state, action)
            # The second request is a reload.
            assert http.get(site_path(state)).text == http.get(site_path(state)).text
        left = play(http, 1, ["search[mug]"])[-1]
        http.delete(f"/api/episodes/{left['id']}")
    episodes = {episode.task: episode for episode in RunFolder(log).read_trajectories()}
    assert len(RunFolder(log).read_trajectories()) == 2
    assert [each.action for each in episodes[task].steps] == [action.lower() for action in actions]
    assert (episodes[task].result.reward, episodes[1].ended) == (state.reward, "left")
    run_cli("report", log)
    run_cli("rescore", log)
    run_cli("export", log, "--format", "chat", "--min-reward", state.reward, "--output", tmp_path / "chats.jsonl")
    (chat,) = map(json.loads, (tmp_path / "chats.jsonl").read_text().splitlines())
    assert "click[buy now]" in json.dumps(chat)


def test_jumps_and_the_back_button_are_logged_as_actions(sample_shop, tmp_path):
    first, second = (product.asin for product in sample_shop.search("mug")[:2])
    paths = [f"/item_page/0/{first}/mug/1/{{}}", f"/item_page/0/{second}/mug/1/{{}}", f"/done/0/{second}/{{}}"]
    with served(sample_shop, tmp_path, log=RunLog(tmp_path / "log", sample_shop)) as http:
        for path in paths:
            http.get(path).raise_for_status()
    (episode,) = RunFolder(tmp_path / "log").read_trajectories()
    clicks = [f"click[{name.lower()}]" for name in (first, "< prev", second, "buy now")]
    assert [each.action for each in episode.steps] == ["search[mug]", *clicks]


class FailingLog(RunLog):
    """Writes, and then fails as a killed worker would: the store never learns that the episode was written."""

    def record(self, task, *arguments, **options):
        if task == 0:
            super().record(task, *arguments, **options)
        raise OSError("No space left on device")


def test_an_episode_is_logged_once_whatever_fails(cart_shop, tmp_path):
    folder = RunFolder(tmp_path / "log")
    with served(cart_shop, tmp_path, log=FailingLog(folder.path, cart_shop)) as http:
        assert [play(http, task, cart_shop.oracle(task))[-1]["reward"] for task in (0, 1)] == [1.0, 1.0]
    with served(cart_shop, tmp_path, log=RunLog(folder.path, cart_shop)):
        wait_until(lambda: len(folder.read_trajectories()) > 1)
    assert [(episode.task, episode.result.reward) for episode in folder.read_trajectories()] == [(0, 1.0), (1, 1.0)]
