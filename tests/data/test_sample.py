import hashlib
import json
import math
import random
import re
from collections import Counter, defaultdict

import pytest

from shopfloor.data.sample import SAMPLE_VERSION, sample_catalogue
from shopfloor.data.sample.departments import DEPARTMENTS

DIGEST_BY_VERSION = {1: "6bfcd1c5ab655f49f2720c7a4ba5ededdd59f80499df29eb46bfa82e6d0ff5e1"}


@pytest.fixture(scope="module")
def sample():
    return sample_catalogue()


def options_of(product):
    groups = product["customization_options"] or {}
    return {name: [option["value"] for option in values] for name, values in groups.items()}


def prices_of(product):
    return [float(price) for price in re.findall(r"\$([\d.]+)", product["pricing"])]


def test_the_data_changes_only_with_its_version(sample):
    assert hashlib.sha256(json.dumps(sample).encode()).hexdigest() == DIGEST_BY_VERSION[SAMPLE_VERSION]


def test_calls_share_nothing_and_leave_the_global_generator_alone(sample):
    before = random.getstate()
    sample_catalogue().products[0]["small_description"].clear()
    assert sample_catalogue() == sample
    assert sample.products[0]["small_description"]
    assert random.getstate() == before


def test_the_three_files_are_plain_json(sample):
    assert json.loads(json.dumps(sample[:3])) == list(sample[:3])


def test_five_departments_are_shuffled_together_under_distinct_ids(sample):
    categories = [product["category"] for product in sample.products]
    assert Counter(categories) == dict.fromkeys(["beauty", "electronics", "fashion", "garden", "grocery"], 120)
    assert len(set(categories[:30])) == 5
    asins = [product["asin"] for product in sample.products]
    assert asins == list(sample.attributes)
    assert all(re.fullmatch(r"[A-Z0-9]{10}", asin) for asin in asins)


def test_the_text_holds_a_products_own_attributes_and_none_of_its_rivals(sample):
    possible = {kind.plural: kind.attributes for department in DEPARTMENTS for kind in department.kinds}
    for product in sample.products:
        text = " ".join([product["name"], product["full_description"], *product["small_description"]]).lower()
        found = {attribute for attribute in possible[product["query"]] if attribute in text}
        assert found == set(sample.attributes[product["asin"]]["attributes"])


def test_every_title_has_nouns_that_are_its_own_words(sample):
    for product in sample.products:
        nouns = sample.nouns[product["name"]]
        assert nouns
        assert set(nouns) <= set(product["name"].lower().split())


def test_options_and_prices_come_in_every_form(sample):
    assert {len(options_of(product)) for product in sample.products} == {0, 1, 2, 3}
    assert {len(prices_of(product)) for product in sample.products} == {1, 2}
    values = {value.lower() for product in sample.products for group in options_of(product).values() for value in group}
    assert {"large", "x-large", "pack of 1", "pack of 12"} <= values
    assert set("/#%?\"'") <= set("".join(values))


def test_no_value_is_in_two_groups_where_a_click_would_be_ambiguous(sample):
    for product in sample.products:
        values = [value.lower() for group in options_of(product).values() for value in group]
        assert len(values) == len(set(values))


def test_several_mugs_come_in_blue_and_red(sample):
    mugs = [product for product in sample.products if "mug" in sample.nouns[product["name"]]]
    assert sum({"Blue", "Red"} <= set(options_of(mug).get("Color", ())) for mug in mugs) >= 5


def test_each_decoy_differs_from_a_wanted_product_in_one_way(sample):
    families = defaultdict(list)
    for product in sample.products:
        families[sample.nouns[product["name"]]].append(product)
    flaws = Counter()
    for family in families.values():
        original, *decoys = sorted(family, key=lambda product: product["asin"] not in sample.instructions)
        for decoy in decoys:
            (flaw,) = (key for key in ("name", "pricing", "customization_options") if decoy[key] != original[key])
            flaws[flaw] += 1
            assert "instruction" not in sample.attributes[decoy["asin"]]
            if flaw == "pricing":
                assert min(prices_of(decoy)) > max(prices_of(original)) + 40
    assert len(flaws) == 3
    assert min(flaws.values()) >= 30


def test_synthetic_goals_fill_every_split_and_no_product_dominates(sample):
    counts = []
    for product in sample.products:
        entry = sample.attributes[product["asin"]]
        if "instruction" in entry:
            counts.append(math.prod(map(len, options_of(product).values())))
            assert entry["instruction_attributes"]
            assert set(entry["instruction_attributes"]) <= set(entry["attributes"])
    assert 2500 <= sum(counts) <= 4000
    assert max(counts) <= 40


def test_human_style_goals_fill_every_split_and_say_what_they_want(sample):
    texts = set()
    for product in sample.products:
        offered = {value.lower().replace("/", " | ") for group in options_of(product).values() for value in group}
        for goal in sample.instructions.get(product["asin"], ()):
            texts.add(goal["instruction"])
            assert goal["instruction_attributes"]
            assert set(goal["instruction_attributes"]) <= set(sample.attributes[product["asin"]]["attributes"])
            assert set(goal["instruction_options"]) <= offered
            for wanted in goal["instruction_attributes"] + goal["instruction_options"]:
                assert wanted.replace(" | ", "/") in goal["instruction"]
    assert len(texts) >= 1700
