import json
from dataclasses import replace

import click
import numpy as np
import pytest
from click.testing import CliRunner

from tests.support import needs

torch = needs("torch")


from shopfloor import Episode, Rules  # noqa: E402
from shopfloor.cli.train import train as train_command  # noqa: E402
from shopfloor.errors import DataError, UsageError  # noqa: E402
from shopfloor.suites.classic.protocols import PROTOCOLS  # noqa: E402
from shopfloor.training.checkpoint import POLICY_FILE, read_checkpoint  # noqa: E402
from shopfloor.training.config import make_config  # noqa: E402
from shopfloor.training.demonstrations import open_demonstrations  # noqa: E402
from shopfloor.training.feature_policy.learner import Learner  # noqa: E402
from shopfloor.training.feature_policy.network import initial_weights, score  # noqa: E402
from shopfloor.training.feature_policy.rollouts import collect, make_job  # noqa: E402
from shopfloor.training.feature_policy.trainer import (  # noqa: E402
    IMITATION,
    RL_FROM_SCRATCH,
    FeatureTrainer,
    Imitation,
    PolicyGradient,
)
from shopfloor.training.folder import CURVE_FILE, STATE_FILE, locked, save  # noqa: E402
from shopfloor.training.loop import Training  # noqa: E402


def imitation(config, tasks=4):
    return Imitation(config, open_demonstrations(config), IMITATION.changed(tasks, None))


def rl(config, tasks=3):
    return PolicyGradient(config, 3, RL_FROM_SCRATCH.changed(tasks, None))


def shaped_rl(config):
    return PolicyGradient(config, 3, RL_FROM_SCRATCH.changed(3, None), shaping=True)


def untimed(curve):
    return [point | {"seconds": 0} for point in curve]


def test_a_step_follows_the_gradient_of_the_loss_written_turn_by_turn(config, stored):
    weights = read_checkpoint(stored).weights
    rollouts = collect(make_job(config, initial_weights(0), config.train_tasks[:3], seed=0))
    advantages, learner = [0.5, -1.0, 2.0], Learner(weights)
    learner.step(rollouts, advantages, 0.01, 0.1)
    parameters = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    for rollout, advantage in zip(rollouts, advantages, strict=True):
        for rows, labels in zip(rollout.rows, rollout.labels, strict=True):
            choice = torch.distributions.Categorical(logits=score(parameters, torch.from_numpy(rows)))
            (-(advantage * choice.logits[labels].sum() + 0.1 * choice.entropy()) / len(rollouts)).backward()
    torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0)
    gradient = parameters["first.weight"].grad.numpy()
    # Adam's first mean is a tenth of the gradient, and its first step is the rate.
    assert np.allclose(learner.moments["exp_avg.first.weight"] * 10, gradient, atol=1e-5)
    clear = np.abs(gradient) > 1e-4
    moved = learner.weights["first.weight"] - weights["first.weight"]
    assert clear.any()
    assert np.allclose(moved[clear], -0.01 * np.sign(gradient[clear]), atol=1e-5)


def test_imitation_learns_to_shop_for_real_products_that_it_never_saw(small, tmp_path):
    config = make_config(profile=small, protocol="holdout")
    config = replace(config, eval_tasks=config.eval_tasks[::3])
    before, after = Training(FeatureTrainer(config, imitation(config, 16)), tmp_path, 15).run()
    assert before["eval_sr"] < 0.1
    assert after["eval_sr"] >= 0.6


def test_shaping_credits_each_turn_with_the_shaped_rewards_from_there_on(config):
    methods = [rl(config), shaped_rl(config)]
    plain, shaped = (collect(each.job(initial_weights(0), 0, np.random.default_rng(0))) for each in methods)
    assert [(each.actions, each.reward) for each in shaped] == [(each.actions, each.reward) for each in plain]
    assert not any(each.potentials for each in plain)
    sums = []
    for rollout in shaped[:3]:
        episode = Episode(config.shop, rollout.task, config.rules)
        potentials = [episode.progress().potential()]
        for action in rollout.actions:
            episode.step(action)
            potentials.append(episode.progress().potential())
        sums.append(np.cumsum(np.diff(potentials)[::-1])[::-1])
    assert np.concatenate(sums).std() > 0
    for own, before, after in zip(sums, methods[0].advantages(plain), methods[1].advantages(shaped), strict=False):
        assert after == pytest.approx(before + own - np.concatenate(sums).mean())


def test_the_command_saves_shaping_and_refuses_it_where_it_has_no_effect(tmp_path):
    def train(*flags):
        small = ["--updates", "1", "--tasks-per-update", "2", "--eval-tasks", "2", "--output", str(tmp_path)]
        CliRunner().invoke(train_command, [*flags, *small], standalone_mode=False, catch_exceptions=False)

    with pytest.raises(click.UsageError, match="--shaping"):
        train("imitation", "--shaping")
    with pytest.raises(UsageError, match="--shaping is for --policy features"):
        train("rl", "--policy", "paper", "--shaping")
    train("rl", "--shaping")
    with pytest.raises(UsageError, match="shaping was True, not unset"):
        train("rl", "--resume")


def test_the_reward_alone_improves_a_policy(config, tmp_path):
    method = PolicyGradient(config, 4, RL_FROM_SCRATCH.changed(8, 0.01))
    _, early, _, late = Training(FeatureTrainer(config, method), tmp_path, 15, eval_every=5).run()
    assert late["train_score"] > early["train_score"] + 0.15


@pytest.mark.parametrize("method", [imitation, rl, shaped_rl])
def test_an_interrupted_training_resumes_to_the_same_bytes(config, method, tmp_path):
    def interrupt(done, point):
        if done == 3:
            raise KeyboardInterrupt

    whole = Training(FeatureTrainer(config, method(config)), tmp_path / "whole", 4, eval_every=2)
    broken = replace(whole, trainer=FeatureTrainer(config, method(config)), output=tmp_path / "broken")
    with pytest.raises(KeyboardInterrupt):
        broken.run(watch=interrupt)
    assert untimed(broken.run(resume=True)) == untimed(whole.run())
    assert (broken.output / POLICY_FILE).read_bytes() == (whole.output / POLICY_FILE).read_bytes()
    digests = [read_checkpoint(each.output / STATE_FILE).digest for each in (whole, broken)]
    replace(whole, output=tmp_path / "other", seed=1).run()
    assert digests[0] == digests[1] != read_checkpoint(tmp_path / "other" / STATE_FILE).digest


@pytest.mark.parametrize("protocol", [None, "verl-agent", "holdout", "eliza"])
def test_no_test_task_is_trained_or_evaluated_on(small, protocol):
    is_eliza = protocol == "eliza"
    config = make_config(profile="sample" if is_eliza else small, protocol=protocol, allow_other_pack=is_eliza)
    test = PROTOCOLS[protocol or "paper"].indices(config.shop.tasks, "test")
    splits = [*config.train_tasks, *config.eval_tasks, *test]
    assert len(splits) == len(set(splits))
    drawn = rl(config, 64).job(initial_weights(0), 0, np.random.default_rng(0)).tasks
    assert len(set(drawn).intersection(config.train_tasks)) == 64


@pytest.mark.parametrize(("protocol", "given", "turns"), [(None, None, 15), ("paper", None, 15), ("paper", 40, 40)])
def test_an_episode_has_15_turns_unless_the_user_names_a_number(protocol, given, turns):
    config = make_config(profile="sample", protocol=protocol, allow_other_pack=bool(protocol), max_turns=given)
    assert make_job(config, {}, [0]).rules == Rules(turns, "text", "invalid")


def test_the_kinds_choose_the_tasks_to_train_and_to_evaluate_on(config):
    describe = config.shop.describe
    kind = describe(config.train_tasks[0]).category
    chosen = make_config(profile="sample", kinds=kind)
    assert list(chosen.train_tasks) == [task for task in config.train_tasks if describe(task).category == kind]
    assert len(chosen.train_tasks) < len(config.train_tasks)
    drawn = [method(chosen, 16).job({}, 0, np.random.default_rng(0)).tasks for method in (imitation, rl)]
    assert {describe(task).category for task in (*chosen.eval_tasks, *drawn[0], *drawn[1])} == {kind}


def test_a_training_that_was_saved_under_react_resumes_under_the_protocol_that_it_played(tmp_path):
    config = make_config(profile="sample", protocol="paper", allow_other_pack=True)
    config = replace(config, eval_tasks=config.eval_tasks[:2])
    training = Training(FeatureTrainer(config, rl(config)), tmp_path, 1)
    training.run()
    state = read_checkpoint(tmp_path / STATE_FILE)
    state.training["settings"]["protocol"] = "react"
    save(tmp_path, state)
    assert [point["update"] for point in replace(training, updates=2).run(resume=True)] == [0, 1, 2]


def test_the_policy_kept_is_the_best_on_the_eval_split(stored, tmp_path):
    curve = []
    for update, rate in enumerate([0.9, 0.2, 0.6, 0.4]):
        curve.append({"update": update, "eval_sr": rate, "eval_score": rate})
        save(tmp_path, read_checkpoint(stored)._replace(training={"settings": {}, "curve": curve, "earlier": []}))
    assert read_checkpoint(tmp_path).training["update"] == 2
    assert json.loads((tmp_path / CURVE_FILE).read_text())["best_update"] == 2


def test_a_folder_is_never_overwritten(config, tmp_path):
    training = Training(FeatureTrainer(config, rl(config)), tmp_path, 1)
    training.run()
    kept = (tmp_path / POLICY_FILE).read_bytes()
    with pytest.raises(UsageError, match="Add --resume"):
        training.run()
    with pytest.raises(UsageError, match="seed was 0, not 1"):
        replace(training, seed=1).run(resume=True)
    with locked(tmp_path), pytest.raises(UsageError, match="Another training"):
        training.run(resume=True)
    with pytest.raises(UsageError, match="is a file"):
        replace(training, output=tmp_path / POLICY_FILE).run()
    (tmp_path / STATE_FILE).unlink()
    with pytest.raises(DataError, match="Use --init"):
        training.run(resume=True)
    assert (tmp_path / POLICY_FILE).read_bytes() == kept
