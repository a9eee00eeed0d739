"""What a model is sent, and what is run of its replies, through a real client."""

import json

import pytest

from shopfloor.agents import SetupError
from shopfloor.errors import UsageError
from shopfloor.evaluation.export import export_run
from tests.agents.scripted_model import ParallelCrates, completion
from tests.agents.services import Says, error
from tests.evaluation.runs import actions, play, play_model, read_lines
from tests.support import ROOT, needs, shared
from tests.toy_suite import TOY

EXAMPLES = ROOT / "examples" / "prompts"
ONE_APPLE, SHIP = ("add", '{"fruit": "apples", "count": 1}'), ("ship", "{}")


@pytest.fixture(autouse=True)
def _client():
    needs("openai")


def chats(run, form="chat", **options):
    return read_lines(run.path / export_run(run, form, **options).path)


def sent(service):
    return [request.body["messages"] for request in service.requests]


def test_the_reported_replies(tmp_path, service):
    for number, case in enumerate(json.loads(shared("cases/replies.json").read_text())):
        calls = [(call["name"], call["arguments"]) for call in case["reply"].pop("tool_calls", ())]
        service.script += [Says("click[nothing]"), completion(tool_calls=calls, **case["reply"])]
        run = play_model(tmp_path / str(number), service, style=case["style"], max_tasks=1, max_turns=2)
        assert actions(run.trajectories[0])[1] == (case["right"] or "__invalid__"), case["name"]


@pytest.mark.parametrize(("no_repair", "first", "repairs"), [(False, "search[mug]", 1), (True, "__invalid__", 0)])
def test_repairs_are_counted_and_can_be_turned_off(tmp_path, service, no_repair, first, repairs):
    service.script.append(Says("Action: search [mug]"))
    run = play_model(tmp_path, service, max_tasks=1, no_repair=no_repair)
    assert (actions(run.trajectories[0])[0], run.metrics["repairs"]) == (first, repairs)
    assert run.metrics["settings"]["repair"] is not no_repair


def test_all_the_calls_of_a_reply_run_in_order_and_are_exported(tmp_path, service):
    service.script += [
        completion(tool_calls=[ONE_APPLE, ("add", '{"fru'), ONE_APPLE]),
        completion(tool_calls=[SHIP] * 2),
    ]
    run = play_model(tmp_path, service, suite=ParallelCrates, max_tasks=1)
    (episode,) = run.trajectories
    assert ([step.observation.valid for step in episode.steps], episode.reward) == ([True, False, True, True], 1)
    assert [tool["function"]["name"] for tool in service.requests[0].body["tools"]] == ["add", "ship"]
    answer, *results = sent(service)[1][2:]
    assert [call["id"] for call in answer["tool_calls"]] == [each["tool_call_id"] for each in results]
    assert [each["content"] for each in results] == [step.observation.text for step in episode.steps[:3]]

    (whole,) = chats(run)
    assert [each["role"] for each in whole["messages"][2:]] == ["assistant", "tool", "tool", "tool", "assistant"]
    assert all(json.loads(call["function"]["arguments"]) for call in whole["messages"][2]["tool_calls"])
    assert [each["messages"] for each in chats(run, per_turn=True)] == [whole["messages"][:3], whole["messages"]]


def test_the_step_limit_counts_each_call(tmp_path, service):
    service.script.append(completion(tool_calls=[ONE_APPLE, ONE_APPLE, SHIP]))
    run = play_model(tmp_path, service, suite=ParallelCrates, max_tasks=1, max_turns=2)
    assert (run.trajectories[0].ended, run.score) == ("turn_limit", 0)
    assert len(chats(run)[0]["messages"][-1]["tool_calls"]) == 2


@pytest.mark.parametrize(("suite", "call"), [(TOY, ONE_APPLE), ("classic", ("search", '{"query": "mug"}'))])
def test_other_suites_run_the_first_call_only(tmp_path, service, suite, call):
    service.script += [completion(tool_calls=[call, call]), Says("")]
    run = play_model(tmp_path, service, suite=suite, style="tools", max_tasks=1, max_turns=2)
    assert actions(run.trajectories[0])[1] == "__invalid__"


def test_a_template_writes_one_message_a_turn(tmp_path, service):
    moves = ["search[mug]", "click[next >]", "click[back to search]", "search[cup]"]
    service.script += [Says(f"<think>Or click[buy now]?</think><action>{move}</action>") for move in moves]
    run = play_model(tmp_path, service, prompt_template=EXAMPLES / "one_message.jinja", max_tasks=1, max_turns=4)
    (episode,) = run.trajectories
    assert actions(episode) == moves
    ((role, text),) = [(each["role"], each["content"]) for each in sent(service)[3]]
    assert (role, text.count(episode.instruction)) == ("user", 1)
    assert "Action 1:" not in text
    assert "Action 2: click[next >]\nPage 3: Back to Search [SEP] Page 2" in text
    assert "This is step 4, and the page shows: Search\n\nYou can take these actions:\nsearch[<query>]\n\n" in text
    assert [chat["messages"][:-1] for chat in chats(run)] == sent(service)
    (art,) = chats(run, "art")
    assert [each["messages"][:-1] for each in (art, *art["additional_histories"])] == sent(service)


def test_a_template_writes_a_running_transcript(tmp_path, service):
    service.script += [Says(" think[A mug.]\nObservation: OK."), Says(" search[mug]"), Says(" click[nothing]")]
    template = EXAMPLES / "transcript.jinja"
    run = play_model(tmp_path, service, prompt_template=template, observation_mode="react", max_tasks=1, max_turns=4)
    first, second, third = (messages[0]["content"] for messages in sent(service))
    assert second == f"{first} think[A mug.]\nObservation: OK.\n\nAction:"
    assert third == f"{second} search[mug]\nObservation: {run.trajectories[0].steps[1].observation.text}\n\nAction:"


def test_a_run_keeps_its_template(tmp_path, service):
    (template := tmp_path / "mine.jinja").write_text("Turn {{ turn }}: {{ page }}\r\n", encoding="utf-8-sig")
    service.script += [Says("search[mug]"), error(500)]
    play_model(tmp_path / "run", service, prompt_template=template, max_tasks=2, max_turns=1, retries=0)
    template.write_text("Other: {{ page }}")
    with pytest.raises(UsageError, match="prompt template"):
        play(tmp_path / "run", resume=True, prompt_template=template)
    template.unlink()
    run = play(tmp_path / "run", resume=True)
    assert sent(service)[-1] == [{"role": "user", "content": f"Turn 1: {run.trajectories[1].start.text}"}]


def test_a_page_is_never_read_as_a_template(tmp_path):
    class Braces:
        def act(self, observation):
            return "search[{{ 6 * 7 }} <b>]"

    (template := tmp_path / "mine.jinja").write_text("{{ history | map(attribute='action') | join }} {{ page }}")
    run = play(tmp_path / "run", agent=Braces, prompt_template=template, max_tasks=1, max_turns=2)
    assert chats(run, our_prompt=True)[1]["messages"][0]["content"].startswith("search[{{ 6 * 7 }} <b>] ")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ page }}\n{% if %}", "Line 2"),
        ("{{ page | nice }}", "nice"),
        ("Page: {page}", "two braces"),
        ("{{ page }} {{ task }}", "'task'"),
        ("{{ page }} {% for past in history %}{{ past.observation }}{% endfor %}", "turn 2.*observation"),
        ("{{ page.__class__ }}", "unsafe"),
    ],
)
def test_a_faulty_template_stops_the_run(tmp_path, service, text, cause):
    (template := tmp_path / "mine.jinja").write_text(text)
    service.script.append(Says("search[mug]"))
    with pytest.raises(SetupError, match=cause):
        play_model(tmp_path / "run", service, prompt_template=template)
