import json
from dataclasses import replace

import pytest
from msgspec import structs

from shopfloor.errors import DataError, PackError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.result_files import read_published_metrics
from shopfloor.evaluation.run import open_run
from shopfloor.progress import silent
from shopfloor.suites.cart.suite import load_cart
from tests.evaluation.runs import edit_first_episode, play


def rescore(folder, **options):
    return rescore_run(open_run(folder), silent, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"observation_mode": "react"}, {"observation_mode": "html"}, {"reward": "strict"}, {"suite": "cart"}],
    ids=str,
)
def test_an_honest_run_matches(tmp_path, options):
    results = play(tmp_path, agent="random", max_tasks=8, seed=3, **options).metrics
    checked = rescore(tmp_path)
    assert (checked["matches"], checked["episodes"], checked["average_reward"]) == (True, 8, results["average_reward"])


def test_a_log_numbers_its_trials_and_matches(tmp_path):
    cart = load_cart("sample")
    log = RunLog(tmp_path, cart)
    for session in ("one", "two"):
        log.record(4, ["search[mug]", "click[nothing]"], session=session)
    log.record(3, cart.oracle(3))
    assert [(each.task, each.trial) for each in open_run(tmp_path).trajectories] == [(3, 1), (4, 1), (4, 2)]
    assert (rescore(tmp_path)["matches"], rescore(tmp_path)["success_rate"]) == (True, 1 / 3)


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda episode: episode["judged"].update(reward=0.123), "reward was saved as 0.123"),
        (lambda episode: episode["judged"].update(strict=not episode["judged"]["strict"]), "strict success"),
        (lambda episode: episode["steps"][1]["screen"].update(text="Another page"), "step 2: the page differs"),
        (lambda episode: episode["steps"][0].update(action="search[zzz]"), "step 1: the page differs"),
        (lambda episode: episode["steps"][2].update(reward=0.123), "step 3: reward"),
        (lambda episode: episode.update(instruction="Buy anything"), "instruction"),
        (
            lambda episode: episode.update(state=episode["state"].replace('"page_number": 1', '"page_number": 2')),
            "final",
        ),
        (lambda episode: episode.update(state="{}"), "cannot be read"),
        (lambda episode: episode.update(task=10**9), "no such task"),
    ],
)
def test_an_edited_episode_is_found(tmp_path, edit, problem):
    first = play(tmp_path).trajectories[0]
    edit_first_episode(tmp_path, edit)
    checked = rescore(tmp_path)
    (mismatch,) = checked["mismatches"]
    assert (checked["matches"], mismatch["task_id"]) == (False, first.task_id)
    assert problem in mismatch["problem"]


def test_edited_figures_are_found(tmp_path):
    results = play(tmp_path).metrics
    (tmp_path / "webshop-results.json").write_text(json.dumps(results | {"average_reward": 0.99}))
    checked = rescore(tmp_path)
    assert (checked["matches"], checked["mismatches"], len(checked["results_file"])) == (False, [], 1)


def test_a_run_is_scored_again_under_another_reward(tmp_path):
    _, graded = (play(tmp_path / name, max_tasks=10, reward=name) for name in ("classic", "strict-graded"))
    checked = rescore(tmp_path / "classic", reward="strict-graded")
    assert (checked["matches"], checked["average_reward"]) == (True, graded.metrics["average_reward"])


def test_a_run_on_own_cart_tasks_keeps_them(tmp_path):
    tasks = tmp_path / "tasks.json"
    task = {"instruction": "Change nothing.", "expect": {}}
    tasks.write_text(json.dumps({"version": 1, "tasks": [task]}))
    play(tmp_path / "run", suite="cart", agent="oracle", tasks=str(tasks))
    tasks.unlink()
    assert (rescore(tmp_path / "run")["matches"], rescore(tmp_path / "run")["success_rate"]) == (True, 1)


def test_another_pack_is_refused(tmp_path):
    run = play(tmp_path)
    episodes = replace(run.config.episodes, spec=structs.replace(run.config.episodes.spec, pack_digest="0" * 64))
    run.folder.write_header(replace(run.header, config=replace(run.config, episodes=episodes)))
    with pytest.raises(PackError, match="digest 000000000000"):
        rescore(tmp_path)


def test_the_results_file_is_read_by_its_version(tmp_path):
    measures = {"average_reward": 0.0, "success_rate": 0.0, "strict_success_rate": 0.0}

    def published(version, scored, complete=True):
        saved = {"version": version, "total_trials": 2, "scored_trials": scored, "complete": complete, **measures}
        (tmp_path / "webshop-results.json").write_text(json.dumps(saved))
        return read_published_metrics(tmp_path)

    assert (
        published(1, scored=0)
        == published(2, scored=1, complete=False)
        == {"total_trials": 2, **dict.fromkeys(measures)}
    )
    assert published(1, scored=2) == published(2, scored=2) == {"total_trials": 2, **measures}
    with pytest.raises(DataError, match="Upgrade shopfloor"):
        published(99, scored=2)
