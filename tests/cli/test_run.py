"""`shopfloor run`, and the commands that read a run, as a user calls them."""

import json
import re

import pytest

from tests.agents.conftest import service
from tests.agents.services import error
from tests.evaluation.runs import edit_first_episode, play
from tests.support import needs, run_cli, shared

__all__ = ["service"]


def test_the_rule_scores_as_it_does_in_the_original(tmp_path, small):
    printed = run_cli("run", "--profile", small, "--split", "test", "--agent", "rule", "--output", tmp_path).stdout
    for expected in ("small (1,000 products), synthetic goals, 500 tasks", "Score 0.5705", "SR 2.2%", "Strict SR"):
        assert expected in printed
    trials = json.loads((tmp_path / "webshop-detailed.json").read_text())["results"]
    assert [each["reward"] for each in trials] == json.loads(shared("webshop/reference/rule_baseline.json").read_text())


def test_eliza_s_flags_files_and_keys(tmp_path):
    done = run_cli("run", "--mock", "--use-sample-tasks", "--max-tasks", 2, "--trials", 2, "--json", cwd=tmp_path)
    (folder,) = (tmp_path / "benchmark_results/webshop").iterdir()
    results = json.loads((folder / "webshop-results.json").read_text())
    assert json.loads(done.stdout) == results
    assert (results["total_tasks"], results["total_trials"], results["summary"]["mode"]) == (2, 4, "mock")
    assert {"success_rate", "average_reward", "average_turns", "average_steps", "average_duration_ms"} < set(results)
    assert {"pack_digest", "tagger", "seed", "behaviour_version", "model", "system_prompt"} < set(results["settings"])
    trials = json.loads((folder / "webshop-detailed.json").read_text())["results"]
    assert [trial["trial_number"] for trial in trials] == [1, 2, 1, 2]
    assert re.fullmatch(r"webshop_000001_\w{10}", trials[2]["task_id"])
    assert {"success", "purchased_product_id", "turns_used", "final_response", "error", "tokens_used"} < set(trials[0])
    first, second, *_, last = steps = trials[0]["steps"]
    assert {tuple(step) for step in steps} == {("action", "observation", "reward", "done", "info")}
    assert [each["observation"]["page_type"] for each in (first, second, last)] == [
        "results",
        "product",
        "confirmation",
    ]
    assert all("not WebShop scores" in text for text in (done.stderr, (folder / "webshop-summary.md").read_text()))
    assert str(folder.name) in run_cli("run", "--resume", "--no-details", cwd=tmp_path).stdout
    assert not (folder / "webshop-detailed.json").exists()


def test_a_failure_of_the_service_has_its_own_exit_status_and_no_secret_is_kept(tmp_path, service):
    needs("openai")
    service.script.append(error(500, "the key sk-a-made-up-key broke us"))
    flags = ["--model", "tiny", "--base-url", service.address, "--retries", 0, "--max-tasks", 2, tmp_path]
    done = run_cli("run", *flags, env={"OPENAI_API_KEY": "sk-a-made-up-key"}, status=3)
    assert f"shopfloor run --resume {tmp_path}" in done.stderr
    kept = [done.stdout, done.stderr, *(path.read_text() for path in tmp_path.iterdir())]
    assert "broke us" in done.stdout
    assert not any("made-up-key" in text for text in kept)


def test_an_own_agent_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n  def act(self, seen):\n    print('hello')\n    return 'search[mug]'"
    )
    done = run_cli("run", "--agent", "mine:Mine", "--max-tasks", 1, "--max-turns", 2, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["endings"] == {"turn_limit": 1}


def test_the_commands_that_read_runs(tmp_path):
    for agent in ("rule", "mock"):
        play(tmp_path / agent, agent=agent, max_tasks=10)

    def printed(*arguments, **options):
        return run_cli(*arguments, cwd=tmp_path, **options).stdout

    assert "Paired on 10 tasks" in printed("compare", "rule", "mock/webshop-results.json")
    assert "mock/report.html" in printed("report", "mock")
    assert "Wrote 10 episodes" in printed("export", "mock", "--output", "table.csv")
    assert (tmp_path / "table.csv").read_text(encoding="utf-8-sig").startswith("task_id,")
    assert "every page and reward is as recorded" in printed("rescore", "mock")
    edit_first_episode(tmp_path / "mock", lambda episode: episode["judged"].update(reward=0.123))
    assert "reward was saved as 0.123" in printed("rescore", "mock", status=1)
    assert "is not a run" in run_cli("report", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        ("run", "--profile", ""),
        ("run", "--model", "any", "--base-url="),
        ("run", "--agent", "paper-il", "--model", ""),
        ("train", "rl", "--policy", "paper", "--choice-model="),
    ],
)
def test_an_empty_value_does_not_stand_for_the_default(tmp_path, words):
    refused = run_cli(*words, "--output", tmp_path / "out", status=2)
    assert re.match(r"Error: --[a-z-]+ is empty", refused.stderr)
    assert not (tmp_path / "out").exists()
