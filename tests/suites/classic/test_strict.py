import pytest

import shopfloor
from shopfloor.data.draws import NO_CAP
from shopfloor.data.product import Product
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.strict import judge_purchase
from tests.carts import MUG, OPEN_MUG, clicks, tiny_pack

TARGET = Product("TARGET", "Plain Mug", (9.0,), "", (), "garden", "mugs", "Home › Kitchen › Mugs", (), (), "", (), ())


def judge(bought=TARGET, chosen=None, *, attributes=(), wanted=(), names=None, price=9.0, cap=20.0):
    goal = Goal(0, "Find me mugs", TARGET.asin, attributes, wanted, names, cap, 1.0)
    return judge_purchase(goal, TARGET, bought, price, chosen or {})


def other(**changes):
    return TARGET._replace(asin="OTHER", **changes)


@pytest.mark.parametrize("names", [("size",), None], ids=["synthetic", "human"])
@pytest.mark.parametrize(
    ("wanted", "listed", "right"),
    [
        ("large", ["x-large", "large"], "large"),
        ("x-large", ["large", "x-large", "xx-large"], "x-large"),
        ("large", ["x-large"], None),
        ("pack of 1", ["pack of 12", "pack of 1"], "pack of 1"),
        ("7", ["7.5", "7 wide"], None),
        ("blue", ["baby blue", "blue"], "blue"),
        ("Navy  Blue", ["navy", "navy blue"], "navy blue"),
        ("Black/White", ["black | white", "white | black"], "black | white"),
        ("black / white", ["black | white"], "black | white"),
        ("a | b", ["a  |  b", "a | b"], "a | b"),
        ("A / B", ["a | b", "a  |  b"], "a  |  b"),
    ],
)
def test_only_one_listed_value_meets_an_option(wanted, listed, right, names):
    bought = other(options=(("size", tuple(listed)),))
    passing = [value for value in listed if judge(bought, {"size": value}, wanted=(wanted,), names=names).passed]
    assert passing == ([right] if right else [])
    assert not judge(bought, {}, wanted=(wanted,), names=names).passed


def test_a_value_counts_only_in_its_own_group():
    bought = other(options=(("width", ("8", "9")), ("length", ("8", "9"))))
    verdict = judge(bought, {"width": "9", "length": "8"}, wanted=("8", "9"), names=("width", "length"))
    assert list(map(str, verdict.failures)) == ["option: width = 8", "option: length = 9"]


@pytest.mark.parametrize("group", ["size", "width"])
def test_one_choice_does_not_meet_two_groups(group):
    verdict = judge(other(options=((group, ("8",)),)), {group: "8"}, wanted=("8", "8"), names=("length", "width"))
    assert len(verdict.failures) == 1


def test_another_product_may_name_the_group_otherwise():
    bought = other(options=(("flavor", ("mint",)),))
    assert judge(bought, {"flavor": "mint"}, wanted=("mint",), names=("flavor name",)).passed


@pytest.mark.parametrize(
    ("text", "attribute", "met"),
    [
        ("It is Lead-Free.", "lead free", True),
        ("Sturdy", "lead free", False),
        ("Unscented soap", "scented", False),
        ("It is not dishwasher safe", "dishwasher safe", False),
        ("It isn't dishwasher safe", "dishwasher safe", False),
        ("Non-toxic paint", "toxic", False),
        ("Sugar free", "sugar", False),
        ("Made to last long. Sleeve included", "long sleeve", False),
    ],
)
def test_an_attribute_must_be_stated_and_not_denied(text, attribute, met):
    for bought in (other(title=text), other(description=text), other(bullets=("Nice", text))):
        assert judge(bought, attributes=(attribute,)).passed == met
    assert judge(other(attributes=(attribute,)), attributes=(attribute,)).passed


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"title": "Tall Cup", "query": "cups"}, True),
        ({"category_path": "Gifts › Novelty Mugs"}, True),
        ({"title": "Plain Mug Rack", "category_path": "Home › Kitchen › Racks"}, False),
        ({"category_path": "", "query": "racks"}, False),
    ],
)
def test_the_type_is_read_from_the_catalogue_and_not_from_the_title(changes, same):
    verdict = judge(other(**changes))
    assert (verdict.passed, verdict.graded) == (same, float(same))


def test_the_price_must_be_lower_than_the_cap():
    assert [judge(price=price).passed for price in (19.99, 20.0, 20.01)] == [True, False, False]
    assert judge(price=2e6, cap=NO_CAP).passed


def test_the_verdict_names_what_failed_and_grades_the_rest():
    verdict = judge(other(attributes=("tall",)), attributes=("tall", "green"), wanted=("red",), price=25.0)
    assert list(map(str, verdict.failures)) == [
        "attribute: green",
        "option: red",
        "price: lower than $20.00",
    ]
    assert verdict.graded == 0.25
    assert verdict.parts == {"r_type": 1.0, "r_att": 0.5, "r_option": 0.0, "r_price": 0.0}


def test_the_reward_changes_the_score_and_no_page_before_it(tmp_path):
    pack = tiny_pack(tmp_path)
    goal = next(g for g in shopfloor.load(pack).tasks if (g.asin, g.options) == (MUG, ("blue", "x-large")))
    scores, pages = [], set()
    for shop in (shopfloor.load(pack), *(shopfloor.load(pack, reward=name) for name in ("strict", "strict-graded"))):
        state = shop.reset(goal.index)
        for action in [*OPEN_MUG, *clicks("blue", "large")]:
            state = shop.step(state, action)
        pages.add(shop.page(state).html)
        assert [failure.kind for failure in shop.verdict(state).failures] == ["purchase"]
        state = shop.step(state, "click[buy now]")
        assert list(map(str, shop.verdict(state).failures)) == ["option: size = x-large"]
        scores.append(state.reward)
    assert (scores, len(pages)) == ([1.0, 0.0, 0.75], 1)
