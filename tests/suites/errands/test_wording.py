"""The customer writes as people do, and each wish can be read back from the words."""

import re
from collections import Counter
from itertools import combinations

import pytest

from shopfloor.suites.errands.market import PRODUCT_TYPES
from shopfloor.suites.errands.phrasings import read_wishes, understand, wish_clause
from shopfloor.suites.errands.tasks import Voice

STILTED = re.compile(r"\bbe not\b|\band not\b|\bnot be\b|\b(?:need|get me|order|for) one\b|\ba [aeiou]|\d\.[1-46-9] ")


@pytest.mark.parametrize("split", ["test", "train"])
def test_items_share_sentences_and_nothing_is_stilted(errands, split):
    for task in errands.split(split)[:200:4]:
        request = errands.tasks[task].instruction.partition("The customer writes:\n")[2]
        sentences = re.split(r"(?<=[.?])\s", request)
        items = errands.tasks[task].errand.wants.items
        assert all(item.name in sentences[0] for item in items), request
        assert not STILTED.search(request), request
        assert max(Counter(tuple(sentence.split()[:3]) for sentence in sentences).values()) <= 4, request


@pytest.mark.parametrize(
    ("wishes", "clause"),
    [
        (["not have a matte finish"], "the radio can't have a matte finish"),
        (["not be made of glass", "not be red"], "the radio can't be red or made of glass"),
        (["not be red", "be waterproof"], "the radio must be waterproof, but not red"),
        (["not be red", "weigh at most 300 g"], "the radio must weigh at most 300 g, but it shouldn't be red"),
        (["be blue or red", "be waterproof"], "the radio must be waterproof and blue or red"),
    ],
)
def test_a_not_is_plain_english(wishes, clause):
    slots = {"subject": "the radio", "object": "the radio"}
    assert clause in {wish_clause(Voice(True, 0), wishes, turn, is_plural=False, **slots) for turn in range(3)}


def test_any_wish_is_read_back_beside_another():
    for number, product in enumerate(PRODUCT_TYPES):
        voice = Voice(number % 2 == 0, number)
        name = f"the {product.noun}"
        for first, second in combinations(product.facets, 2):
            for turn in range(max(len(first.wishes), len(second.wishes))):
                wishes = {first.wishes[turn % len(first.wishes)], second.wishes[-turn % len(second.wishes)]}
                words = sorted(wish.words for wish in wishes)
                clause = wish_clause(voice, words, turn, is_plural=False, subject=name, object=name)
                ((meaning, slots),) = understand(f"{clause}.")
                assert {wish for _, wish in read_wishes(product, meaning, slots["wishes"])} == wishes, clause
