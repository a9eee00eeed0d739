"""The progress of a saved run, in its rows and its exports."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import shopfloor
from shopfloor import Episode, Rules
from shopfloor.errors import DataError, PackError, UsageError
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run import open_run
from tests.catalogues import make_pack, record
from tests.evaluation.runs import edit_first_episode, play, read_lines
from tests.support import run_cli


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return play(tmp_path_factory.mktemp("replay"), agent="random", trials=6, max_turns=8)


def live_progress(shop, episode, rules):
    live = Episode(shop, episode.task, rules)
    progress = [live.progress()]
    for action in episode.actions:
        live.step(action)
        progress.append(live.progress())
    return progress


def test_each_step_has_the_progress_before_it_and_after_it(run, sample_shop):
    rows = list(run.steps(progress=True))
    plain = list(run.steps())
    assert [{name: row[name] for name in plain[0]} for row in rows] == plain
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}
    remaining = iter(rows)
    for episode in run.trajectories:
        progress = live_progress(sample_shop, episode, Rules(8))
        for number in range(len(episode.steps)):
            row = next(remaining)
            for prefix, each in (("", progress[number]), ("next_", progress[number + 1])):
                for name in ("state_key", "reward_now", "best_reward", "steps_to_go"):
                    assert row[prefix + name] == getattr(each, name)
                assert json.loads(row[f"{prefix}best_actions"]) == list(each.best_actions)
                assert json.loads(row[f"{prefix}reward_now_parts"]) == each.reward_parts
                assert {name: row[f"{prefix}milestone_{name}"] for name in each.milestones} == each.milestones


def test_a_purchase_without_its_options_loses_reward_at_the_last_step(sample_shop, tmp_path):
    task = next(goal.index for goal in sample_shop.tasks if len(goal.options) == 2)
    search, product, *options, buy = sample_shop.oracle(task)
    log = RunLog(tmp_path, sample_shop)
    hasty = log.record(task, [search, product, buy])
    log.record(task, [search, product, *options, buy])
    run = open_run(tmp_path)
    lost = [row["reward_lost"] for row in run.steps(progress=True)]
    assert lost == [0, 0, pytest.approx(1 - hasty.reward), 0, 0, 0, 0, 0]
    names = ("first_loss_step", "reached_open", "reached_configured", "start_best_reward")
    rows = [[row[name] for name in names] for row in run.episodes(progress=True)]
    assert rows == [[3, True, False, 1], [None, True, True, 1]]


@pytest.mark.parametrize("form", ["chat", "art", "grpo", "dpo"])
@pytest.mark.parametrize("per_turn", [False, True])
def test_training_data_has_it_in_the_metadata_and_nowhere_else(run, tmp_path, form, per_turn):
    def records(progress):
        export_run(run, form, tmp_path / "out", per_turn=per_turn, progress=progress)
        lines = read_lines(tmp_path / "out")
        return [each for line in lines for each in line.get("trajectories", [line])]

    found = records(True)
    plain = records(False)
    by_step = per_turn or form == "dpo"
    rows = list(run.steps(progress=True) if by_step else run.episodes(progress=True))
    if form == "dpo":
        by_place = {(row["task"], row["trial"], row["step"]): row for row in rows}
        rows = [by_place[tuple(each["metadata"][name] for name in ("task", "trial", "step"))] for each in found]
    columns = rows[0].keys() - next(run.steps() if by_step else run.episodes()).keys()
    for each, without, row in zip(found, plain, rows, strict=True):
        assert each.pop("metadata") == without.pop("metadata", {}) | {name: row[name] for name in columns}
        assert each == without


def test_the_command_writes_the_columns(run, tmp_path):
    run_cli("export", run.path, "--progress", "--per-turn", "--output", tmp_path / "steps.csv")
    with (tmp_path / "steps.csv").open(encoding="utf-8-sig", newline="") as file:
        keys = [row["next_state_key"] for row in csv.DictReader(file)]
    assert keys == [row["next_state_key"] for row in run.steps(progress=True)]


@pytest.mark.parametrize(("suite", "milestones"), [("cart", 6), ("errands", 0)])
def test_other_suites_leave_empty_what_they_do_not_know(tmp_path, suite, milestones):
    last = list(play(tmp_path, agent="oracle", suite=suite, max_tasks=1).steps(progress=True))[-1]
    assert [value for name, value in last.items() if name.startswith("next_milestone_")] == [True] * milestones
    assert (last["best_reward"], last["reward_lost"], last["state_key"] != last["next_state_key"]) == (None, None, True)


def test_a_run_of_the_first_release_has_it():
    run = open_run(Path(__file__).with_name("version1"))
    last = {(row["task"], row["trial"]): row for row in run.steps(progress=True) if row["done"]}
    assert last
    assert all(row["next_best_reward"] == row["episode_reward"] for row in last.values())


def test_without_the_pack_it_stops_and_a_copy_can_be_named(tmp_path):
    pack = make_pack(tmp_path, [record("B000000001"), record("B000000002")])
    shop = shopfloor.load(pack.path)
    RunLog(tmp_path / "log", shop).record(0, shop.oracle(0))
    copy = shutil.move(pack.path, tmp_path / "moved.pack")
    run = open_run(tmp_path / "log")
    with pytest.raises(PackError, match="name a copy of the pack with --profile"):
        export_run(run, "csv", tmp_path / "out.csv", progress=True)
    assert not (tmp_path / "out.csv").exists()
    assert next(run.episodes(progress=True, profile=str(copy)))["reached_bought"]
    with pytest.raises(UsageError, match="Add --progress"):
        next(run.steps(profile=str(copy)))


def test_a_profile_that_is_not_the_runs_pack_is_refused(run, tmp_path):
    other = make_pack(tmp_path, [record(1)])
    for profile in ("nosuch", str(other.path)):
        with pytest.raises(PackError):
            next(run.steps(progress=True, profile=profile))
    with pytest.raises(UsageError, match="progress is"):
        next(run.steps(progress="false"))


def test_giving_up_loses_what_was_left(tmp_path):
    with shopfloor.record(tmp_path) as recorder:
        episode = recorder.start(0)
        while episode.progress().steps_to_go > 1:
            episode.step(episode.progress().best_actions[0])
        recorder.add(episode)
    (row,) = recorder.run.episodes(progress=True)
    assert row["first_loss_step"] == episode.steps
    assert sum(step["reward_lost"] for step in recorder.run.steps(progress=True)) == row["start_best_reward"] > 0


def test_another_behaviour_version_stops_it(run, sample_shop, monkeypatch):
    monkeypatch.setattr(type(sample_shop), "behaviour_version", 2)
    with pytest.raises(UsageError, match="has behaviour version 1 of the classic suite"):
        next(run.steps(progress=True))


def test_a_record_that_the_replay_does_not_give_stops_it(tmp_path):
    play(tmp_path, agent="oracle")
    edit_first_episode(tmp_path, lambda episode: episode["steps"][1].update(action="click[nothing]"))
    with pytest.raises(DataError, match="differs from the record at step 2"):
        next(open_run(tmp_path).steps(progress=True))
