"""The environment alone, and in the real `GRPOTrainer`."""

import inspect
import runpy
import sys

import pytest

from shopfloor.core.suite import SUITES, ShopSpec
from shopfloor.errors import UsageError
from shopfloor.hosts.trl import WebShopEnvironment
from shopfloor.tools import tool_schemas
from tests.support import ROOT, needs
from tests.toy_suite import TOY

OVER = "The episode is over. Take no more actions."


@pytest.fixture
def offline(monkeypatch, tmp_path):
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "TRL_EXPERIMENTAL_SILENCE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    needs("trl")


def way_to(shop, task):
    goal = shop.tasks[task]
    clicks = [("click", {"target": name}) for name in (goal.asin, *goal.options)]
    return [("search", {"query": shop.pack.product(goal.asin).title}), *clicks]


def test_calls_after_the_purchase_change_nothing(sample_shop):
    environment = WebShopEnvironment()
    assert environment.reset(task_index=1500, prompt=[], other="column").startswith("WebShop [SEP]")
    for name, arguments in way_to(sample_shop, 1500):
        getattr(environment, name)(**arguments)
    assert environment.get_reward() == 0
    assert environment.click("Buy Now").endswith(OVER)
    taken = environment.actions
    assert [environment.search("mug"), environment.click("buy now")] == [OVER, OVER]
    assert (environment.get_reward(), environment.success, environment.actions) == (1, True, taken)
    environment.reset(task_index=1501)
    assert (environment.get_reward(), environment.actions) == (0, [])


def test_a_bad_call_spends_a_turn_and_the_limit_holds():
    environment = WebShopEnvironment(max_turns=3)
    environment.reset(task_index=0)
    assert "not an action" in environment.click("nothing")
    assert "not an action" in environment.search({"words": "mug"})
    assert environment.search("mug").endswith(OVER)
    assert environment.click("next >") == OVER
    assert environment.actions == ["click[nothing]", "__invalid__", "search[mug]"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: WebShopEnvironment(protocl="holdout"), "Unknown argument 'protocl'"),
        (lambda: WebShopEnvironment(history=2), "Unknown argument 'history'"),
        (lambda: WebShopEnvironment(style="actions"), "Unknown style for TRL"),
        (lambda: WebShopEnvironment(protocol="paper"), "defined on WebShop's full catalogue"),
        (lambda: WebShopEnvironment().reset(prompt=[]), "needs a task_index"),
        (lambda: WebShopEnvironment().reset(task_index=10**6), "There is no task"),
        (lambda: WebShopEnvironment().search("mug"), "Call reset"),
    ],
)
def test_misuse_names_the_remedy(misuse, message):
    with pytest.raises(UsageError, match=message):
        misuse()


def test_the_data_set_has_the_chosen_tasks_and_the_system_prompt(offline, sample_shop):
    rows = WebShopEnvironment(kinds="garden", max_tasks=5, system_prompt="Be brief.").dataset.to_list()
    in_the_garden = [task for task in sample_shop.split("train") if sample_shop.describe(task).category == "garden"]
    assert [row["task_index"] for row in rows] == in_the_garden[:5]
    assert rows[0]["prompt"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ""}]


def test_the_model_is_offered_the_two_tools_of_every_other_interface(offline):
    from transformers.utils import get_json_schema

    environment = WebShopEnvironment()
    public = {name for name, _ in inspect.getmembers(WebShopEnvironment, inspect.isfunction) if name[0] != "_"}
    assert public == {"reset", "get_reward", "search", "click"}
    for tool in (each["function"] for each in tool_schemas()):
        offered = get_json_schema(getattr(environment, tool["name"]))["function"]
        assert offered["description"] == tool["description"]
        assert offered["parameters"]["properties"] == tool["parameters"]["properties"]


@pytest.mark.parametrize("suite", [*SUITES, TOY])
def test_the_model_is_offered_each_suites_own_tools(offline, suite):
    from transformers.utils import get_json_schema

    environment, tools = WebShopEnvironment(suite=suite, split="test"), ShopSpec(suite).suite_class.tools.tools
    public = {name for name, _ in inspect.getmembers(type(environment), inspect.isfunction) if name[0] != "_"}
    assert public == {"reset", "get_reward", *tools}
    for name, description, parameters in tools.values():
        offered = get_json_schema(getattr(environment, name))["function"]
        assert (offered["name"], offered["description"]) == (name, description)
        assert set(offered["parameters"].get("required", ())) == set(parameters.get("required", ()))
        assert list(offered["parameters"]["properties"]) == list(parameters["properties"])
        for argument, schema in parameters["properties"].items():
            translated = offered["parameters"]["properties"][argument]
            # What a type hint cannot say is in the description.
            assert all(
                translated.get(key) == value or f'"{key}"' in translated["description"]
                for key, value in schema.items()
                if key != "description"
            )


def test_the_example_takes_two_optimizer_steps_on_the_shops_rewards(offline, sample_shop, tmp_path, monkeypatch):
    from safetensors.torch import load_file

    from tests.integrations.tiny_shopper import calls, save_tiny_shopper

    task = sample_shop.split("train")[0]
    way = way_to(sample_shop, task)
    guide = WebShopEnvironment(max_tasks=1)
    pages = [str(guide.dataset[0]), str(tool_schemas()), guide.reset(task)]
    pages += [getattr(guide, name)(**arguments) for name, arguments in way]
    save_tiny_shopper(tmp_path / "model", [calls(*way), calls(("click", {"target": "Buy Now"})), "I give up."], pages)
    flags = ["--model", tmp_path / "model", "--output", tmp_path / "trained", "--max-tasks", 1, "--steps", 2]
    monkeypatch.setattr(sys, "argv", ["trl_grpo.py", *map(str, flags), "--max-tokens", "2000"])
    trainer = runpy.run_path(str(ROOT / "examples" / "trl_grpo.py"))["trainer"]

    steps = [line for line in trainer.state.log_history if "reward" in line]
    assert (trainer.state.global_step, len(steps)) == (2, 2)
    assert all(step["tools/call_frequency"] > 0 == step["tools/failure_frequency"] for step in steps)
    assert any(0 < step["reward"] < 1 and step["grad_norm"] > 0 for step in steps)
    rewards = [environment.get_reward() for environment in trainer.environments]
    assert steps[-1]["reward"] == pytest.approx(sum(rewards) / len(rewards))
    assert any(f"search[{way[0][1]['query']}]" in environment.actions for environment in trainer.environments)
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("model", "trained"))
    assert not before["lm_head.weight"].equal(after["lm_head.weight"])
