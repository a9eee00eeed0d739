"""The real Inspect, with its mock model."""

import json
from pathlib import Path

import pytest

import shopfloor
from shopfloor.core.actions import split_action
from shopfloor.core.suite import SUITES, ShopSpec
from shopfloor.evaluation.run_folder import RunFolder
from tests.agents.conftest import service  # noqa: F401
from tests.agents.scripted_model import completion
from tests.agents.services import error
from tests.support import needs, run_cli, run_python
from tests.toy_suite import TOY, Crates

inspect_ai = needs("inspect_ai")

from inspect_ai._util.config import parse_cli_args  # noqa: E402
from inspect_ai.agent import react  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.log import read_eval_log  # noqa: E402
from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402

from shopfloor.errors import UsageError  # noqa: E402
from shopfloor.hosts.inspect import shop_score, shop_tools, webshop  # noqa: E402

# The mock model would download a vocabulary to count tokens with. Here it counts words.
INSPECT_COMMAND = """
import tiktoken, types
tiktoken.get_encoding = lambda name: types.SimpleNamespace(encode=lambda text, **options: text.split())
from inspect_ai._cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "INSPECT_LOG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))


def said(text):
    return counted(ModelOutput.from_content("mockllm", text))


def called(tool, **arguments):
    return counted(ModelOutput.for_tool_call("mockllm", tool, arguments))


def counted(output):
    output.usage = ModelUsage()
    return output


def as_call(action):
    tool, argument = split_action(action)
    return called(tool, **{"query" if tool == "search" else "target": argument})


def evaluate(task, outputs, **options):
    (log,) = inspect_ai.eval(task, get_model("mockllm/model", custom_outputs=outputs), display="none", **options)
    assert log.status == "success", log.error
    return log


def played(folder, *flags):
    results = json.loads(run_cli("run", *flags, "--output", folder / "run", "--json").stdout)
    return results, RunFolder(folder / "run").read_trajectories()


def replaying(episodes, answer):
    def reply(messages, *_):
        (episode,) = [each for each in episodes if each.start.text in messages[1].text]
        return answer(episode.steps[sum(message.role == "assistant" for message in messages)].action)

    return reply


def means(log):
    return {score.name: score.metrics["mean"].value for score in log.results.scores}


def through_the_command(folder, *arguments):
    flags = [*(f"-T{argument}" for argument in arguments), "--display", "plain"]
    run_python("-c", INSPECT_COMMAND, "eval", "shopfloor/webshop", "--model", "mockllm/model", *flags, cwd=folder)
    (path,) = (folder / "INSPECT_LOG_DIR").glob("*.eval")
    return path


def test_the_command_honours_lists_of_levels_kinds_and_tasks(tmp_path):
    shop = ShopSpec(suite="errands").open()
    facts = {task: shop.describe(task) for task in range(20)}
    kinds = sorted({each.category for each in facts.values() if each.level in (1, 2)})[:2]
    lists = ["levels=1,2", f"kinds={','.join(kinds)}", f"tasks={','.join(map(str, facts))}"]
    log = read_eval_log(through_the_command(tmp_path, "suite=errands", "max_turns=1", "system_prompt=7", *lists))
    expected = [task for task, each in facts.items() if each.level in (1, 2) and each.category in kinds]
    assert log.status == "success"
    assert sorted(sample.metadata["task_index"] for sample in log.samples) == expected != []
    assert log.samples[0].messages[0].text == "7"
    assert any(f"only {len(expected)} have the levels 1,2" in notice for notice in log.eval.metadata["notices"])


def from_arguments(*arguments):
    return webshop(**parse_cli_args(arguments))


def test_a_value_means_what_was_typed_however_inspect_reads_it(tmp_path):
    def tasks(*arguments):
        return [sample.metadata["task_index"] for sample in from_arguments(*arguments).dataset]

    (tmp_path / "a,b.txt").write_text("9\n4\n")
    assert tasks("tasks=9,4") == tasks("tasks=[9, 4]") == tasks(f"tasks={tmp_path / 'a,b.txt'}") == [9, 4]
    assert tasks("tasks=9") == [9]
    assert tasks("suite=errands", "levels=2", "max_tasks=3") == list(
        ShopSpec("errands", levels="2").open().split("test")[:3]
    )
    with pytest.raises(UsageError, match=r"system_prompt is text, but Inspect read it as \{.*quotes"):
        from_arguments("system_prompt=Rule: be brief")
    quoted = from_arguments('system_prompt="Rule: be brief, and right"', "max_tasks=1")
    assert quoted.dataset[0].input[0].text == "Rule: be brief, and right"


def test_the_command_finds_the_task_scores_it_and_scores_its_log_again(tmp_path):
    prompt = "Shop well, and quickly."
    arguments = ["max_tasks=3", "max_turns=2", "show_attrs=true", f"system_prompt={prompt}"]
    path = through_the_command(tmp_path, *arguments)
    again = ["--scorer", "shopfloor/shop_score", "--action", "overwrite", "--overwrite"]
    run_python("-c", INSPECT_COMMAND, "score", path, *again, cwd=tmp_path)
    log = read_eval_log(path)
    assert (log.status, log.eval.task, log.results.completed_samples) == ("success", "shopfloor/webshop", 3)
    assert means(log) == {"reward": 0, "success": 0, "strict": 0}
    assert [sample.scores["shop_score"].metadata["turns"] for sample in log.samples] == [2, 2, 2]
    assert log.samples[0].messages[0].text == prompt
    assert log.samples[0].store["shopfloor"]["settings"]["show_attrs"] is True


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        ({}, as_call),
        ({"style": "actions", "observation_mode": "text_rich"}, lambda action: said(f"I choose {action}")),
        ({"suite": "cart"}, as_call),
    ],
)
def test_scores_equal_those_of_shopfloor_run(settings, answer, tmp_path):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    agent = "oracle" if "suite" in settings else "mock"
    results, episodes = played(tmp_path, "--agent", agent, "--max-tasks", "6", *flags)
    log = evaluate(webshop(max_tasks=6, **settings), replaying(episodes, answer))
    expected = [results[name] for name in ("average_reward", "success_rate", "strict_success_rate")]
    assert list(means(log).values()) == pytest.approx(expected)
    assert expected[0] > 0
    for sample, episode in zip(log.samples, episodes, strict=True):
        assert (sample.id, sample.scores["shop_score"].value["reward"]) == (episode.task_id, episode.result.reward)
        observed = [message.text for message in sample.messages[2:] if message.role != "assistant"]
        assert all(step.observation.text in text for step, text in zip(episode.steps, observed, strict=True))


def test_every_reply_without_an_action_spends_a_turn():
    outputs = [said("Hello."), called("pay"), called("click"), called("search", query="lantern"), said("Unused.")]
    (sample,) = evaluate(webshop(max_tasks=1, max_turns=4), outputs).samples
    assert sample.store["shopfloor"]["actions"] == [*["__invalid__"] * 3, "search[lantern]"]
    assert sample.scores["shop_score"].metadata["failure"] == "no_purchase"
    assert sample.messages[-1].text.endswith("The episode is over. Take no more actions.")


def test_another_agent_can_use_the_tools_and_cannot_buy_twice(tmp_path):
    _, (episode,) = played(tmp_path, "--agent", "oracle", "--max-tasks", "1")
    calls = [*(as_call(step.action) for step in episode.steps), as_call("search[mug]"), called("submit", answer="ok")]
    log = evaluate(webshop(max_tasks=1), calls, solver=react(tools=shop_tools()))
    assert means(log) == {"reward": 1, "success": 1, "strict": 1}
    assert means(inspect_ai.score(log, shop_score(), action="overwrite", display="none")) == means(log)


def test_another_agent_gets_the_tools_of_the_suite_that_it_names():
    calls = [called("add", fruit="apples", count=2), called("ship"), called("submit", answer="ok")]
    log = evaluate(webshop(suite=Crates, max_tasks=1), calls, solver=react(tools=shop_tools(Crates)))
    assert means(log) == {"reward": 1, "success": 1, "strict": 1}
    model = get_model("mockllm/model", custom_outputs=[called("search", query="apples")])
    (log,) = inspect_ai.eval(webshop(suite=TOY, max_tasks=1), model, solver=react(tools=shop_tools()), display="none")
    assert "Use shop_tools(suite=" in log.error.message


def breaks_strict_rules(schema):
    """OpenAI's two rules for every object: all its properties are required, and no other is allowed."""
    if isinstance(schema, list):
        return any(map(breaks_strict_rules, schema))
    if not isinstance(schema, dict):
        return False
    if schema.get("type") == "object":
        if sorted(schema.get("required", ())) != sorted(schema.get("properties", ())):
            return True
        if schema.get("additionalProperties") is not False:
            return True
    return breaks_strict_rules(list(schema.values()))


def strict_service(service, calls, provider="openai-api/loopback", **model_args):  # noqa: F811
    """A model behind one of Inspect's real providers. Its service makes these calls, if it accepts the tools."""
    needs("openai")
    waiting = [(name, json.dumps(arguments)) for name, arguments in calls]

    def answer(request):
        for function in (tool["function"] for tool in request.body["tools"]):
            if function.get("strict") and breaks_strict_rules(function["parameters"]):
                return error(400, f"Invalid schema for function '{function['name']}'")
        return completion(tool_calls=[waiting.pop(0)])

    service.policy = answer
    return get_model(f"{provider}/tiny", base_url=f"{service.address}/v1", api_key="none", memoize=False, **model_args)


def best_calls(suite):
    shop = ShopSpec(suite).open()
    return [shop.tools.call(action) for action in shop.oracle(0)]


@pytest.mark.parametrize("provider", ["openai-api/loopback", "ollama"])
@pytest.mark.parametrize("suite", [*SUITES, TOY])
def test_a_service_with_strict_rules_takes_every_tool_of_every_suite(suite, provider, service):  # noqa: F811
    model = strict_service(service, best_calls(suite), provider)
    (log,) = inspect_ai.eval(webshop(suite=suite, tasks=[0]), model, display="none")
    assert log.status == "success", log.error.message
    assert means(log)["reward"] == 1
    sent = [tool["function"] for tool in service.requests[0].body["tools"]]
    assert [each["name"] for each in sent] == list(ShopSpec(suite).suite_class.tools.tools)
    assert {each["strict"] for each in sent} == {suite in ("classic", "cart")}


def test_only_requests_with_optional_fields_leave_strict_mode(service):  # noqa: F811
    submit = ("submit", {"answer": "ok"})
    model = strict_service(service, [*best_calls("errands"), submit, submit])
    errand = webshop(suite="errands", tasks=[0])
    (log,) = inspect_ai.eval(errand, model, solver=react(tools=shop_tools("errands")), display="none")
    assert means(log)["reward"] == 1
    inspect_ai.eval(inspect_ai.Task([Sample("Say ok.")], solver=react()), model, display="none")
    assert [request.body["tools"][-1]["function"]["strict"] for request in service.requests[-2:]] == [False, True]


def test_strict_mode_is_refused_by_name_where_it_cannot_work(service):  # noqa: F811
    model = strict_service(service, [], strict_tools=True)
    (log,) = inspect_ai.eval(webshop(suite="errands", max_tasks=1), model, display="none")
    assert "Leave strict_tools out" in log.error.message
    assert not service.requests


def test_a_log_of_the_first_release_is_scored_again():
    log = read_eval_log(Path(__file__).with_name("inspect_version1.json"))
    recorded = means(log)
    assert means(inspect_ai.score(log, shop_score(), action="overwrite", display="none")) == recorded
    assert recorded["reward"] > 0


def test_an_earlier_log_that_names_a_file_of_own_tasks_as_tasks_is_scored_again(tmp_path, sample_shop):
    product = sample_shop.pack.product_at(0)
    own = {"version": 1, "tasks": [{"instruction": "Buy it.", "products": [product.asin]}]}
    (tmp_path / "own.json").write_text(json.dumps(own))
    actions = shopfloor.load("sample", task_file=tmp_path / "own.json").oracle(0)
    log = evaluate(webshop(tasks=tmp_path / "own.json"), list(map(as_call, actions)))
    settings = log.samples[0].store["shopfloor"]["settings"]
    settings |= {"tasks": settings.pop("task_file"), "max_tasks": 1, "allow_other_pack": True}
    assert means(inspect_ai.score(log, shop_score(), action="overwrite", display="none"))["reward"] == 1


def test_bad_arguments_name_the_remedy():
    with pytest.raises(UsageError, match="Use one of: paper"):
        webshop(protocol="nope")
    with pytest.raises(UsageError, match="Unknown argument 'history'"):
        webshop(history=2)
    with pytest.raises(UsageError, match="whole number"):
        webshop(max_turns="many")
