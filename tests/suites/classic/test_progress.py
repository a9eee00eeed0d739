"""The progress of classic episodes, against a brute-force search."""

import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import shopfloor
from shopfloor import Episode, ShopfloorError, ShopSpec
from shopfloor.core.progress import Progress
from shopfloor.core.rules import Rules
from shopfloor.storefront.state import State
from shopfloor.suites.classic.progress import instruction_searches
from tests.carts import clicks, options
from tests.catalogues import make_pack, record
from tests.exports import awkward_shop, imported
from tests.suites.classic.brute_force import BruteForce, check, random_episode

REWARDS = ["classic", "strict", "strict-graded"]
VALUES = ["red", "dark red", "blue", "large", "x-large", "red large", "a[1]", "next >", "search", "attributes"]


def fuzzy_pack(folder, seed, count=14):
    """Products whose values match each other fuzzily, stand in two groups, or cannot be clicked."""
    rng = random.Random(seed)
    products = []
    attributes = {}
    for number in range(count):
        groups = {name: rng.sample(VALUES, 3) for name in rng.sample(["color", "size", "style"], rng.randint(0, 2))}
        kind = rng.choice(["mug", "mug", "cup"])
        changes = {"name": f"{rng.choice(['plain', 'tall'])} {kind}", "pricing": f"${rng.choice([5, 30, 90])}"}
        products.append(record(f"MUG{number:07}", customization_options=options(**groups), **changes))
        has = rng.sample(["lead free", "hand made", "easy clean"], 2)
        request = {"instruction": f"Find me a {has[0]} {kind}", "instruction_attributes": has[:1]}
        attributes[f"MUG{number:07}"] = {"attributes": has, **request}
    make_pack(folder, products, attributes)
    return folder / "tiny.pack"


@pytest.fixture(scope="module")
def fuzzy(tmp_path_factory):
    return fuzzy_pack(tmp_path_factory.mktemp("fuzzy"), 0)


def check_random_states(shop, tasks, states=6):
    generator = random.Random(0)
    for task in generator.sample(range(len(shop.tasks)), min(tasks, len(shop.tasks))):
        searchers = {mode: BruteForce(shop, task, mode) for mode in ("text", "react")}
        for _ in range(states):
            episode = random_episode(shop, task, generator)
            check(episode, searchers.get(episode.rules.observation_mode, searchers["text"]))


@pytest.mark.parametrize("reward", REWARDS)
def test_brute_force_agrees_on_webshop_goals(fuzzy, reward):
    check_random_states(shopfloor.load(fuzzy, reward=reward), tasks=5, states=12)


@pytest.mark.parametrize("goals", ["human", "synthetic"])
def test_brute_force_agrees_on_awkward_records(odd, goals):
    check_random_states(shopfloor.load(odd, goals=goals, show_attrs=goals == "human"), tasks=2)


@pytest.mark.parametrize("reward", REWARDS[1:])
def test_brute_force_agrees_on_an_export(tmp_path, reward):
    pack, _ = imported(tmp_path, awkward_shop(1, 14))
    check_random_states(shopfloor.load(pack.path, reward=reward), tasks=6)


def test_brute_force_agrees_on_a_task_file(fuzzy, tmp_path):
    pack = shopfloor.load(fuzzy).pack
    tasks = [
        {"instruction": f"A {product.title}. Any will do.", "products": [product.asin], "options": {group: "red"}}
        for product in pack
        for group, values in product.options[-1:]
        if "red" in values
    ]
    (tmp_path / "tasks.json").write_text(json.dumps({"version": 1, "tasks": tasks}))
    check_random_states(shopfloor.load(fuzzy, task_file=tmp_path / "tasks.json", reward="strict-graded"), tasks=3)


def test_brute_force_agrees_on_natural_tasks(small):
    shop = shopfloor.load(small, goals="natural")
    for task in range(4):
        episode = Episode(shop, task, Rules(4, "react"))
        while not episode.over and episode.progress().best_actions:
            check(episode)
            episode.step(episode.progress().best_actions[-1])
        check(episode)


def test_brute_force_agrees_where_an_address_chose_what_no_click_can(fuzzy):
    shop = shopfloor.load(fuzzy)
    goals = [goal for goal in shop.tasks if goal.options][::9]
    for goal in goals:
        brute = BruteForce(shop, goal.index, "text")
        for chosen in ([("made up", goal.options[0])], [(goal.option_names[0], f"very {goal.options[0]}")]):
            state = State(goal.index, "", "item", "nothing", asin=goal.asin, options=tuple(chosen))
            check(Episode.restore(shop, state, Rules(3), 0), brute)
    assert len(goals) > 3


def test_a_search_by_label_is_followed_beyond_five_pages(tmp_path):
    # The instruction's own words find nothing, and only the last product has what it asks for.
    products = [record(f"MUG{number:07}") for number in range(75)]
    request = {"attributes": ["rare"], "instruction": "xyzzy", "instruction_attributes": ["rare"]}
    make_pack(tmp_path, products, {products[-1]["asin"]: request})
    episode = Episode(shopfloor.load(tmp_path / "tiny.pack"), 0)
    assert episode.progress().best_actions == ()
    episode.step("search[<c> garden]")
    assert (episode.progress().best_reward, episode.progress().steps_to_go) == (1.0, 9)
    check(episode)


@pytest.mark.parametrize(
    ("instruction", "queries"),
    [
        (
            "Find mugs with lids with color: red, and size: 7, and price lower than 30.00 dollars",
            ["Find mugs with lids with color: red, and size: 7", "Find mugs with lids", "color: red, and size: 7"],
        ),
        ("A red mug. No lid, under $20.", ["A red mug. No lid", "A red mug.", "No lid"]),
        ("A red mug. I can spend up to 20.50 CHF.", ["A red mug."]),
        ("A mug under $20", []),
    ],
)  # fmt: skip
def test_the_searches_are_the_instruction_without_its_price_then_its_parts_then_all(instruction, queries):
    assert instruction_searches(instruction) == [f"search[{query}]" for query in [*queries, instruction]]


@pytest.fixture(scope="module")
def mug(tmp_path_factory):
    """An episode that wants the red, large mug."""
    folder = tmp_path_factory.mktemp("mug")
    make_pack(folder, [record(customization_options=options(color=["red wine", "red"], size=["large", "small"]))])
    shop = shopfloor.load(folder / "tiny.pack")
    return Episode(shop, next(goal.index for goal in shop.tasks if goal.options == ("red", "large")), Rules(6))


def after(episode, *actions):
    episode = episode.fork()
    for action in actions:
        episode.step(action)
    return episode


def test_an_episode_from_start_to_purchase(mug):
    search = mug.progress().best_actions[0]
    assert search == instruction_searches(mug.instruction)[0]
    actions = [search, *clicks("mug0000001", "red", "large", "buy now")]
    steps = [after(mug, *actions[:count]).progress() for count in range(6)]
    assert [each.steps_to_go for each in steps] == [5, 4, 3, 2, 1, 0]
    assert [each.reward_now for each in steps] == [0, 0, 0.5, 0.75, 1, 1]
    assert [sum(each.milestones.values()) for each in steps] == [0, 1, 2, 2, 3, 4]
    assert list(steps[0].milestones) == ["listed", "open", "configured", "bought"]
    # The reward accepts red wine too, but the value that was asked for comes first.
    assert list(steps[2].best_actions) == clicks("red", "large", "red wine")
    assert [each.potential(0.5) for each in steps] == [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 0]
    assert [Progress.from_json(json.loads(json.dumps(each.to_json()))) for each in steps] == steps


def test_wasted_steps_lose_reward_and_free_thoughts_do_not(mug):
    assert [after(mug, *[None] * count).progress().best_reward for count in range(7)] == [1, 1, 0.75, 0.5, 0, 0, 0]
    assert after(mug, *[None] * 6).progress().potential() == 0
    thinker = Episode(mug.suite, mug.task, Rules(5, thoughts="free"))
    assert after(thinker, "think[hm]").progress() == thinker.progress()


@pytest.mark.parametrize("decay", [0, 1.5, float("nan")])
def test_a_potential_refuses_a_decay_out_of_range(mug, decay):
    with pytest.raises(ShopfloorError, match="above 0 and at most 1"):
        mug.progress().potential(decay)


def test_changing_a_progress_changes_no_later_one(mug):
    item = after(mug, "search[mug]", "click[mug0000001]")
    item.progress().reward_parts.clear()
    assert item.progress().reward_parts["r_option"] == 0


def test_threads_that_share_a_shop_get_what_one_thread_gets():
    spec = ShopSpec(profile="sample")
    alone = shopfloor.Shop(spec)
    shared = shopfloor.Shop(spec)
    generator = random.Random(0)
    episodes = [random_episode(alone, number // 8, generator) for number in range(160)]
    copies = [Episode.restore(shared, each.state, each.rules, each.steps) for each in episodes]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(Episode.progress, copies)) == [each.progress() for each in episodes]
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("settings", [{}, {"observation_mode": "react"}, {"max_turns": 4}])
def test_the_teacher_earns_the_best_reward_and_its_run_says_what_it_saw(tmp_path, settings):
    run = shopfloor.evaluate("teacher", profile="sample", max_tasks=12, output=tmp_path, quiet=True, **settings)
    rules = Rules(settings.get("max_turns", 20), settings.get("observation_mode", "text"))
    for trajectory in run.trajectories:
        start = Episode(shopfloor.load("sample"), trajectory.task, rules).progress()
        assert (trajectory.result.reward, len(trajectory.steps)) == (start.best_reward, start.steps_to_go)
    assert any("upper limit" in notice for notice in run.notices)
