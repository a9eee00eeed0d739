"""The shop as a text env for SkyRL. It plays the rows that `shopfloor dataset --style actions` writes."""

from skyrl_gym.envs import register
from skyrl_gym.envs.base_text_env import BaseTextEnv, BaseTextEnvStepOutput

from shopfloor.agents import Reply
from shopfloor.integrations.dataset import episode_metrics, open_config, start_episode


class ShopEnv(BaseTextEnv):
    """One row's episode, under the settings that the row holds."""

    def __init__(self, env_config=None, extras=None):
        super().__init__()
        self.episode = start_episode(extras["extra_info"])
        if self.episode.tools:
            raise ValueError("A text env cannot offer tools. Write the data set with --style actions.")
        # SkyRL leaves this limit to the env. At its default of 1, an episode gets only the tokens of a prompt.
        turns = open_config(extras["extra_info"]["setup"]).rules.max_steps
        if extras.get("max_turns", turns) < turns:
            raise ValueError(
                f"These tasks allow {turns} turns. Set generator.max_turns={turns}, and generator.max_input_length to "
                "the tokens of a whole episode, as examples/skyrl_grpo.py does."
            )

    def step(self, action):
        following = self.episode.answer(Reply(action))
        if not self.episode.over:
            return BaseTextEnvStepOutput(observations=following, reward=0.0, done=False, metadata={})
        return BaseTextEnvStepOutput(observations=[], reward=self.episode.trajectory().reward, done=True, metadata={})

    def get_metrics(self):
        metrics = episode_metrics(self.episode.trajectory()) | {"out_of_tokens": float(not self.episode.over)}
        # SkyRL drops a step's metadata. It keeps these for each episode, and averages those that are numbers.
        return metrics | self.episode.progress_info


register(id="shopfloor", entry_point=ShopEnv)
