"""SkyRL's own config, data set and generator run the example on the real products, with scripted replies."""

import asyncio
import os
import runpy
import sys
import typing

import pytest
import typing_extensions

from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.integrations.dataset import write_parquet
from shopfloor.integrations.external import TRAINER
from tests.integrations.chat_tokenizer import download_tokenizer
from tests.support import ROOT, needs

pytestmark = pytest.mark.skipif(os.environ.get("SHOPFLOOR_TESTS_SLOW") != "1", reason="set SHOPFLOOR_TESTS_SLOW=1")
TASKS = 4


@pytest.fixture(scope="module")
def configure():
    """The example's function that gives a checked config."""
    needs("skyrl")
    with pytest.MonkeyPatch.context() as patch:
        # SkyRL's trainer is written for Python 3.12, before which pydantic refuses typing's own class.
        if sys.version_info < (3, 12):
            patch.setattr(typing, "TypedDict", typing_extensions.TypedDict)
        example = runpy.run_path(str(ROOT / "examples" / "skyrl_grpo.py"))
    if "shopfloor" not in needs("skyrl_gym.envs.registration").registry:
        runpy.run_path(str(ROOT / "examples" / "skyrl_env.py"))
    return example["configure"]


class Engine:
    """Stands in for the inference engine. It repeats its first search, and buys with its last turns."""

    def __init__(self, tokenizer, episodes):
        self.tokenizer = tokenizer
        self.scripts = {}
        for task in episodes.tasks.indices:
            actions = episodes.suite.oracle(task)
            idle = [actions[0]] * (episodes.rules.max_steps - len(actions))
            self.scripts[episodes.suite.tasks[task].instruction] = [*idle, *actions]
        self.waiting = {}

    async def generate(self, request, model=None):
        (session,) = request["session_ids"]
        if session not in self.waiting:
            prompt = self.tokenizer.decode(request["prompt_token_ids"][0])
            (self.waiting[session],) = [list(each) for text, each in self.scripts.items() if text in prompt]
        reply = self.waiting[session].pop(0)
        tokens = [*self.tokenizer.encode(reply, add_special_tokens=False), self.tokenizer.eos_token_id]
        return {"responses": [reply], "response_ids": [tokens], "stop_reasons": ["stop"]}

    async def finish_session(self, session):
        self.waiting.pop(session, None)


def roll_out(config, profile, folder):
    from skyrl.train.dataset import PromptDataset
    from skyrl.train.generators.skyrl_gym_generator import SkyRLGymGenerator
    from skyrl.train.generators.utils import prepare_generator_input

    settings = {"protocol": "holdout", "split": "train", "max_tasks": TASKS, "progress": True}
    episodes = EpisodeConfig.from_settings(TRAINER, profile=profile, **settings)
    write_parquet(episodes, folder / "train.parquet")
    tokenizer = download_tokenizer()
    rows = PromptDataset([str(folder / "train.parquet")], tokenizer, config.trainer.max_prompt_length, num_workers=1)
    prompts = rows.collate_fn([rows[number] for number in range(len(rows))])
    batch, _ = prepare_generator_input(prompts, 1, {}, config.environment.env_class, "train", 0)
    engine = Engine(tokenizer, episodes)
    generator = SkyRLGymGenerator(config.generator, config.environment.skyrl_gym, engine, tokenizer)
    return asyncio.run(generator.generate(batch))


def test_episodes_of_the_full_length_earn_their_reward(configure, small, tmp_path):
    output = roll_out(configure([]), small, tmp_path)
    assert [sum(rewards) for rewards in output["rewards"]] == [1.0] * TASKS
    metrics = output["rollout_metrics"]
    assert (metrics["environment/turns"], metrics["environment/out_of_tokens"]) == (15, 0)
    assert [len(each["progress"]) for each in output["env_metrics"]] == [16] * TASKS


def test_skyrl_s_own_token_limit_ends_every_episode_at_its_first_search(configure, small, tmp_path):
    output = roll_out(configure(["trainer.max_prompt_length=512", "generator.max_input_length=512"]), small, tmp_path)
    assert [sum(rewards) for rewards in output["rewards"]] == [0.0] * TASKS
    metrics = output["rollout_metrics"]
    assert (metrics["environment/turns"], metrics["environment/out_of_tokens"]) == (1, 1)


def test_skyrl_s_own_turn_limit_is_refused(configure, small, tmp_path):
    config = configure(["generator.max_turns=1", "generator.max_input_length=1024"])
    with pytest.raises(ValueError, match=r"Set generator\.max_turns=15"):
        roll_out(config, small, tmp_path)
