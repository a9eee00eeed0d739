"""`shopfloor play`: shop by hand in the terminal."""

from __future__ import annotations

from typing import Any

import click
from msgspec import structs

from shopfloor.cli.options import shop_flags
from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.evaluation.episode_config import EpisodeConfig, Interface
from shopfloor.progress import say

_PLAY = Interface(SHOP_SETTINGS, Rules(), splits=("all",))


@click.command()
@shop_flags()
@click.option("--task", type=int, help="The index of the task to play. Default: the first task.")
def play(task: int | None, **settings: Any) -> None:
    """Play one task by hand in the terminal.

    Type an action after each page, or type quit to stop. At the end, the command explains the reward. There is no
    step limit, unless a protocol sets one.
    """
    config = EpisodeConfig.from_settings(_PLAY, **settings)
    suite = config.suite
    index = config.check_task(config.tasks.indices[0] if task is None else task)
    # A person has no step limit, unless a protocol sets one. Rich text shows what can be clicked.
    rules = config.rules if suite.spec.protocol else Rules()
    if rules.observation_mode == "text":
        rules = structs.replace(rules, observation_mode="text_rich")
    episode = Episode(suite, index, rules)
    how = f"{suite.tools.typing_hint} Type quit to stop."
    place = f" in {suite.pack.name}" if suite.pack else ""
    say(f"Task {index} of {len(suite.tasks):,} {suite.spec.tasks_label}{place}. {how}\n{suite.help}")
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
    if episode.truncated:
        say(f"The protocol's limit of {config.max_turns} turns is reached.")
    result = episode.result()
    reward = [] if result.explanation else [f"Reward: {result.reward:.4g}"]
    say("\n".join(["", result.explained(), *reward, *suite.notices]))
