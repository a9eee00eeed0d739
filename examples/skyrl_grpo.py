"""GRPO with SkyRL on the holdout protocol. Arguments such as `trainer.epochs=2` replace the settings below."""

import sys
from pathlib import Path

import ray
from skyrl.train.config import SkyRLTrainConfig
from skyrl.train.entrypoints.main_base import BasePPOExp
from skyrl.train.utils.utils import initialize_ray, validate_cfg

# They are a start, and are not tuned.
SETTINGS = [
    "data.train_data=[holdout/train.parquet]",
    "data.val_data=[holdout/eval.parquet]",
    "environment.env_class=shopfloor",
    "generator.max_turns=15",
    # A whole episode: the prompt, the replies and the pages.
    "generator.max_input_length=16384",
    "generator.n_samples_per_prompt=8",
    "trainer.max_prompt_length=1024",
    "trainer.policy.model.path=Qwen/Qwen2.5-1.5B-Instruct",
    "trainer.train_batch_size=32",
    "trainer.policy_mini_batch_size=32",
    "trainer.logger=console",
    # SkyRL resumes from whatever is in this folder, which by default all of a user's trainings share.
    f"trainer.ckpt_path={Path.home() / 'ckpts' / 'shopfloor'}",
]


def configure(arguments):
    config = SkyRLTrainConfig.from_cli_overrides([*SETTINGS, *arguments])
    validate_cfg(config)
    return config


@ray.remote(num_cpus=1)
def train(config):
    # The import registers the env, and must happen in the process that plays.
    import skyrl_env  # noqa: F401

    BasePPOExp(config).run()


if __name__ == "__main__":
    config = configure(sys.argv[1:])
    initialize_ray(config)
    ray.get(train.remote(config))
