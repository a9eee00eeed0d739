"""The tasks' claims, and that the certificate notices when one does not hold."""

import json
from itertools import product

import pytest

from benchmarks.errand_shortcuts import SHORTCUTS, scores_of
from shopfloor import ShopSpec, evaluate
from shopfloor.errors import UsageError
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.suites.errands.audit import certify, flawed_orders
from shopfloor.suites.errands.baskets import cheapest, fitting_offers
from shopfloor.suites.errands.generator.twins import draw_twins
from shopfloor.suites.errands.judge import CHECKS, judge
from shopfloor.suites.errands.market import PRODUCT_TYPES
from shopfloor.suites.errands.oracle import play
from shopfloor.suites.errands.order_search import find_orders
from shopfloor.suites.errands.pricing import best_contents, quote
from tests.server.serving import SLOW
from tests.support import run_cli

# Any 100 tasks in a row have each kind at each level.
TASKS = 500 if SLOW else 100


@pytest.mark.parametrize(("seed", "split"), [(233, "test"), (1, "train")])
def test_every_task_is_certified(seed, split):
    suite = ShopSpec("errands", seed=seed).open()
    summary = suite.audit(suite.split(split)[:TASKS]).summary
    assert summary["certified"] == TASKS
    assert 0 < summary["impossible"] < TASKS / 8
    assert summary["most_calls"] <= suite.max_steps / 2


@pytest.mark.parametrize(
    ("claim", "spoil"),
    [
        ("solvable", lambda errand: errand._replace(best=errand.best and errand.best + 1)),
        ("findable", lambda errand: errand._replace(questions=errand.questions - 1)),
        ("unguessable", lambda errand: errand._replace(allowance=errand.allowance + 500 * (errand.best or 0))),
        ("no_close_calls", lambda errand: errand._replace(allowance=(errand.best or 0) // 100 * 100)),
    ],
)
def test_a_spoilt_task_is_not_certified(claim, spoil):
    assert not all(row[claim] for row in certify(list(map(spoil, draw_twins(233, 0)))))


def test_each_of_the_seven_checks_fails_alone_on_an_episode_with_that_one_flaw(errands):
    alone = set()
    for errand in (task.errand for task in errands.tasks[:40:4] if task.errand.best):
        found = find_orders(errand, errand.final_wants)
        for check, name, calls, _ in flawed_orders(errand, found.passing[0], found.too_dear):
            verdict = judge(errand, play(errand, calls, errands.max_steps).state)
            failed = {failure.kind for failure in verdict.failures}
            assert check in failed, name
            alone |= failed if len(failed) == 1 else set()
            assert (verdict.graded_reward == 0) == (verdict.harm or check == "true_report"), name
            assert verdict.graded_reward < 1
    assert alone == set(CHECKS)


@pytest.mark.parametrize("number", range(3, 40, 5))
def test_both_searches_agree_with_pricing_every_basket(number):
    for errand in draw_twins(5, number):
        shop, wants = errand.events.later_shop, errand.final_wants
        matching = wants.matching if max(wants.matching, default=0) < 4 else ()
        needs = tuple(need for need in wants.needs if need.item < 4)
        wants = wants._replace(items=wants.items[:4], needs=needs, matching=matching, margin=200)
        baskets = product(*(fitting_offers(wants, shop, index) for index in range(len(wants.items))))
        matched = (offers for offers in baskets if len({offers[index].fact("colour") for index in matching}) <= 1)
        totals = {c: quote(c, shop).total for offers in matched if (c := best_contents(offers, wants, shop))}
        least, basket = min(totals.values(), default=None), cheapest(wants, shop)
        assert (basket and basket.total) == (basket and totals[best_contents(basket.offers, wants, shop)]) == least
        passing = {contents for contents, total in totals.items() if total <= min(least + 200, wants.budget)}
        assert set(find_orders(errand, wants).passing) == passing


def test_shortcuts_fail(errands):
    for name, script in SHORTCUTS.items():
        scores = scores_of(script, errands, errands.split("test")[:TASKS])
        assert (scores.tasks < 0.15, scores.sets < 0.02, scores.graded < 0.4) == (True, True, True), name


def test_the_test_split_has_products_and_phrasings_of_its_own(errands):
    test, train = ([errands.tasks[task].errand for task in errands.split(name)[:200:4]] for name in ("test", "train"))
    products = [{item.product for errand in each for item in errand.wants.items} for each in (test, train)]
    assert (products[0].isdisjoint(products[1]), len(PRODUCT_TYPES) >= 60) == (True, True)
    assert [{errand.voice.held_out for errand in each} for each in (test, train)] == [{True}, {False}]
    assert [len(errands.split(name)) for name in ("test", "eval", "train")] == [500, 1000, 40_000]


def test_levels_and_kinds_can_be_chosen(tmp_path):
    run = evaluate("oracle", suite="errands", levels=[1, 2], kinds="guard", max_tasks=8, output=tmp_path, quiet=True)
    assert (list(run.metrics["by_level"]), list(run.metrics["by_category"])) == (["1", "2"], ["guard"])
    assert (run.score, run.metrics["sets"]["rate"], run.metrics["flags"]["harm"]["rate"]) == (1, 1, 0)
    assert rescore_run(run, lambda *_: None)["matches"]
    with pytest.raises(UsageError, match="Unknown level '9'"):
        ShopSpec("errands", levels="9").open().split("test")


def test_the_oracle_s_episodes_export_as_tool_calls(tmp_path):
    run_cli("run", "--suite", "errands", "--agent", "oracle", "--split", "train", "--max-tasks", 2, tmp_path)
    run_cli("export", tmp_path, "--format", "chat", "--output", tmp_path / "chats.jsonl")
    chat = json.loads((tmp_path / "chats.jsonl").read_text().splitlines()[0])
    names = [call["function"]["name"] for message in chat["messages"] for call in message.get("tool_calls", ())]
    assert ({"get_profile", "ask_customer", "search_catalog"} <= set(names), names[-1]) == (True, "finish")
    assert len(chat["tools"]) == 16
