import os
import xml.etree.ElementTree as ET
from collections import Counter

import pytest

import shopfloor
from shopfloor.checks import audit_checks, load_cart
from shopfloor.errors import UsageError
from shopfloor.suites.cart.audit.cases import mug_cases, near_miss_cases
from shopfloor.suites.cart.audit.figure import render_figure
from tests.carts import HAT, MUG, tiny_pack
from tests.support import ROOT


@pytest.fixture(scope="module")
def mugs(home):
    return mug_cases(load_cart("sample"))


def test_the_experiment_is_the_one_described(mugs):
    assert list(Counter(case.kind for case in mugs).values()) == [4] * 5
    for case in mugs:
        assert "two blue mugs" in case.end.task.instruction
        looks_done = case.kind != "right, on another page"
        assert case.end.url.endswith("/cart") == ("Added to your cart." in case.end.page) == looks_done
        blue = [line.quantity for line in case.end.account.cart if ("color", "blue") in line.options]
        assert case.right == (blue == [2] and len(case.end.account.cart) == 1)


def test_the_experiment_runs_on_a_pack_without_mugs(small):
    assert audit_checks(mug_cases(load_cart(small))).matrix("state") == {"TP": 8, "FP": 0, "FN": 0, "TN": 12}


def test_the_figure_in_the_docs_is_the_experiment_s(mugs):
    assert (ROOT / "docs/images/checks.svg").read_text(encoding="utf-8") == render_figure(audit_checks(mugs))


def test_names_stay_text_in_the_figure(mugs):
    figure = render_figure(audit_checks([mugs[0]._replace(kind="<a>&\0")], {"<b>": bool}))
    assert {"<a>& ", "<b>"} <= set(ET.fromstring(figure).itertext())


@pytest.mark.parametrize(
    ("checks", "words"),
    [
        ({"mine": lambda end: None}, "returned None"),
        ({"mine": lambda end: "fail"}, "returned 'fail'"),
        ({"mine": lambda end: end.cart}, "mine failed on the case 'right 1': AttributeError"),
        ({"state": bool}, "is taken"),
    ],
)
def test_a_faulty_check_is_named(mugs, checks, words):
    with pytest.raises(UsageError, match=words):
        audit_checks(mugs, checks)


def test_every_near_miss_fails_and_every_right_route_passes(small):
    shop = load_cart(small)
    tasks = shop.split("test")[: None if os.environ.get("SHOPFLOOR_TESTS_SLOW") == "1" else 84]
    audit = audit_checks(case for task in tasks for case in near_miss_cases(shop, task))
    assert [case.name for case in audit.cases if case.passed["state"] != case.right] == []
    assert Counter(row.right for row in audit.kinds) == {True: 3, False: 12}
    assert all(audit.matrix(weak)["FP"] for weak in ("message", "url", "positive_only"))


def test_the_best_score_counts_only_what_clicks_can_reach(tmp_path):
    shop = shopfloor.load(tiny_pack(tmp_path), reward="strict")
    report = shop.audit(shop.split("all"))._asdict()
    for row in report["tasks"]:
        # No click chooses `a[1]`, and `red` always goes to the hat's last group.
        is_blocked = row["asin"] == HAT and shop.tasks[row["task"]].options[0] in ("a[1]", "red")
        assert row["best_score"] == (not is_blocked)
        assert row["target_found"]
    assert (report["summary"]["full_score_unreachable"], report["summary"]["every_product_tried"]) == (2, True)
    assert {row["best_asin"] for row in report["tasks"] if row["asin"] == MUG} == {MUG}


def test_the_rank_is_that_of_a_search_in_the_shop(small):
    shop = shopfloor.load(small)
    rows = shop.audit(range(40)).tasks
    for row in rows:
        found = [product.asin for product in shop.search(shop.tasks[row["task"]].instruction)]
        assert row["target_rank"] == (found.index(row["asin"]) + 1 if row["asin"] in found else None)
    assert len({row["target_rank"] for row in rows}) > 2
