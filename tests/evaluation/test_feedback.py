"""No hidden value reaches an agent that learns, in any suite."""

import dataclasses
import random
import re

import pytest
from msgspec import structs

from shopfloor import Failure, Shop, ShopSpec, evaluate
from shopfloor.agents.scripted import RandomAgent
from shopfloor.evaluation.feedback import outcome_of
from tests.toy_suite import Crates

TASKS = 24


class Telling(Crates):
    """Its failures, parts and explanation give away a code that no page shows."""

    def result(self, state):
        code = f"code{state.task + 7000}"
        result = super().result(state)
        failures = [Failure("type", f"The code is {code}.") for _ in result.failures]
        return structs.replace(result, failures=failures, parts={"code": code}, explanation=[code])


class Extended(Shop):
    pass


class Blundering:
    """It plays the oracle's actions, but leaves some out, repeats some, and takes some from another task."""

    def __init__(self, suite):
        self.suite = suite
        self.wanderer = RandomAgent(suite.tools)
        self.seen = []
        self.outcomes = []

    def act(self, observation):
        draws = random.Random(observation.seed)
        task = observation.task if draws.random() < 0.7 else draws.randrange(min(TASKS, len(self.suite.tasks)))
        if not observation.turn:
            plan = self.suite.oracle(task)
            observation.memory["plan"] = [each for each in plan for _ in range(draws.choices((0, 1, 2), (1, 8, 1))[0])]
        self.seen.append(observation)
        plan = observation.memory["plan"]
        return plan.pop(0) if plan else self.wanderer.act(observation)

    def on_episode_end(self, outcome):
        self.outcomes.append((outcome, self.seen))
        self.seen = []


def words(text):
    return set(re.findall(r"\w+", text.lower()))


@pytest.mark.parametrize(
    "shop",
    [
        {},
        {"goals": "human", "reward": "strict"},
        {"suite": Extended},
        {"suite": "cart"},
        {"suite": "errands"},
        {"suite": Telling},
    ],
    ids=str,
)
def test_an_outcome_holds_no_hidden_value(tmp_path, shop):
    suite = ShopSpec.from_settings(**shop).open()
    agent = Blundering(suite)
    run = evaluate(agent, **shop, split="all", max_tasks=TASKS, trials=3, output=tmp_path, quiet=True)
    episodes = {(each.task, each.trial): each for each in run.trajectories}
    hidden_words = 0
    for outcome, seen in agent.outcomes:
        episode = episodes[outcome.task, outcome.trial]
        result = episode.result
        # The agent gets back the observations that it had, and no other.
        assert all(turn.observation is shown for turn, shown in zip(outcome.history, seen, strict=True))

        # With every hidden value changed, and the failures doubled and reordered, the outcome stays the same.
        failures = [Failure(each.kind, "other") for each in reversed(result.failures * 2)]
        verdict = type(result)(result.reward, result.success, failures)
        twin = structs.replace(episode, result=verdict, target="other", category="", task_id="", state="", steps=[])
        assert outcome_of(twin, outcome.history, suite, outcome.trials_left) == outcome

        # Nor does a fixed sentence hold a task's id, amount or number.
        judged = words(f"{episode.target or ''} {result.explained()} {result.failures} {result.parts}")
        hidden = {word for word in judged - words(" ".join(each.text for each in seen)) if re.search(r"\d", word)}
        told = dataclasses.replace(outcome, history=())
        assert not hidden & words(
            " ".join(str(value) for value in vars(told).values() if isinstance(value, str | tuple))
        )
        hidden_words += len(hidden)

        assert set(outcome.missed) == (set() if result.success else {each.kind for each in result.failures})
        # Each kind of a built-in suite has a sentence. Those of another suite are only named.
        assert ("of the kind" in outcome.feedback) == (isinstance(suite, Telling) and not result.success)
    assert hidden_words > TASKS
    assert len({outcome.feedback for outcome, _ in agent.outcomes}) >= (2 if isinstance(suite, Telling) else 4)
