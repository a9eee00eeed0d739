import json

import pytest

import shopfloor
from shopfloor.checks import load_cart
from tests.carts import ADD_TEA, TEA, task, tiny_pack
from tests.support import run_cli


def audit(*arguments, **options):
    return json.loads(run_cli("audit", *arguments, "--json", **options).stdout)


def cells(matrix):
    return [matrix[cell] for cell in ("TP", "FP", "FN", "TN")]


def test_the_built_in_experiment_gives_the_four_matrices(tmp_path):
    report = audit("checks", "--figure", tmp_path / "new" / "checks.svg")
    assert {name: cells(report[name]) for name in ("message", "url", "positive_only", "state")} == {
        "message": [4, 12, 4, 0],
        "url": [4, 12, 4, 0],
        "positive_only": [8, 4, 0, 8],
        "state": [8, 0, 0, 12],
    }
    assert (report["cases"], len(report["disagreements"])) == (20, 16)
    assert (tmp_path / "new" / "checks.svg").read_text().startswith("<svg")


def test_the_rewards_faults_on_the_real_goals(small):
    report = audit("reward", "--profile", small)
    assert (report["exact_purchases"], report["wrong_option_purchases"]) == (6910, 138_568)
    faults = ("exact_denied", "wrong_option_accepted", "goals_accepting_wrong_option")
    assert [report["classic"][fault] for fault in faults] == [458, 11_394, 3737]
    assert [report["strict"][fault] for fault in faults] == [0, 0, 0]


def write_cases(folder, *cases):
    entries = [{"task": task({"cart": [{"asin": TEA}]}), **case} for case in cases]
    (folder / "cases.json").write_text(json.dumps({"version": 1, "cases": entries}))
    return "--profile", tiny_pack(folder), "--cases", "cases.json"


def test_users_bring_their_own_checks_and_cases(tmp_path):
    (tmp_path / "mine.py").write_text("def filled(end):\n    return bool(end.account.cart)\n")
    flags = write_cases(
        tmp_path,
        {"right": True, "actions": [*ADD_TEA, "click[finish]"]},
        {"right": False, "name": "two", "end": {"cart": [{"asin": TEA, "quantity": 2}]}},
        {"right": False, "actions": ["click[finish]"]},
    )
    report = audit("checks", *flags, "--check", "mine.py:filled", "--check", "mine:filled", cwd=tmp_path)
    assert cells(report["mine.py:filled"]) == cells(report["mine:filled"]) == [1, 1, 0, 1]
    assert cells(report["state"]) == [1, 0, 0, 2]
    assert [case["name"] for case in report["disagreements"]] == ["two"]


def test_a_case_that_cannot_be_played_is_named(tmp_path):
    flags = write_cases(tmp_path, {"right": True, "actions": ["click[place order]"]})
    error = run_cli("audit", "checks", *flags, cwd=tmp_path, status=1).stderr
    assert "cases[0].actions: the start page does not offer 'click[place order]'" in error


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["checks", "--near-misses", "--max-tasks", 2], "positive_only"),
        (["reward", "--goals", "human", "--max-tasks", 9], "not WebShop scores"),
        (["tasks", "--suite", "cart", "--max-tasks", 21], "0 tasks cannot reach 1"),
    ],
)
def test_each_audit_prints_a_table(arguments, words):
    assert words in run_cli("audit", *arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--split", "eval"], "Add --near-misses"), (["--check", "absent.py:check"], "file.py:Name")],
)
def test_misuse_names_the_remedy(arguments, words):
    assert words in run_cli("audit", "checks", *arguments, status=2).stderr


@pytest.mark.parametrize("flag", ["--levels", "--kinds"])
def test_a_filter_of_the_checks_audit_needs_the_near_misses(flag):
    assert f"{flag} chooses the tasks" in run_cli("audit", "checks", flag, "1", status=2).stderr


def test_each_audit_keeps_to_the_filter_and_the_protocol(small):
    near = audit("checks", "--near-misses", "--kinds", "impossible", "--levels", 1, "--max-tasks", 3)
    audited = {int(case["name"].split()[1].partition(".")[0]) for case in near["disagreements"]}
    assert audited == set(load_cart(kinds="impossible", levels=1).split("test")[:3])
    chosen = shopfloor.load(small, protocol="holdout", kinds="garden").split("test")
    flags = ["--profile", small, "--protocol", "holdout", "--kinds", "garden", "--split", "test"]
    assert audit("reward", *flags)["exact_purchases"] == len(chosen)
    report = audit("tasks", *flags, "--max-tasks", 3)
    assert [row["task"] for row in report["tasks"]] == list(chosen[:3])
    assert (report["protocol"], report["kinds"]) == ("holdout", "garden")
