"""`shopfloor audit`: test whether checks, rewards and tasks are correct."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from shopfloor import load
from shopfloor.checks import audit_checks, find_evaluator, load_cart, render_figure, select_cases
from shopfloor.cli.options import PATH, json_flag, shop_flags
from shopfloor.cli.output import print_json, print_table, progress_bars
from shopfloor.core.settings import flag_of
from shopfloor.core.suite import ShopSpec, Suite
from shopfloor.errors import UsageError
from shopfloor.progress import ProgressCallback, say, tracked
from shopfloor.storage.files import replacing
from shopfloor.wording import counted

_SHOWN_DISAGREEMENTS = 20
# Every human goal of the full catalogue fits below the first; its millions of synthetic ones do not.
_AUDITED_WHOLE = 20_000
_AUDITED_OTHERWISE = 1_000
_split = click.option("--split", default="all", help="The split to audit: test, eval, train or all. Default: all.")
_max_tasks = click.option(
    "--max-tasks",
    type=click.IntRange(1),
    help="Audit only this many tasks, from the start of the split. Default: all tasks, or 1,000 if the split has over "
    "20,000.",
)


@click.group()
def audit() -> None:
    """Test whether checks, rewards and tasks are correct."""


@audit.command()
@shop_flags(without=("suite", "goals", "reward", "protocol", "allow_other_pack"))
@click.option(
    "--check",
    multiple=True,
    help="Also test your own check, named as file.py:function or module:function. This runs that code. You can "
    "repeat this flag.",
)
@click.option("--cases", type=PATH, help="A JSON file of your own labelled episodes.")
@click.option(
    "--near-misses",
    is_flag=True,
    help="Build right episodes and episodes with one flaw from each cart task. --split, --max-tasks, --kinds and "
    "--levels choose the tasks, and need this flag.",
)
@click.option("--split", help="The split for --near-misses: test, eval, train or all. Default: test.")
@click.option(
    "--max-tasks",
    type=click.IntRange(1),
    help="Use only this many tasks for --near-misses, from the start of the split.",
)
@click.option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the results in this SVG file.")
@json_flag
def checks(
    check: tuple[str, ...],
    cases: Path | None,
    near_misses: bool,
    split: str | None,
    max_tasks: int | None,
    figure: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Test checks against labelled episodes of the cart suite.

    A check decides whether an episode passed. This command counts each check's true and false positives and
    negatives. By default, it uses 20 episodes of a task that asks for two blue mugs.
    """
    choices = {"split": split, "max_tasks": max_tasks, "levels": settings["levels"], "kinds": settings["kinds"]}
    if not cases:
        choices["task_file"] = settings["task_file"]
    given = [name for name, value in choices.items() if value is not None]
    if given and not near_misses:
        raise UsageError(f"{flag_of(given[0])} chooses the tasks of the larger audit. Add --near-misses.")
    own = {name: find_evaluator(name) for name in check}
    shop = load_cart(**settings)
    tasks = shop.split(split or "test")[:max_tasks] if near_misses else ()
    with progress_bars() as progress:
        audit = audit_checks(select_cases(shop, cases, tasks, progress), own)
    if figure:
        with replacing(figure) as file:
            file.write(render_figure(audit).encode())
    if as_json:
        print_json(audit.as_dict() | _about(shop))
        return
    say(f"{counted(len(audit.cases), 'labelled episode')} on {shop.pack.name}. A positive is a pass.")
    say(f"The first one asks: {audit.cases[0].instruction}\n")
    print_table(["Check", "TP", "FP", "FN", "TN"], [[name, *audit.matrix(name).values()] for name in audit.checks])
    disputed = audit.disagreements
    say(f"\nThe checks and the label disagree on {counted(len(disputed), 'case')}.")
    if disputed:
        words = {True: "pass", False: "fail"}
        rows = [[case.name, words[case.right], *map(words.get, case.passed.values())] for case in disputed]
        print_table(["Case", "Label", *audit.checks], rows[:_SHOWN_DISAGREEMENTS])
    if len(disputed) > _SHOWN_DISAGREEMENTS:
        say("--json lists them all.")
    say(f"\nThe figure is in {figure}." if figure else "\n--figure FILE.svg draws this.")


@audit.command()
@shop_flags(without=("suite", "reward", "task_file"))
@_split
@_max_tasks
@json_flag
def reward(split: str, max_tasks: int | None, as_json: bool, **settings: Any) -> None:
    """Count the mistakes of the classic and the strict reward.

    This buys each goal's target with the requested options, and then with one wrong option. It counts the right
    purchases that do not get the full reward, and the wrong options that are accepted.
    """
    shop = load(**settings)
    with progress_bars() as progress:
        result = shop.audit_rewards(_audited(shop.split(split), max_tasks, progress))
    if as_json:
        print_json(result | _about(shop) | {"goals": shop.goals, "split": split})
        return
    faults = [
        ("Exact purchases denied full marks", "exact_denied", "exact_purchases"),
        ("Wrong options given full option credit", "wrong_option_accepted", "wrong_option_purchases"),
        ("Goals that accept a wrong option", "goals_accepting_wrong_option", "exact_purchases"),
    ]
    rows = [[words, result["classic"][key], result["strict"][key], result[total]] for words, key, total in faults]
    print_table(["Fault", "classic", "strict", "Out of"], rows)
    _say_scope(shop, result["exact_purchases"])


@audit.command()
@shop_flags()
@_split
@_max_tasks
@json_flag
def tasks(split: str, max_tasks: int | None, as_json: bool, **settings: Any) -> None:
    """Check that each task can be solved, and print its best possible reward."""
    suite = ShopSpec.from_settings(**settings).open()
    with progress_bars() as progress:
        found = suite.audit(_audited(suite.split(split), max_tasks, progress))
    if as_json:
        scope = {"suite": suite.name, "reward": suite.spec.reward, "split": split}
        print_json(_about(suite) | scope | {"summary": found.summary, "tasks": found.tasks})
        return
    print_table(list(found.columns.values()), [[_cell(row[key]) for key in found.columns] for row in found.tasks])
    say(f"\n{found.conclusion}")
    _say_scope(suite, len(found.tasks))


def _audited(split: Sequence[int], max_tasks: int | None, progress: ProgressCallback) -> Iterator[int]:
    """The first tasks of a split. They are shuffled, so these are a fair sample."""
    if max_tasks is None and len(split) > _AUDITED_WHOLE:
        max_tasks = _AUDITED_OTHERWISE
    return tracked(split[:max_tasks], "Auditing tasks", progress)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else str(value)


def _about(suite: Suite[Any]) -> dict[str, Any]:
    pack = suite.pack
    spec = suite.spec
    selection = {"protocol": spec.protocol, "levels": spec.levels, "kinds": spec.kinds}
    about: dict[str, Any] = {"pack": pack and {"name": pack.name, "digest": pack.info.digest, "seed": spec.seed}}
    return about | {name: value for name, value in selection.items() if value is not None}


def _say_scope(suite: Suite[Any], audited: int) -> None:
    place = f" in {suite.pack.name}" if suite.pack else ""
    say("\n".join([f"Audited {audited:,} of the {counted(len(suite.tasks), 'task')}{place}.", *suite.notices]))
