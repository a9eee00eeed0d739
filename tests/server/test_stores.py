"""Stores that an earlier release wrote, and a store of a user's own suite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shopfloor.evaluation.run_folder import RunFolder
from tests.server.serving import command, connect, play, served, step
from tests.support import run_cli
from tests.toy_suite import TOY


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_a_version_1_store_goes_on_where_it_was(sample_shop, cart_shop, tmp_path, suite):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
        store.executescript((Path(__file__).with_name("version1") / f"{suite}.sql").read_text(encoding="utf-8"))
        store.executescript("UPDATE episodes SET touched = strftime('%s'), noted = strftime('%s')")
        ((id, steps),) = store.execute("SELECT id, steps FROM episodes")
    shop, action = (cart_shop, "click[finish]") if suite == "cart" else (sample_shop, "click[next >]")
    with served(shop, tmp_path) as http:
        after = step(http, {"id": id}, action).json()
    assert (after["steps"], after["valid"], after["reward"]) == (steps + 1, True, float(suite == "cart"))


def test_a_users_own_suite_is_served_stored_and_logged(tmp_path):
    add, ship = '{"name": "add", "arguments": {"fruit": "apples", "count": 2}}', '{"name": "ship"}'
    arguments = ("--suite", TOY, "--log", tmp_path / "log")
    with command(tmp_path, *arguments) as server, connect(server.url) as http:
        assert "Ship a crate of 2 apples." in http.get("/").text
        assert "holds apples" in http.post("/fixed_0", data={"action": add}, follow_redirects=True).text
        assert http.get("/api/health").json()["max_steps"] == 6
        episode = play(http, 0, [add])[-1]
    with command(tmp_path, *arguments) as server, connect(server.url) as http:
        assert step(http, episode, ship).json()["reward"] == 1.0
    assert [each.actions for each in RunFolder(tmp_path / "log").read_trajectories()] == [[add, ship]]
    run_cli("rescore", tmp_path / "log")
