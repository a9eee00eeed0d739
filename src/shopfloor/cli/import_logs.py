"""`shopfloor import-logs`: the original site's logs, or the authors' demonstrations, as a run."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from shopfloor import Shop
from shopfloor.cli.options import PATH, json_flag, shop_flags
from shopfloor.cli.output import print_json
from shopfloor.core.suite import ShopSpec
from shopfloor.evaluation.import_logs import write_run
from shopfloor.progress import say
from shopfloor.wording import counted

_LISTED = 10


@click.command("import-logs")
@click.argument("logs", type=PATH, nargs=-1, required=True)
@click.option("--output", type=PATH, required=True, help="The folder in which to write the new run.")
@shop_flags(without=("suite", "task_file"))
@click.option(
    "--split",
    help="The split to import: test, eval, train or all. Default: train for the authors' demonstrations, and all for "
    "the site's logs.",
)
@json_flag
def import_logs(logs: tuple[Path, ...], output: Path, split: str | None, as_json: bool, **settings: Any) -> None:
    """Convert people's sessions on the original WebShop site to a run.

    LOGS are the site's .jsonl logs, or the authors' demonstrations (il_trajs_finalized_images). You can also name
    folders or zip archives that contain them.

    Without --goals, the command uses the protocol's goals. If there is no protocol, it uses the kind of goal that the
    first session has.
    """
    shop, episodes = Shop.read_site_logs(logs, ShopSpec.from_settings(**settings))
    imported = write_run(shop, episodes, output, split)
    if as_json:
        print_json(asdict(imported))
        return
    say(f"Wrote {counted(imported.episodes, 'episode')} to {output}, {imported.purchases:,} with a purchase.")
    if imported.in_other_splits:
        others_are = "splits or kinds" if shop.spec.task_filter else "splits"
        say(f"Left out {counted(imported.in_other_splits, 'session')} of other {others_are}.")
        say(f"The run has the {imported.split} split, which --split chooses.")
    if imported.held_out:
        held_out = counted(imported.held_out, "episode")
        say(f"The run has {held_out} of WebShop's test or eval goals. For data to train on, use --split train.")
    if shop.show_attrs and not settings.get("show_attrs"):
        say("People opened the Attributes page, so the run's shop has it, as with --show-attrs.")
    for difference, places in imported.differences.items():
        say(f"In {counted(len(places), 'episode')}, {difference}.")
    if others := imported.other_rewards:
        say(f"The reward is not the logged one in {counted(len(others), 'episode')}: prices and caps are drawn anew.")
    if imported.skipped:
        say(f"Skipped {counted(len(imported.skipped), 'session')}:")
    for skipped in imported.skipped[:_LISTED]:
        say(f"  {skipped['place']}: {skipped['reason']}")
    if others or imported.differences or len(imported.skipped) > _LISTED:
        say("With --json, all of them are listed.")
