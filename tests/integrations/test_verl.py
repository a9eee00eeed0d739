"""The data set, workers, queue and buffer that verl trains with run the example's config on a Ray cluster of CPUs."""

import json
import os
from pathlib import Path

import pytest

from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.integrations.dataset import write_parquet
from shopfloor.integrations.external import TRAINER
from tests.agents.conftest import service  # noqa: F401
from tests.agents.scripted_model import SUITES_AND_STYLES, ScriptedModel
from tests.integrations.chat_tokenizer import download_tokenizer
from tests.integrations.ray_cluster import started_cluster
from tests.support import ROOT, needs, run_python

pytestmark = pytest.mark.skipif(os.environ.get("SHOPFLOOR_TESTS_SLOW") != "1", reason="set SHOPFLOOR_TESTS_SLOW=1")
GROUP = 2


def spelled(turn, tokenizer):
    """A reply's tokens, written a character at a time, as no tokenizer would."""
    text = turn.text
    for name, arguments in turn.calls:
        text += f"<tool_call>\n{json.dumps({'name': name, 'arguments': json.loads(arguments)})}\n</tool_call>"
    tokens = [token for character in text for token in tokenizer.encode(character, add_special_tokens=False)]
    return [*tokens, tokenizer.eos_token_id]


def batch_of(folder, models, tokenizer, response_length):
    """The models' rows and replies, and what differs from the example's config."""
    files = [str(folder / f"{response_length}-{number}.parquet") for number in range(len(models))]
    for model, file in zip(models, files, strict=True):
        write_parquet(EpisodeConfig.from_settings(TRAINER, progress=True, **model.settings(folder)), Path(file))
    overrides = [
        f"actor_rollout_ref.model.path={tokenizer.name_or_path}",
        f"actor_rollout_ref.rollout.n={GROUP}",
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path={ROOT / 'examples/verl/agent_loop.yaml'}",
        "actor_rollout_ref.rollout.agent.num_workers=1",
        "transfer_queue.backend.SimpleStorage.num_data_storage_units=1",
        "data.max_prompt_length=8192",
        f"data.max_response_length={response_length}",
        f"+data.cache_dir={folder}",
    ]
    replies = [[spelled(turn, tokenizer) for turn in script] for model in models for script in model.scripts.values()]
    return {"files": files, "overrides": overrides, "replies": replies}


@pytest.fixture(scope="module")
def rollouts(tmp_path_factory):
    """By suite and style, each task's replies and group. Under `short` are the groups that had too few tokens."""
    needs("verl")
    tokenizer = download_tokenizer()
    folder = tmp_path_factory.mktemp("verl")
    models = [ScriptedModel(suite, style) for suite, style in SUITES_AND_STYLES]
    batches = [batch_of(folder, models, tokenizer, 65536), batch_of(folder, models[:1], tokenizer, 200)]
    # verl installs a package named tests, which would hide the toy suite from its workers.
    (folder / "tests").mkdir()
    (folder / "tests" / "__init__.py").write_text(f"__path__ = [{str(ROOT / 'tests')!r}]")
    # A node has one CPU. The queue takes two, and the workers need a third to start on.
    with started_cluster("head", "second", "third") as cluster:
        (folder / "job.json").write_text(json.dumps({"address": cluster.address, "batches": batches}))
        run_python(Path(__file__).with_name("verl_program.py"), folder / "job.json", env=cluster.env, timeout=900)
    whole, short = json.loads((folder / "rollouts.json").read_text())
    played = iter(zip(batches[0]["replies"], whole, strict=True))
    by_case = {case: [next(played) for _ in model.tasks] for case, model in zip(SUITES_AND_STYLES, models, strict=True)}
    return {**by_case, "short": short}


@pytest.mark.parametrize(("suite", "style"), SUITES_AND_STYLES)
def test_the_mask_holds_exactly_the_replies_and_the_reward_is_the_run_s(rollouts, tmp_path, service, suite, style):  # noqa: F811
    run = ScriptedModel(suite, style).run(tmp_path, service)
    for (replies, group), episode in zip(rollouts[suite, style], run.trajectories, strict=True):
        assert (len(replies), len(group)) == (len(episode.replies), GROUP)
        for rollout in group:
            assert rollout["trained_on"] == [token for reply in replies for token in reply]
            assert rollout["reward"] == pytest.approx(episode.reward)
            assert (rollout["repairs"], rollout["out_of_tokens"]) == (episode.repairs, 0)
            assert len(rollout["progress"]) == len(replies) + 1
            assert rollout["progress"][-1]["state_key"] not in rollout["text"]
            # The last reply may hold several calls, whose results the model never sees.
            last_reply = max(number for number, step in enumerate(episode.steps) if step.reply)
            for step in episode.steps[:last_reply]:
                assert step.observation.text in rollout["text"]


def test_an_episode_that_outgrows_the_response_scores_0_and_is_counted(rollouts):
    ends = [(rollout["reward"], rollout["out_of_tokens"]) for group in rollouts["short"] for rollout in group]
    assert ends == [(0, 1)] * 3 * GROUP
