"""`shopfloor run`: evaluate an agent."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from shopfloor.api import evaluate
from shopfloor.cli.options import PATH, CommandWithTopics, flags, json_flag
from shopfloor.cli.output import INCOMPLETE, print_json, print_table
from shopfloor.errors import UsageError
from shopfloor.evaluation import display
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import RUN_SETTINGS
from shopfloor.progress import say
from shopfloor.storage.text import read_text
from shopfloor.wording import counted

_RAY = (
    "Play the episodes on a Ray cluster. The address is HOST:PORT, ray://HOST:PORT or auto. --concurrency then applies "
    "to each worker."
)
_MOCK = "Use a deterministic agent that reads only the pages. It needs no model, so it is a quick test of a set-up."
_BRIDGE = "Use an elizaOS agent server as the agent. Its address is --base-url, or else ELIZA_BENCH_URL."
_RESUME = (
    "Continue the run in --output with its saved settings. Without --output, continue the newest run in "
    "benchmark_results/webshop."
)
_ALLOW_EDITS = "Resume a run even though your code, or the models that it calls, have changed."
_TOPICS = {
    "The agent": ("agent", "model", "command", "mock", "bridge", "sampling_seed", "search_model", "device"),
    "The tasks": ("protocol", "suite", "split", "max_tasks", "tasks", "levels", "kinds", "task_file", "goals"),
    "The shop": ("profile", "use_sample_tasks", "allow_other_pack", "seed", "reward", "num_products", "show_attrs"),
    "Requests to the model": (
        "provider",
        "base_url",
        "temperature",
        "max_tokens",
        "reasoning_effort",
        "extra_body",
        "retries",
        "request_timeout",
    ),
    "Prompts and replies": (
        "observation_mode",
        "style",
        "system_prompt",
        "system_prompt_file",
        "prompt_template",
        "history",
        "thoughts",
        "no_repair",
    ),
    "Trials and limits": ("trials", "until_success", "max_turns", "timeout", "max_cost", "score_errors"),
    "Parallel and resumed runs": ("concurrency", "ray", "resume", "allow_edits"),
    "The results": ("output", "name", "no_details", "quiet", "as_json"),
}

Value = TypeVar("Value")


@click.command(cls=CommandWithTopics, topics=_TOPICS)
@click.argument("folder", type=PATH, required=False)
@flags(RUN_SETTINGS)
@click.option("--mock", is_flag=True, help=_MOCK)
@click.option("--bridge", is_flag=True, help=_BRIDGE)
@click.option("--system-prompt-file", type=PATH, help="Read the system prompt from this file.")
@click.option("--use-sample-tasks", is_flag=True, help="Use the built-in sample, even if --profile names another pack.")
@click.option("--concurrency", default=1, help="How many episodes to play at the same time. Default: 1.")
@click.option("--ray", metavar="ADDRESS", help=_RAY)
@click.option("--output", type=PATH, help="The run's folder. Default: benchmark_results/webshop/TIME.")
@click.option("--resume", is_flag=True, help=_RESUME)
@click.option("--allow-edits", is_flag=True, help=_ALLOW_EDITS)
@click.option("--no-details", is_flag=True, help="Do not write webshop-detailed.json.")
@click.option("--quiet", is_flag=True, help="Do not show the progress bar.")
@json_flag
def run(
    folder: Path | None,
    mock: bool,
    bridge: bool,
    system_prompt_file: Path | None,
    use_sample_tasks: bool,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Evaluate an agent, and write its results. FOLDER is the same as --output."""
    agents = {
        "--agent": keywords["agent"],
        "--mock": "mock" if mock else None,
        "--bridge": "bridge" if bridge else None,
    }
    from_file = read_text(system_prompt_file) if system_prompt_file else None
    keywords |= {
        "agent": _one_of(agents),
        "system_prompt": _one_of({"--system-prompt": keywords["system_prompt"], "--system-prompt-file": from_file}),
        "output": _one_of({"FOLDER": folder, "--output": keywords["output"]}),
        # elizaOS's scripts always pass --profile, and this flag outranks it there too.
        "profile": "sample" if use_sample_tasks else keywords["profile"],
    }
    # An agent's own prints must not get into the JSON.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        finished = evaluate(**keywords)
        # Otherwise the progress has ended with this line.
        if keywords["quiet"] and finished.models:
            say(display.describe_models(finished.models))
        if not as_json:
            _print_metrics(finished)
        for notice in finished.notices:
            say(notice)
        say(f"Results are in {finished.path}")
    if as_json:
        print_json(finished.metrics)
    if not finished.complete:
        print(f"The run is incomplete. To resume: {finished.folder.resume_command}", file=sys.stderr)
        sys.exit(INCOMPLETE)


def _one_of(given: dict[str, Value | None]) -> Value | None:
    named = [flag for flag, value in given.items() if value is not None]
    if len(named) > 1:
        raise UsageError(f"{' and '.join(named)} exclude each other. Give one of them.")
    return given[named[0]] if named else None


def _print_metrics(finished: Run) -> None:
    metrics = finished.metrics
    if name := finished.config.name:
        say(f"Run {name}")
    for label, value, interval in display.headline(metrics):
        say(f"{label} {value}  ({interval})")
    if metrics["tokens"]["total"] or metrics["invalid_action_rate"]:
        say(", ".join(f"{name} {value}" for name, value in display.usage(metrics).items()))
    for table in (display.failures(metrics), display.strict_failures(metrics)):
        if table.rows:
            say(f"{table.title}: {', '.join(map(' '.join, table.rows))}")
    tables = [display.pass_rates(metrics), display.by_trial(metrics)]
    if metrics["by_level"]:
        tables += [display.categories(metrics), display.levels(metrics)]
    for table in tables:
        if table.rows:
            say(f"{table.title}:")
            print_table(table.columns, table.rows)
    if errors := [each.error for each in finished.trajectories.summaries if each.error and each.is_scored]:
        say(f"The agent failed in {counted(len(errors), 'episode')}, scored 0. The first: {errors[0]}")
    if differences := metrics["protocol"]["differences"]:
        say("\n  - ".join(["This protocol differs from the published set-up:", *differences]))
