"""The authors' demonstrations, `il_trajs_finalized_images`: reading an episode, finding its goal, and playing it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from shopfloor.core.actions import read_action
from shopfloor.errors import UsageError
from shopfloor.storefront.routes import InferredEpisode
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.held_out import PRICE_CLAUSE, held_out_split, instruction_digest
from shopfloor.suites.classic.storefront import Storefront

# The shop's name comes before it, and older pages have another.
_START_PAGE = re.compile(r"instruction:(.*)\[button\] search \[button_\]", re.IGNORECASE | re.DOTALL)
_BUTTON = re.compile(r"^ *\[(?:clicked )?button\] (.*) \[(?:clicked )?button_\]$", re.MULTILINE)
OTHER_PRICE_LIMIT = "the instruction has another price limit than the person saw, since the original draws them anew"
OTHER_PAGE = "a page offers other products or buttons than the person saw"
SEVERAL_GOALS = "several goals that ask for different things have the instruction, and the first was taken"


class _Line(msgspec.Struct):
    """What is read of a line. Its other lists follow from these and from the shop."""

    # Each page in `text_rich`, and the action that was taken on it.
    states: list[str]
    actions: list[str]


class Demonstration(NamedTuple):
    """One person's episode, as the authors' file has it."""

    name: str
    # The file and the line.
    place: str
    instruction: str
    actions: list[str]
    # For each action, what could be clicked on its page.
    buttons: list[frozenset[str]]

    @property
    def opens_attributes(self) -> bool:
        """Whether the person opened a product's Attributes page."""
        return ("click", "attributes") in map(read_action, self.actions)


def read_demonstration(entry: Any, place: str, number: int) -> Demonstration:
    """The episode of a decoded line. A ValueError says why the line is none."""
    try:
        line = msgspec.convert(entry, _Line)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
    if not line.actions or len(line.states) != len(line.actions):
        raise ValueError(f"it has {len(line.states)} states and {len(line.actions)} actions")
    if not (start := _START_PAGE.search(line.states[0])):
        raise ValueError("its first state is not the start page")
    return Demonstration(f"line {number}", place, start[1].strip(), line.actions, list(map(_buttons, line.states)))


def replay_demonstrations(shop: Storefront, demonstrations: Sequence[Demonstration]) -> list[InferredEpisode]:
    """Each demonstration with its task, or with why it cannot be played in this shop. No action is changed or added."""
    if not demonstrations:
        return []
    if shop.spec.goals != "human":
        raise UsageError(
            "The authors' demonstrations are of WebShop's human goals, and this shop has others. "
            "Use --protocol paper, or --profile full with no --goals."
        )
    by_instruction: dict[str, list[Goal]] = {}
    for goal in shop.tasks:
        by_instruction.setdefault(instruction_digest(goal.instruction), []).append(goal)
    return [
        _replay(shop, each, by_instruction.get(instruction_digest(each.instruction), [])) for each in demonstrations
    ]


def _replay(shop: Storefront, demonstration: Demonstration, goals: Sequence[Goal]) -> InferredEpisode:
    """`goals` are those with its instruction. As in the authors' code it is the first's, so test goes before train."""
    episode = InferredEpisode(
        demonstration.name,
        demonstration.place,
        task=None,
        actions=(),
        logged_reward=None,
        is_demonstration=True,
        is_held_out=held_out_split(demonstration.instruction) is not None,
    )
    if not goals:
        return episode._replace(obstacle=f"no goal of the pack has its instruction, {demonstration.instruction[:60]!r}")
    episode = episode._replace(task=goals[0].index)
    state = shop.reset(goals[0].index)
    has_other_page = False
    for number, (action, buttons) in enumerate(zip(demonstration.actions, demonstration.buttons, strict=True), 1):
        if state.done:
            return episode._replace(obstacle=f"its action {number} comes after the purchase")
        has_other_page |= _buttons(shop.pages[state].text_rich) != buttons
        state = shop.step(state, action)
        if not state.valid:
            return episode._replace(obstacle=f"the shop does not accept its action {number}, {action[:80]!r}")
    found = {
        OTHER_PRICE_LIMIT: _price_limit(goals[0].instruction) != _price_limit(demonstration.instruction),
        OTHER_PAGE: has_other_page,
        SEVERAL_GOALS: len({(goal.asin, frozenset(goal.attributes), frozenset(goal.options)) for goal in goals}) > 1,
    }
    return episode._replace(actions=demonstration.actions, differences=[each for each in found if found[each]])


def _buttons(page: str) -> frozenset[str]:
    """The names of a page's products, options and buttons, but for Attributes, which is a setting of the site."""
    return frozenset(" ".join(name.lower().split()) for name in _BUTTON.findall(page)) - {"attributes"}


def _price_limit(instruction: str) -> str:
    return instruction.lower().partition(PRICE_CLAUSE)[2]
