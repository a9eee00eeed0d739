"""The shops and the episodes that the interfaces are timed on."""

import json
import random
from pathlib import Path
from typing import NamedTuple

import shopfloor
from benchmarks.contenders import Shopfloor, catalogue_of
from benchmarks.probes import recorded
from benchmarks.speed_report import SMALL

# No episode is cut short by an interface's own limit.
MAX_STEPS = 1000
DRAWN_EPISODES = 400
LONG_EPISODES = 60


class Workload(NamedTuple):
    """A suite, the size of its catalogue, and where its episodes come from."""

    label: str
    suite: str
    # `small`, `large`, or None for a suite that has its own catalogue.
    catalogue: str | None
    # `recorded`, `drawn` or `long`.
    episodes: str


WORKLOADS = {
    "recorded": Workload("classic, recorded", "classic", "small", "recorded"),
    "classic": Workload("classic", "classic", "small", "drawn"),
    "classic-large": Workload("classic, large", "classic", "large", "drawn"),
    "classic-long": Workload("classic, long", "classic", "small", "long"),
    "cart": Workload("cart", "cart", "small", "drawn"),
    "cart-large": Workload("cart, large", "cart", "large", "drawn"),
    "errands": Workload("errands", "errands", None, "drawn"),
}


class Script(NamedTuple):
    """A task, and the actions of an episode of it."""

    task: int
    actions: list[str]


def shop_settings(workload, work, large_products):
    """The keywords that open the workload's shop. Its pack is built if the work folder does not have it."""
    if workload.catalogue is None:
        return {"suite": workload.suite}
    shop = Shopfloor(work, catalogue_of(work, SMALL if workload.catalogue == "small" else large_products))
    if not shop.pack.exists():
        shop.build()
    return {"suite": workload.suite, "profile": str(shop.pack)}


def open_shop(settings):
    """The suite that these keywords describe."""
    return shopfloor.ShopSpec.from_settings(**settings).open()


def flags_of(settings):
    """Keywords as the flags of a command."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def until_the_end(shop, task, actions):
    """The actions up to the one that ends the episode, or None if none does."""
    state = shop.reset(task)
    for count, action in enumerate(actions, 1):
        state = shop.step(state, action)
        if state.done:
            return actions[:count]
    return None


def without_an_end(shop, task, actions):
    """The actions, without those that would end the episode."""
    state = shop.reset(task)
    kept = []
    for action in actions:
        after = shop.step(state, action)
        if not after.done:
            state = after
            kept.append(action)
    return kept


def recorded_scripts(shop):
    """The recorded episodes of language models that end in a purchase, one for each goal."""
    scripts = {}
    for episode in recorded("episodes"):
        if episode["source"] != "walk" and episode["goals"] == "synthetic":
            task = episode["goal"]
            if actions := until_the_end(shop, task, [step["action"] for step in episode["steps"]]):
                scripts.setdefault(task, Script(task, actions))
    return list(scripts.values())


def wander(shop, task, generator, steps):
    """Searches for some of the instruction's words and random clicks, none of which ends the episode."""
    state = shop.reset(task)
    words = shop.tasks[task].instruction.split()
    actions = []
    while len(actions) < steps:
        page = shop.page(state)
        if page.has_search_bar:
            action = f"search[{' '.join(generator.sample(words, min(len(words), 6)))}]"
        else:
            action = f"click[{generator.choice(page.clickables)}]"
        after = shop.step(state, action)
        if not after.done:
            state = after
            actions.append(action)
    return actions


def drawn_scripts(shop, count, detour, seed):
    """Episodes of random tasks. In the classic suite a random detour comes first, and then the oracle plays."""
    generator = random.Random(seed)
    scripts = []
    for task in generator.sample(range(len(shop.tasks)), count):
        actions = wander(shop, task, generator, detour) if shop.name == "classic" else []
        if actions := until_the_end(shop, task, actions + shop.oracle(task)):
            scripts.append(Script(task, actions))
    return scripts


def scripts_of(workload, shop, seed):
    """A workload's episodes."""
    if workload.episodes == "recorded":
        return recorded_scripts(shop)
    if workload.episodes == "long":
        return drawn_scripts(shop, LONG_EPISODES, detour=95, seed=seed)
    return drawn_scripts(shop, DRAWN_EPISODES, detour=5, seed=seed)


def save_scripts(path, settings, scripts):
    """Save a shop's settings and some episodes, for the processes that time them."""
    path.write_text(json.dumps({"settings": settings, "scripts": scripts}))
    return path


def read_scripts(path):
    """The settings and the episodes that `save_scripts` saved."""
    saved = json.loads(Path(path).read_text())
    return saved["settings"], [Script(*script) for script in saved["scripts"]]
