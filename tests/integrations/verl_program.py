"""Submits rows to verl's rollout workers as its trainer does, with scripted replies in place of the model server.

It is a program of its own, since Ray reads some settings when it is imported. It takes the path of a JSON job, and
writes the rollouts beside it. The workers import from that folder.
"""

import json
import sys
import uuid
from pathlib import Path

import hydra
import numpy
import ray
import transfer_queue
from transformers import AutoTokenizer
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.trainer.ppo.v1 import AgentLoopManagerTQ
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer
from verl.utils import tensordict_utils
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.workers.rollout.replica import TokenOutput

ROOT = Path(__file__).parents[2]


class Generator:
    """Stands in for the rollout server. A script is a row's first messages, with the tokens of each reply."""

    def __init__(self, tokenizer, scripts):
        self.tokenizer = tokenizer
        self.scripts = scripts
        self.waiting = {}

    async def generate(self, request_id, prompt_ids, sampling_params, **_):
        if request_id not in self.waiting:
            prompt = self.tokenizer.decode(prompt_ids)
            (replies,) = [each for first, each in self.scripts if all(part["content"] in prompt for part in first)]
            self.waiting[request_id] = list(replies)
        tokens = self.waiting[request_id].pop(0)[: sampling_params["max_tokens"]]
        versions = {"min_global_steps": 1, "max_global_steps": 1}
        return TokenOutput(token_ids=tokens, stop_reason="completed", extra_fields=versions)


def roll_out(config, files, replies):
    """For each row, its group of rollouts as the trainer reads them from the queue."""
    tokenizer = AutoTokenizer.from_pretrained(config.actor_rollout_ref.model.path)
    rows = list(RLHFDataset(files, tokenizer, config.data))
    scripts = [(row["raw_prompt"], script) for row, script in zip(rows, replies, strict=True)]
    manager = AgentLoopManagerTQ.create(config=config, llm_client=Generator(tokenizer, scripts))
    names = [str(uuid.uuid4()) for _ in rows]
    batch = tensordict_utils.get_tensordict({**collate_fn(rows), "uid": numpy.array(names, dtype=object)})
    tensordict_utils.assign_non_tensor_data(batch, "global_steps", 1)
    tags = [{"is_prompt": True, "status": "pending", "global_steps": 1} for _ in rows]
    transfer_queue.kv_batch_put(keys=names, partition_id="train", tags=tags)
    manager.generate_sequences(batch)

    sampler = config.trainer.v1.sampler
    staleness = (sampler.max_off_policy_threshold, sampler.max_off_policy_strategy)
    buffer = ReplayBuffer("sync", config.trainer.v1.sync, *staleness, sampler.sampler_kwargs, poll_interval=0.2)
    keys = buffer.sample(global_steps=1, partition_id="train", batch_size=len(rows))[0].keys
    fields = ["responses", "loss_mask", "rm_scores", "extra_fields"]
    stored = transfer_queue.kv_batch_get(keys=keys, partition_id="train", select_fields=fields)
    groups = {name: [] for name in names}
    for key, tokens, mask, scores, extra in zip(keys, *(stored[field] for field in fields), strict=True):
        groups[key.partition("_")[0]].append(
            {
                "trained_on": tokens[mask.bool()].tolist(),
                "text": tokenizer.decode(tokens),
                "reward": scores.sum().item(),
                "progress": extra["progress"],
                **extra["reward_extra_info"],
            }
        )
    return list(groups.values())


def main(path):
    job = json.loads(path.read_text())
    configs = []
    with hydra.initialize_config_dir(str(ROOT / "examples" / "verl"), version_base=None):
        for batch in job["batches"]:
            config = hydra.compose("grpo_holdout", batch["overrides"])
            validate_config(config, need_reference_policy(config), need_critic(config))
            configs.append(config)
    ray.init(job["address"], runtime_env={"env_vars": {"PYTHONPATH": str(path.parent)}})
    configs[0].transfer_queue.enable = True
    transfer_queue.init(configs[0].transfer_queue)
    batches = zip(configs, job["batches"], strict=True)
    results = [roll_out(config, batch["files"], batch["replies"]) for config, batch in batches]
    path.with_name("rollouts.json").write_text(json.dumps(results))
    transfer_queue.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
