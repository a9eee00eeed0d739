"""State keys of every suite, and the milestones of the cart."""

import json
import random
from collections import defaultdict

import pytest

import shopfloor
from shopfloor import Episode, ShopfloorError, ShopSpec, SuiteState
from shopfloor.checks import load_cart
from shopfloor.core.progress import Progress, whole_state_key
from shopfloor.core.rules import Rules
from tests.carts import MUG, OPEN_MUG, TEA, clicks, mug, options, shop_with, task, tiny_pack
from tests.catalogues import make_pack, record
from tests.support import run_python
from tests.toy_suite import TOY

# The first three list the same, but the quotes mark an option in some views.
SEARCHES = ["search[mug]", "search[mugs]", 'search[mug "red"]', "search[cup]"]


def played(episode, actions):
    episode = episode.fork()
    for action in actions:
        episode.step(action)
    return episode


def shown(episode):
    view = episode.observation
    return view.kind, view.text, view.clickables, episode.state.reward


def numbered(values):
    numbers = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


@pytest.mark.parametrize("mode", ["text", "text_rich", "html", "url", "react"])
def test_classic_keys_are_equal_exactly_where_the_futures_are(tmp_path, mode):
    mugs = record(customization_options=options(color=["red", "blue"], size=["large"]), full_description="")
    make_pack(tmp_path, [mugs, record("CUP0000001", name="Cup", full_description="Not a mug.", small_description=[])])
    shop = shopfloor.load(tmp_path / "tiny.pack")

    def at(state):
        return Episode.restore(shop, state, Rules(observation_mode=mode), 0)

    states = [shop.reset(0)]
    moves = {}
    for state in states:
        actions = [*SEARCHES, *clicks(*(name for name in at(state).observation.clickables if name != "next >"))]
        moves[state] = [played(at(state), [action]).state._replace(valid=True) for action in actions]
        states += [there for there in dict.fromkeys(moves[state]) if there not in states]
    # States are told apart by what they show, then by where their actions lead, until that tells no more.
    classes, finer = None, numbered(shown(at(state)) for state in states)
    while classes != finer:
        classes = finer
        class_of = dict(zip(states, classes, strict=True))
        finer = numbered((class_of[state], *map(class_of.get, moves[state])) for state in states)
    keys = numbered(at(state).progress().state_key for state in states)
    if mode in ("text_rich", "react"):
        # A query with quotes is kept as it is, whether or not it marks an option.
        assert len(set(zip(keys, classes, strict=True))) == len(set(keys))
        unquoted = [place for place, state in enumerate(states) if '"' not in state.query]
        keys, classes = (numbered(each[place] for place in unquoted) for each in (keys, classes))
    assert keys == classes
    assert len(set(keys)) < len(states)


@pytest.mark.parametrize("mode", ["text", "text_rich", "html", "url"])
def test_equal_cart_keys_have_equal_futures(tmp_path, mode):
    shop = shop_with(tiny_pack(tmp_path), tmp_path, task({"cart": [mug()]}))
    generator = random.Random(0)

    def random_action(episode):
        names = [name for name in episode.observation.clickables if name not in ("finish", "cannot be done")]
        return generator.choice([*SEARCHES[:3], "nonsense", *clicks(*names)])

    by_key = defaultdict(dict)
    for _ in range(40):
        episode = played(Episode(shop, 0, Rules(observation_mode=mode)), OPEN_MUG)
        for _ in range(12):
            episode.step(random_action(episode))
            by_key[episode.progress().state_key][episode.state] = episode.fork()
    merged = [list(group.values()) for group in by_key.values() if len(group) > 1]
    assert len(merged) > 5
    for group in merged:
        for step in range(7):
            assert len({shown(episode) for episode in group}) == 1
            action = random_action(group[0]) if step < 5 else "click[finish]"
            group = [played(episode, [action]) for episode in group]


@pytest.mark.parametrize("suite", ["classic", "cart", "errands", TOY])
def test_a_key_depends_on_the_task_and_not_on_the_session_or_the_steps_used(suite):
    shop = ShopSpec(suite=suite).open()
    keys = set()
    for number in (0, 1):
        one = Episode(shop, number, Rules(30, "html"), session="one")
        other = played(Episode(shop, number, Rules(40, "html"), session="other"), [None, None])
        for action in shop.oracle(number):
            assert one.progress().state_key == other.progress().state_key
            assert one.progress().state_key not in keys
            keys.add(one.progress().state_key)
            one.step(action)
            other.step(action)
        assert Progress.from_json(json.loads(json.dumps(one.progress().to_json()))) == one.progress()


class Rooms(SuiteState, frozen=True):
    seen: frozenset[str] = frozenset()
    notes: tuple[dict[str, set[str]], ...] = ()


def keys_of_every_suite():
    keys = [whole_state_key(Rooms(0, seen=frozenset("abcdefg"), notes=({"a": set("hijklm")},)))]
    for suite in ("classic", "cart", "errands"):
        shop = ShopSpec(suite=suite).open()
        keys.append(played(Episode(shop, 0, Rules(None, "text_rich")), shop.oracle(0)[:3]).progress().state_key)
    return keys


def test_keys_are_the_same_in_another_process():
    code = f"from {__name__} import keys_of_every_suite; print(*keys_of_every_suite())"
    assert run_python("-c", code, env={"PYTHONHASHSEED": "7"}).stdout.split() == keys_of_every_suite()


def test_a_suite_of_ones_own_has_only_a_key():
    progress = Episode(ShopSpec(suite=TOY).open(), 0).progress()
    assert progress == Progress(progress.state_key)
    with pytest.raises(ShopfloorError, match="has no potential"):
        progress.potential()


class CountsVisits(shopfloor.Shop):
    def page(self, state):
        return shopfloor.TextPage(f"{len(state.visited)} seen. {super().page(state).text}")


class Taxed(shopfloor.Shop):
    def step(self, state, action):
        after = super().step(state, action)
        return after._replace(reward=after.reward / 2)


def test_a_subclass_keeps_only_what_still_holds(sample_shop, tmp_path):
    search, product, *_ = sample_shop.oracle(0)
    plain, counting, taxed = (Episode(kind(sample_shop.spec), 0) for kind in (shopfloor.Shop, CountsVisits, Taxed))
    for start, count in ((plain, 1), (counting, 2)):
        routes = [[search], [search, product, "click[< prev]"]]
        assert len({played(start, route).progress().state_key for route in routes}) == count
    assert counting.progress().best_actions == plain.progress().best_actions
    assert taxed.progress().best_reward is None
    with pytest.raises(ShopfloorError, match="no best actions"):
        shopfloor.evaluate("teacher", suite=Taxed, max_tasks=1, output=tmp_path, quiet=True)


def reached(episode):
    return [name for name, is_reached in episode.progress().milestones.items() if is_reached]


def test_the_milestones_of_a_cart_task(tmp_path):
    shop = shop_with(tiny_pack(tmp_path), tmp_path, task({"orders": [{"lines": [mug(2)]}], "cart": []}))
    script = [
        ("search[green]", 0), ("search[plain mug]", 1), (f"click[{MUG}]", 2), ("click[red]", 2), ("click[large]", 2),
        ("click[blue]", 3), ("click[add to cart]", 4), ("click[increase item 1]", 4), ("click[place order]", 5),
        ("click[finish]", 6),
    ]  # fmt: skip
    episode = Episode(shop, 0)
    for action, count in script:
        assert episode.step(action).observation.valid
        assert reached(episode) == ["listed", "open", "configured", "added", "complete", "finished"][:count]
    assert reached(played(Episode(shop, 0), ["search[green]", f"click[{TEA}]", "click[add to cart]"])) == []


def test_every_kind_of_cart_task_reaches_its_milestones_in_order():
    shop = load_cart("sample")
    for number in range(42):
        episode = Episode(shop, number)
        for action in shop.oracle(number):
            flags = list(episode.progress().milestones.values())
            assert flags == sorted(flags, reverse=True)
            assert not flags[-1]
            episode.step(action)
        assert all(episode.progress().milestones.values())
