"""`shopfloor play`: shop by hand in the terminal."""

from __future__ import annotations

from typing import Any

import click

from shopfloor.cli.options import shop_flags
from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.suite import ShopSpec
from shopfloor.progress import say

_RULES = Rules(observation_mode="text_rich")


@click.command()
@shop_flags()
@click.option("--task", default=0, help="The task's index.")
def play(task: int, **settings: Any) -> None:
    """Shop by hand, and see the reward explained."""
    suite = ShopSpec.from_settings(**settings).open()
    episode, how = Episode(suite, task, _RULES), f"{suite.tools.typing_hint} Type quit to stop."
    place = f" in {suite.pack.name}" if suite.pack else ""
    say(f"Task {task} of {len(suite.tasks):,} {suite.spec.tasks_label}{place}. {how}\n{suite.help}")
    while not episode.over:
        observation = episode.observation
        # A page without buttons is a tool's reply, which says itself what was wrong.
        is_refused = not observation.valid and observation.clickables
        say(f"This page does not offer that. {how}" if is_refused else f"\n{observation.text}")
        try:
            typed = input("> ").strip()
        except EOFError:
            typed = "quit"
        if typed == "quit":
            say("The task was left unfinished.")
            return
        episode.step(suite.tools.typed_action(episode.page, typed))
    result = episode.result()
    reward = [] if result.explanation else [f"Reward: {result.reward:.4g}"]
    say("\n".join(["", result.explained(), *reward, *suite.notices]))
