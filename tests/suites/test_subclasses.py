"""A user's subclass of a built-in shop runs as written, and stays comparable with the plain shop."""

import json
import pickle
from functools import reduce

import pytest

import shopfloor
from shopfloor import Episode, ShopSpec
from shopfloor.checks import load_cart
from tests.carts import TEA, task, tiny_pack
from tests.exports import awkward_shop, imported
from tests.suites.changed_shops import OwnSteps
from tests.support import run_cli

SOURCE = """
import shopfloor
from shopfloor.checks import CartShop

Base = {base}

class Noisy(Base):
    def __init__(self, spec):
        super().__init__(spec)
        self.banner = "SALE!"

    def page(self, state):
        return shopfloor.TextPage(f"{{self.banner}} {{super().page(state).text}}")

class Frozen(Base):
    def step(self, state, action):
        return state._replace(valid=False)

class Taxed(Base):
    def step(self, state, action):
        after = super().step(state, action)
        return after._replace(reward=after.reward / 2)

class Relabelled(Base):
    def describe(self, task):
        return super().describe(task)._replace(category="odd" if task % 2 else "even")

class Slow(Base):
    def oracle(self, task):
        return ["search[first a look around]", *super().oracle(task)]
"""
BASES = {"classic": "shopfloor.Shop", "cart": "CartShop"}


@pytest.fixture(scope="module", params=BASES)
def suite(request):
    return request.param


@pytest.fixture(scope="module")
def mine(suite, tmp_path_factory):
    path = tmp_path_factory.mktemp("mine") / "mine.py"
    path.write_text(SOURCE.format(base=BASES[suite]))
    return path


@pytest.fixture(scope="module", params=["webshop", "export", "task file"])
def settings(request, suite, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    if request.param == "webshop":
        return {"profile": "sample"}
    if request.param == "export":
        return {"profile": imported(folder, awkward_shop(0, 16))[0].path}
    entry = {"instruction": "Tea", "products": [TEA]} if suite == "classic" else task({"cart": [{"asin": TEA}]})
    (folder / "tasks.json").write_text(json.dumps({"version": 1, "tasks": [entry] * 4}))
    return {"profile": tiny_pack(folder), "task_file": folder / "tasks.json"}


def opened(suite, **settings):
    return ShopSpec.from_settings(suite=suite, **settings).open()


def played(suite, folder, settings):
    shopfloor.evaluate("oracle", suite=suite, max_tasks=4, output=folder, quiet=True, **settings)
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text(encoding="utf-8").splitlines()]


def test_a_changed_page_is_shown_and_the_run_pairs_with_the_plain_one(suite, mine, settings, tmp_path):
    plain = played(suite, tmp_path / "plain", settings)
    noisy = played(f"{mine}:Noisy", tmp_path / "noisy", settings)
    assert all("SALE!" in json.dumps(episode) for episode in noisy)
    assert "SALE!" not in json.dumps(plain)
    shop, base = opened(f"{mine}:Noisy", **settings), opened(suite, **settings)
    for index in range(4):
        assert (shop.describe(index), shop.oracle(index)) == (base.describe(index), base.oracle(index))
        ends = [reduce(each.step, each.oracle(index), each.reset(index)) for each in (shop, base)]
        assert shop.result(ends[0]) == base.result(ends[1])
    assert Episode(pickle.loads(pickle.dumps(shop)), 0).observation.text.startswith("SALE! ")


def test_compare_pairs_a_subclass_with_the_plain_shop(suite, mine, tmp_path):
    played(suite, tmp_path / "plain", {})
    played(f"{mine}:Noisy", tmp_path / "noisy", {})
    assert json.loads(run_cli("compare", "plain", "noisy", "--json", cwd=tmp_path).stdout)["paired_tasks"] == 4


def test_a_changed_step_is_played_but_does_not_mislead_the_oracle(suite, mine, settings):
    frozen, base = opened(f"{mine}:Frozen", **settings), opened(suite, **settings)
    assert frozen.oracle(0) == base.oracle(0)
    assert not Episode(frozen, 0).step(frozen.oracle(0)[0]).observation.valid


def test_the_reward_of_a_changed_step_is_the_results(suite, mine, settings):
    taxed, base = opened(f"{mine}:Taxed", **settings), opened(suite, **settings)
    full = reduce(base.step, base.oracle(0), base.reset(0)).reward
    end = reduce(taxed.step, taxed.oracle(0), taxed.reset(0))
    assert taxed.result(end).reward == taxed.outcome(end).reward == full / 2 > 0
    assert taxed.result(end).explanation[-1] == f"Reward: {full / 2:.4g}"


@pytest.mark.parametrize("reward", ["classic", "strict"])
@pytest.mark.parametrize(("steps", "last"), [(1, "click[next >]"), (2, "click[description]")])
def test_a_changed_step_may_end_an_episode_without_a_purchase(reward, steps, last):
    shop = opened(OwnSteps, profile="sample", reward=reward)
    actions = [*shop.oracle(0)[:steps], last]
    episode = Episode(shop, 0)
    views = [episode.step(action).observation for action in actions]
    result = shop.review(episode.state, actions, views)
    assert (result.reward, result.purchased, result.reason, result.strict) == (0.25, None, "no_purchase", False)
    assert shop.outcome(episode.state) == (0.25, False, {})


def test_the_filter_goes_by_a_changed_description(mine, settings):
    every = opened(f"{mine}:Relabelled", **settings).split("test")
    assert list(opened(f"{mine}:Relabelled", kinds="odd", **settings).split("test")) == list(every[1::2])


def test_a_changed_oracle_is_the_one_that_plays(mine, settings, tmp_path):
    episodes = played(f"{mine}:Slow", tmp_path / "run", settings)
    assert [episode["steps"][0]["action"] for episode in episodes] == ["search[first a look around]"] * 4


class Shouting(shopfloor.Shop):
    def page(self, state):
        page = super().page(state)
        return shopfloor.TextPage(page.text.upper(), page.clickables, page.kind)


class Described(shopfloor.Shop):
    def describe(self, task):
        return super().describe(task)._replace(group="all")


def test_a_subclass_keeps_the_protocols_and_the_baselines(small, tmp_path):
    plain = shopfloor.load(small, protocol="holdout")
    assert shopfloor.load(small, protocol="holdout", suite=Shouting).split("test") == plain.split("test")
    settings = {"profile": small, "protocol": "holdout", "max_tasks": 10, "quiet": True}
    runs = [
        shopfloor.evaluate("rule", suite=suite, output=tmp_path / str(number), **settings)
        for number, suite in enumerate(["classic", Described])
    ]
    assert runs[0].score == runs[1].score > 0


def test_a_cart_subclass_takes_other_tasks(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE.format(base="CartShop"))
    shop = load_cart("sample", suite=f"{tmp_path / 'mine.py'}:Noisy")
    own = pickle.loads(pickle.dumps(shop.with_tasks(shop.tasks[5:7])))
    assert len(own.tasks) == 2
    assert own.page(own.reset(1)).text == shop.page(shop.reset(6)).text
    assert own.page(own.reset(1)).text.startswith("SALE! ")
