"""The functions and attributes that forks use beside the env."""

import json
import logging
import random

import pytest

from shopfloor.errors import UsageError
from tests.support import needs, recorded, run_python
from web_agent_site import utils
from web_agent_site.engine.engine import init_search_engine, load_products
from web_agent_site.engine.goal import get_attribute_reward, get_goals, get_option_reward, get_reward, get_type_reward
from web_agent_site.engine.normalize import normalize_color
from web_agent_site.envs.web_agent_text_env import SimServer, WebAgentTextEnv
from web_agent_site.models import HumanPolicy


@pytest.fixture
def on_small(small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)


@pytest.mark.parametrize("kind", ["synthetic", "human"])
def test_loaded_goals_are_the_originals_once_shuffled(kind, on_small):
    products, by_id, prices, _ = load_products(filepath=utils.DEFAULT_FILE_PATH, human_goals=kind == "human")
    goals = get_goals(products, prices, human_goals=kind == "human")
    random.Random(233).shuffle(goals)
    assert goals == recorded(f"reference/goals_{kind}")
    assert list(by_id) == list(prices) == [row["asin"] for row in recorded("reference/products")]
    with pytest.raises(UsageError, match="unchanged"):
        get_goals(products[:5], prices)


def test_products_are_listed_by_attribute():
    products, _, _, by_attribute = load_products(num_products=50)
    expected = {}
    for product in products:
        for attribute in product["Attributes"]:
            expected.setdefault(attribute, set()).add(product["asin"])
    assert (len(products), dict(by_attribute)) == (50, expected)
    assert (by_attribute["unheard of"], "unheard of" in by_attribute) == (set(), False)


def test_the_search_engine_ranks_as_lucene_does(on_small):
    server = SimServer()
    for searcher in (server.search_engine, init_search_engine(num_products=None)):
        for row in recorded("reference/searches")[::200]:
            hits = searcher.search(row["query"], k=50)
            assert [json.loads(searcher.doc(hit.docid).raw())["id"] for hit in hits] == row["asins"]
            assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.docid))
    assert (len(hits := searcher.search("Shoes")), hits[0].score > hits[-1].score > 0) == (10, True)
    assert searcher.doc("unknown") is None
    first = {product["asin"] for product in server.all_products[:100]}
    assert {hit.docid for hit in init_search_engine(100).search("shoes")} < first


def test_the_names_load_nothing_until_used(empty_home):
    program = (
        "import sys; from web_agent_site.engine.engine import *; from web_agent_site.engine.goal import *; "
        "init_search_engine(); print('spacy' in sys.modules)"
    )
    assert run_python("-c", program).stdout == "False\n"
    assert not empty_home.exists()


def test_the_parts_of_the_reward_are_the_originals(on_small):
    servers = {"synthetic": SimServer(), "human": SimServer(human_goals=1)}
    for row in recorded("reference/rewards")[::25]:
        server, parts = servers[row["goals"]], row["parts"]
        product, goal = server.product_item_dict[row["asin"]], server.goals[row["goal"]]
        wanted = goal["goal_options"].items() if row["goals"] == "synthetic" else goal["goal_options"]
        assert get_type_reward(product, goal) == {
            name: parts[name] for name in ("r_type", "query_match", "category_match", "title_score")
        }
        assert get_attribute_reward(product, goal) == (parts["r_att"], round(parts["r_att"] * len(goal["attributes"])))
        assert get_option_reward(row["options"].values(), wanted) == (
            parts.get("r_option"),
            round(parts.get("r_option", 0) * len(wanted)),
        )
    assert [normalize_color(text) for text in ("navy blue", "xl")] == ["blue", "xl"]


def test_made_up_products_are_tagged_and_have_a_name_apart_from_their_title(tagger, monkeypatch):
    needs("spacy")
    monkeypatch.setenv("SHOPFLOOR_TAGGER", str(tagger))
    kind = {"query": "mugs", "product_category": "Home › Mugs"}
    goal = kind | {"name": "A mug for coffee", "attributes": ["coffee"], "goal_options": [], "price_upper": 9}
    product = kind | {"name": "A pot for coffee", "Title": "", "Attributes": [], "BulletPoints": [], "Description": ""}
    reward, parts = get_reward(purchased_product=product, goal=goal, price=5, options={}, verbose=True)
    assert (reward, parts["title_score"], parts["r_att"]) == (0.5, 0.5, 0.0)


def test_the_browser_follows_the_env():
    env = WebAgentTextEnv("text")
    browser, names = env.browser, []
    env.reset("done")
    for action in ("click[none]", "search[item_page mug]", None, "click[features]", "click[< prev]", "click[buy now]"):
        env.step(action or f"click[{env.get_available_actions()['clickables'][2]}]")
        assert (browser.current_url, browser.page_source) == (env.state["url"], env.state["html"])
        names.append(env.server.get_page_name(browser.current_url))
    assert names == ["", "search_results", "item_page", "item_sub_page", "item_page", "done"]
    assert (browser.session_id, env.server.get_page_name(None)) == ("done", None)


def test_the_helpers_of_run_scripts(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "search[mug]")
    assert HumanPolicy().forward("a page", {}) == "search[mug]"
    logger = utils.setup_logger("visitor", tmp_path)
    logger.info('{"page": "größe"}')
    logger.handlers.pop().close()
    assert ((tmp_path / "visitor.jsonl").read_text("utf-8"), logger.level) == ('{"page": "größe"}\n', logging.INFO)
    assert {utils.random_idx([0, 1, 2, 3, 4]) for _ in range(200)} == {1, 2, 3}
