"""`shopfloor train`: learn a baseline."""

from __future__ import annotations

import shlex
import sys
from contextlib import ExitStack
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from shopfloor.cli.options import PATH, Command, flags, json_flag
from shopfloor.cli.output import print_json, progress_bars
from shopfloor.core.settings import flag_of
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import UsageError
from shopfloor.progress import say

if TYPE_CHECKING:
    from shopfloor.training.checkpoint import Checkpoint
    from shopfloor.training.config import TrainingConfig
    from shopfloor.training.folder import CurvePoint
    from shopfloor.training.loop import Trainer, Training

# Training plays the classic suite on its own tasks, and --seed is the training's.
_SHOP_FLAGS = {name: setting for name, setting in SHOP_SETTINGS.items() if name not in ("suite", "task_file", "seed")}
_TURNS = "The turns of an episode. Default: 15, or for the paper's policy the protocol's limit."
_UPDATES = "Batches to learn from, in all. Default: 100 for imitation, 150 for rl; 2500 for the paper's policy."
_BATCH = "The tasks of a batch. Default: 64 for imitation, 16 for rl; 4 for the paper's policy."
_EVAL_EVERY = "Updates between evaluations and saves. Default: 20; 250 for the paper's policy."
_POLICY = "A small network on features, or the paper's two models. Default: that of --init, else features."
_ENCODER = "The paper's policy: the choice model's encoder, by name or folder. Default: bert-base-uncased."
_CHOICE_MODEL = "The paper's policy: start from the authors' imitation weights, by name, file or folder."
_SEARCH_MODEL = "The paper's policy: a sequence-to-sequence model, or none. Default: facebook/bart-base."
_CANDIDATES = "The paper's policy: the queries to choose among; 1 takes the best. Default: 1 for imitation, 10 for rl."
_SEARCH_RATE = "The paper's policy: the search model's learning rate; 0 freezes it. Default: 5e-5."
_QUERIES = "The paper's policy: people's queries (goal_query_map.json) for the search model to learn."
_TEACHER_SHARE = "The paper's policy: how often the teacher acts, and not the policy. Default: 1."
_SEED = "Seeds the weights, the batches and the actions."
_RAY = "Collect episodes on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto."
# The flags that only one policy takes.
_OWN_FLAGS = {
    "features": ("ray", "group_size", "shaping"),
    "paper": (
        *("encoder", "choice_model", "search_model", "search_candidates", "bfloat16", "device"),
        *("search_learning_rate", "queries", "teacher_share", "no_dropout"),
    ),
}
# By policy and method, the defaults of the loop's flags.
_LOOP_DEFAULTS = {
    ("features", "imitation"): {"updates": 100, "eval_every": 20},
    ("features", "rl"): {"updates": 150, "eval_every": 20},
    ("paper", "imitation"): {"updates": 2500, "eval_every": 250},
    ("paper", "rl"): {"updates": 2500, "eval_every": 250},
}
_GROUP_SIZE = 8


def _training_flags(command: Command) -> Command:
    """Add the flags that both methods take."""
    options = [
        click.option(
            "--output", type=PATH, required=True, help="The folder for the checkpoint and the learning curve."
        ),
        flags(_SHOP_FLAGS),
        click.option("--shop-seed", type=int, help=f"The --seed of other commands. {SHOP_SETTINGS['seed'].help}"),
        click.option("--init", type=PATH, help="Start from this checkpoint, or training folder."),
        click.option("--policy", type=click.Choice(list(_OWN_FLAGS)), help=_POLICY),
        click.option("--encoder", help=_ENCODER),
        click.option("--choice-model", help=_CHOICE_MODEL),
        click.option("--search-model", help=_SEARCH_MODEL),
        click.option("--search-candidates", type=click.IntRange(1, 50), help=_CANDIDATES),
        click.option("--bfloat16", is_flag=True, help="The paper's policy: train and play in mixed precision."),
        click.option("--device", help="The paper's policy: cpu, cuda, cuda:N or mps. Default: a GPU if there is one."),
        click.option("--max-turns", type=click.IntRange(3, 1000), help=_TURNS),
        click.option("--updates", type=click.IntRange(1, 10**6), help=_UPDATES),
        click.option("--tasks-per-update", type=click.IntRange(1, 4096), help=_BATCH),
        click.option("--learning-rate", type=float, help="Adam's rate at the start. Default: the method's own."),
        click.option("--eval-every", type=click.IntRange(1), help=_EVAL_EVERY),
        click.option("--eval-tasks", type=click.IntRange(1), default=500, help="The most tasks of an evaluation."),
        click.option("--seed", type=click.IntRange(0), default=0, help=_SEED),
        click.option("--ray", help=_RAY),
        click.option("--resume", is_flag=True, help="Go on from the last save in --output, up to --updates."),
        json_flag,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def train() -> None:
    """Learn a baseline, by imitation or by policy gradient."""


@train.command()
@_training_flags
@click.option("--demonstrations", type=PATH, help="A saved run to learn from. Default: the oracle's episodes.")
@click.option("--min-reward", type=click.FloatRange(0, 1), default=0.0, help="Skip demonstrations that earn less.")
@click.option("--search-learning-rate", type=float, help=_SEARCH_RATE)
@click.option("--queries", type=PATH, help=_QUERIES)
@click.option("--teacher-share", type=float, help=_TEACHER_SHARE)
@click.option("--no-dropout", is_flag=True, help="The paper's policy: train without dropout, which is faster.")
def imitation(**given: Any) -> None:
    """Learn to shop as the oracle does, or as a saved run did."""
    _train("imitation", given)


@train.command()
@_training_flags
@click.option("--group-size", type=click.IntRange(2, 256), help="The episodes of each task in a batch. Default: 8.")
@click.option("--shaping", is_flag=True, help="Add potential-based shaping to each turn's reward. No Score has it.")
def rl(**given: Any) -> None:
    """Learn from the reward by policy gradient, from scratch or from a checkpoint."""
    _train("rl", given)


def _train(method: str, arguments: dict[str, Any]) -> None:
    from shopfloor.training.checkpoint import read_checkpoint
    from shopfloor.training.config import make_config
    from shopfloor.training.loop import Training

    given = {name: value for name, value in arguments.items() if value is not None and value is not False}
    start = read_checkpoint(given["init"]) if "init" in given else None
    policy = _choose_policy(given, start)
    given = _LOOP_DEFAULTS[policy, method] | given
    _check_flags(given, start)
    config = make_config(
        max_turns=arguments["max_turns"],
        long_episodes=policy == "paper",
        eval_tasks=arguments["eval_tasks"],
        seed=arguments["shop_seed"],
        **{name: arguments[name] for name in _SHOP_FLAGS},
    )
    with ExitStack() as stack:
        if policy == "paper":
            trainer = _paper_trainer(method, config, given)
        else:
            trainer = _feature_trainer(method, config, given, stack)
        training = Training(trainer, given["output"], given["updates"], given["seed"], start, given["eval_every"])
        curve = _run(training, arguments["resume"])
    _report(training, curve, arguments["max_turns"], arguments["as_json"])


def _choose_policy(given: dict[str, Any], start: Checkpoint | None) -> str:
    """The policy to train, if the flags fit it."""
    started = "paper" if start and start.is_paper else "features"
    policy: str = given.get("policy", started)
    if start and policy != started:
        raise UsageError(f"--init holds another policy than {policy}. Use --policy {started}, or another checkpoint.")
    for owner, names in _OWN_FLAGS.items():
        if owner != policy and (foreign := [name for name in names if name in given]):
            raise UsageError(f"{flag_of(foreign[0])} is for --policy {owner}, not {policy}. Leave it out.")
    return policy


def _check_flags(given: dict[str, Any], start: Checkpoint | None) -> None:
    """Refuse flags that another makes idle, and numbers out of range. Click's ranges would let NaN through."""
    if len(starts := [flag_of(name) for name in ("init", "choice_model", "encoder") if name in given]) > 1:
        raise UsageError(f"With {starts[0]}, the encoder is that of its weights. Leave out {starts[1]}.")
    if "demonstrations" in given and "teacher_share" in given:
        raise UsageError("With --demonstrations, their own actions are taken. Leave out --teacher-share.")
    inherits_none = start is not None and "search_model" not in given and not start.has_search_model
    if given.get("search_model") == "none" or inherits_none:
        for name in ("queries", "search_learning_rate", "search_candidates"):
            if name in given:
                raise UsageError(f"There is no search model. Leave out {flag_of(name)}, or give --search-model.")
    if "queries" in given and given.get("search_learning_rate") == 0:
        raise UsageError("A search model with a learning rate of 0 learns no query. Leave out --queries.")
    if not 0 < given.get("learning_rate", 1) <= 1:
        raise UsageError(f"--learning-rate must be above 0 and at most 1, not {given['learning_rate']}.")
    for name in ("search_learning_rate", "teacher_share"):
        if not 0 <= given.get(name, 0) <= 1:
            raise UsageError(f"{flag_of(name)} must be from 0 to 1, not {given[name]}.")


def _feature_trainer(method: str, config: TrainingConfig, given: dict[str, Any], stack: ExitStack) -> Trainer:
    from shopfloor.training.demonstrations import open_demonstrations
    from shopfloor.training.feature_policy import trainer

    changes = (given.get("tasks_per_update"), given.get("learning_rate"))
    way: trainer.TrainingMethod
    if method == "imitation":
        demonstrations = open_demonstrations(config, given.get("demonstrations"), given["min_reward"])
        way = trainer.Imitation(config, demonstrations, trainer.IMITATION.changed(*changes))
    else:
        usual = trainer.RL_FROM_CHECKPOINT if "init" in given else trainer.RL_FROM_SCRATCH
        group_size = given.get("group_size", _GROUP_SIZE)
        way = trainer.PolicyGradient(config, group_size, usual.changed(*changes), "shaping" in given)
    if "ray" not in given:
        return trainer.FeatureTrainer(config, way)
    from shopfloor.integrations.ray.rollouts import ray_collector

    return trainer.FeatureTrainer(config, way, stack.enter_context(ray_collector(given["ray"])))


def _paper_trainer(method: str, config: TrainingConfig, given: dict[str, Any]) -> Trainer:
    from shopfloor.training.demonstrations import open_demonstrations
    from shopfloor.training.paper_policy import trainer

    def among(settings: Any) -> dict[str, Any]:
        return {field.name: given[field.name] for field in fields(settings) if field.name in given}

    made: trainer.PaperImitation | trainer.PaperActorCritic
    if method == "imitation":
        settings = trainer.ImitationSettings(**among(trainer.ImitationSettings))
        demonstrations = open_demonstrations(config, given.get("demonstrations"), given["min_reward"])
        made = trainer.PaperImitation(config, settings, demonstrations, given.get("queries"), given.get("device"))
    else:
        critic_settings = trainer.ActorCriticSettings(**among(trainer.ActorCriticSettings))
        made = trainer.PaperActorCritic(config, critic_settings, given.get("device"))
    for notice in made.notices:
        print(notice, file=sys.stderr)
    return made


def _run(training: Training, resume: bool) -> list[CurvePoint]:
    with progress_bars() as progress:

        def watch(done: int, point: CurvePoint | None) -> None:
            progress("Training", done, max(done, training.updates))
            if point:
                print(f"Update {done}: {_metrics(point)}", file=sys.stderr)

        try:
            return training.run(resume=resume, watch=watch)
        except KeyboardInterrupt:
            print("Stopped. Run the same command with --resume to go on from the last save.", file=sys.stderr)
            raise


def _report(training: Training, curve: list[CurvePoint], max_turns: int | None, as_json: bool) -> None:
    from shopfloor.training.checkpoint import POLICY_FILE
    from shopfloor.training.folder import CURVE_FILE, best_point

    best = best_point(curve)
    policy = training.output / POLICY_FILE
    curve_file = training.output / CURVE_FILE
    if as_json:
        print_json({"checkpoint": str(policy), "curve": str(curve_file), "best": best, "last": curve[-1]})
        return
    limit = ["--max-turns", str(max_turns)] if max_turns else []
    evaluate = shlex.join(["shopfloor", "run", *training.trainer.config.run_flags, *limit, "--agent", str(policy)])
    say(
        f"Trained on {curve[-1]['episodes']:,} episodes. Kept update {best['update']}: {_metrics(best)}.\n"
        f"Checkpoint: {policy}\nLearning curve: {curve_file}\nEvaluate it with: {evaluate}"
    )


def _metrics(point: CurvePoint) -> str:
    return f"eval Score {100 * point['eval_score']:.1f}, SR {point['eval_sr']:.1%}"
