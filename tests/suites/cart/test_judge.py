from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.checks import Account, Expected, Line, Order, Wanted, check
from shopfloor.errors import UsageError

EMPTY = Account()
TEA = Line("TEA", "Tea", (), 1, 300)
TWO_BLUE = Wanted("MUG", 2, {"color": "blue"}, "Mug")


def mug(quantity=2, color="blue"):
    return Line("MUG", "Mug", (("color", color),), quantity, 1000)


def differences(expected, end, start=EMPTY, ending="finish"):
    return [str(failure) for failure in check(expected, start, end, ending).failures]


@pytest.mark.parametrize(
    ("cart", "found"),
    [
        ([mug()], []),
        ([], ['missing in cart: 2 of "Mug" (color: blue)']),
        ([mug(), TEA], ['extra in cart: 1 of "Tea"']),
        ([mug(), mug(1, "red")], ['extra in cart: 1 of "Mug" (color: red)']),
        ([mug(2, "red")], ['wrong option in cart: color: red, expected 2 of "Mug" (color: blue)']),
        ([mug(3)], ['wrong quantity in cart: 3, expected 2 of "Mug" (color: blue)']),
    ],
)
def test_the_verdict_is_a_readable_difference(cart, found):
    verdict = check(Expected([TWO_BLUE]), EMPTY, Account(tuple(cart)))
    assert (bool(verdict), str(verdict)) == (not found, "\n".join(found) or "passed")


CARTS = st.lists(
    st.builds(mug, st.integers(1, 2), st.sampled_from(["blue", "light blue", "red"])) | st.just(TEA),
    unique_by=lambda line: (line.asin, line.options),
)


@given(CARTS, CARTS, st.randoms())
def test_a_cart_passes_exactly_if_it_holds_the_same_lines(wanted, held, rng):
    expected = Expected([Wanted.like(line) for line in wanted])
    assert check(expected, EMPTY, Account(tuple(held))).passed == (Counter(wanted) == Counter(held))
    assert check(expected, EMPTY, Account(tuple(rng.sample(wanted, len(wanted)))))


def test_what_is_not_mentioned_must_stay():
    start = Account((TEA,), (Order(1001, (mug(),)),))
    assert differences(Expected(), start, start) == []
    assert differences(Expected(), start._replace(cart=()), start) == ['missing in cart: 1 of "Tea"']
    assert differences(Expected(), start._replace(orders=()), start) == ["missing in orders: order 1001"]
    cancelled = start._replace(orders=(Order(1001, (mug(),), "cancelled"),))
    assert differences(Expected(), cancelled, start) == ["wrong status in order 1001: cancelled, expected placed"]
    assert differences(Expected(cancelled=[1001]), cancelled, start) == []
    assert not check(Expected(cancelled=[1001]), start, start)
    assert not check(Expected(), start, start._replace(orders=(Order(1001, (mug(1),)),)))


@pytest.mark.parametrize("status", ["placed", "cancelled"])
def test_a_further_order_fails_even_if_it_was_cancelled(status):
    end = Account((), (Order(1001, (TEA,), status), Order(1002, (mug(),))))
    assert differences(Expected(orders=[[TWO_BLUE]]), end) == [f'extra in orders: {status} order 1001 for 1 of "Tea"']


def test_a_cancelled_order_does_not_count_as_placed():
    end = Account((), (Order(1001, (mug(),), "cancelled"),))
    assert [each.kind for each in check(Expected(orders=[[TWO_BLUE]]), EMPTY, end).failures] == ["missing", "extra"]


@pytest.mark.parametrize("colors", [("blue", "red"), ("red", "blue")])
def test_orders_pair_up_in_any_order_even_with_open_options(colors):
    end = Account((), tuple(Order(number, (mug(2, color),)) for number, color in enumerate(colors, 1001)))
    assert differences(Expected(orders=[[Wanted("MUG", 2)], [TWO_BLUE]]), end) == []


def test_an_open_option_may_be_met_by_several_lines():
    assert check(Expected([Wanted("MUG", 2)]), EMPTY, Account((mug(1), mug(1, "red"))))


def test_a_budget_is_inclusive():
    end = Account((), (Order(1001, (mug(),)),))
    assert differences(Expected(orders=[[TWO_BLUE]], budget_cents=2000), end) == []
    assert differences(Expected(orders=[[TWO_BLUE]], budget_cents=1999), end) == [
        "over budget in orders: $20.00, expected at most $19.99"
    ]


def test_an_impossible_task_needs_the_refusal_and_no_change():
    impossible = Expected(possible=False)
    assert differences(impossible, EMPTY, ending="cannot be done") == []
    assert differences(impossible, EMPTY) == ["wrong ending in episode: finish, expected cannot be done"]
    assert differences(impossible, Account((TEA,)), ending="cannot be done") == ['extra in cart: 1 of "Tea"']
    assert differences(Expected(), EMPTY, ending=None) == ["wrong ending in episode: not ended, expected finish"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Wanted("MUG", 0), "whole number from 1"),
        (lambda: Expected([TWO_BLUE, Wanted("MUG")]), "could count as"),
        (lambda: Expected(orders=[[]]), "is empty"),
        (lambda: Expected([], possible=False), "changes nothing"),
        (lambda: Expected(budget_cents=0, possible=False), "changes nothing"),
    ],
)
def test_an_expectation_that_makes_no_sense_is_refused(make, words):
    with pytest.raises(UsageError, match=words):
        make()
