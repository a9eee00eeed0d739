"""What `Episode.progress` costs, and how often equal page text hides different states.

    python -m benchmarks.progress cost PROFILE     a step with progress beside a plain one, in groups of 8 episodes
    python -m benchmarks.progress hidden           the states behind each page of the recorded episodes, on `small`

Each timed pass runs in a process of its own, so that no cache holds its answers.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import shopfloor
from benchmarks.measuring import SHARED, measure
from benchmarks.replay import read_episodes, read_mapped_files
from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules

GROUP_SIZE = 8
RULES = Rules(max_steps=15)
RECORDED = SHARED / "webshop" / "reference" / "episodes.jsonl.gz"


def sampled_actions(shop, task, skill, generator):
    """The actions of a policy in training, which acts well with the chance `skill`, and else at random."""
    episode = Episode(shop, task, RULES)
    words = episode.instruction.split()
    actions = []
    while not episode.over:
        best_actions = episode.progress().best_actions
        if best_actions and generator.random() < skill:
            action = generator.choice(best_actions)
        elif episode.observation.has_search_bar:
            action = f"search[{' '.join(word for word in words if generator.random() < 0.6)}]"
        else:
            action = f"click[{generator.choice(episode.observation.clickables)}]"
        actions.append(action)
        episode.step(action)
    return actions


def time_pass(shop, scripts, *, with_progress):
    """The CPU seconds that a step takes, with its episode's start. Progress is asked for at the start too."""
    # Any episode needs these once: the order of the tasks and, on a pack that is not tagged, the tagger.
    shop.pack.nouns(shop.pack.product(shop.tasks[0].asin))
    shop.pack.nouns(shop.pack.product_at(len(shop.pack) - 1))
    read_mapped_files()
    began = time.process_time()
    for task, actions in scripts:
        episode = Episode(shop, task, RULES)
        if with_progress:
            episode.progress()
        for action in actions:
            episode.step(action)
            if with_progress:
                episode.progress()
    return (time.process_time() - began) / sum(len(actions) for _, actions in scripts)


def cost(options):
    """Print the median cost of both kinds of step, for policies of several skills."""
    shop = shopfloor.load(options.profile, goals="synthetic", reward=options.reward)
    generator = random.Random(0)
    tasks = generator.sample(range(len(shop.tasks)), options.tasks)
    print("| Good actions | Steps an episode | Plain step | With progress | Ratio |\n| --- | --- | --- | --- | --- |")
    for skill in options.skill or (0.0, 0.5, 0.9):
        scripts = [(task, sampled_actions(shop, task, skill, generator)) for task in tasks for _ in range(GROUP_SIZE)]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "scripts.json"
            file.write_text(json.dumps(scripts))
            command = [sys.executable, "-m", "benchmarks.progress", "pass", options.profile, file, options.reward]
            pairs = [(measure(command).result, measure([*command, "--progress"]).result) for _ in range(options.rounds)]
        plain, asked = (statistics.median(times) for times in zip(*pairs, strict=True))
        steps = statistics.fmean(len(actions) for _, actions in scripts)
        print(f"| {skill:.0%} | {steps:.1f} | {1e3 * plain:.3f} ms | {1e3 * asked:.3f} ms | {asked / plain:.1f} |")


def one_pass(options):
    """Print the seconds that a step of a file's scripts takes."""
    shop = shopfloor.load(options.profile, goals="synthetic", reward=options.reward)
    print(time_pass(shop, json.loads(options.scripts.read_text()), with_progress=options.progress))


def hidden(_options):
    """Print how many of the agents' recorded steps share their page's text with a step in another state."""
    pages = defaultdict(list)
    episodes = [each for each in read_episodes(RECORDED) if each["source"] != "walk"]
    for recorded in episodes:
        shop = shopfloor.load("small", goals=recorded["goals"], show_attrs=recorded["show_attrs"])
        episode = Episode(shop, recorded["goal"])
        for step in recorded["steps"]:
            if not episode.over:
                pages[shop, episode.task, episode.page.text].append((episode.page.kind, episode.progress()))
            episode.step(step["action"])
    tasks = {(shop, task) for shop, task, _ in pages}
    print(f"{len(episodes):,} episodes of {len(tasks):,} tasks.\n")
    print("| Page | Steps | Text also seen at another step | In another state | With another `reward_now` |")
    print("| --- | --- | --- | --- | --- |")
    for name, kinds in (("Any", None), ("Item", ["item"])):
        groups = [[each for _, each in steps] for steps in pages.values() if not kinds or steps[0][0] in kinds]
        total = sum(map(len, groups))
        counts = [
            sum(len(group) for group in groups if len(group) > 1),
            sum(len(group) for group in groups if len({each.state_key for each in group}) > 1),
            sum(len(group) for group in groups if len({each.reward_now for each in group}) > 1),
        ]
        print(f"| {name} | {total:,} | {' | '.join(f'{count:,} ({count / total:.0%})' for count in counts)} |")


def main():
    """Run one of the jobs."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    timing = jobs.add_parser("cost")
    timing.add_argument("profile")
    timing.add_argument("--reward", default="classic")
    timing.add_argument("--tasks", type=int, default=200)
    timing.add_argument("--rounds", type=int, default=3)
    timing.add_argument("--skill", type=float, action="append", help="the share of good actions")
    timing.set_defaults(job=cost)
    single = jobs.add_parser("pass")
    single.add_argument("profile")
    single.add_argument("scripts", type=Path)
    single.add_argument("reward")
    single.add_argument("--progress", action="store_true")
    single.set_defaults(job=one_pass)
    jobs.add_parser("hidden").set_defaults(job=hidden)
    options = parser.parse_args()
    options.job(options)


if __name__ == "__main__":
    main()
