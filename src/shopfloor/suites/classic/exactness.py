"""Replaying episodes on WebShop's 1,000 products against digests of the original's answers.

The episodes hold no words. A click is a position among the page's clickables. A search is a list of parts, each a span
of the instruction or a string of digits and signs.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from shopfloor.core.suite import ShopSpec
from shopfloor.data.pack import Pack
from shopfloor.errors import PackError
from shopfloor.suites.classic.storefront import Storefront

EPISODES_FILE = Path(__file__).with_name("original_episodes.json")


def digest_of(answers: list[list[object]]) -> str:
    """An episode's digest. Each answer is a page's text, rich text, URL and clickables, the reward, and `done`."""
    return hashlib.sha256(json.dumps(answers).encode()).hexdigest()[:16]


def check_exactness(pack: Pack) -> str:
    """Replay the episodes on a pack, and say in words what was compared. An episode that differs raises."""
    shop = Storefront(pack, ShopSpec(goals="synthetic", reward="classic"))
    episodes = json.loads(EPISODES_FILE.read_bytes())
    if differing := [task for task, actions, digest in episodes if _replay(shop, task, actions) != digest]:
        raise PackError(
            f"{len(differing)} of {len(episodes)} episodes on {pack.name} differ from the original WebShop's, the "
            f"first in task {differing[0]}. Import the pack again. If this stays, report it with your versions of "
            "Python, NumPy and spaCy."
        )
    steps = sum(len(actions) for _, actions, _ in episodes)
    return f"{len(episodes)} episodes ({steps:,} steps) give the same pages and rewards as the original WebShop."


def _replay(shop: Storefront, task: int, actions: list[int | list[str | list[int]]]) -> str | None:
    instruction = shop.tasks[task].instruction.lower()
    states = [shop.reset(task)]
    for action in actions:
        clickables = shop.pages[states[-1]].clickables
        if isinstance(action, list):
            parts = [part if isinstance(part, str) else instruction[slice(*part)] for part in action]
            text = f"search[{' '.join(parts)}]"
        elif action < len(clickables):
            text = f"click[{clickables[action]}]"
        else:
            return None
        states.append(shop.step(states[-1], text))
    answers: list[list[object]] = []
    for state in states:
        page = shop.pages[state]
        answers.append([page.text, page.text_rich, page.url, page.clickables, state.reward, state.done])
    return digest_of(answers)
