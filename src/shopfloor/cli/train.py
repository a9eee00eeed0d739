"""`shopfloor train`: learn a baseline."""

from __future__ import annotations

import shlex
import sys
from contextlib import ExitStack
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from shopfloor.cli.options import PATH, Command, CommandWithTopics, flags, json_flag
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


def _topics(*foreign: str) -> dict[str, list[str]]:
    """The headings of a method's help, with their flags. `foreign` names the flags of the other method."""
    topics = {
        "The shop and its tasks": (*_SHOP_FLAGS, "shop_seed", "max_turns"),
        "The training": (
            *("output", "policy", "init", "resume", "demonstrations", "min_reward"),
            *("updates", "tasks_per_update", "learning_rate", "eval_every", "eval_tasks", "seed"),
        ),
        "Only for --policy features": _OWN_FLAGS["features"],
        "Only for --policy paper": _OWN_FLAGS["paper"],
    }
    return {heading: [name for name in names if name not in foreign] for heading, names in topics.items()}


def _training_flags(command: Command) -> Command:
    """Add the flags that both methods take."""
    options = [
        click.option(
            "--output", type=PATH, required=True, help="The folder for the checkpoint and the learning curve."
        ),
        flags(_SHOP_FLAGS),
        click.option(
            "--shop-seed", type=int, help=f"Other commands call this flag --seed. {SHOP_SETTINGS['seed'].help}"
        ),
        click.option("--init", type=PATH, help="Start from this checkpoint, or from a training's folder."),
        click.option(
            "--policy",
            type=click.Choice(list(_OWN_FLAGS)),
            help="The policy to train: a small network on features, or the paper's two Transformers. Default: the "
            "policy of --init, otherwise features.",
        ),
        click.option(
            "--encoder",
            help="The choice model's encoder: a name on the Hub, or a folder. Default: bert-base-uncased.",
        ),
        click.option(
            "--choice-model",
            help="Start from the authors' imitation weights: a name on the Hub, a file or a folder.",
        ),
        click.option(
            "--search-model",
            help="The sequence-to-sequence model that writes queries: a name on the Hub, a folder, or none. With "
            "--init, it replaces the checkpoint's search model. A BART model that has no tokenizer uses that of the "
            "default model. Default: facebook/bart-base.",
        ),
        click.option(
            "--search-candidates",
            type=click.IntRange(1, 50),
            help="The number of queries that the search model writes. With 1, the policy uses the best query. With "
            "more, the choice model picks among them and the instruction, which it learns only in RL. Default: 1 for "
            "imitation, and 10 for rl.",
        ),
        click.option(
            "--bfloat16",
            is_flag=True,
            help="Train in mixed precision. The checkpoint's choice model then also plays in bfloat16, which is slow "
            "on a CPU without bfloat16 instructions.",
        ),
        click.option(
            "--device",
            help="Where to train: cpu, cuda, cuda:N or mps. You can change it when you resume. Default: CUDA if it is "
            "available, otherwise MPS, otherwise the CPU.",
        ),
        click.option(
            "--max-turns",
            type=click.IntRange(3, 1000),
            help="The step limit of an episode. Default: 15. The paper's policy uses the protocol's limit, if there "
            "is one.",
        ),
        click.option(
            "--updates",
            type=click.IntRange(1, 10**6),
            help="The total number of batches to learn from, including those before a resume. Default: 100 for "
            "imitation and 150 for rl, or 2500 for the paper's policy.",
        ),
        click.option(
            "--tasks-per-update",
            type=click.IntRange(1, 4096),
            help="The number of tasks in a batch. Default: 64 for imitation and 16 for rl, or 4 for the paper's "
            "policy.",
        ),
        click.option(
            "--learning-rate",
            type=float,
            help="Adam's learning rate. For the feature policy, the default is 0.01 for imitation, 0.004 for rl, and "
            "0.001 for rl with --init. That rate falls to half by update 50 of imitation, or by update 100 of rl. For "
            "the paper's choice model, the default is 2e-5 for imitation and 1e-5 for rl.",
        ),
        click.option(
            "--eval-every",
            type=click.IntRange(1),
            help="Evaluate and save the policy after this many updates. Default: 20, or 250 for the paper's policy.",
        ),
        click.option(
            "--eval-tasks",
            type=click.IntRange(1),
            default=500,
            show_default=True,
            help="Each evaluation plays at most this many tasks, from the start of the eval split.",
        ),
        click.option(
            "--seed",
            type=click.IntRange(0),
            default=0,
            show_default=True,
            help="The seed for the initial weights, the batches and the sampled actions.",
        ),
        click.option("--ray", help="Play the episodes on the Ray cluster at HOST:PORT, ray://HOST:PORT or auto."),
        click.option("--resume", is_flag=True, help="Continue from the last save in --output, up to --updates."),
        json_flag,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def train() -> None:
    """Train a baseline policy, by imitation or by reinforcement learning."""


@train.command(cls=CommandWithTopics, topics=_topics("group_size", "shaping"))
@_training_flags
@click.option(
    "--demonstrations",
    type=PATH,
    help="A saved run to learn from. Default: the oracle's episodes, or the teacher's for the paper's policy.",
)
@click.option(
    "--min-reward",
    type=click.FloatRange(0, 1),
    default=0.0,
    show_default=True,
    help="Skip demonstrations whose reward is below this value.",
)
@click.option(
    "--search-learning-rate",
    type=float,
    help="The search model's learning rate. 0 freezes the model. Default: 5e-5.",
)
@click.option(
    "--queries",
    type=PATH,
    help="Train the search model on people's queries from this file, which is WebShop's goal_query_map.json.",
)
@click.option(
    "--teacher-share",
    type=float,
    help="The share of turns in which the teacher clicks. In the other turns the policy clicks, and so it learns to "
    "recover from its mistakes. Default: 1.",
)
@click.option("--no-dropout", is_flag=True, help="Train without dropout, which is faster. RL never uses dropout.")
def imitation(**given: Any) -> None:
    """Train a policy to imitate demonstrations."""
    _train("imitation", given)


@train.command(
    cls=CommandWithTopics,
    topics=_topics("demonstrations", "min_reward", "search_learning_rate", "queries", "teacher_share", "no_dropout"),
)
@_training_flags
@click.option(
    "--group-size",
    type=click.IntRange(2, 256),
    help="The number of episodes for each task in a batch. A batch can have at most 8192 episodes. Default: 8.",
)
@click.option(
    "--shaping",
    is_flag=True,
    help="Add potential-based shaping to each turn's reward. The learning curve and all Scores stay unshaped.",
)
def rl(**given: Any) -> None:
    """Train a policy from the reward, from scratch or from a checkpoint."""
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
            remedy = "Leave it out" if start else f"Leave it out, or give --policy {owner}"
            raise UsageError(f"{flag_of(foreign[0])} is for --policy {owner}, not {policy}. {remedy}.")
    return policy


def _check_flags(given: dict[str, Any], start: Checkpoint | None) -> None:
    """Refuse flags that another makes idle, and numbers out of range. Click's ranges would let NaN through."""
    if len(starts := [flag_of(name) for name in ("init", "choice_model", "encoder") if name in given]) > 1:
        raise UsageError(f"{starts[0]} and {starts[1]} both name the weights to start from. Leave one of them out.")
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
            print("Stopped. Run the same command with --resume to continue from the last save.", file=sys.stderr)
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
