"""`shopfloor export`: a run's episodes as training data, or as a table."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, close_open_flag, copy_of_pack_flag, json_flag
from shopfloor.cli.output import print_json
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.run import open_run
from shopfloor.progress import say
from shopfloor.server.closing import close_open_episodes
from shopfloor.wording import counted


@click.command()
@click.argument("run", type=PATH)
@click.option(
    "--format",
    "form",
    help="The format: chat, art, grpo, dpo or csv. Default: csv if --output ends in .csv, otherwise chat.",
)
@click.option("--output", type=PATH, help="The file to write. Default: a file in the run's folder.")
@click.option("--min-reward", type=float, help="Leave out the episodes whose reward is below this value.")
@click.option(
    "--per-turn",
    is_flag=True,
    help="Write each turn separately, as one request with its reply, or as one row of the CSV.",
)
@click.option(
    "--whole-episodes",
    is_flag=True,
    help="For dpo, pair whole episodes instead of single turns. Use this only if your trainer masks the pages.",
)
@click.option(
    "--our-prompt",
    is_flag=True,
    help="Export the actions with shopfloor's prompt, even if the model received a different prompt.",
)
@click.option(
    "--include-retries", is_flag=True, help="Keep the episodes that a person played after seeing the task's answer."
)
@click.option("--progress", is_flag=True, help="Add the progress of each episode or turn. This needs the run's pack.")
@copy_of_pack_flag
@close_open_flag
@json_flag
def export(
    run: Path,
    form: str | None,
    output: Path | None,
    min_reward: float | None,
    per_turn: bool,
    whole_episodes: bool,
    our_prompt: bool,
    include_retries: bool,
    progress: bool,
    profile: str | None,
    close_open: bool,
    as_json: bool,
) -> None:
    """Export the episodes of a run as training data or as a table.

    RUN is a run folder. The formats are chat JSONL, ART trajectories, groups for GRPO, pairs for DPO, and CSV.
    """
    if not form:
        form = "csv" if output and output.suffix.lower() == ".csv" else "chat"
    saved = open_run(run)
    if close_open:
        saved = close_open_episodes(saved)
    exported = export_run(
        saved,
        form,
        output,
        min_reward=min_reward,
        per_turn=per_turn,
        retries=include_retries,
        whole_episodes=whole_episodes,
        our_prompt=our_prompt,
        progress=progress,
        profile=profile,
    )
    notices = [*exported.notices, *saved.notices]
    if as_json:
        print_json({**exported._asdict(), "notices": notices})
        return
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in exported.reasons.items())
    left_out = f", and left out {exported.left_out:,} ({reasons})" if exported.left_out else ""
    written = counted(exported.episodes, "episode")
    if form == "dpo":
        written = f"{counted(exported.lines, 'pair')} from {written}"
    elif exported.lines != exported.episodes and form != "csv":
        written = f"{written} as {counted(exported.lines, 'line')}"
    elif form == "csv" and per_turn:
        # The first line names the columns.
        written = f"{written} as {counted(exported.lines - 1, 'row')}"
    say(f"Wrote {written} to {exported.path}{left_out}.")
    for notice in notices:
        say(notice)
