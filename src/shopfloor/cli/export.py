"""`shopfloor export`: a run's episodes as training data, or as a table."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, close_open_flag, copy_of_pack_flag, json_flag
from shopfloor.cli.output import print_json
from shopfloor.evaluation.display import counted
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.run import open_run
from shopfloor.progress import say
from shopfloor.server.closing import close_open_episodes


@click.command()
@click.argument("run", type=PATH)
@click.option("--format", "form", help="chat, art, grpo, dpo or csv. Default: chat; csv for *.csv.")
@click.option("--output", type=PATH, help="The file to write. Default: one in the run's folder.")
@click.option("--min-reward", type=float, help="Leave out the episodes that earned less.")
@click.option("--per-turn", is_flag=True, help="Write each turn by itself: a request with its answer, or a row.")
@click.option("--whole-episodes", is_flag=True, help="Pair whole episodes for DPO, if your trainer masks the pages.")
@click.option("--our-prompt", is_flag=True, help="Use shopfloor's prompt, even where the model was sent another.")
@click.option("--include-retries", is_flag=True, help="Keep the episodes played after their answer was shown.")
@click.option("--progress", is_flag=True, help="Add the progress of each episode or turn. It needs the run's pack.")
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
    """Write a run's episodes as chat JSONL, ART trajectories, groups for GRPO, pairs for DPO, or CSV."""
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
