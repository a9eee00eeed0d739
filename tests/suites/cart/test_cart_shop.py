import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor import ShopSpec
from shopfloor.checks import load_cart
from shopfloor.data.money import money
from shopfloor.errors import UsageError
from shopfloor.suites.cart.audit.cases import play
from tests.carts import ADD_TEA, HAT, MUG, OPEN_MUG, TEA, clicks, mug, shop_with, task, tiny_pack

TWO_MUGS, FULL, REORDER = range(3)
ADD_MUG = [*OPEN_MUG, *clicks("blue", "large", "add to cart")]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cart")
    return shop_with(
        tiny_pack(folder),
        folder,
        task({"cart": [mug(2)]}),
        task({}, start={"cart": [mug(99)], "orders": [{"lines": [mug()]}] * 50}),
        task({"cancelled": [7], "orders": [{"lines": [mug(7)]}]}, start={"orders": [{"number": 7, "lines": [mug()]}]}),
    )


@pytest.mark.parametrize(
    "route",
    [
        [*OPEN_MUG, *clicks("qty 2", "large", "red", "blue", "add to cart")],
        [*OPEN_MUG, *clicks("blue", "large", "qty 2", "description", "< prev", "cart", "< prev", "add to cart")],
        [*ADD_MUG, *clicks("increase item 1")],
        [*ADD_MUG, *clicks("< prev", "add to cart", "back to search")],
        [*ADD_MUG, *ADD_MUG, *ADD_MUG, *clicks("decrease item 1", "orders")],
        [*ADD_TEA, *ADD_MUG, *clicks("increase item 2", "remove item 1")],
    ],
)
def test_any_route_to_the_right_cart_passes(shop, route):
    assert play(shop, TWO_MUGS, [*route, "click[finish]"]).reward == 1.0
    assert play(shop, TWO_MUGS, [*route, "click[cannot be done]"]).reward == 0.0
    assert not shop.verdict(play(shop, TWO_MUGS, route)).passed


def test_each_change_is_confirmed_once(shop):
    state = play(shop, TWO_MUGS, ADD_MUG[:-1])
    for name, words in [
        ("add to cart", "Added to your cart."),
        ("increase item 1", "Your cart is updated."),
        ("place order", "Thank you, your order is placed. Order 1001, total $25.00."),
        ("cancel order 1001", "Your order is cancelled."),
    ]:
        state = shop.step(state, f"click[{name}]")
        assert words in shop.page(state).text
        assert words not in shop.page(shop.step(state, "click[orders]")).text
    assert (state.account.cart, [order.status for order in state.account.orders]) == ((), ["cancelled"])
    assert not shop.step(state, "click[cancel order 1001]").valid
    assert "place order" not in shop.page(shop.step(state, "click[cart]")).clickables


def test_the_price_shown_is_the_price_charged(shop):
    price = money(shop.inventory.offer(TEA).cents)
    actions = [*ADD_TEA, "click[place order]"]
    for steps, shown in enumerate([price, f"Price: {price}", f"Total: {price}", f"Total: {price}"], 1):
        assert shown in shop.page(play(shop, TWO_MUGS, actions[:steps])).text.split(" [SEP] ")


def test_nothing_is_added_until_every_option_is_chosen(shop):
    state = play(shop, TWO_MUGS, [*OPEN_MUG, *clicks("blue", "add to cart")])
    assert state.account.cart == ()
    assert "Nothing was added. Please choose: size." in shop.page(state).text


def test_every_option_can_be_chosen_whatever_its_name(shop):
    opened = ["search[odd hat]", f"click[{HAT}]", "click[brim: red]"]
    for label, value in [("band: finish", "finish"), ("band: red", "red"), ("a(1)", "a[1]")]:
        state = play(shop, TWO_MUGS, [*opened, *clicks(label, "add to cart")])
        assert state.account.cart[0].options == (("band", value), ("brim", "red"))


@pytest.mark.parametrize("actions", [ADD_MUG, clicks("cart", "increase item 1"), clicks("cart", "place order")])
def test_a_full_account_says_so_and_stays(shop, actions):
    state = play(shop, FULL, actions)
    assert state.account == shop.tasks[FULL].start
    assert "holds at most" in shop.page(state).text


def test_product_text_stays_text_in_html(shop):
    html = shop.page(play(shop, TWO_MUGS, [*ADD_TEA, "click[place order]"])).html
    assert "Green Tea &lt;b&gt;" in html
    assert "<b>" not in html


def test_a_saved_state_is_judged_again_by_its_account_alone(shop):
    ended = play(shop, REORDER, shop.oracle(REORDER))
    copy = pickle.loads(pickle.dumps(shop))
    assert copy.outcome(copy.state_from_json(ended.to_json())).success
    saved = json.loads(ended.to_json())
    saved["account"]["orders"][1]["lines"][0]["quantity"] = 6
    assert [each.kind for each in shop.verdict(shop.state_from_json(json.dumps(saved))).failures] == ["wrong quantity"]


def test_a_state_of_version_1_opens(shop):
    place = {"version": 1, "task": 0, "session": "0", "view": "start"}
    line = mug(2) | {"title": "Plain Mug", "unit_cents": 1250}
    saved = {"version": 1, "place": place, "account": {"cart": [line], "orders": []}, "ending": "finish"}
    assert shop.verdict(shop.state_from_json(json.dumps(saved))).passed
    for change, words in [({"version": 2}, "Upgrade"), ({"panel": "till"}, "panel"), ({"account": []}, "account")]:
        with pytest.raises(UsageError, match=words):
            shop.state_from_json(json.dumps(saved | change))


@given(st.data())
def test_a_step_is_pure_and_takes_any_string(shop, data):
    state = play(shop, REORDER, data.draw(st.sampled_from([[], OPEN_MUG, ADD_MUG, ADD_TEA])))
    for _ in range(12):
        page, before = shop.page(state), state.to_json()
        assert {"finish", "cannot be done"} <= set(page.clickables)
        offered = clicks(*sorted(set(page.clickables) - {"finish", "cannot be done", "search"}))
        action = data.draw(st.sampled_from(offered) | st.sampled_from(offered) | st.text().map("click[{}.]".format))
        after = shop.step(state, action)
        assert after.valid == (action in offered)
        assert state.to_json() == before
        assert shop.state_from_json(after.to_json()) == pickle.loads(pickle.dumps(after)) == after
        assert after.valid or after.account == state.account
        state = after
    ended = shop.step(state, "click[finish]")
    assert shop.step(ended, "search[mug]") == ended


def test_the_last_page_does_not_tell_what_was_expected(shop):
    page = shop.page(play(shop, TWO_MUGS, ["click[finish]"]))
    assert page.clickables == []
    assert MUG not in page.html


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: ShopSpec("cart", goals="human").open(), "takes no goals"),
        (lambda: ShopSpec("cart", reward="strict-graded").open(), "no graded reward"),
        (lambda: load_cart(seed="1"), "whole number"),
        (lambda: load_cart().reset(-1), "from 0 to 10499"),
    ],
)
def test_misuse_names_the_remedy(misuse, words):
    with pytest.raises(UsageError, match=words):
        misuse()
