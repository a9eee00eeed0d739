"""Settings that decide which code plays, on which pack and on which tasks."""

import shutil
from functools import reduce

import gymnasium
import pytest
from click.testing import CliRunner
from msgspec import structs

import shopfloor
from shopfloor.agents.registry import AGENT_KINDS
from shopfloor.cli import _shopfloor
from shopfloor.core.settings import flag_of
from shopfloor.data.home import pack_path
from shopfloor.errors import ShopfloorWarning, UsageError
from shopfloor.evaluation.run_config import DEPENDS_ON_AGENT, RunConfig, describe_changes
from tests.evaluation.runs import keep_episodes, play
from tests.support import ROOT, run_cli
from tests.toy_suite import GAPPED, Crates

AGENT = """
import words

class Agent:
    def act(self, observation):
        return f"search[{words.QUERY} VERSION]"
"""


def write_agent(folder, query, version):
    folder.mkdir(exist_ok=True)
    (folder / "words.py").write_text(f"QUERY = {query!r}\n")
    (folder / "agent.py").write_text(AGENT.replace("VERSION", version))


def first_action(folder, agent):
    return play(folder, agent=agent, max_tasks=1, max_turns=1).trajectories[0].actions[0]


def test_files_of_one_name_stay_apart_and_so_do_the_modules_beside_them(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write_agent(tmp_path / "v1", "mug", "one")
    write_agent(tmp_path / "v2", "lamp", "two")
    played = [
        first_action(tmp_path / f"run{n}", f"{tmp_path / v}/agent.py:Agent") for n, v in enumerate(["v1", "v2", "v1"])
    ]
    assert played == ["search[mug one]", "search[lamp two]", "search[mug one]"]

    write_agent(tmp_path / "v1", "mug", "new")
    assert first_action(tmp_path / "edited", f"{tmp_path}/v1/agent.py:Agent") == "search[mug new]"
    write_agent(tmp_path / "v1", "kettle", "new")
    assert first_action(tmp_path / "beside", f"{tmp_path}/v1/agent.py:Agent") == "search[kettle new]"


def test_a_module_is_that_of_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for version, query in (("v3", "desk"), ("v4", "sofa")):
        write_agent(tmp_path / version, query, version)
        monkeypatch.chdir(tmp_path / version)
        assert first_action("run", "agent:Agent") == f"search[{query} {version}]"


def test_a_file_may_be_named_like_a_module_of_python(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "random.py").write_text("class Agent:\n    def act(self, observation):\n        return 'search[x]'\n")
    assert first_action(tmp_path / "run", f"{tmp_path}/random.py:Agent") == "search[x]"


def test_a_protocol_gives_the_shop_its_splits(small, no_default_profile):
    plain, held = shopfloor.load(small), shopfloor.load(protocol="holdout")
    assert (len(held.split("test")), len(set(held.split("test")) & set(held.split("train")))) == (294, 0)
    assert len(set(held.split("test")) & set(plain.split("train"))) == 149
    assert shopfloor.ShopSpec(profile=small, protocol="holdout").open().split("test") == held.split("test")


def test_the_default_pack_is_the_named_then_full_then_small_then_the_sample(small, odd, request, monkeypatch):
    packs = {"small": pack_path(small), "full": pack_path(odd)}
    request.getfixturevalue("empty_home")
    with pytest.warns(ShopfloorWarning, match="made-up sample"):
        assert shopfloor.load().pack.info.is_sample
    for name, source in packs.items():
        pack_path(name).parent.mkdir(exist_ok=True)
        shutil.copy(source, pack_path(name))
        assert shopfloor.load().spec.profile == name
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "small")
    assert shopfloor.load().spec.profile == "small"


def test_levels_narrow_a_list_of_tasks(tmp_path):
    (tmp_path / "tasks.txt").write_text("0\n4\n5\n8\n")
    run = play(tmp_path / "run", suite=GAPPED, agent="oracle", tasks=tmp_path / "tasks.txt", levels=2)
    assert [episode.task for episode in run.trajectories] == [4, 5]
    assert "Of the 4 listed tasks, only 2 have the levels 2." in run.notices
    assert run.metrics["settings"]["levels"] == "2"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"levels": 1}, "state no level"),
        ({"kinds": "gardn"}, "Unknown kind 'gardn'.*garden"),
        ({"kinds": ""}, "Unknown kind"),
        ({"suite": GAPPED, "levels": [1, 3]}, "Unknown level '3'.*1, 2"),
        ({"tasks": [1, 1]}, "twice"),
        ({"agent": "react", "model": "tiny"}, "--style react"),
    ],
)
def test_a_choice_that_cannot_hold_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        RunConfig.from_settings(**{"agent": "oracle"} | settings)


def test_a_filter_departs_from_a_protocol(small):
    config = RunConfig.from_settings(profile=small, protocol="verl-agent", kinds="Garden")
    assert config.episodes.overrides == ["the filter is kinds Garden, not none"]


def test_a_resumed_run_keeps_its_tasks_when_their_file_has_changed(tmp_path):
    (tmp_path / "tasks.txt").write_text("7\n3\n9\n")
    play(tmp_path / "run", tasks=tmp_path / "tasks.txt")
    keep_episodes(tmp_path / "run", 1)
    (tmp_path / "tasks.txt").write_text("1\n")
    assert [episode.task for episode in play(tmp_path / "run", resume=True).trajectories] == [3, 7, 9]
    with pytest.raises(UsageError, match="changed settings: tasks"):
        play(tmp_path / "run", resume=True, tasks=tmp_path / "tasks.txt")


def test_a_change_that_is_only_a_line_break_can_be_seen():
    changes = describe_changes({"system_prompt": "Buy.\n"}, {"system_prompt": "Buy."})
    assert changes == [r"system prompt ('Buy.\n' and Buy.)"]


class Signed(Crates):
    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(reward=2 * state.reward - 1) if state.done else state


def test_a_reward_outside_the_range_stops_the_run(tmp_path):
    arguments = ("run", "--suite", f"{__file__}:Signed", "--agent", "random", "--output", tmp_path)
    assert "rewards from 0 to 1" in run_cli(*arguments, status=2).stderr


class Halved(Crates):
    def result(self, state):
        return structs.replace(super().result(state), reward=state.reward / 2)


@pytest.mark.parametrize("command", ["run --agent oracle --output run", "audit tasks"])
def test_a_result_with_another_reward_than_its_state_is_refused(tmp_path, command):
    suite = ("--suite", f"{__file__}:Halved", "--max-tasks", 1)
    refusal = run_cli(*command.split(), *suite, status=2, cwd=tmp_path, env={"PYTHONPATH": ROOT}).stderr
    assert "a reward of 1.0, but its result has 0.5" in refusal


def test_a_stored_run_of_such_a_suite_is_still_replayed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        # Version 0.1.0 wrote such runs.
        patch.setattr("shopfloor.evaluation.trajectory.require_same_reward", lambda *_: None)
        run = shopfloor.evaluate("oracle", suite=f"{__file__}:Halved", max_tasks=2, output=tmp_path / "run")
    assert run.score == 0.5
    assert "every page and reward is as recorded" in run_cli("rescore", run.path, env={"PYTHONPATH": ROOT}).stdout
    run_cli("report", run.path, env={"PYTHONPATH": ROOT})


def test_a_trainer_is_not_given_such_a_reward_either():
    suite = shopfloor.ShopSpec.from_settings(suite=Halved).open()
    with pytest.raises(UsageError, match="give the same reward"):
        suite.outcome(reduce(suite.step, suite.oracle(0), suite.reset(0)))


def test_a_person_is_not_shown_such_a_reward_either():
    episode = shopfloor.Episode(shopfloor.ShopSpec.from_settings(suite=Halved).open(), 0)
    for action in episode.suite.oracle(0):
        episode.step(action)
    with pytest.raises(UsageError, match="give the same reward"):
        episode.result()


class Consoling(Crates):
    def result(self, state):
        return structs.replace(super().result(state), reward=state.reward if state.done else 0.5)


def test_a_reward_for_an_episode_at_the_step_limit_is_refused(tmp_path):
    arguments = ("run", "--suite", f"{__file__}:Consoling", "--agent", "oracle", "--max-turns", 1, "--output", tmp_path)
    assert "such an episode earns 0" in run_cli(*arguments, status=2, env={"PYTHONPATH": ROOT}).stderr
    env = gymnasium.make("shopfloor:WebShop-v0", suite=Consoling, max_steps=1)
    env.reset(seed=0)
    with pytest.raises(UsageError, match="such an episode earns 0"):
        env.step("nothing")


@pytest.mark.parametrize("command", ["run --output run", "dataset --output a.parquet", "audit tasks", "play"])
@pytest.mark.parametrize(("name", "value"), [("protocol", "natural"), ("reward", "strict")])
def test_a_command_does_not_ignore_a_variable_of_the_drop_in(tmp_path, monkeypatch, command, name, value):
    monkeypatch.chdir(tmp_path)
    refusal = CliRunner().invoke(_shopfloor, command.split(), env={f"SHOPFLOOR_{name.upper()}": value}).exception
    assert isinstance(refusal, UsageError)
    assert "Unset the variable" in str(refusal)
    assert f"add --{name} {value} instead" in str(refusal)


def test_a_flag_outranks_such_a_variable(tmp_path):
    arguments = ("run", "--reward", "strict-graded", "--max-tasks", 1, "--output", tmp_path)
    run_cli(*arguments, env={"SHOPFLOOR_REWARD": "strict"})
    assert shopfloor.open_run(tmp_path).config.episodes.spec.reward == "strict-graded"


VALUES = {
    "model": "tiny",
    "provider": "openai",
    "base_url": "http://127.0.0.1:9/v1",
    "temperature": 0.5,
    "sampling_seed": 7,
    "search_model": "none",
    "device": "cpu",
    "max_tokens": 9,
    "reasoning_effort": "low",
    "extra_body": '{"top_k": 2}',
    "retries": 1,
    "request_timeout": 9,
    "style": "react",
    "system_prompt": "Be brief.",
    "history": 1,
    "no_repair": True,
    "max_cost": 1.0,
}
AGENTS = {
    **{kind: {"agent": kind} for kind in ("rule", "lexical", "random", "mock", "oracle", "teacher", "bridge")},
    **{kind: {"model": "other", "provider": kind} for kind in ("openai", "anthropic", "google", "local")},
    "custom": {"agent": "tests.evaluation.own_agents:Scripted"},
    "command": {"command": "python -V"},
}


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("name", sorted(set(DEPENDS_ON_AGENT) - {"agent", "command", "prompt_template", "provider"}))
def test_a_setting_of_the_agent_changes_the_run_or_is_named(kind, name):
    usual = RunConfig.from_settings(**AGENTS[kind])
    settings = AGENTS[kind] | {name: VALUES[name]}
    if name in AGENT_KINDS[kind].tolerated:
        assert flag_of(name) in RunConfig.from_settings(**settings).episodes.tasks.notices[0]
    elif name in AGENT_KINDS[kind].settings:
        assert RunConfig.from_settings(**settings) != usual
    else:
        with pytest.raises(UsageError, match=flag_of(name)):
            RunConfig.from_settings(**settings)
