import pytest

import shopfloor
from tests.carts import MUG, mug, shop_with, task, tiny_pack
from tests.support import run_cli


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("play"))


def play(*flags, typed):
    return run_cli("play", *flags, input="".join(f"{line}\n" for line in typed)).stdout


@pytest.mark.parametrize(
    ("reward", "explained"),
    [
        ("classic", ["Asked Bought WebShop Strict", "size = x-large large met missed", "4 of 4 met x 1.0 = 1"]),
        ("strict-graded", ["color = blue blue met met", 'takes "large" for "x-large"', "Reward: 0.75"]),
    ],
)
def test_a_purchase_is_explained(pack, reward, explained):
    goal = next(g for g in shopfloor.load(pack).tasks if (g.asin, g.options) == (MUG, ("blue", "x-large")))
    typed = ["plain mug", MUG, "no such button", "click[blue]", "Large", "buy now"]
    shown = play("--profile", pack, "--task", goal.index, "--reward", reward, typed=typed)
    assert goal.instruction in shown
    assert shown.count("This page does not offer that.") == 1
    assert [words for words in explained if words not in " ".join(shown.split())] == []


@pytest.mark.parametrize(
    ("count", "explained"),
    [(2, "check: passed\nReward: 1"), (3, "cart: Plain Mug  quantity: 2  quantity: 3  missed")],
)
def test_a_cart_episode_is_explained(pack, tmp_path, count, explained):
    shop_with(pack, tmp_path, task({"cart": [mug(2)]}))
    typed = ["cart", "search[mug]", MUG, "blue", "large", f"qty {count}", "add to cart", "finish"]
    shown = play("--profile", pack, "--suite", "cart", "--task-file", tmp_path / "tasks.json", typed=typed)
    assert "Your cart is empty." in shown
    assert explained in shown


@pytest.mark.parametrize(
    ("suite", "typed", "last_words"),
    [
        ("classic", ["quit", "mug"], "The task was left unfinished."),
        ("cart", [""], "The task was left unfinished."),
        ("cart", ["cannot be done"], "not WebShop scores."),
    ],
)
def test_each_way_out_ends_with_a_word(suite, typed, last_words):
    assert play("--suite", suite, typed=typed).rstrip().endswith(last_words)
