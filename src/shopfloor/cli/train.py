"""`shopfloor train`: learn a baseline."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shopfloor.cli.options import PATH, Command, flags, json_flag
from shopfloor.cli.output import print_json, progress_bars
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.progress import say

if TYPE_CHECKING:
    from shopfloor.training.config import TrainingConfig
    from shopfloor.training.folder import CurvePoint
    from shopfloor.training.loop import Training
    from shopfloor.training.methods import TrainingMethod

# Training plays the classic suite on its own tasks, and --seed is the training's.
_SHOP_FLAGS = {name: setting for name, setting in SHOP_SETTINGS.items() if name not in ("suite", "task_file", "seed")}
_BATCH = "The tasks of a batch. Default: 64 for imitation, 16 for rl."
_SEED = "Seeds the weights, the batches and the actions."
_RAY = "Collect episodes on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto."


def _training_flags(updates: int) -> Callable[[Command], Command]:
    """The flags that both methods take. `updates` is the method's default."""
    options = [
        click.option(
            "--output", type=PATH, required=True, help="The folder for the checkpoint and the learning curve."
        ),
        flags(_SHOP_FLAGS),
        click.option("--shop-seed", type=int, help=f"The --seed of other commands. {SHOP_SETTINGS['seed'].help}"),
        click.option("--init", type=PATH, help="Start from this checkpoint, or training folder."),
        click.option("--max-turns", type=click.IntRange(3, 1000), help="The turns of an episode. Default: 15."),
        click.option(
            "--updates", type=click.IntRange(1, 10**6), default=updates, help="Batches to learn from, in all."
        ),
        click.option("--tasks-per-update", type=click.IntRange(1, 4096), help=_BATCH),
        click.option("--learning-rate", type=float, help="Adam's rate at the start. Default: the method's own."),
        click.option("--eval-every", type=click.IntRange(1), default=20, help="Updates between evaluations and saves."),
        click.option("--seed", type=click.IntRange(0), default=0, help=_SEED),
        click.option("--ray", help=_RAY),
        click.option("--resume", is_flag=True, help="Go on from the last save in --output, up to --updates."),
        json_flag,
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.group()
def train() -> None:
    """Learn a baseline, by imitation or by policy gradient."""


@train.command()
@_training_flags(updates=100)
@click.option("--demonstrations", type=PATH, help="A saved run to learn from. Default: the oracle's episodes.")
@click.option("--min-reward", type=click.FloatRange(0, 1), default=0.0, help="Skip demonstrations that earn less.")
def imitation(demonstrations: Path | None, min_reward: float, **given: Any) -> None:
    """Learn to make the purchases of the oracle, or of a saved run."""
    from shopfloor.training.demonstrations import open_demonstrations
    from shopfloor.training.methods import IMITATION, Imitation

    schedule = IMITATION.changed(given["tasks_per_update"], given["learning_rate"])
    _train(lambda config: Imitation(config, open_demonstrations(config, demonstrations, min_reward), schedule), given)


@train.command()
@_training_flags(updates=150)
@click.option("--group-size", type=click.IntRange(2, 256), default=8, help="The episodes of each task in a batch.")
def rl(group_size: int, **given: Any) -> None:
    """Learn from the reward by policy gradient, from scratch or from a checkpoint."""
    from shopfloor.training.methods import RL_FROM_CHECKPOINT, RL_FROM_SCRATCH, PolicyGradient

    usual = RL_FROM_CHECKPOINT if given["init"] else RL_FROM_SCRATCH
    schedule = usual.changed(given["tasks_per_update"], given["learning_rate"])
    _train(lambda config: PolicyGradient(config, group_size, schedule), given)


def _train(make_method: Callable[[TrainingConfig], TrainingMethod], given: dict[str, Any]) -> None:
    from shopfloor.training.checkpoint import read_checkpoint
    from shopfloor.training.config import make_config
    from shopfloor.training.loop import Training

    start = read_checkpoint(given["init"]) if given["init"] else None
    shop_settings = {name: given[name] for name in _SHOP_FLAGS}
    config = make_config(max_turns=given["max_turns"], seed=given["shop_seed"], **shop_settings)
    training = Training(
        config,
        make_method(config),
        output=given["output"],
        updates=given["updates"],
        seed=given["seed"],
        init=start,
        eval_every=given["eval_every"],
    )
    _run(training, given["ray"], given["resume"], given["as_json"])


def _run(training: Training, ray: str | None, resume: bool, as_json: bool) -> None:
    with ExitStack() as stack:
        if ray is not None:
            from shopfloor.integrations.ray.rollouts import ray_collector

            training = replace(training, collect=stack.enter_context(ray_collector(ray)))
        progress = stack.enter_context(progress_bars())

        def watch(done: int, point: CurvePoint | None) -> None:
            progress("Training", done, max(done, training.updates))
            if point:
                print(f"Update {done}: {_metrics(point)}", file=sys.stderr)

        try:
            curve = training.run(resume=resume, watch=watch)
        except KeyboardInterrupt:
            print("Stopped. Run the same command with --resume to go on from the last save.", file=sys.stderr)
            raise
    _report(training, curve, as_json)


def _report(training: Training, curve: list[CurvePoint], as_json: bool) -> None:
    from shopfloor.training.checkpoint import POLICY_FILE
    from shopfloor.training.folder import CURVE_FILE, best_point

    best = best_point(curve)
    policy = training.output / POLICY_FILE
    curve_file = training.output / CURVE_FILE
    if as_json:
        print_json({"checkpoint": str(policy), "curve": str(curve_file), "best": best, "last": curve[-1]})
        return
    evaluate = shlex.join(["shopfloor", "run", *training.config.run_flags, "--agent", str(policy)])
    say(
        f"Trained on {curve[-1]['episodes']:,} episodes. Kept update {best['update']}: {_metrics(best)}.\n"
        f"Checkpoint: {policy}\nLearning curve: {curve_file}\nEvaluate it with: {evaluate}"
    )


def _metrics(point: CurvePoint) -> str:
    return f"eval Score {100 * point['eval_score']:.1f}, SR {point['eval_sr']:.1%}"
