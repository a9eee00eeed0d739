"""The tasks that are generated for an export: their wording, their comparisons and their version."""

import random
import re
from collections import Counter
from functools import reduce

import pytest

import shopfloor
from shopfloor.server.database import identity_of
from shopfloor.storefront.state import ITEM
from shopfloor.suites.cart.suite import load_cart
from shopfloor.suites.classic import comparisons
from shopfloor.suites.classic.generator import GeneratedGoals
from shopfloor.suites.classic.own_goals import CHEAPEST, DEAREST, LARGEST, OTHER_BRAND, SECOND_CHOICE
from tests.exports import as_csv, imported
from tests.support import run_cli, shared

SIZES = ("s", "m", "l", "xl")
KINDS = ("Jacket", "Sweater", "Vest", "Shirt", "Coat", "Dress", "Skirt", "Blazer", "Hoodie", "Apron", "Robe", "Tunic")


def goals_of(pack, seeds=8):
    """Each generated goal of a few seeds, with its shop."""
    shops = [shopfloor.load(pack.path, seed=seed) for seed in range(seeds)]
    return [(shop, goal) for shop in shops for goal in shop.tasks]


def buy(shop, goal, asin, *clicks):
    item = shop.reset(goal.index)._replace(view=ITEM, asin=asin)
    return reduce(shop.step, (f"click[{name}]" for name in (*clicks, "buy now")), item)


def shopify(products):
    """An export of products, each a title, further cells, an option's label, and its values with price and stock."""
    rows = []
    for number, (title, cells, label, variants) in enumerate(products):
        head = {"Title": title, "Option1 Name": label, **cells}
        for value, price, stock in variants:
            sold = {"Variant Price": price, "Variant Inventory Tracker": "shopify", "Variant Inventory Qty": stock}
            rows.append({"Handle": f"p{number}", **head, "Option1 Value": value, **sold})
            head = {}
    return as_csv(rows)


def plain(title, price, **cells):
    return title, cells, "Title", [("Default Title", price, 1)]


@pytest.fixture(scope="module")
def clothes(tmp_path_factory):
    rng = random.Random(0)
    products = []
    for kind in KINDS:
        for name in rng.sample(["Alder", "Birch", "Cedar", "Elm", "Fir"], rng.randint(1, 5)):
            price = rng.choice([20, 20, 28, 35, 44, 60, 75])
            variants = [(size, price, rng.choice([0, 2, 2])) for size in SIZES]
            cells = {"Type": f"{kind}s", "Vendor": rng.choice(["Acme", "Acme", "Borealis"])}
            products.append((f"{name} {kind}", cells, rng.choice(["Size", "Choose your size"]), variants))
    return imported(tmp_path_factory.mktemp("clothes"), shopify(products))[0]


def right_purchases(pack, instruction):
    """The answers to an instruction of level 2 about `clothes`, from its words alone."""
    (kind,) = [kind for kind in KINDS if kind.lower() in instruction]
    sizes = [size.lower() for size in re.findall(r"size ([A-Z]+)", instruction)]
    offers = [
        (product.asin, variant.options[0][1], variant.cents, dict(product.facts)["brand"])
        for product in pack
        for variant in product.variants
        if product.title.endswith(kind) and variant.stock
    ]
    if barred := re.search(r"(?:but|anything from) (Acme|Borealis)", instruction):
        limit = 100 * int(re.search(r"\$(\d+)", instruction)[1])
        offers = [offer for offer in offers if offer[3] != barred[1] and offer[2] <= limit]
    elif brand := re.search(r"from (Acme|Borealis)", instruction):
        offers = [offer for offer in offers if offer[3] == brand[1]]
    if re.search("largest|biggest", instruction):
        sizes = SIZES[::-1]
    elif "only if" in instruction:
        sizes.reverse()
    if sizes:
        size = next(size for size in sizes if any(offer[1] == size for offer in offers))
        offers = [offer for offer in offers if offer[1] == size]
    if re.search("cheapest|lowest-priced|least expensive", instruction):
        offers = [offer for offer in offers if offer[2] == min(each[2] for each in offers)]
    if re.search("most expensive|highest-priced", instruction):
        limit = 100 * int(re.search(r"\$(\d+)", instruction)[1])
        offers = [offer for offer in offers if offer[2] == max(each[2] for each in offers if each[2] <= limit)]
    return {offer[:2] for offer in offers}


def test_level_two_passes_exactly_what_its_words_ask_for(clothes):
    forms = Counter()
    for shop, goal in goals_of(clothes, seeds=3):
        if goal.level == 2:
            forms[goal.comparison] += 1
            passed = {
                (each.asin, size) for each in clothes for size in SIZES if buy(shop, goal, each.asin, size).reward
            }
            assert passed == right_purchases(clothes, goal.instruction), goal.instruction
            assert not any(product.title.lower() in goal.instruction.lower() for product in clothes)
            assert reduce(shop.step, shop.oracle(goal.index), shop.reset(goal.index)).reward == 1
    assert forms.keys() == {CHEAPEST, DEAREST, LARGEST, SECOND_CHOICE, OTHER_BRAND}


def test_a_task_does_not_depend_on_what_is_cached(clothes, monkeypatch):
    written = list(GeneratedGoals(clothes, seed=0))
    monkeypatch.setattr(comparisons, "_CACHED", 2)
    assert GeneratedGoals(clothes, seed=0)[::-1] == written[::-1]


def test_results_and_the_filter_go_by_level(clothes, tmp_path):
    run = shopfloor.evaluate("lexical", profile=clothes.path, split="all", output=tmp_path / "run", quiet=True)
    assert run.metrics["by_level"].keys() == {"1", "2"}
    whole = shopfloor.load(clothes.path)
    kept = shopfloor.load(clothes.path, levels=2).split("all")
    assert list(kept) == [goal.index for goal in whole.tasks if goal.level == 2]


MUGS = [plain(f"{name} Mug", price, Type="Mugs") for name, price in [("Oak", 8), ("Ash", 9), ("Yew", 12), ("Elm", 14)]]


def test_a_dearer_purchase_is_not_the_cheapest(tmp_path):
    pack, _ = imported(tmp_path, shopify([*MUGS, plain("Fir Mug", 8, Type="Mugs")]))
    ((shop, goal),) = [each for each in goals_of(pack, seeds=1) if each[1].comparison == CHEAPEST]
    assert [buy(shop, goal, f"p{number}").reward for number in range(5)] == [1, 0, 0, 0, 1]
    assert shop.review(buy(shop, goal, "p1"), [], []).reason == "wrong_price"


@pytest.mark.parametrize(
    "doubtful",
    [plain("Mug Warmer", 5, Type="Gadgets"), plain("Tall Beaker", 5, Type="Mugs"), plain("Cup", 8, Tags="mug")],
)
def test_the_cheapest_is_not_asked_for_where_shoppers_would_disagree(tmp_path, doubtful):
    pack, _ = imported(tmp_path, shopify([*MUGS, doubtful]))
    assert not [goal for _, goal in goals_of(pack) if goal.level == 2 and goal.asin == "p0"]


def test_a_comparison_that_takes_too_many_pages_is_not_set(tmp_path):
    def asks_for_brand(cheaper):
        mugs = [plain(f"Mug No. {n} Mug", 5, Type="Mugs", Vendor="Acme") for n in range(cheaper)]
        mugs += [plain(f"Mug No. {n} Mug", n, Type="Mugs", Vendor="Kiln") for n in (20, 21, 22)]
        pack, _ = imported(tmp_path, shopify(mugs))
        return any(goal.comparison == CHEAPEST and "Kiln" in goal.instruction for _, goal in goals_of(pack))

    assert asks_for_brand(cheaper=2)
    assert not asks_for_brand(cheaper=3)


def test_a_named_product_means_that_title(tmp_path):
    pack, _ = imported(tmp_path, shared("cases/exports/alike_titles.csv"))
    named = [(shop, goal) for shop, goal in goals_of(pack) if '"Rope Chain"' in goal.instruction]
    assert named
    for shop, goal in named:
        assert [buy(shop, goal, asin).reward for asin in ("C1", "C2", "C3")] == [1, 0, 0]


def test_a_merchants_labels_do_not_break_the_sentence(tmp_path):
    pack, _ = imported(tmp_path, shared("cases/exports/odd_option_names.csv"))
    for _, goal in goals_of(pack):
        request = r'"Trail Cap" made of (canvas|mesh)\.|"Trail Belt"\. I want the "(braun|schwarz)" option\.'
        assert re.fullmatch(rf"[\w' ]+ the ({request}) [\w' ]+ \$\d+\.", goal.instruction)


def test_no_wish_is_internal_or_met_by_all_or_against_the_title(tmp_path):
    cells = {"Type": "Mugs", "Vendor": "Kiln", "Tags": "YGroup_x, __label:New, sale-2021, handmade"}
    colours = [("Blue", 5, 1), ("Red", 5, 1)]
    pack, _ = imported(
        tmp_path, shopify([("Blue Mug", cells, "Colour", colours), ("Oak Mug", cells, "Colors", colours)])
    )
    wishes = {(goal.asin, *want[:2]) for _, goal in goals_of(pack) for want in goal.wants}
    assert wishes == {("p0", "color", "blue"), ("p1", "color", "blue"), ("p1", "color", "red")}


def test_another_products_label_and_spelling_pass_too(tmp_path):
    short = ("Oak Ring", {"Type": "Rings"}, "Size", [("M", 5, 1), ("L", 5, 0)])
    long = ("Ash Ring", {"Type": "Rings"}, "Ring size", [("Medium", 5, 1), ("Large", 5, 1)])
    pack, _ = imported(tmp_path, shopify([short, long]))
    shop, goal = next(each for each in goals_of(pack) if re.search(r"a ring in size M\.", each[1].instruction))
    assert [buy(shop, goal, "p1", size).reward for size in ("medium", "large")] == [1, 0]


def test_a_size_that_is_listed_twice_is_one_size(tmp_path):
    sizes = [("XL", 5, 1), ("XXL", 5, 0), ("2XL", 5, 1), ("XX-Large", 5, 1), ("3XL", 5, 1)]
    pack, _ = imported(tmp_path, shopify([("Oak Coat", {"Type": "Coats"}, "Size", sizes)]))
    goals = goals_of(pack, seeds=20)
    for _, goal in goals:
        assert goal.comparison != SECOND_CHOICE or "XXL" not in goal.instruction or goal.options[0] not in ("xl", "3xl")
    shop, goal = next(each for each in goals if each[1].options == ("2xl",))
    assert [buy(shop, goal, "p0", size).reward for size in ("2xl", "xx-large", "3xl")] == [1, 1, 0]


def test_a_value_that_is_a_clause_is_quoted(tmp_path):
    styles = [("With sleeves", 5, 1), ("Without sleeves", 5, 1)]
    pack, _ = imported(tmp_path, shopify([("Oak Coat", {"Type": "Coats"}, "Style", styles)]))
    asked = [goal.instruction for _, goal in goals_of(pack) if goal.wants]
    assert asked
    assert all(re.search(r'I want the "with(out)? sleeves" option', instruction) for instruction in asked)


def test_a_shop_in_another_language_has_its_categories_quoted(tmp_path):
    mugs = [plain(f"Taza de {name} Kiln", price, Type="Tazas y vasos") for price, name in enumerate("ABCD", 5)]
    goals = goals_of(imported(tmp_path, shopify(mugs))[0])
    described = [(shop, goal) for shop, goal in goals if not goal.is_named]
    assert described
    for shop, goal in described:
        assert 'something in your "Tazas y vasos" range.' in goal.instruction
        assert buy(shop, goal, "p0").reward == 1


def test_only_generated_tasks_have_the_later_behaviour_version(clothes, tmp_path, sample_shop):
    (tmp_path / "tasks.csv").write_text("instruction,products\nA coat,p1")
    of_a_file = shopfloor.load(clothes.path, task_file=tmp_path / "tasks.csv")
    shops = (shopfloor.load(clothes.path), of_a_file, load_cart(clothes.path), sample_shop)
    assert [shop.spec.behaviour_version for shop in shops] == [2, 1, 1, 1]
    assert [identity_of(shop)["behaviour_version"] for shop in shops] == [2, 1, 1, 1]


def test_a_run_on_earlier_tasks_is_read_and_names_its_release(clothes, tmp_path):
    run_cli("run", "--profile", clothes.path, "--agent", "oracle", "--max-tasks", 2, "--output", tmp_path)
    run_cli("rescore", tmp_path)
    header = tmp_path / "run.json"
    header.write_text(header.read_text().replace('"behaviour_version": 2', '"behaviour_version": 1'))
    for command in (["rescore"], ["run", "--resume"]):
        assert "use shopfloor 0.1.0" in run_cli(*command, tmp_path, status=2).stderr
    run_cli("report", tmp_path)
