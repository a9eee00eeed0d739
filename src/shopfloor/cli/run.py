"""`shopfloor run`: evaluate an agent."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from shopfloor.api import evaluate
from shopfloor.cli.options import PATH, flags, json_flag
from shopfloor.cli.output import INCOMPLETE, print_json, print_table
from shopfloor.errors import UsageError
from shopfloor.evaluation import display
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import RUN_SETTINGS
from shopfloor.progress import say
from shopfloor.storage.text import read_text

_RAY = "Play on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto. --concurrency then counts for each worker."

Value = TypeVar("Value")


@click.command()
@click.argument("folder", type=PATH, required=False)
@flags(RUN_SETTINGS)
@click.option("--mock", is_flag=True, help="A deterministic agent that reads only the pages.")
@click.option("--bridge", is_flag=True, help="The elizaOS agent server at ELIZA_BENCH_URL.")
@click.option("--system-prompt-file", type=PATH, help="--system-prompt, from a file.")
@click.option("--use-sample-tasks", is_flag=True, help="The same as --profile sample.")
@click.option("--concurrency", default=1, help="Episodes at once.")
@click.option("--ray", metavar="ADDRESS", help=_RAY)
@click.option("--output", type=PATH, help="The run's folder. Default: benchmark_results/webshop/TIME.")
@click.option("--resume", is_flag=True, help="Go on with that run, or else with the newest one.")
@click.option("--allow-edits", is_flag=True, help="Resume though your code, or the models that it calls, changed.")
@click.option("--no-details", is_flag=True, help="Do not write webshop-detailed.json.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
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
        print(f"The run is incomplete. To go on: {finished.folder.resume_command}", file=sys.stderr)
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
        say(f"The agent failed in {display.counted(len(errors), 'episode')}, scored 0. The first: {errors[0]}")
    if differences := metrics["protocol"]["differences"]:
        say("\n  - ".join(["This protocol differs from the published set-up:", *differences]))
