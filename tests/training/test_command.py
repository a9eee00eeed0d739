import json
import shlex

import pytest

from tests.support import needs, run_python

needs("torch")

from shopfloor.errors import UsageError  # noqa: E402
from shopfloor.evaluation.logged_run import RunLog  # noqa: E402
from shopfloor.evaluation.run_folder import RunFolder  # noqa: E402
from shopfloor.training.demonstrations import open_demonstrations  # noqa: E402

QUICK = ("--profile", "sample", "--protocol", "holdout", "--allow-other-pack", "--tasks-per-update", 16)


def test_imitation_of_a_saved_run_then_rl_then_the_command_that_it_prints(cli, sample_shop, tmp_path):
    teacher, first, second = tmp_path / "teacher", tmp_path / "first", tmp_path / "the second"
    cli("run", "--mock", "--profile", "sample", "--split", "train", "--max-tasks", 60, "--output", teacher)
    printed = cli(
        "train", "imitation", *QUICK, "--demonstrations", teacher, "--updates", 8, "--output", first, "--json"
    )
    imitated = json.loads(printed.out)
    assert "Update 8: eval Score" in printed.err
    assert imitated["best"]["eval_sr"] > 0.5

    printed = cli("train", "rl", *QUICK, "--init", first, "--updates", 1, "--output", second)
    curve = json.loads((second / "curve.json").read_text())
    assert [point["episodes"] for point in curve["points"]] == [0, 128]
    assert curve["points"][0]["eval_score"] == imitated["best"]["eval_score"]

    _, *evaluate = shlex.split(printed.out.partition("Evaluate it with: ")[2])
    result = json.loads(cli(*evaluate, "--split", "eval", "--output", tmp_path / "run", "--json").out)
    assert result["average_reward"] == pytest.approx(curve["points"][1]["eval_score"])


def test_the_shops_settings_reach_the_training_and_the_command_that_it_prints(cli, tmp_path):
    train = ("train", "rl", *QUICK, "--group-size", 2, "--updates", 1, "--output", tmp_path / "policy")
    printed = cli(*train, "--shop-seed", 7, "--show-attrs")
    _, *evaluate = shlex.split(printed.out.partition("Evaluate it with: ")[2])
    result = json.loads(
        cli(*evaluate, "--split", "eval", "--max-turns", 15, "--output", tmp_path / "run", "--json").out
    )
    shop = RunFolder(tmp_path / "run").read_header().config.episodes.spec
    assert (shop.seed, shop.show_attrs) == (7, True)
    last = json.loads((tmp_path / "policy" / "curve.json").read_text())["points"][-1]
    assert result["average_reward"] == pytest.approx(last["eval_score"])
    with pytest.raises(UsageError, match="show_attrs was True"):
        cli(*train, "--shop-seed", 7, "--resume")


def test_the_kinds_reach_the_saved_settings_and_the_command_that_it_prints(cli, sample_shop, tmp_path):
    kind = sample_shop.describe(0).category
    train = ("train", "rl", *QUICK, "--group-size", 2, "--output", tmp_path / "policy")
    printed = cli(*train, "--updates", 1, "--kinds", kind)
    _, *evaluate = shlex.split(printed.out.partition("Evaluate it with: ")[2])
    result = json.loads(cli(*evaluate, "--split", "eval", "--output", tmp_path / "run", "--json").out)
    assert list(result["by_category"]) == [kind]
    last = json.loads((tmp_path / "policy" / "curve.json").read_text())["points"][-1]
    assert result["average_reward"] == pytest.approx(last["eval_score"])
    with pytest.raises(UsageError, match=f"kinds was {kind}, not unset"):
        cli(*train, "--updates", 2, "--resume")
    assert "Update 2" in cli(*train, "--updates", 2, "--resume", "--kinds", kind).err


@pytest.mark.parametrize("mode", ["html", "react"])
def test_a_checkpoint_plays_in_any_view(cli, stored, tmp_path, mode):
    flags = ("--observation-mode", mode, "--max-tasks", 10, "--concurrency", 3, "--output", tmp_path, "--json")
    result = json.loads(cli("run", "--agent", stored, *flags).out)
    assert result["agent_failures"] == 0
    assert result["success_rate"] > 0.5


def test_only_the_best_purchase_of_each_training_task_is_taken_from_a_run(config, tmp_path):
    shop, task = config.shop, config.train_tasks[0]
    log = RunLog(tmp_path, shop)

    def buy(task, asin):
        search = f"search[{shop.pack.product(asin).title}]"
        return log.record(task, [search, f"click[{asin.lower()}]", "click[buy now]"]).result.reward

    buy(0, shop.tasks[0].asin)
    with pytest.raises(UsageError, match="Make the run with --split train"):
        open_demonstrations(config, tmp_path)
    assert 1 > buy(task, shop.tasks[task].asin) > buy(task, shop.tasks[0].asin)
    demonstrations = open_demonstrations(config, tmp_path)
    assert demonstrations.tasks == [task]
    assert demonstrations.purchase(task).asin == shop.tasks[task].asin
    with pytest.raises(UsageError, match="Lower --min-reward"):
        open_demonstrations(config, tmp_path, 1.0)


@pytest.mark.parametrize(
    ("flag", "value"), [("--goals", "human"), ("--shop-seed", 7), ("--profile", "small"), ("--num-products", 550)]
)
def test_a_run_of_other_tasks_is_refused(cli, sample_shop, small, tmp_path, flag, value):
    RunLog(tmp_path / "run", sample_shop)
    with pytest.raises(UsageError, match=f"has other tasks, since it differs in .*{flag}"):
        cli("train", "imitation", flag, value, "--demonstrations", tmp_path / "run", "--output", tmp_path / "out")


def test_a_run_of_a_subclass_is_refused(cli, tmp_path):
    (tmp_path / "mine.py").write_text("import shopfloor\n\nclass Noisy(shopfloor.Shop):\n    pass\n")
    suite = f"{tmp_path / 'mine.py'}:Noisy"
    cli("run", "--suite", suite, "--split", "train", "--max-tasks", 2, "--output", tmp_path / "run")
    with pytest.raises(UsageError, match=r"is of the suite .*Noisy, and training plays the classic suite alone"):
        cli("train", "imitation", "--demonstrations", tmp_path / "run", "--output", tmp_path / "out")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--protocol", "hold-out"), "Use one of"),
        (("--protocol", "holdout", "--goals", "human"), "uses synthetic goals"),
        (("--profile", "small", "--goals", "human"), "13 human goals, which leave no train and eval splits"),
        (("--protocol", "holdout", "--profile", "sample"), "add --allow-other-pack"),
        (("--allow-other-pack",), "is for a protocol"),
        (("--protocol", "react", "--allow-other-pack"), "training has only the text view"),
        (("--protocol", "agentgym", "--profile", "small"), "no train and eval splits under the agentgym protocol"),
        (("--levels", 1), "state no level"),
        (("--kinds", "spaceships"), "Unknown kind 'spaceships'"),
        (("--learning-rate", "nan"), "above 0 and at most 1"),
        (("--tasks-per-update", 4096), "at most 8,192 episodes"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(cli, small, tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        cli("train", "rl", *flags, "--output", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_torch_the_command_names_the_extra(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from shopfloor.cli import main; main()"
    assert ".[train]" in run_python("-c", code, "train", "rl", "--output", tmp_path, status=1).stderr


def test_without_torch_the_papers_agents_name_their_extra(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from shopfloor.cli import main; main()"
    for command in (("train", "rl", "--policy", "paper"), ("run", "--agent", "paper-il")):
        assert ".[local]" in run_python("-c", code, *command, "--output", tmp_path / "out", status=1).stderr
