"""An export holds the prompts that were sent, and pairs only answers to one prompt."""

import pytest

from shopfloor import open_run, record
from shopfloor.agents import Decision, Reply, record_call
from shopfloor.errors import UsageError
from shopfloor.evaluation.export import export_run
from tests.agents.services import Raw, Says, shopper
from tests.evaluation.runs import play, play_model, read_lines
from tests.evaluation.test_export import exported, meaning
from tests.support import needs, run_cli

SYSTEM = {"role": "system", "content": "My own prompt."}


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def agent_of(answer, script=lambda observation: ["search[mug]", "click[next >]", "click[< prev]"]):
    """An agent that takes a script's actions, each by `answer(observation, action)`."""

    class Agent:
        def act(self, observation):
            return answer(observation, script(observation)[observation.turn])

    return Agent


def with_history(observation, action):
    messages = [SYSTEM]
    for seen, decision in observation.history:
        messages += [user(seen.text), said(decision.reply.text)]
    reply = record_call([*messages, user(observation.text)], Reply(f"Trial {observation.trial} says {action}"))
    return Decision(action, reply)


def ask(prompt, text):
    return record_call([user(prompt)], Reply(text))


def three_turns(folder, answer):
    return play(folder, agent=agent_of(answer), max_tasks=1, max_turns=3)


def test_an_own_conversation_is_one_chat(tmp_path):
    run = three_turns(tmp_path, with_history)
    sent = [[*call.messages, said(call.reply.text)] for (call,) in run.trajectories[0].model_calls()[:-1]]
    assert [len(messages) for messages in sent] == [3, 5, 7]
    assert exported(run, "chat") == [{"messages": sent[-1]}]
    assert exported(run, "chat", per_turn=True) == [{"messages": messages} for messages in sent]
    (ours,) = exported(run, "chat", our_prompt=True)
    assert ours["messages"][0]["content"] == run.config.episodes.prompting.system
    assert ours["messages"][2::2] == sent[-1][2::2]


def test_a_history_that_rewrites_the_replies_is_no_conversation(tmp_path):
    def answer(observation, action):
        messages = [each for seen, taken in observation.history for each in (user(seen.text), said(taken.action))]
        return Decision(action, record_call([*messages, user(observation.text)], Reply(f"I think. {action}")))

    run = three_turns(tmp_path, answer)
    assert [chat["messages"][-1]["content"][:8] for chat in exported(run, "chat")] == ["I think."] * 3
    (trajectory,) = exported(run, "art")
    assert len(trajectory["additional_histories"]) == 2


def named(observation, action):
    ask("Plan.", action)
    reply = ask("Act.", action)
    ask("Judge.", f"I like {action}")
    return Decision(action, reply)


def only_call(observation, action):
    ask("Act.", action)
    return action


def samples(observation, action):
    for text in (f"Not {action}, but search[cup]", action, "search[pot]"):
        ask("Act.", text)
    return action


@pytest.mark.parametrize("answer", [named, only_call, samples])
def test_the_call_that_the_action_came_from_is_exported(tmp_path, answer):
    run = three_turns(tmp_path, answer)
    chats = [chat["messages"] for chat in exported(run, "chat")]
    assert chats == [[user("Act."), said(action)] for action in run.trajectories[0].actions]


def test_the_deciding_call_is_known_after_a_resume(tmp_path):
    crashes = [RuntimeError("once")]

    def answer(observation, action):
        if observation.turn == 2 and crashes:
            raise crashes.pop()
        return named(observation, action)

    assert not three_turns(tmp_path, answer).complete
    run = play(tmp_path, agent=agent_of(answer), resume=True)
    assert [chat["messages"][0] for chat in exported(run, "chat")] == [user("Act.")] * 3


def test_a_recorded_loop_s_calls_are_no_step_s_prompt(tmp_path):
    with record(tmp_path) as recorder:
        episode = recorder.start(task=0)
        episode.step(ask("Search.", "search[mug]").text)
        recorder.add(episode)
    with pytest.raises(UsageError, match="--our-prompt"):
        exported(open_run(tmp_path), "chat")
    assert exported(open_run(tmp_path), "chat", our_prompt=True)[0]["messages"][-1] == said("search[mug]")


def test_a_step_whose_call_is_unknown_is_left_out_and_counted(tmp_path):
    def answer(observation, action):
        if observation.turn == 0:
            return named(observation, action).action
        return action if observation.turn == 1 else only_call(observation, action)

    three_turns(tmp_path, answer)
    printed = " ".join(run_cli("export", tmp_path).stdout.split())
    assert "1 step whose action may have come from any of several calls. Return Decision(action, reply)" in printed
    assert "1 step that no model call is known to have decided" in printed
    assert read_lines(tmp_path / "chat.jsonl") == [{"messages": [user("Act."), said("click[< prev]")]}]


@pytest.mark.parametrize("form", ["chat", "art", "grpo", "dpo"])
def test_replies_without_their_prompts_are_exported_only_on_request(tmp_path, form):
    run = three_turns(tmp_path, lambda observation, action: Decision(action, Reply(f"So: {action}")))
    with pytest.raises(UsageError, match=r"3 steps whose prompt was not recorded.*record_call.*--our-prompt"):
        exported(run, form)
    assert not (tmp_path / "out").exists()
    assert exported(run, "chat", our_prompt=True)[0]["messages"][-1] == said("So: click[< prev]")


def test_the_bridge_s_prompt_is_its_server_s(tmp_path, service):
    run = play(tmp_path, agent="bridge", base_url=service.address, max_tasks=1, max_turns=1)
    with pytest.raises(UsageError, match="--our-prompt"):
        exported(run, "chat")


def test_an_own_agent_with_no_recorded_call_may_have_had_a_prompt_of_its_own(tmp_path):
    run = three_turns(tmp_path, lambda observation, action: action)
    with pytest.raises(UsageError, match=r"record_call.*--our-prompt"):
        export_run(run, "chat")
    assert export_run(run, "chat", our_prompt=True).episodes == len(run.trajectories)


def test_an_export_says_when_no_model_was_sent_its_prompt(tmp_path):
    run = play(tmp_path)
    assert "shopfloor's own prompt" in export_run(run, "chat").notices[0]
    assert export_run(run, "chat", our_prompt=True).notices == []


def test_a_cut_history_is_exported_as_it_was_sent(tmp_path, service):
    needs("pydantic_ai")
    run = play_model(tmp_path, service, history=1, max_tasks=1)
    sent = [meaning(request.body["messages"]) for request in service.requests]
    assert [chat["messages"][:-1] for chat in exported(run, "chat")] == sent[1:]
    assert [len(chat["messages"]) for chat in exported(run, "chat", our_prompt=True)] == [7]


def test_every_format_can_be_written_by_turn(tmp_path):
    run = play(tmp_path, agent="random", trials=2, max_turns=4)
    steps = [(each, number) for each in run.trajectories for number in range(1, len(each.steps) + 1)]
    turns = exported(run, "art", per_turn=True)
    assert [{"messages": each["messages"]} for each in turns] == exported(run, "chat", per_turn=True)
    assert [(each["reward"], each["metadata"]["step"]) for each in turns] == [(e.reward, n) for e, n in steps]
    groups = exported(run, "grpo", per_turn=True)
    assert [each for group in groups for each in group["trajectories"]] == turns
    assert [reward for group in groups for reward in group["rewards"]] == [each["reward"] for each in turns]
    assert [group["mean_reward"] for group in groups] == [group["mean_reward"] for group in exported(run, "grpo")]
    rows = exported(run, "csv", per_turn=True)
    assert [(row["step"], row["action"]) for row in rows] == [(str(n), each.actions[n - 1]) for each, n in steps]
    assert export_run(run, "csv", per_turn=True).path.endswith("steps.csv")


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("csv", {"our_prompt": True}),
        ("chat", {"whole_episodes": True}),
        ("dpo", {"whole_episodes": True, "per_turn": True}),
    ],
)
def test_a_flag_with_no_effect_is_refused(tmp_path, form, options):
    with pytest.raises(UsageError, match=f"--{next(iter(options)).replace('_', '-')} is for"):
        exported(play(tmp_path, max_tasks=1), form, **options)


@pytest.fixture
def ways(sample_shop):
    """For task 0: the oracle's way, one that buys with no options, and one that finds nothing."""
    best = list(sample_shop.oracle(0))
    assert len(best) > 3
    return best, [*best[:2], "click[buy now]"], ["search[zzz]"] * 15


def trials_of(folder, answer, ways):
    agent = agent_of(answer, lambda observation: ways[observation.trial - 1])
    return play(folder, agent=agent, max_tasks=1, trials=len(ways), max_turns=8)


def by_page(observation, action):
    return Decision(action, ask(observation.text, action))


def by_turn_and_page(observation, action):
    return Decision(action, ask(f"{observation.turn} {observation.text}", action))


def test_a_pair_is_made_where_trials_met_one_prompt_and_parted(tmp_path, ways):
    run = trials_of(tmp_path, by_turn_and_page, ways)
    best, hasty, lost = run.trajectories
    assert best.reward > hasty.reward > lost.reward
    search, option = pairs = exported(run, "dpo")
    assert pairs == exported(run, "dpo", per_turn=True)
    assert (search["prompt"], search["chosen"]) == ([user(f"0 {best.start.text}")], [said(best.actions[0])])
    assert search["rejected"] == [said("search[zzz]")]
    assert search["metadata"]["chosen_reward"] == (best.reward + hasty.reward) / 2
    assert option["prompt"] == [user(f"2 {hasty.steps[1].observation.text}")]
    assert (option["chosen"], option["rejected"]) == ([said(best.actions[2])], [said("click[buy now]")])


def test_of_a_trial_s_answers_to_one_prompt_the_last_counts(tmp_path, ways):
    best, hasty, _ = ways
    detour = [best[0], "click[back to search]", *best]
    run = trials_of(tmp_path, by_page, [detour, hasty])
    assert run.trajectories[0].reward > run.trajectories[1].reward
    with pytest.raises(UsageError, match="A pair needs"):
        exported(run, "dpo")


def test_answers_to_different_prompts_are_never_paired(tmp_path, ways):
    run = trials_of(tmp_path, with_history, ways[:2])
    with pytest.raises(UsageError, match="the same prompt, took different actions"):
        exported(run, "dpo")
    (pair,) = exported(run, "dpo", whole_episodes=True)
    chats = [chat["messages"] for chat in exported(run, "chat")]
    assert [pair["prompt"] + pair["chosen"], pair["prompt"] + pair["rejected"]] == chats
    assert "would train on" in export_run(run, "dpo", whole_episodes=True).notices[0]


def test_an_invalid_action_is_never_preferred(tmp_path, ways):
    best, _, lost = ways
    run = trials_of(tmp_path, with_history, [["click[nothing]", *best], lost])
    with pytest.raises(UsageError, match="A pair needs"):
        exported(run, "dpo")


def test_the_least_reward_is_that_of_the_chosen_trial(tmp_path, ways):
    run = trials_of(tmp_path, by_page, ways[1:])
    reward = run.trajectories[0].reward
    assert len(exported(run, "dpo", min_reward=reward)) == 1
    with pytest.raises(UsageError, match="Lower --min-reward"):
        exported(run, "dpo", min_reward=reward + 0.01)


def test_the_ids_of_tool_calls_do_not_tell_prompts_apart(tmp_path, service):
    needs("pydantic_ai")

    def answer(request):
        says = Says(calls=(("click", '{"target": "description"}'),)) if len(service.requests) == 6 else shopper(request)
        name, arguments = says.calls[0]
        call = {"id": f"id{len(service.requests)}", "function": {"name": name, "arguments": arguments}}
        return Raw(200, {"choices": [{"message": {"tool_calls": [call]}}]})

    service.policy = answer
    play_model(tmp_path, service, style="tools", max_tasks=1, trials=2, max_turns=3)
    assert "Wrote 1 pair from 2 episodes" in run_cli("export", tmp_path, "--format", "dpo").stdout
    (pair,) = read_lines(tmp_path / "dpo.jsonl")
    answers = [pair[side][0]["tool_calls"][0]["function"]["arguments"] for side in ("chosen", "rejected")]
    assert answers == [{"target": "buy now"}, {"target": "description"}]
    assert (len(pair["prompt"]), pair["tools"]) == (6, service.requests[0].body["tools"])


def test_trials_that_share_no_prompt_are_not_told_to_be_more(tmp_path):
    def answer(observation, action):
        return Decision(action, ask(f"Advice {observation.trial}: {observation.text}", action))

    run = play(tmp_path, agent=agent_of(answer), max_tasks=1, max_turns=3, trials=2)
    with pytest.raises(UsageError, match=r"began with different prompts.*--our-prompt") as refusal:
        export_run(run, "dpo")
    assert "--trials" not in str(refusal.value)
    printed = run_cli("export", tmp_path).stdout
    assert "Wrote 2 episodes as 6 lines to" in printed
    assert "train on the last message" in " ".join(printed.split())
    assert "Wrote 2 episodes as 6 rows to" in run_cli("export", tmp_path, "--format", "csv", "--per-turn").stdout
