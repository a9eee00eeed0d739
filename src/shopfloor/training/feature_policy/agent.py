"""A checkpoint of the feature policy as an agent."""

from __future__ import annotations

from shopfloor.agents.agent import Observation
from shopfloor.core.actions import NO_ACTION
from shopfloor.training.checkpoint import Checkpoint
from shopfloor.training.feature_policy.memory import EpisodeMemory
from shopfloor.training.feature_policy.network import ActionScorer, weights_of
from shopfloor.training.feature_policy.pages import PolicyInput


class FeatureAgent:
    """The agent that takes the best-scored action.

    It reads the instruction, the page's text, the clickables and the turns left.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._scorer = ActionScorer(weights_of(checkpoint))

    def act(self, observation: Observation) -> str:
        """The best-scored action on this page."""
        if "policy" not in observation.memory:
            # Given more turns than it ever had in training, it still plans for the number that it knows.
            turns = min(observation.turns_left, self.checkpoint.max_turns)
            observation.memory["policy"] = EpisodeMemory(observation.instruction, turns)
        memory: EpisodeMemory = observation.memory["policy"]
        actions, rows = memory.look(PolicyInput(observation.page.text, tuple(observation.clickables)))
        if not actions:
            return NO_ACTION
        action = actions[int(self._scorer([rows])[0].argmax())]
        memory.note(action)
        return action
