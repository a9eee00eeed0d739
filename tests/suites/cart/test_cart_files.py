import json

import pytest

from shopfloor.checks import load_cart
from shopfloor.errors import DataError
from shopfloor.suites.cart.audit.cases import play
from tests.carts import ADD_TEA, MUG, TEA, clicks, mug, shop_with, task, tiny_pack

GOOD = json.dumps({"version": 1, "tasks": [task({"cart": [mug()]}, instruction="Un café, s'il vous plaît")]})


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("files"))


def test_every_field_is_read_and_the_oracle_passes(pack, tmp_path):
    start = {"cart": [{"asin": TEA}], "orders": [{"lines": [mug()]}, {"lines": [mug(3)], "status": "cancelled"}]}
    lines = [{"asin": MUG, "quantity": 2, "options": {"Color": "BLACK / White"}}]
    expect = {"cancelled": [1001], "orders": [{"lines": lines}], "budget": 25}
    shop = shop_with(pack, tmp_path, task(expect, start=start, kind="swap", level=4), task({"possible": False}))
    first, second = shop.tasks
    assert (first.kind, first.level, second.kind, second.level, second.index) == ("swap", 4, "custom", 1, 1)
    assert [(order.number, order.status) for order in first.start.orders] == [(1001, "placed"), (1002, "cancelled")]
    assert (first.expected.orders[0][0].options, first.expected.budget_cents) == ({"color": "black | white"}, 2500)
    assert [play(shop, index, shop.oracle(index)).reward for index in shop.split("test")] == [1.0, 1.0]


def test_a_cart_that_is_left_out_must_be_restored_and_an_empty_one_need_not(pack, tmp_path):
    start, order = {"cart": [{"asin": TEA}]}, {"orders": [{"lines": [{"asin": TEA}]}]}
    shop = shop_with(pack, tmp_path, task(order, start=start), task(order | {"cart": []}, start=start))
    for refill, rewards in [([], [0.0, 1.0]), (ADD_TEA, [1.0, 0.0])]:
        actions = [*clicks("cart", "place order"), *refill, "click[finish]"]
        assert [play(shop, index, actions).reward for index in (0, 1)] == rewards


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_common_encodings_are_read(pack, tmp_path, encoding):
    (path := tmp_path / "tasks.json").write_text(GOOD.replace("\\u00e9", "é"), encoding=encoding)
    assert load_cart(pack, task_file=path).tasks[0].instruction == "Un café, s'il vous plaît"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"instruction": "Go"}, r"tasks\[0\] lacks 'expect'"),
        (task({}, instruction=" "), r"tasks\[0\]\.instruction"),
        (task({"carts": []}), "unknown key 'carts'. Use: cart, orders"),
        (task({"cart": [{"asin": "NOPE"}]}), r"expect\.cart\[0\]\.asin: .*NOPE"),
        (task({"cart": [mug(color="green")]}), "'green'. Use one of: blue, red"),
        (task({"cart": [{"asin": MUG, "options": {"hue": "red"}}]}), "'hue'.*color, size"),
        (task({"cart": [mug(0)]}), "quantity is 0. Use a whole number from 1 to 99"),
        (task({"cart": [mug("2")]}), "quantity is '2'"),
        (task({"cart": [mug(), {"asin": MUG}]}), "could count as"),
        (task({"cart": [mug(2)], "budget": 20}), r"at least the \$25.00"),
        (task({"budget": float("nan")}), "an amount"),
        (task({"cancelled": [1001]}), "a placed order in the task's start"),
        (task({"cart": [mug()], "possible": False}), "changes nothing"),
        (task({"possible": "no"}), "true or false"),
        (task({}, start={"cart": [{"asin": MUG}]}), "chooses no color"),
        (task({}, start={"cart": [mug(), mug()]}), "repeats an earlier line"),
        (task({}, start={"orders": [{"number": 5, "lines": [mug()]}] * 2}), "no other order has"),
    ],
)
def test_a_faulty_task_is_named_with_its_remedy(pack, tmp_path, entry, words):
    with pytest.raises(DataError, match=f"tasks.json, .*{words}"):
        shop_with(pack, tmp_path, entry)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "Cannot read"),
        ("", "not valid JSON"),
        (GOOD[:-9], "not valid JSON"),
        pytest.param("[" * 200_000, "not valid JSON", id="deep"),
        ("[]", "no version"),
        ('{"version": 2, "tasks": []}', "Upgrade shopfloor"),
        ('{"version": 1, "tasks": []}', "Add at least one"),
        ('{"version": 1, "tasks": [], "tasks": []}', "'tasks' twice"),
    ],
)
def test_a_faulty_file_is_refused(pack, tmp_path, content, words):
    path = tmp_path / "tasks.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(DataError, match=words):
        load_cart(pack, task_file=path)


def test_a_null_is_left_out_and_a_whole_float_is_a_whole_number(pack, tmp_path):
    def written(number, **nulls):
        start = {"orders": [{"number": number(7), "lines": [mug(number(2))], **nulls.get("order", {})}]}
        expect = {"cancelled": [number(7)], "cart": [{"asin": TEA, **nulls.get("line", {})}], **nulls.get("expect", {})}
        return task(expect, start=start, level=number(2), **nulls.get("task", {}))

    plain = shop_with(pack, tmp_path, written(int))
    loose = written(
        float,
        order={"status": None},
        line={"quantity": None, "options": None},
        expect={"orders": None, "budget": None, "possible": None},
        task={"kind": None},
    )
    # A store is tied to the tasks' text, in which 2.0 is not 2.
    assert shop_with(pack, tmp_path, loose).server_hooks().identity == plain.server_hooks().identity
