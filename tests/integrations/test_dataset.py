"""The rows that trainers read, the episodes that they start from them, and the SkyRL example."""

import json
import runpy
from pathlib import Path

import pytest

from shopfloor.agents import Reply, ToolCall
from shopfloor.errors import UsageError
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.integrations.dataset import start_episode, write_parquet
from shopfloor.integrations.external import TRAINER, ExternalEpisode
from tests.agents.conftest import service  # noqa: F401
from tests.agents.scripted_model import PARALLEL, SUITES, ScriptedModel
from tests.support import ROOT, needs, run_cli


def rows_of(folder, style=None, **settings):
    parquet = needs("pyarrow.parquet")
    write_parquet(EpisodeConfig.from_settings(TRAINER, style=style, **settings), folder / "tasks.parquet")
    return parquet.read_table(folder / "tasks.parquet").to_pylist()


@pytest.fixture(scope="module")
def skyrl():
    gym = needs("skyrl_gym")
    runpy.run_path(str(ROOT / "examples" / "skyrl_env.py"))
    return gym


def test_the_command_writes_a_protocol_s_split(tmp_path, small, no_default_profile):
    parquet, path = needs("pyarrow.parquet"), tmp_path / "data" / "train.parquet"
    said = run_cli("dataset", "--protocol", "holdout", "--split", "train", "--output", path).stdout
    rows, setup = (
        parquet.read_table(path).to_pylist(),
        EpisodeConfig.from_settings(TRAINER, protocol="holdout", split="train"),
    )
    assert "4,064 tasks of the train split" in said
    assert [row["extra_info"]["index"] for row in rows] == list(setup.tasks.indices)
    assert rows[-1]["prompt"] == start_episode(rows[-1]["extra_info"]).opening
    assert "You have 15 turns" in rows[-1]["prompt"][0]["content"]


def test_the_file_s_name_must_suit_verl(tmp_path):
    assert "train.parquet" in run_cli("dataset", "--output", tmp_path / "data", status=2).stderr


def test_a_row_of_another_shop_is_refused(tmp_path):
    (row,) = rows_of(tmp_path, max_tasks=1)
    saved = json.loads(row["extra_info"]["setup"])
    for change, cause in [({"version": 99}, "newer"), ({"shop": saved["shop"] | {"pack_digest": "0"}}, "pack digest")]:
        with pytest.raises(UsageError, match=cause):
            start_episode({"index": 0, "setup": json.dumps(saved | change)})
    with pytest.raises(UsageError, match="shopfloor dataset"):
        start_episode({"index": 0})


@pytest.mark.parametrize("row", json.loads(Path(__file__).with_name("rows_version1.json").read_text()))
def test_a_row_of_an_earlier_release_plays_as_it_did_unless_its_suite_has_changed(row):
    if json.loads(row["extra_info"]["setup"])["shop"]["suite"] == "errands":
        with pytest.raises(UsageError, match=r"behaviour version \(1 and 2\).*write the tasks again"):
            start_episode(row["extra_info"])
        return
    episode = start_episode(row["extra_info"])
    assert row["instruction"] in episode.opening[-1]["content"]
    for action in row["actions"]:
        episode.act(action)
    assert (episode.trajectory().reward, episode.trajectory().turns) == (row["reward"], row["turns"])


def test_the_filter_chooses_the_rows_of_a_list(tmp_path, sample_shop):
    rows = rows_of(tmp_path, tasks=range(40), kinds="garden")
    in_the_garden = [task for task in range(40) if sample_shop.describe(task).category == "garden"]
    assert [row["extra_info"]["index"] for row in rows] == in_the_garden


@pytest.mark.parametrize("flag", ["--history", "--prompt-template", "--trials"])
def test_a_flag_that_a_trainer_cannot_honour_is_refused(flag, tmp_path):
    assert flag in run_cli("dataset", flag, "1", "--output", tmp_path / "rows.parquet", status=2).stderr


def test_a_row_keeps_the_way_of_reading_replies(tmp_path):
    for no_repair, action in [(None, "search[mug]"), (True, "__invalid__")]:
        (row,) = rows_of(tmp_path, max_tasks=1, no_repair=no_repair)
        episode = start_episode(row["extra_info"])
        episode.answer(Reply("search [mug]"))
        assert episode.trajectory().actions == [action]


def test_every_call_gets_a_result():
    episode = ExternalEpisode(EpisodeConfig.from_settings(TRAINER, style="tools"), 0)
    calls = (ToolCall("a", "fly", "{}"), *(ToolCall(name, "search", '{"query": "mug"}') for name in "bc"))
    results = {each["tool_call_id"]: each["content"] for each in episode.answer(Reply("", calls))}
    assert results == {"a": "This call was not run.", "b": episode.message, "c": "This call was not run."}
    (result,) = episode.answer(Reply("", calls[:1]))
    assert (result["tool_call_id"], episode.trajectory().actions) == ("a", ["search[mug]", "__invalid__"])
    assert "nothing changed" in result["content"]


def test_calls_that_share_an_id_get_their_own_results():
    episode = ExternalEpisode(EpisodeConfig.from_settings(TRAINER, style="tools", suite=PARALLEL), 0)
    results = episode.answer(Reply("", (ToolCall("a", "add", '{"fruit": "pears", "count": 1}'),) * 2))
    assert [each["content"].count("pears") for each in results] == [1, 2]


@pytest.mark.parametrize("suite", [*SUITES, PARALLEL])
def test_skyrl_s_env_plays_as_shopfloor_run_does(tmp_path, skyrl, service, suite):  # noqa: F811
    model = ScriptedModel(suite, "actions")
    run, requests = model.run(tmp_path, service), []
    for row, episode in zip(rows_of(tmp_path, **model.settings(tmp_path)), run.trajectories, strict=True):
        env = skyrl.make(row.pop("env_class"), env_config=None, extras=row)
        (messages, _), steps = env.init(row["prompt"]), []
        for turn in model.scripts[episode.task]:
            requests.append(messages[-1])
            steps.append(env.step(turn.text))
            messages = steps[-1]["observations"]
        assert [(step["done"], step["reward"]) for step in steps[-2:]] == [(False, 0), (True, episode.reward)]
        assert env.get_metrics()["repairs"] == episode.repairs
    assert requests == [request.body["messages"][-1] for request in service.requests]


def test_skyrl_s_env_refuses_native_tools(tmp_path, skyrl):
    with pytest.raises(ValueError, match="--style actions"):
        skyrl.make("shopfloor", extras=rows_of(tmp_path, "tools", max_tasks=1)[0])


def test_skyrl_s_env_refuses_fewer_turns_than_its_tasks_allow(tmp_path, skyrl):
    (row,) = rows_of(tmp_path, max_tasks=1, max_turns=6)
    assert skyrl.make("shopfloor", extras=row | {"max_turns": 6}).get_metrics()["turns"] == 0
    with pytest.raises(ValueError, match=r"generator\.max_turns=6, and generator\.max_input_length"):
        skyrl.make("shopfloor", extras=row | {"max_turns": 1})
