"""Every row that was recorded from the original. Floats are compared for equality."""

import json

import pytest
from bs4 import BeautifulSoup

import shopfloor
from shopfloor.search.analyzer import analyze, chunks_of
from shopfloor.suites.classic.reward import match_options
from tests.catalogues import make_pack
from tests.support import ODD, recorded, shared

CATALOGUES = [("small", "reference"), ("odd_without_tagger", "odd")]


@pytest.fixture(scope="module")
def odd_without_tagger(tmp_path_factory):
    """The awkward catalogue with the nouns that the tagger finds in it, so that it builds in a bare clone."""
    *files, nouns = (read_odd(name) for name in ("products", "attributes", "instructions", "nouns"))
    return make_pack(tmp_path_factory.mktemp("odd"), *files, nouns=nouns.__getitem__).path


def read_odd(name):
    return json.loads((ODD / f"{name}.json").read_bytes())


def test_the_stored_nouns_are_the_taggers(odd):
    pack = shopfloor.load(odd).pack
    assert {product.title: list(pack.nouns(product)) for product in pack} == read_odd("nouns")


def terms(text):
    return [term for chunk in chunks_of(text) for term in analyze(chunk)]


def test_prices_nouns_and_terms_of_products(small):
    shop = shopfloor.load(small)
    found = [
        {"asin": p.asin, "price": shop.price(p.asin), "nouns": list(shop.pack.nouns(p)), "terms": terms(p.document())}
        for p in shop.pack
    ]
    assert found == recorded("reference/products")


@pytest.mark.parametrize("kind", ["synthetic", "human"])
@pytest.mark.parametrize(("profile", "folder"), CATALOGUES)
def test_goals(request, profile, folder, kind):
    shop = shopfloor.load(request.getfixturevalue(profile), goals=kind)
    for goal, row in zip(shop.tasks, recorded(f"{folder}/goals_{kind}"), strict=True):
        product = shop.pack.product(goal.asin)
        options = list(goal.options) if kind == "human" else dict(zip(goal.option_names, goal.options, strict=True))
        found = {
            "asin": goal.asin,
            "category": product.category,
            "query": product.query,
            "name": product.title,
            "product_category": product.category_path,
            "instruction_text": goal.instruction,
            "attributes": list(goal.attributes),
            "price_upper": goal.price_cap,
            "goal_options": options,
            "weight": goal.weight,
        }
        assert json.dumps(found) == json.dumps(row)


def test_analysis():
    for row in recorded("reference/analysis"):
        assert terms(row["text"]) == analyze(row["text"]) == row["terms"]


def test_rankings_by_every_method(small):
    shop = shopfloor.load(small)
    index = shop.pack.index
    for row in recorded("reference/searches"):
        assert terms(row["query"]) == row["terms"]
        assert [product.asin for product in shop.search(row["query"])] == row["asins"], row["query"]
        if counts := index.count_terms(row["query"]):
            assert list(index.rank_pruned(counts)) == index.rank_exhaustive(counts) == index.search(row["query"])


def test_rewards_and_their_parts(small):
    shops = {kind: shopfloor.load(small, goals=kind) for kind in ("synthetic", "human")}
    for row in recorded("reference/rewards"):
        match = shops[row["goals"]].match(row["goal"], row["asin"], row["options"].values())
        assert json.dumps([match.reward, match.parts]) == json.dumps([row["reward"], row["parts"]]), row


def test_option_matches():
    for row in recorded("reference/option_matches"):
        assert sum(match_options(row["chosen"], row["wanted"])) == row["matches"], row


def test_rule_baseline(small):
    shop = shopfloor.load(small)
    rewards = []
    for task in shop.split("test"):
        state = shop.step(shop.reset(task), f"search[{shop.tasks[task].instruction}]")
        state = shop.step(state, f"click[{shop.page(state).clickables[2]}]")
        rewards.append(shop.step(state, "click[buy now]").reward)
    assert rewards == json.loads(shared("webshop/reference/rule_baseline.json").read_text())


def replayed(profile, episode):
    """Each recorded answer with our shop and state, going on after a purchase as the original does."""
    shop = shopfloor.load(profile, goals=episode["goals"], show_attrs=episode["show_attrs"])
    state = shop.reset(episode["goal"])
    yield episode["start"], shop, state
    for answer in episode["steps"]:
        state = shop.step(state._replace(done=False), answer["action"])
        yield answer, shop, state


@pytest.mark.parametrize(("profile", "folder"), CATALOGUES)
def test_episodes(request, profile, folder):
    profile = request.getfixturevalue(profile)
    for episode in recorded(f"{folder}/episodes"):
        for answer, shop, state in replayed(profile, episode):
            page = shop.page(state)
            found = {name: getattr(page, name) for name in ("text", "text_rich", "url", "clickables", "has_search_bar")}
            if "action" in answer:
                found |= {"action": answer["action"], "done": state.done, "reward": shop.outcome(state).reward}
            if state.done:
                found["parts"] = shop.outcome(state).parts
            assert found == answer


@pytest.mark.parametrize(("profile", "folder", "every"), [("small", "reference", 30), ("odd_without_tagger", "odd", 1)])
def test_html_has_the_recorded_nodes(request, profile, folder, every):
    profile = request.getfixturevalue(profile)
    for episode in recorded(f"{folder}/episodes")[::every]:
        for answer, shop, state in replayed(profile, episode):
            page = shop.page(state)
            texts = BeautifulSoup(page.html, "html.parser").body.find_all(string=True)
            assert texts == [node.text for node in page.nodes]
            assert " [SEP] ".join(text.strip() for text in texts) == answer["text"]
