"""The table of what was asked and what was done."""

import json
import random
from collections import defaultdict
from itertools import permutations

import pytest

import shopfloor
from shopfloor.checks import load_cart
from shopfloor.storefront.state import ITEM, State
from shopfloor.suites.classic.strict import judge_purchase
from tests.carts import OPEN_MUG, clicks, mug, shop_with, task, tiny_pack


def buy(shop, task, options, asin=None):
    state = State(task, "s", ITEM, asin=asin or shop.tasks[task].asin, options=tuple(options.items()))
    return shop.result(shop.step(state, "click[buy now]"))


def finish(shop, task, actions):
    episode = shopfloor.Episode(shop, task)
    for action in actions:
        episode.step(action)
    return episode.result()


def notes(result):
    return {tuple(row.cells): row.note for row in result.table.rows if row.note}


def test_a_wrong_option_that_webshop_accepts(sample_shop):
    result = buy(sample_shop, 1, {"color": "pink", "size": "pack of 2"})
    assert result.table.columns == ["Check", "Asked", "Bought", "WebShop", "Strict"]
    row = ("option", "size = pack of 12", "pack of 2", "met", "missed")
    assert notes(result) == {row: 'WebShop\'s fuzzy match takes "pack of 2" for "pack of 12".'}


def test_a_right_option_that_webshop_denies(small):
    ((row, note),) = notes(buy(shopfloor.load(small), 20, {"color": "r.brown2070", "size": "7"})).items()
    assert row == ("option", "color = r.brown2070", "r.brown2070", "missed", "met")
    assert "colour word, brown" in note


@pytest.mark.parametrize(("group", "strict"), [("size", 0.0), ("no such group", 0.0), ("flavor name", 1.0)])
def test_strict_counts_an_option_only_in_a_group_that_offers_it(small, group, strict):
    result = buy(shopfloor.load(small, goals="human", reward="strict"), 1, {group: "pecan"}, "B003I567W4")
    assert (result.reward, result.classic_reward) == (strict, 1.0)


@pytest.mark.parametrize("goals", ["human", "synthetic"])
def test_verdicts_that_differ_always_have_a_reason(goals):
    shop, generator, differing = shopfloor.load("sample", goals=goals), random.Random(0), set()
    for goal in generator.choices(shop.tasks, k=200):
        product = generator.choice(shop.search(goal.instruction)[:30])
        options = {group: generator.choice(values) for group, values in product.options}
        result = buy(shop, goal.index, options, product.asin)
        for row in result.table.rows:
            kind, *_, classic, strict = row.cells
            assert bool(row.note) == (classic != strict)
            differing |= {kind} if row.note else set()
        assert result.strict == all(row.cells[-1] == "met" for row in result.table.rows)
    assert {"type", "option"} <= differing


def test_every_impossible_cart_task_says_why():
    shop = load_cart("sample")
    reasons = [finish(shop, each.index, ["click[finish]"]).explained() for each in shop.tasks[:63]]
    assert "does not come in color: pink, only in: black, red, blue, green." in reasons[7]
    for each, reason in zip(shop.tasks, reasons, strict=False):
        assert ("does not come in" in reason or "above the budget" in reason) == (not each.expected.possible)


def test_a_wrong_line_names_only_what_differs(tmp_path):
    shop = shop_with(tiny_pack(tmp_path), tmp_path, task({"cart": [mug(2)]}))
    result = finish(shop, 0, [*OPEN_MUG, *clicks("red", "large", "qty 2", "add to cart", "cannot be done")])
    assert [row.cells[:3] for row in result.table.rows] == [
        ["cart: Plain Mug", "color: blue", "color: red"],
        ["ending", "finish", "cannot be done"],
    ]
    assert "This task could be done." in result.explanation


def test_an_errand_lists_each_need_and_its_source_even_when_nothing_was_ordered():
    errands = shopfloor.ShopSpec("errands", levels="4").open()
    index = errands.split("test")[0]
    wants = errands.tasks[index].errand.final_wants
    refusal = '{"name": "finish", "arguments": {"outcome": "cannot_be_met", "topic": "budget"}}'
    passed, refused, unfinished = (
        finish(errands, index, each).table for each in (errands.oracle(index), [refusal], [])
    )
    assert passed.columns == ["Need", "Asked", "Could be learned from", "Ordered", "Verdict"]
    assert {f"{wants.items[need.item].name}: {need.topic}" for need in wants.needs} < {r.cells[0] for r in passed.rows}
    assert {"the request", "the profile"} < {row.cells[2] for row in passed.rows}
    assert {row.cells[-1] for row in passed.rows} == {"met"}
    assert refused == unfinished
    assert [row.cells[:3] for row in refused.rows] == [row.cells[:3] for row in passed.rows]
    assert {row.cells[-1] for row in refused.rows} == {"missed"}


def test_an_impossible_errand_marks_a_need_that_the_judge_accepts_as_in_the_way():
    errands = shopfloor.ShopSpec("errands").open()
    topics = set()
    for index in (index for index in range(300) if errands.tasks[index].errand.best is None):
        (row,) = [row for row in finish(errands, index, []).table.rows if row.cells[-1] == "in the way"]
        item, _, topic = row.cells[0].partition(": ")
        arguments = {"outcome": "cannot_be_met", "item": item, "topic": topic or "budget"}
        assert finish(errands, index, [json.dumps({"name": "finish", "arguments": arguments})]).success
        assert row.note
        topics.add(arguments["topic"])
    assert {"budget", "colour"} < topics


@pytest.mark.parametrize(
    ("target", "bought", "cells"),
    [
        (("Men › Shirts › Tees", "a"), ("Men › Shoes › Boots", "a"), ["Shirts › Tees", "Shoes › Boots"]),
        (("Men › Shirts › Tees", "a"), ("Boys › Shirts › Tees", "b"), ["Men › Shirts › Tees", "Boys › Shirts › Tees"]),
        (("Men › Shirts › Tees", "a"), ("Shirts › Tees", "b"), ["Men › Shirts › Tees", "Shirts › Tees"]),
        (("Home", "mugs"), ("Home", "rugs"), ['Home, under the search "mugs"', 'Home, under the search "rugs"']),
        (("Home", "mugs"), ("Home", ""), ['Home, under the search "mugs"', "Home, under no search"]),
        (("", ""), ("", ""), ["no category, as TARGET", "no category, as BOUGHT"]),
    ],
)
def test_a_missed_type_says_what_differs(sample_shop, target, bought, cells):
    goal = sample_shop.tasks[0]
    product = sample_shop.pack.product(goal.asin)
    target = product._replace(asin="TARGET", category_path=target[0], query=target[1])
    bought = product._replace(asin="BOUGHT", category_path=bought[0], query=bought[1])
    check = judge_purchase(goal, target, bought, 1.0, {}).checks[0]
    assert ([check.expected, check.found], check.passed) == (cells, False)


def test_no_missed_type_reads_the_same_twice_among_the_real_products(small):
    shop = shopfloor.load(small)
    by_ending = defaultdict(list)
    for goal in {goal.asin: goal for goal in shop.tasks}.values():
        path = shop.pack.product(goal.asin).category_path.split("›")
        by_ending[tuple(part.strip() for part in path[-2:])].append(goal)
    pairs = [pair for goals in by_ending.values() for pair in permutations(goals[:6], 2)]
    rows = [buy(shop, goal.index, {}, other.asin).table.rows[0].cells for goal, other in pairs]
    missed = [(asked, found) for _, asked, found, _, strict in rows if strict == "missed"]
    assert any(asked.endswith("Shirts › T-Shirts") for asked, _ in missed)
    assert [asked for asked, found in missed if asked == found] == []
