import csv
import json

import pytest

from shopfloor.errors import UsageError
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.logged_run import LoggedAction, RunLog
from shopfloor.evaluation.run import open_run
from shopfloor.suites.cart.suite import load_cart
from tests.agents.services import error
from tests.evaluation.runs import actions, play, play_model, read_lines
from tests.support import needs


def exported(run, form, **options):
    path = run.folder.path / "out"
    export_run(run, form, path, **options)
    if form != "csv":
        return read_lines(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("split", ["test", "eval", "train"])
def test_the_oracle_s_chats_replay_to_their_rewards(tmp_path, sample_shop, split):
    run = play(tmp_path, agent="oracle", split=split)
    for task, episode, chat in zip(sample_shop.split(split)[:3], run.trajectories, exported(run, "chat"), strict=True):
        system, *messages = chat["messages"]
        state = sample_shop.reset(task)
        for page, answer in zip(messages[::2], messages[1::2], strict=True):
            assert (system["role"], page["role"], answer["role"]) == ("system", "user", "assistant")
            assert page["content"].startswith(sample_shop.page(state).text)
            state = sample_shop.step(state, answer["content"])
        assert (state.done, state.reward) == (True, episode.result.reward)


def test_a_scripted_agent_s_actions_can_be_exported_as_tool_calls(tmp_path):
    chat = exported(play(tmp_path, style="tools"), "chat")[0]
    assert [tool["function"]["name"] for tool in chat["tools"]] == ["search", "click"]
    assert [each["role"] for each in chat["messages"]] == ["system", "user", *["assistant", "tool"] * 2, "assistant"]
    assert json.loads(chat["messages"][-1]["tool_calls"][0]["function"]["arguments"]) == {"target": "buy now"}


def meaning(messages):
    """A client sends no text as null, and spaces a call's arguments in its own way."""
    readers = {"content": lambda text: text or "", "arguments": json.loads}
    return json.loads(
        json.dumps(messages),
        object_hook=lambda each: {k: readers[k](v) if k in readers else v for k, v in each.items()},
    )


@pytest.mark.parametrize("style", ["actions", "tools"])
def test_each_turn_is_exported_as_it_was_sent(tmp_path, service, style):
    needs("openai")
    chats = exported(play_model(tmp_path, service, history=1, style=style), "chat", per_turn=True)
    sent = [meaning(request.body["messages"]) for request in service.requests]
    assert [meaning(chat["messages"][:-1]) for chat in chats] == sent


def test_trajectories_and_their_groups(tmp_path):
    run = play(tmp_path, agent="random", trials=2)
    trajectories, groups = exported(run, "art"), exported(run, "grpo")
    assert [list(each) for each in trajectories] == [["messages", "reward", "metadata", "metrics"]] * 6
    assert [each["reward"] for each in trajectories] == [each.result.reward for each in run.trajectories]
    assert {type(value) for each in trajectories for value in each["metrics"].values()} == {float}
    assert [group["trajectories"] for group in groups] == [trajectories[n : n + 2] for n in (0, 2, 4)]


def test_a_failure_of_the_service_is_no_training_data_but_stays_in_the_table(tmp_path, service):
    needs("openai")
    service.script.append(error(500))
    run = play_model(tmp_path, service, retries=0)
    assert [each["metadata"]["task"] for each in exported(run, "art")] == [1, 2]
    failed, *others = exported(run, "csv")
    assert (failed["ended"], failed["reward"], len(others)) == ("service_error", "", 2)


def test_poor_episodes_can_be_left_out(tmp_path):
    run = play(tmp_path, agent="mock", max_tasks=20)
    assert len(exported(run, "chat", min_reward=1)) == round(20 * run.metrics["success_rate"]) < 20
    with pytest.raises(UsageError, match="Lower --min-reward"):
        exported(play(tmp_path / "idle", max_turns=1), "chat", min_reward=0.1)


def test_hostile_text_stays_text(tmp_path, sample_shop):
    formulas = ['=HYPERLINK("x","y")', "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    log = RunLog(tmp_path, sample_shop)
    for text in [*formulas, 'a,"b"\n=1', "\ud800\0\u2028"]:
        log.record(0, [text])
    run = open_run(tmp_path)
    cells = [row["last_action"] for row in exported(run, "csv")]
    assert cells == [*(f"'{text}" for text in formulas), 'a,"b"\n=1', "??\u2028"]
    assert exported(run, "chat")[-1]["messages"][-1]["content"] == "?\0\u2028"


def test_a_log_of_visits_gets_its_suite_s_prompt(tmp_path):
    cart = load_cart("sample")
    episode = RunLog(tmp_path, cart).record(0, cart.oracle(0))
    system, *messages = exported(open_run(tmp_path), "chat")[0]["messages"]
    assert "click[finish]" in system["content"]
    assert [each["content"] for each in messages[1::2]] == actions(episode)


@pytest.mark.parametrize("form", ["chat", "art", "grpo", "csv"])
def test_a_retry_is_training_data_only_on_request_and_every_format_has_the_marks(tmp_path, sample_shop, form):
    steps = [LoggedAction("search[mug]", typed="[Mug]"), LoggedAction("click[next >]", inferred=True)]
    log = RunLog(tmp_path, sample_shop)
    log.record(0, steps, retry=True)
    if form != "csv":
        with pytest.raises(UsageError, match="--include-retries"):
            exported(open_run(tmp_path), form)
    log.record(1, steps)

    def marks(**options):
        lines = exported(open_run(tmp_path), form, **options)
        episodes = [line["trajectories"][0] if form == "grpo" else line for line in lines]
        found = [each.get("metadata", each) for each in episodes]
        return [(str(each["retry"]), each["inferred_at"], each["typed"]) for each in found]

    both = [(retry, "[2]", '{"1": "[Mug]"}') for retry in ("True", "False")]
    if form == "csv":
        assert marks() == both
    else:
        assert (marks(), marks(retries=True)) == (both[1:], both)


def test_an_export_never_replaces_the_run(tmp_path):
    run = play(tmp_path)
    for name in ("episodes.jsonl", "run.json", "webshop-results.json", "log.json", "extra-purchases.jsonl", "."):
        with pytest.raises(UsageError, match="another name"):
            export_run(run, "chat", tmp_path / name)
    assert open_run(tmp_path).trajectories == run.trajectories
