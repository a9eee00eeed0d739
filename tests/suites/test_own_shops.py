"""Both suites on a shop's own export, and users' own classic tasks."""

import json
import math
import pickle
import re
from functools import reduce
from itertools import product

import pytest

import shopfloor
from shopfloor import ShopSpec
from shopfloor.checks import Account
from shopfloor.errors import DataError, UsageError
from shopfloor.storefront.state import ITEM
from shopfloor.suites.cart.audit.cases import near_miss_cases
from shopfloor.suites.cart.judge import check
from shopfloor.suites.classic.own_goals import CHEAPEST, LARGEST, OwnGoal, Want, judge_own
from tests.exports import as_csv, awkward_shop, imported
from tests.support import shared

TEES = """Handle,Title,Type,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant Price,Variant Inventory Tracker,Variant Inventory Qty
tee,Tee,Shirts,Color,Blue,Size,S,10 EUR,shopify,2
tee,,,,Blue,,M,12.5,shopify,0
tee,,,,Red,,M,15,,0
cap,Cap,Hats,,,,,5,shopify,0
"""  # noqa: E501


@pytest.fixture(scope="module", params=["woocommerce/sample_products.csv", "magento/products_gear_bags.csv", "awkward"])
def pack(request, tmp_path_factory):
    export = awkward_shop(0, 16) if request.param == "awkward" else shared(f"catalogues/{request.param}")
    return imported(tmp_path_factory.mktemp("shop"), export)[0]


@pytest.fixture(scope="module")
def tees(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("tees"), TEES)[0]


def opened(pack, suite="classic", **settings):
    return ShopSpec.from_settings(suite=suite, profile=pack.path, **settings).open()


def play(shop, state, *clicks):
    return reduce(shop.step, (each if "[" in each else f"click[{each}]" for each in clicks), state)


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_the_oracle_passes_every_task(pack, suite):
    shop = opened(pack, suite)
    for task in shop.split("all"):
        actions = shop.oracle(task)
        assert len(actions) <= (shop.max_steps or 15)
        assert play(shop, shop.reset(task), *actions).reward == 1
    assert len(shop.split("test")) >= 5
    assert "not WebShop scores" in shop.notices[0]
    assert pickle.loads(pickle.dumps(shop)).tasks[3] == shop.tasks[3]


def test_splits_hold_products_apart(pack):
    classic, cart, seen = opened(pack), opened(pack, "cart"), []
    for split in ("test", "eval", "train"):
        products = {classic.tasks[task].asin for task in classic.split(split)}
        for task in map(cart.tasks.__getitem__, cart.split(split)):
            lines = [task.start.cart, task.expected.cart or (), *task.expected.orders]
            assert {
                line.asin for each in lines + [order.lines for order in task.start.orders] for line in each
            } <= products
        seen += products
    assert len(seen) == len(set(seen))


def test_every_near_miss_of_a_cart_task_fails(pack):
    shop = opened(pack, "cart")
    for task in shop.split("all"):
        for case in near_miss_cases(shop, task):
            end = case.end
            assert check(end.task.expected, end.task.start, end.account, end.ending).passed == case.right, case.name


def test_an_impossible_cart_task_gives_its_true_reason(tees):
    reasons = set()
    for seed in range(60):
        for task in opened(tees, "cart", seed=seed).tasks:
            if task.kind == "impossible" and "budget" not in task.expected.obstacle:
                reasons.add(task.expected.obstacle)
    assert reasons == {
        '"Tee" (color: blue; size: m) is sold out.',
        '"Tee" (color: red; size: s) is a combination that the shop does not offer.',
    }


def test_a_classic_task_passes_the_purchases_that_meet_it_and_no_others(pack):
    """Buys every combination of every product, and reads the task by the export's own fields."""
    shop, passes, misses = opened(pack), 0, 0
    for goal, bought in product(shop.tasks, pack):
        facts = {(name.removesuffix(" bags"), value.lower()) for name, value in bought.facts}
        categories = {value.removesuffix("s") for name, value in facts if name == "category"}
        limit = math.inf if goal.max_cents is None else goal.max_cents
        is_barred = ("brand", goal.excluded_brand.lower()) in facts
        text = " ".join([bought.title, bought.description, *bought.bullets]).lower()
        labels = {pair: label for label, pair in shop.storefront.catalogue.offer(bought.asin).labels.items()}
        is_kind = goal.kind == bought.title if goal.is_named else goal.kind.lower().removesuffix("s") in categories
        for pairs in product(*([(name, value) for value in values] for name, values in bought.options)):
            item = shop.reset(goal.index)._replace(view=ITEM, asin=bought.asin)
            end = play(shop, item, *map(labels.get, pairs), "buy now")
            variant = next((each for each in bought.variants if set(each.options) <= set(pairs)), None)
            assert end.done == (variant is not None and variant.stock != 0)
            unstated = [want for want in goal.wants if (want.name, want.value.lower()) not in facts | set(pairs)]
            if end.done and is_kind and not unstated and goal.min_cents <= variant.cents <= limit and not is_barred:
                passes += 1
                assert end.reward == 1, (goal, bought)
            elif end.reward:
                # Only the product's own words can make up for a field.
                assert goal.min_cents <= variant.cents <= limit
                assert not is_barred
                assert not goal.is_named
                assert goal.kind.lower().split()[-1].rstrip("s") in text
                for want in unstated:
                    assert want.value not in dict(bought.options).get(want.name, ())
                    assert want.value in ("yes", "no") or want.value.lower() in text + str(pairs), (goal, bought)
            else:
                misses += end.done
    assert passes > len(shop.tasks)
    assert misses > passes


def test_an_instruction_says_all_that_is_checked(pack):
    for goal in opened(pack).tasks:
        said = goal.instruction.lower()
        assert goal.kind.lower() in said
        assert goal.excluded_brand.lower() in said
        if goal.max_cents is not None and goal.comparison != CHEAPEST:
            assert re.search(rf"\${goal.max_cents // 100}[. ]", said)
        for name, value, _ in goal.wants[: -1 if goal.comparison == LARGEST else None]:
            assert {"yes": f"the {name}", "no": f"without the {name}"}.get(
                value, value.replace(" | ", "/").lower()
            ) in said


@pytest.mark.parametrize(
    ("row", "kind", "want", "passes"),
    [
        ({"title": "Trail Bag with Strap"}, "Bags", None, True),
        ({"title": "Strap for Bags"}, "Bags", None, False),
        ({"title": "Blue T-Shirt"}, "Tshirts", None, True),
        ({"color": "Navy Blue"}, "Mug", Want("colour", "blue", True), True),
        ({"size": "X-Large"}, "Mug", Want("size", "large", True), False),
        ({"color": "Red", "description": "Also sold in blue."}, "Mug", Want("color", "blue", True), False),
        ({"description": "It is waterproof."}, "Mug", Want("features", "Waterproof"), True),
        ({"description": "It is not waterproof."}, "Mug", Want("features", "Waterproof"), False),
        ({"brand": "Borealis", "description": "Fits Acme saucers."}, "Mug", Want("brand", "Acme"), False),
        ({"title": "Mug with Logo"}, "Mug", Want("logo", "yes", True), True),
        ({"title": "Mug with Logo"}, "Mug", Want("logo", "no", True), False),
    ],
)
def test_a_products_words_count_where_its_fields_are_silent(tmp_path, row, kind, want, passes):
    (bought,) = imported(tmp_path, as_csv([{"title": "Mug", "price": 1} | row]))[0]
    goal = OwnGoal.of(0, "", ["other"], kind, [want] if want else [], None)
    assert judge_own(goal, bought, {}, 100).passed == passes


def test_namesakes_are_told_apart_by_their_ids(tmp_path):
    pack, _ = imported(tmp_path, as_csv([{"sku": f"n{n}", "title": "Mug", "price": 90 - n} for n in range(70)]))
    for shop in (opened(pack), opened(pack, "cart")):
        tasks = shop.split("test")[:28]
        assert any("item n" in shop.tasks[task].instruction for task in tasks)
        assert all(play(shop, shop.reset(task), *shop.oracle(task)).reward for task in tasks)


def test_a_large_catalogue_has_webshops_split_sizes(tmp_path):
    pack, _ = imported(tmp_path, as_csv([{"title": f"Mug {number}", "price": 5} for number in range(5100)]))
    for shop in (opened(pack), opened(pack, "cart")):
        assert (shop.split("test"), shop.split("eval")) == (range(500), range(500, 1500))
    assert len({goal.asin for goal in opened(pack).tasks[:500]}) == 500


def test_the_classic_page_follows_the_chosen_variant(tees):
    shop = opened(tees)
    results = play(shop, shop.reset(0), "search[tee cap]")
    assert "€10.00 to €15.00" in shop.page(results).text
    assert "€5.00 [SEP] Sold out" in shop.page(results).text
    for clicks, shown, is_bought in [
        (["cap"], "€5.00 [SEP] This product is sold out.", False),
        (["tee", "red"], "€15.00 [SEP] Please choose: size.", False),
        (["tee", "red", "s"], "This combination is not offered.", False),
        (["tee", "blue", "m"], "€12.50 [SEP] This combination is sold out.", False),
        (["tee", "blue", "s"], "€10.00 [SEP] 2 in stock.", True),
        (["tee", "red", "m"], "€15.00 [SEP] In stock.", True),
    ]:
        item = play(shop, results, *clicks)
        end = play(shop, item, "buy now")
        assert shown in shop.page(item).text
        assert (end.done, end.valid) == (is_bought, is_bought)
    made_up = item._replace(options=(("color", "red"), ("size", "xxl")))
    assert not play(shop, made_up, "buy now").done


def test_the_cart_charges_the_variant_and_keeps_to_its_stock(tees):
    shop = opened(tees, "cart")
    start = shop.reset(0)._replace(account=Account())
    item = play(shop, start, "search[tee]", "tee")
    for clicks, reason in [
        (["red", "s"], "not offered"),
        (["blue", "m"], "sold out"),
        (["blue", "s", "qty 3"], "only 2"),
    ]:
        refused = play(shop, item, *clicks, "add to cart")
        assert reason in refused.message
        assert not refused.account.cart
    cart = play(shop, item, "blue", "s", "qty 2", "add to cart", "increase item 1", "< prev", "red", "m", "add to cart")
    assert [(line.quantity, line.unit_cents) for line in cart.account.cart] == [(2, 1000), (1, 1500)]
    ordered = play(shop, cart, "place order")
    assert "total €35.00" in ordered.message
    assert "$" not in shop.page(ordered).text
    again = ["< prev", "blue", "s", "add to cart"]
    assert not play(shop, ordered, *again).account.cart
    assert play(shop, ordered, "cancel order 1001", *again).account.cart


@pytest.mark.parametrize("settings", [{"reward": "classic"}, {"goals": "human"}])
def test_webshops_own_settings_are_refused(tees, settings):
    with pytest.raises(UsageError, match="own export"):
        opened(tees, **settings)


def with_tasks(pack, folder, text, suite="classic"):
    (folder / "tasks").write_text(text, encoding="utf-8")
    return opened(pack, suite, task_file=folder / "tasks")


def test_own_tasks_are_the_same_as_json_and_as_a_table(tees, tmp_path):
    task = {"instruction": "A red tee", "products": ["cap", "tee"], "options": {"Colour": "Red"}, "max_price": 15}
    shop = with_tasks(
        tees, tmp_path, json.dumps({"version": 1, "tasks": [task, {"instruction": "A tee", "products": "tee"}]})
    )
    table = "My tasks\nInstruction;Products;Options;Price limit\nA red tee;cap, tee;Colour: Red;15,00 €\n\nA tee;TEE;;"
    assert list(with_tasks(tees, tmp_path, table).tasks) == list(shop.tasks)
    assert [row["best_score"] for row in shop.audit([0, 1]).tasks] == [1, 1]
    blue = ["search[tee]", "tee", "blue", "s", "buy now"]
    assert [play(shop, shop.reset(task), *blue).reward for task in (0, 1)] == [0, 1]


def test_own_tasks_run_on_webshops_products_too(sample_shop, tmp_path):
    target = next(each for each in sample_shop.pack if each.options)
    group, (wanted, other, *_) = target.options[0]
    (tmp_path / "tasks.csv").write_text(
        as_csv([{"instruction": "Buy it", "asin": target.asin, "options": f"{group}={wanted}"}])
    )
    run = shopfloor.evaluate("oracle", task_file=tmp_path / "tasks.csv", output=tmp_path / "run")
    assert run.success_rate == 1
    assert any("not WebShop scores" in notice for notice in run.notices)
    shop = ShopSpec.from_settings(task_file=tmp_path / "tasks.csv").open()
    assert play(shop, shop.reset(0), *shop.oracle(0)[:-1], other, "buy now").reward == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,hat,,", "line 2: .*no product 'hat'"),
        ("A,tee,color: green,", "The values are: blue, red"),
        ("A,tee,fit: slim,", "The groups are: color, size"),
        ("A,tee,color: red; size: s,", "no purchase meets"),
        ("A,tee,,9.99", "no purchase meets"),
        ("A,cap,,", "no purchase meets"),
        ("A,tee,red,", "color: blue"),
        ("A,tee,,1.036", "two decimals"),
        ("A,tee,,about 15", r"not one number\. Fix it\.$"),
        (",tee,,", "needs an instruction"),
    ],
)
def test_a_task_that_cannot_be_met_is_refused(tees, tmp_path, row, message):
    with pytest.raises(DataError, match=message):
        with_tasks(tees, tmp_path, f"instruction,products,options,max_price\n{row}")


def test_a_cart_task_file_keeps_to_the_variants(tees, tmp_path):
    def shop(**line):
        task = {"instruction": "A tee", "expect": {"cart": [{"asin": "tee", **line}], "budget": 45}}
        return with_tasks(tees, tmp_path, json.dumps({"version": 1, "tasks": [task]}), "cart")

    assert shop(quantity=3).audit([0]).tasks[0]["best_score"] == 1
    with pytest.raises(DataError, match="does not have 3 of tee"):
        shop(quantity=3, options={"color": "blue"})
    with pytest.raises(DataError, match=r"at least the €60\.00"):
        shop(quantity=4)


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_an_export_with_no_tasks_says_why(suite, tmp_path):
    export = "Handle,Title,Variant Price,Variant Inventory Tracker,Variant Inventory Qty\nm,Mug,1,shopify,0\nc,Cap,0,,"
    shop = opened(imported(tmp_path, export)[0], suite)
    for attempt in (lambda: shop.reset(0), lambda: shop.split("all")):
        with pytest.raises(UsageError, match="has no tasks, since none of its products is in stock"):
            attempt()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"products": [8.71e12]}, r"tasks\[0\]\.products\[0\] is 8710000000000\.0\. Use a text in quotes"),
        ({"products": True}, "products is True. Use a list of product ids"),
        ({"options": {"color": None}}, r"tasks\[0\]\.options is .*Use an object of texts"),
        ({"max_price": "9,99"}, "max_price is '9,99'. Use an amount"),
        ({"price": None}, "unknown key 'price'. Use: instruction, products, options, max_price"),
        ({"\ud83d": 1}, "unknown key"),
        ({"instruction": None}, "instruction is None. Use a text"),
        ({"expect": {}}, "Add --suite cart"),
    ],
)
def test_a_faulty_task_in_json_is_named_with_its_remedy(tees, tmp_path, change, words):
    task = {"instruction": "A tee", "products": ["tee"]} | change
    with pytest.raises(DataError, match=words):
        with_tasks(tees, tmp_path, json.dumps({"version": 1, "tasks": [task]}))


def test_json_behind_a_comment_is_refused_as_json(tees, tmp_path):
    with pytest.raises(DataError, match="not valid JSON"):
        with_tasks(tees, tmp_path, '// Mine\n{"version": 1, "tasks": [{"instruction": "A tee", "products": "tee"}]}')
