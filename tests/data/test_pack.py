"""Opening, deriving, copying and damaging packs."""

import pickle
import random
import shutil
from collections import Counter

import pytest

import shopfloor
from shopfloor.data.locate import find_pack, first_products
from shopfloor.data.verify import official_profile, verify_pack
from shopfloor.errors import DataError, PackError, UsageError
from tests.catalogues import REQUEST, make_pack, record
from tests.exports import imported
from tests.support import run_python

SIZES = {"Size": [{"value": "S"}, {"value": "M"}]}
PRODUCTS = [
    record("A", pricing="$5 - $50", customization_options=SIZES),
    record("A"),
    record("B", name="Lone \ud83d Mug"),
    record("C", pricing="$1 - $9"),
]
HUMAN = {"B": [{"instruction": "a mug", "instruction_attributes": ["lead free"], "instruction_options": []}]}


@pytest.fixture
def pack(tmp_path):
    return make_pack(tmp_path, PRODUCTS, instructions=HUMAN)


def test_a_copied_pack_opens_by_path_with_nothing_else(pack, tmp_path, empty_home):
    shop = shopfloor.load(shutil.copy(pack.path, tmp_path / "copy.pack"))
    assert (shop.pack.name, list(shop.tasks)) == ("copy", list(shopfloor.load(pack.path).tasks))
    assert shop.search("lone")[0].title == "Lone \ud83d Mug"
    assert not empty_home.exists()


def test_a_derived_pack_equals_an_import_of_the_first_records(pack, tmp_path):
    derived = first_products(pack, 3)
    direct = make_pack(tmp_path / "direct", PRODUCTS[:3], instructions=HUMAN)
    assert [product.asin for product in derived] == ["A", "B"]
    assert (derived.info.digest, derived.container.sections) == (direct.info.digest, direct.container.sections)
    assert first_products(pack, 3) is derived
    assert first_products(pack, 4) is pack


def test_the_seed_changes_prices_and_order_but_not_the_pack(sample_shop):
    other = shopfloor.load("sample", seed=1)
    ranged = next(product for product in other.pack if len(product.prices) == 2)
    assert other.pack is shopfloor.load("sample").pack
    assert other.price(ranged.asin) == random.Random(1).uniform(*ranged.prices) != sample_shop.price(ranged.asin)
    assert [goal.asin for goal in other.tasks[:9]] != [goal.asin for goal in sample_shop.tasks[:9]]


def test_goals_are_drawn_by_weight_and_any_can_be(tmp_path):
    rare = REQUEST | {"instruction_attributes": ["rare"]}
    goals = shopfloor.load(make_pack(tmp_path, PRODUCTS, {"A": REQUEST, "B": rare, "C": REQUEST}).path).tasks
    generator = random.Random(0)
    drawn = Counter(goals.draw(generator) for _ in range(3000))
    assert sorted(goals.weights()) == [1 / 3, 1 / 3, 1 / 3, 1]
    assert [drawn[goal.index] / 1500 for goal in goals] == pytest.approx(goals.weights(), abs=0.06)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"profile": "full"}, PackError, "shopfloor data fetch full"),
        ({"profile": "mine"}, PackError, "shopfloor data import mine"),
        ({"profile": "/no/such.pack"}, PackError, "no pack at"),
        ({"profile": "/"}, PackError, "Cannot open"),
        ({"profile": 5}, UsageError, "profile is text"),
        ({"goals": "robot"}, UsageError, "human, synthetic"),
        ({"seed": "x"}, UsageError, "whole number"),
        ({"num_products": 0}, UsageError, "from 1"),
    ],
)
def test_bad_arguments_to_load(arguments, error, words):
    with pytest.raises(error, match=words):
        shopfloor.load(**arguments)


def test_the_profile_comes_from_the_environment(pack, monkeypatch):
    assert shopfloor.load().pack.info.is_sample
    monkeypatch.setenv("SHOPFLOOR_PROFILE", str(pack.path))
    assert shopfloor.load().pack is pack


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def test_damage_anywhere_is_refused_with_the_remedy(pack, tmp_path):
    whole = pack.path.read_bytes()
    places = [0, len(whole) - 9, *(s["offset"] for s in pack.container.sections.values() if s["bytes"])]
    for number, content in enumerate([b"", whole[:-1], whole + b" ", *(flipped(whole, place) for place in places)]):
        (tmp_path / f"{number}.pack").write_bytes(content)
        with pytest.raises(PackError, match=r"damaged.*shopfloor data import"):
            find_pack(tmp_path / f"{number}.pack")


def test_damage_in_a_large_pack_is_found_on_reading_and_by_verify(pack, tmp_path, monkeypatch):
    monkeypatch.setattr("shopfloor.data.pack._CHECKED_ON_OPENING_BYTES", 0)
    place = pack.container.sections["details.bytes"]["offset"] + 30
    (tmp_path / "large.pack").write_bytes(flipped(pack.path.read_bytes(), place))
    damaged = find_pack(tmp_path / "large.pack")
    with pytest.raises(PackError, match="product 0 cannot be read"):
        damaged.product("A")
    with pytest.raises(PackError, match=r"details\.bytes fails its checksum"):
        verify_pack(damaged)


def test_a_newer_pack_is_refused(pack, tmp_path):
    whole = pack.path.read_bytes()
    (tmp_path / "newer.pack").write_bytes(whole[:16] + b"\x03" + whole[17:])
    with pytest.raises(PackError, match=r"version 3.*Upgrade"):
        find_pack(tmp_path / "newer.pack")


def test_a_pickled_shop_refuses_a_replaced_pack(pack, tmp_path):
    saved = pickle.dumps(shopfloor.load(pack.path))
    assert len(saved) < 1000
    make_pack(tmp_path, PRODUCTS[:1])
    assert pack.product("C").asin == "C"
    with pytest.raises(PackError, match="is not that pack"):
        pickle.loads(saved)


def test_too_many_combinations_are_refused(tmp_path):
    groups = {f"group {number}": [{"value": "a"}, {"value": "b"}] for number in range(70)}
    with pytest.raises(DataError, match=r"record 1 \(A\).*limit"):
        make_pack(tmp_path, [record("A", customization_options=groups)])


def test_the_real_catalogue_is_known_by_its_digest(small, pack):
    assert official_profile(find_pack(small)) == "small"
    assert official_profile(first_products(find_pack(small), 999)) is None
    assert official_profile(pack) is None


def test_stepping_a_small_pack_never_imports_spacy(small):
    program = """
import sys, shopfloor
for count in (None, 100):
    shop = shopfloor.load("small", num_products=count)
    state = shop.step(shop.reset(0), "search[pillow]")
    state = shop.step(shop.step(state, f"click[{shop.page(state).clickables[2]}]"), "click[buy now]")
    print("title_score" in shop.outcome(state).parts, "spacy" in sys.modules)
"""
    assert run_python("-c", program).stdout.split() == ["True", "False"] * 2


def test_a_pack_of_version_1_is_upgraded_and_an_export_keeps_its_origin(pack, tmp_path):
    assert (pack.container.version, "export" in pack.container.manifest, pack.info.export) == (1, False, None)
    export, _ = imported(tmp_path, "title,price\nMug,1 €")
    assert (export.container.version, export.info.export) == (2, {"format": "a plain table", "currency": "EUR"})


def test_a_pack_keeps_lone_surrogates_in_every_text(tmp_path):
    lone = "Lone \ud83d"
    options = {lone: [{"value": lone}]}
    written = record(lone, name=lone, full_description=lone, small_description=[lone], customization_options=options)
    (product,) = make_pack(tmp_path, [written])
    assert (product.asin, product.title, product.description, product.bullets) == (lone, lone, lone, (lone,))
    assert product.options == ((lone.lower(), (lone.lower(),)),)
