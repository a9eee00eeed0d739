"""verl's own data set and worker run the loop on a CPU, with a real tokenizer and a scripted generator."""

import asyncio
import json

import pytest

from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.integrations.dataset import write_parquet
from shopfloor.integrations.external import TRAINER
from tests.agents.conftest import service  # noqa: F401
from tests.agents.scripted_model import SUITES_AND_STYLES, ScriptedModel
from tests.support import ROOT, needs

needs("verl")

import hydra  # noqa: E402
from verl import DataProto  # noqa: E402
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker  # noqa: E402
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn  # noqa: E402
from verl.workers.rollout.replica import TokenOutput  # noqa: E402

# Only its tokenizer and its config are downloaded.
MODEL = "HuggingFaceTB/SmolLM3-3B"


class Generator:
    """Stands in for the rollout server. It writes each reply a character at a time, as no tokenizer would."""

    def __init__(self, model):
        self.model, self.written, self.prompts = model, {}, {}

    async def generate(self, request_id, prompt_ids, sampling_params, **_):
        prompt = self.tokenizer.decode(prompt_ids)
        written = self.written.setdefault(task := self.model.task_of(prompt), [])
        text, calls = self.model.scripts[task][len(written)]
        for name, arguments in calls:
            text += f"<tool_call>\n{json.dumps({'name': name, 'arguments': json.loads(arguments)})}\n</tool_call>"
        tokens = [token for character in text for token in self.tokenizer.encode(character, add_special_tokens=False)]
        written.append([*tokens, self.tokenizer.eos_token_id][: sampling_params["max_tokens"]])
        self.prompts[task] = prompt
        return TokenOutput(token_ids=written[-1], stop_reason="completed")


def roll_out(folder, model, response_length):
    """The example's config, with another model and file."""
    write_parquet(EpisodeConfig.from_settings(TRAINER, **model.settings(folder)), folder / "tasks.parquet")
    examples = ROOT / "examples" / "verl"
    overrides = [
        f"actor_rollout_ref.model.path={MODEL}",
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path={examples / 'agent_loop.yaml'}",
        "data.max_prompt_length=8192",
        f"data.max_response_length={response_length}",
        f"+data.cache_dir={folder}",
    ]
    with hydra.initialize_config_dir(str(examples), version_base=None):
        config = hydra.compose("grpo_holdout", overrides)
    generator = Generator(model)

    async def generate():
        worker = AgentLoopWorker(config, generator)
        generator.tokenizer = worker.tokenizer
        rows = RLHFDataset(str(folder / "tasks.parquet"), worker.tokenizer, config.data)
        return await worker.generate_sequences(DataProto.from_single_dict(collate_fn(list(rows))))

    return generator, asyncio.run(generate())


@pytest.mark.parametrize(("suite", "style"), SUITES_AND_STYLES)
def test_the_mask_holds_exactly_the_replies_and_the_reward_is_the_run_s(tmp_path, service, suite, style):  # noqa: F811
    model = ScriptedModel(suite, style)
    run = model.run(tmp_path, service)
    generator, output = roll_out(tmp_path, model, 65536)
    for row, episode in zip(output.batch, run.trajectories, strict=True):
        masked = row["responses"][row["response_mask"].bool()].tolist()
        assert masked == [token for reply in generator.written[episode.task] for token in reply]
        assert len(generator.written[episode.task]) == len(episode.replies)
        assert row["rm_scores"].sum().item() == pytest.approx(episode.reward)
        # The last reply may hold several calls, whose results the model never sees.
        last_reply = max(number for number, step in enumerate(episode.steps) if step.reply)
        for step in episode.steps[:last_reply][-1:]:
            assert step.observation.text in generator.prompts[episode.task]
    assert output.non_tensor_batch["repairs"].tolist() == [episode.repairs for episode in run.trajectories]


def test_an_episode_that_outgrows_the_response_scores_0_and_is_counted(tmp_path):
    _, output = roll_out(tmp_path, ScriptedModel("classic"), 200)
    assert output.batch["rm_scores"].sum().item() == 0
    assert output.non_tensor_batch["out_of_tokens"].tolist() == [1.0] * 3
