"""Both sides of each threshold in the original's reward. The made-up catalogues do not reach them all."""

import pytest

from shopfloor.data.product import Product
from shopfloor.storefront.similarity import similar
from shopfloor.suites.classic.reward import Match


def product(nouns, query):
    return Product("A", " ".join(f"noun{n}" for n in range(nouns)), (1.0,), "", (), "", query, "", (), (), "", (), ())


@pytest.mark.parametrize(
    ("shared", "wanted", "same_query", "factor"),
    [(0, 5, True, 0.0), (1, 11, True, 0.1), (1, 10, True, 1.0), (1, 10, False, 0.5), (1, 5, False, 0.5),
     (5, 24, False, 1.0), (0, 0, False, 0.5)],
)  # fmt: skip
def test_type_factor(shared, wanted, same_query, factor):
    bought, target = product(shared, "mugs" if same_query else "hats"), product(wanted, "mugs")
    match = Match(bought, target, lambda each: each.title.split(), (True,), (), within_budget=True)
    assert match.reward == factor
    assert match.title_score == (shared / wanted if wanted else 0.2)


def test_texts_are_similar_above_a_ratio_of_85():
    assert similar("abcdefg", "abcdefx")
    assert not similar("abcdefghijklmnopqrst", "abcdefghijklmnopqxyz")
