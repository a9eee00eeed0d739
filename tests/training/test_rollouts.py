import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import needs

needs("torch")

from shopfloor.agents.agent import Observation  # noqa: E402
from shopfloor.training import checkpoint_agent  # noqa: E402
from shopfloor.training.checkpoint import read_checkpoint  # noqa: E402
from shopfloor.training.demonstrations import open_demonstrations  # noqa: E402
from shopfloor.training.feature_policy.network import initial_weights  # noqa: E402
from shopfloor.training.feature_policy.rollouts import collect, make_job  # noqa: E402


def plain(rollouts):
    return [
        (
            each.task,
            each.reward,
            each.actions,
            np.concatenate(each.rows).tobytes(),
            np.concatenate(each.labels).tolist(),
        )
        for each in rollouts
    ]


@pytest.mark.parametrize("taught", [False, True])
def test_the_parts_of_a_job_join_to_the_whole(config, taught):
    tasks = tuple(config.train_tasks[:5])
    purchases = dict(zip(tasks, map(open_demonstrations(config).purchase, tasks), strict=True)) if taught else None
    job = make_job(config, initial_weights(0), tasks, seed=7, group_size=3, purchases=purchases, teacher_share=0.5)
    parts = [pickle.loads(pickle.dumps(replace(job, tasks=part))) for part in (tasks[:1], tasks[1:])]
    whole = collect(job)
    assert plain(rollout for part in parts for rollout in collect(part)) == plain(whole)
    assert len({tuple(rollout.actions) for rollout in whole}) > len(tasks)


def test_a_stored_policy_plays_from_page_text_alone_as_it_does_in_training(config, stored):
    shop, agent = config.shop, checkpoint_agent(stored)
    rollouts = collect(make_job(config, read_checkpoint(stored).weights, range(40)))
    for rollout in rollouts:
        state, notes = shop.reset(rollout.task), {}
        for turn, expected in enumerate(rollout.actions):
            # Neither the task's index nor the page's structure is given, so neither can be used.
            page, instruction = shop.page(state), shop.tasks[rollout.task].instruction
            observation = Observation(
                instruction, SimpleNamespace(text=page.text), "", tuple(page.clickables), page.has_search_bar,
                turns_left=15 - turn, task=None, memory=notes,
            )  # fmt: skip
            assert agent.act(observation) == expected
            state = shop.step(state, expected)
        assert state.reward == rollout.reward
    assert sum(rollout.success for rollout in rollouts) >= 36
