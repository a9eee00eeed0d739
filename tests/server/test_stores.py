"""Stores that an earlier release wrote, and a store of a user's own suite."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shopfloor import ShopSpec, open_run
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.server.closing import close_open_episodes
from shopfloor.server.config import ServerConfig
from shopfloor.server.database import default_store
from shopfloor.server.serve import prepare
from tests.server.serving import command, connect, play, served, step, wait_until
from tests.support import run_cli
from tests.toy_suite import TOY, Crates


def old_store(folder, version, suite):
    """The store that a release wrote, with one open episode, which has just been used. Gives its id and its steps."""
    dump = Path(__file__).with_name(f"version{version}") / f"{suite}.sql"
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        store.executescript(dump.read_text(encoding="utf-8"))
        store.executescript("UPDATE episodes SET touched = strftime('%s'), noted = strftime('%s')")
        return store.execute("SELECT id, steps FROM episodes").fetchone()


def layout_of(path):
    with closing(sqlite3.connect(path)) as store:
        parts = store.execute("SELECT type, name FROM sqlite_master").fetchall()
        return {(kind, name): store.execute(f"PRAGMA table_info({name})").fetchall() for kind, name in parts}


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_an_old_store_goes_on_where_it_was(sample_shop, cart_shop, tmp_path, suite, version):
    id, steps = old_store(tmp_path, version, suite)
    shop, action = (cart_shop, "click[finish]") if suite == "cart" else (sample_shop, "click[next >]")
    with served(shop, tmp_path) as http:
        after = step(http, {"id": id}, action).json()
    assert (after["steps"], after["valid"], after["reward"]) == (steps + 1, True, float(suite == "cart"))


@pytest.mark.parametrize("version", [1, 3])
def test_an_upgraded_store_has_the_tables_of_a_new_one(cart_shop, tmp_path, version):
    old_store(tmp_path, version, "cart")
    for name in ("store.sqlite", "new.sqlite"):
        prepare(ServerConfig(cart_shop, tmp_path / name))
    assert layout_of(tmp_path / "store.sqlite") == layout_of(tmp_path / "new.sqlite")


@pytest.mark.parametrize("version", [1, 3])
def test_what_the_first_release_left_unlogged_is_logged(sample_shop, tmp_path, version):
    old_store(tmp_path, version, "classic")
    log = RunLog(tmp_path / "log", sample_shop)
    queued = {"session": "api:a:9", "log_size": 0, "task": 4, "actions": ["search[mug]"], "seconds": 1.5}
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store, store:
        store.execute("INSERT INTO unlogged VALUES (9, ?, ?)", (str(log.folder.path), json.dumps(queued)))
    with served(sample_shop, tmp_path, log=log):
        (episode,) = wait_until(log.folder.read_trajectories)
    assert (episode.task, episode.actions) == (4, ["search[mug]"])


def test_default_stores_keep_the_names_that_the_releases_gave_them(sample_shop, cart_shop):
    names = [default_store(shop).name for shop in (sample_shop, cart_shop)]
    assert names == ["sample-ba662420bff7.sqlite", "sample-ef55517f77f4.sqlite"]


def suite_in(folder, monkeypatch):
    """A suite that is named by a relative path, from its own folder."""
    folder.mkdir()
    (folder / "mine.py").write_text("from tests.toy_suite import Crates\n\nclass Mine(Crates): pass\n")
    monkeypatch.chdir(folder)
    return ShopSpec("mine.py:Mine").open()


def test_suites_of_one_name_in_two_folders_have_their_own_default_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    first = default_store(suite_in(tmp_path / "first", monkeypatch))
    prepare(ServerConfig(ShopSpec("mine.py:Mine").open(), first))
    assert default_store(suite_in(tmp_path / "second", monkeypatch)) != first
    assert default_store(ShopSpec(f"{tmp_path / 'first' / 'mine.py'}:Mine").open()) == first


def edited_suite():
    """The suite of `suite_in`, after an edit that leaves its behaviour version as it was."""
    with Path("mine.py").open("a") as file:
        file.write("EDITED = True\n")
    return ShopSpec("mine.py:Mine").open()


def test_an_open_episode_goes_on_only_under_the_code_that_began_it(tmp_path, monkeypatch):
    suite = suite_in(tmp_path / "mine", monkeypatch)
    code = Path("mine.py").read_text()
    *actions, last = suite.oracle(3)
    with served(suite, tmp_path, log=RunLog(tmp_path / "log", suite)) as http:
        episode = play(http, 3, actions)[0]
    store = tmp_path / "store.sqlite"
    before = store.read_bytes()
    with pytest.raises(DataError, match=r"made with other code of mine\.py:Mine.*Restore that code"):
        prepare(ServerConfig(edited_suite(), store))
    assert store.read_bytes() == before

    Path("mine.py").write_text(code)
    with served(ShopSpec("mine.py:Mine").open(), tmp_path) as http:
        assert step(http, episode, last).json()["reward"] == 1
    assert open_run(tmp_path / "log").score == 1


def test_each_edit_of_a_suite_has_its_own_default_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    suite = suite_in(tmp_path / "mine", monkeypatch)
    code = Path("mine.py").read_text()
    first = default_store(suite)
    prepare(ServerConfig(suite, first))
    assert default_store(edited_suite()) != first
    Path("mine.py").write_text(code)
    assert default_store(ShopSpec("mine.py:Mine").open()) == first


def test_a_store_refuses_a_namesake_and_moves_with_its_project(tmp_path, monkeypatch):
    prepare(ServerConfig(suite_in(tmp_path / "first", monkeypatch), Path("store.sqlite")))
    suite_in(tmp_path / "second", monkeypatch)
    with pytest.raises(DataError, match="made with other code"):
        prepare(ServerConfig(edited_suite(), Path("../first/store.sqlite")))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "first").rename(tmp_path / "moved")
    prepare(ServerConfig(ShopSpec("moved/mine.py:Mine").open(), Path("moved/store.sqlite")))


def test_an_old_store_takes_on_the_code_of_the_file_that_it_names(tmp_path, monkeypatch):
    suite = suite_in(tmp_path / "mine", monkeypatch)
    old_store(tmp_path, 3, "classic")
    store = tmp_path / "store.sqlite"
    identity = {"pack": None, "seed": suite.spec.seed, "suite": f"{tmp_path / 'mine' / 'mine.py'}:Mine"}
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("DELETE FROM episodes")
        connection.execute("UPDATE shop SET identity = ?", (json.dumps(identity),))
    with pytest.raises(DataError, match="belongs to another shop"):
        prepare(ServerConfig(suite_in(tmp_path / "other", monkeypatch), store))
    monkeypatch.chdir(tmp_path / "mine")
    prepare(ServerConfig(suite, store))
    with pytest.raises(DataError, match="made with other code"):
        prepare(ServerConfig(edited_suite(), store))


def test_a_log_names_both_files_when_a_namesake_has_other_code(tmp_path, monkeypatch):
    RunLog(tmp_path / "log", suite_in(tmp_path / "first", monkeypatch)).record(3, [])
    suite_in(tmp_path / "second", monkeypatch)
    with pytest.raises(UsageError, match=r"began with .*first.mine\.py:Mine, and this is .*second.mine\.py:Mine"):
        RunLog(tmp_path / "log", edited_suite())


def test_a_log_is_closed_and_rescored_in_the_folder_to_which_its_project_has_moved(tmp_path, monkeypatch):
    suite = suite_in(tmp_path / "first", monkeypatch)
    with served(suite, tmp_path, log=RunLog("log", suite)) as http:
        play(http, 3, suite.oracle(3)[:1])
    suite_in(tmp_path / "other", monkeypatch)
    edited_suite()
    log = (tmp_path / "first").rename(tmp_path / "moved") / "log"
    with pytest.raises(UsageError, match="Run this in the folder that has the file now"):
        close_open_episodes(open_run(log))
    monkeypatch.chdir(tmp_path / "moved")
    (episode,) = close_open_episodes(open_run(log)).trajectories
    assert (episode.turns, episode.closed) == (1, True)
    assert rescore_run(open_run(log), lambda *progress: None)["matches"]


def test_open_episodes_keep_their_steps_when_a_log_moves_with_its_store(sample_shop, tmp_path):
    project = tmp_path / "project"
    with served(sample_shop, project, log=RunLog(project / "log", sample_shop)) as http:
        play(http, 3, ["search[mug]"])
    moved = project.rename(tmp_path / "moved")
    (episode,) = close_open_episodes(open_run(moved / "log")).trajectories
    assert (episode.actions, episode.steps_lost) == (["search[mug]"], False)


@pytest.mark.parametrize("serves_its_log", [True, False])
def test_a_copy_of_a_store_and_its_log_goes_on_apart_from_the_original(sample_shop, tmp_path, serves_its_log):
    original = tmp_path / "original"
    *actions, last = sample_shop.oracle(3)
    with served(sample_shop, original, log=RunLog(original / "log", sample_shop)) as http:
        episode = play(http, 3, actions)[0]
    copy = shutil.copytree(original, tmp_path / "copy")
    with served(sample_shop, copy, log=RunLog(copy / "log", sample_shop) if serves_its_log else None) as http:
        reward = step(http, episode, last).json()["reward"]
    assert len(open_run(original / "log").open_files) == 1
    assert close_open_episodes(open_run(copy / "log")).score == reward > 0
    (left,) = close_open_episodes(open_run(original / "log")).trajectories
    assert left.actions == actions


def test_an_episode_that_was_closed_without_its_store_is_not_logged_again(sample_shop, tmp_path):
    *actions, last = sample_shop.oracle(3)
    with served(sample_shop, tmp_path / "first", log=RunLog(tmp_path / "log", sample_shop)) as http:
        episode = play(http, 3, actions)[0]
    elsewhere = (tmp_path / "first").rename(tmp_path / "elsewhere")
    close_open_episodes(open_run(tmp_path / "log"))
    with served(sample_shop, elsewhere, log=RunLog(tmp_path / "log", sample_shop)) as http:
        assert step(http, episode, last).json()["reward"] > 0
    assert [each.steps_lost for each in open_run(tmp_path / "log").trajectories] == [True]


def test_rescore_says_that_the_suite_has_been_edited(tmp_path, monkeypatch):
    RunLog("log", suite_in(tmp_path / "mine", monkeypatch)).record(3, [])
    run = open_run("log")
    assert rescore_run(run, lambda *progress: None)["notices"] == run.notices
    edited_suite()
    assert rescore_run(run, lambda *progress: None)["notices"][-1].endswith("than the run did (mine.py).")


def test_a_log_follows_an_edit_of_its_suite_only_until_it_has_an_episode(tmp_path, monkeypatch):
    RunLog("../log", suite_in(tmp_path / "mine", monkeypatch))
    file = Path("mine.py")
    edited = file.read_text() + "FIRST = 1\n"
    file.write_text(edited)
    suite = ShopSpec("mine.py:Mine").open()
    with served(suite, tmp_path, log=RunLog("../log", suite)) as http:
        play(http, 3, suite.oracle(3)[:1])

    file.write_text(edited + "SECOND = 2\n")
    refusal = r"code has changed since the log in .* began \(mine\.py\)"
    with pytest.raises(UsageError, match=refusal):
        RunLog("../log", ShopSpec("mine.py:Mine").open())
    with pytest.raises(UsageError, match=refusal):
        close_open_episodes(open_run("../log"))
    file.write_text(edited)
    assert len(close_open_episodes(open_run("../log")).trajectories) == 1
    file.write_text(edited + "SECOND = 2\n")
    with pytest.raises(UsageError, match=refusal):
        RunLog("../log", ShopSpec("mine.py:Mine").open())


def test_the_default_store_of_a_relative_path_is_found_where_the_last_release_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    suite = suite_in(tmp_path / "mine", monkeypatch)
    earlier = default_store(suite).with_name("Mine-56665a901aeb.sqlite")
    prepare(ServerConfig(suite, earlier))
    assert default_store(suite) == earlier


def test_the_log_of_a_suite_with_a_relative_path_is_closed_from_any_folder(tmp_path, monkeypatch):
    suite = suite_in(tmp_path / "mine", monkeypatch)
    with served(suite, tmp_path, log=RunLog(tmp_path / "log", suite)) as http:
        play(http, 3, suite.oracle(3)[:1])
    monkeypatch.chdir(tmp_path)
    (episode,) = close_open_episodes(open_run("log")).trajectories
    assert (episode.task, episode.turns, episode.closed) == (3, 1, True)


@pytest.mark.parametrize(("suite", "version"), [("classic", 1), ("cart", 3), ("cart", None), (TOY, None)])
def test_a_store_is_not_reopened_under_another_behaviour_version(home, tmp_path, monkeypatch, suite, version):
    shop = ShopSpec(suite).open()
    store = tmp_path / "store.sqlite"
    if version:
        old_store(tmp_path, version, suite)
    else:
        prepare(ServerConfig(shop, store))
    first_default = default_store(shop)
    before = store.read_bytes()
    monkeypatch.setattr(type(shop), "behaviour_version", 2)
    changed = type(shop)(ShopSpec(suite))
    with pytest.raises(DataError, match="made under behaviour version 1 of its suite, which now has version 2"):
        prepare(ServerConfig(changed, store))
    assert store.read_bytes() == before
    assert default_store(changed) != first_default


class Signed(Crates):
    """Pays -1 in place of 0."""

    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(reward=-1.0) if state.done and not state.reward else state


def test_a_reward_that_the_log_refuses_stops_it_with_one_message(tmp_path):
    arguments = ("--suite", f"{__name__}:Signed", "--log", tmp_path / "log")
    win = ShopSpec(TOY).open().oracle(0)
    with (
        (tmp_path / "errors.txt").open("w") as errors,
        command(tmp_path, *arguments, stderr=errors) as server,
        connect(server.url) as http,
    ):
        rewards = [play(http, 0, actions)[-1]["reward"] for actions in (win[-1:], win, win[-1:])]
    assert rewards == [-1, 1, -1]
    (message,) = (tmp_path / "errors.txt").read_text().splitlines()
    assert "need rewards from 0 to 1" in message
    assert not RunFolder(tmp_path / "log").read_trajectories()
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM unlogged WHERE has_ended").fetchone() == (3,)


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
