"""What each suite does on the built-in sample, pinned as digests under the suite's behaviour version.

After you add a suite to `SUITES`, or raise a suite's `behaviour_version`, record it:

    python -m tests.parity.behaviour SUITE

A recording holds its actions, so a better oracle does not change it. It is never written twice.
"""

import hashlib
import json
import random
import sys
from pathlib import Path

from shopfloor.core.suite import ShopSpec
from shopfloor.errors import UsageError

FOLDER = Path(__file__).with_name("behaviour")
# Each is recorded if the suite takes its settings and opens with them.
VARIANTS = [{}, {"goals": "human", "show_attrs": True}, {"reward": "strict", "seed": 7}, {"reward": "strict-graded"}]
TASKS, EPISODES, RANDOM_STEPS = 300, 60, 12
# Of one variant's actions, which in some suites are long.
MOST_CHARACTERS = 60_000


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digests_of(suite, episodes):
    """`episodes` are pairs of a task and its actions."""
    instructions = [suite.tasks[task].instruction for task in range(min(len(suite.tasks), TASKS))]
    rankings = [suite.pack.index.search(text.lower()) for text in instructions] if suite.pack else []
    pages, rewards = [], []
    for task, actions in episodes:
        states = [suite.reset(task)]
        for action in actions:
            states.append(suite.step(states[-1], action))
        pages += [[p.text, p.text_rich, p.url, p.clickables, p.has_search_bar] for p in map(suite.page, states)]
        rewards += [[state.valid, state.done, state.reward] for state in states]
    found = {"tasks": [len(suite.tasks), instructions], "rankings": rankings, "pages": pages, "rewards": rewards}
    return {name: digest(value) for name, value in found.items()}


def wander(suite, task, generator):
    """The oracle's actions as they are, or with some left out and random clicks put in."""
    planned = suite.oracle(task)
    if generator.random() < 0.25:
        return planned
    state, actions = suite.reset(task), []
    kept = [action for action in planned[:-1] if generator.random() < 0.85]
    cut = generator.randint(min(1, len(kept)), len(kept))
    for action in [*kept[:cut], *[None] * generator.randrange(RANDOM_STEPS), *kept[cut:], *planned[-1:]]:
        if not state.done:
            actions.append(action or f"click[{generator.choice(suite.page(state).clickables or ['nothing'])}]")
            state = suite.step(state, actions[-1])
    return actions


def recording_path(name, version):
    return FOLDER / f"{name}-{version}.jsonl"


def read_recording(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def record(name):
    path = recording_path(name, ShopSpec(name).suite_class.behaviour_version)
    if path.exists():
        sys.exit(f"{path} exists. Raise the suite's behaviour_version, or undo the change in its behaviour.")
    generator, rows = random.Random(0), []
    for settings in VARIANTS:
        try:
            suite = ShopSpec.from_settings(suite=name, **settings).open()
        except UsageError:
            continue
        tasks = generator.choices(range(len(suite.tasks)), k=EPISODES * (1 if settings else 3))
        episodes = []
        for task in tasks:
            if len(json.dumps(episodes)) < MOST_CHARACTERS:
                episodes.append([task, wander(suite, task, generator)])
        rows.append({"settings": settings, "digests": digests_of(suite, episodes), "episodes": episodes})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
