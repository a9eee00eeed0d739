"""Chromium on the site, and the two envs that drive it. It can reach no host but the test's own server."""

import socket
from functools import reduce
from types import SimpleNamespace

import gymnasium
import pytest

import shopfloor
from shopfloor.errors import UsageError
from shopfloor.integrations.browser.driver import BrowserError
from tests.catalogues import make_pack, record
from tests.server.serving import PATIENCE, ordering_tasks, purchase, served, task_with_options
from tests.suites.changed_shops import OwnSteps, Retold
from web_agent_site.envs import WebAgentSiteEnv, web_agent_site_env

pytestmark = pytest.mark.usefixtures("chromium")
AWKWARD_OPTIONS = ["#1 red", "50% off?", "a/b", "12\" o'clock", "a\\b & c+d", "<b>é</b>"]


@pytest.fixture
def page(browser):
    """A phone without JavaScript."""
    with browser.new_page(java_script_enabled=False, viewport={"width": 360, "height": 740}) as opened:
        opened.set_default_timeout(PATIENCE * 1000)
        yield opened


def click(page, text):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    with page.expect_navigation():
        page.get_by_text(text, exact=True).last.click()


def press_enter_on(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
    pytest.fail(f"Tab never reaches {text!r}")


def shop_as_a_person(page, url, shop, task, actions, choose):
    """The text of the explanation at the end."""
    requests, state = [], shop.reset(task)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    page.fill("#task", str(task))
    choose(page, "Go")
    for action in actions:
        verb, _, name = action[:-1].partition("[")
        if verb == "search":
            page.fill("#search_input", name)
        choose(page, shop.page(state).targets["search" if verb == "search" else name.lower()].text)
        state = shop.step(state, action)
    assert page.text_content("#reward pre") == str(state.reward) == "1.0"
    with page.expect_navigation():
        page.get_by_text("See the reward explained").click()
    assert all(request.startswith(url) for request in requests)
    return page.inner_text("main")


@pytest.mark.parametrize("choose", [click, press_enter_on])
def test_a_classic_task(page, http, sample_shop, choose):
    task = task_with_options(sample_shop)
    explained = shop_as_a_person(page, http.url, sample_shop, task, purchase(sample_shop, task), choose)
    assert f"Target: {sample_shop.tasks[task].asin}" in explained


def test_a_cart_task(page, cart_http, cart_shop):
    task = next(ordering_tasks(cart_shop))
    explained = shop_as_a_person(page, cart_http.url, cart_shop, task, cart_shop.oracle(task), click)
    assert "Final-state check: passed" in explained


def test_awkward_options_work_and_a_lost_picture_gets_a_placeholder(page, http, tmp_path):
    options = {"Size / fit?": [{"value": value} for value in AWKWARD_OPTIONS]}
    mug = record(customization_options=options, images=[f"{http.url}/api/lost.jpg"])
    shop = shopfloor.load(make_pack(tmp_path, [mug]).path)
    ((group, values),) = shop.pack.product(mug["asin"]).options
    with served(shop, tmp_path) as site:
        page.goto(f"{site.url}/fixed_0")
        page.fill("#search_input", "mug #1 100% a/b?")
        click(page, "Search")
        click(page, mug["asin"])
        assert page.get_attribute("#product-image", "src") == mug["images"][0]
        shown = page.evaluate("getComputedStyle(document.querySelector('#product-image'), '::before').backgroundImage")
        assert site.get(shown.split('"')[1]).text.startswith("<svg")
        for value in values:
            click(page, value)
            chosen = page.locator("input:checked")
            assert (chosen.get_attribute("name"), chosen.get_attribute("value")) == (group, value)


def played_in_both(settings, reset, actions):
    """What the reset and each step give, which must be the same in the browser env and in the text env."""
    found = []
    for name in ("WebShopBrowser-v0", "WebShop-v0"):
        with gymnasium.make(f"shopfloor:{name}", **settings) as env:
            found.append([env.reset(**reset), *map(env.step, actions)])
    assert found[0] == found[1]
    return found[0]


def ending_in_both(suite, task, actions, **settings):
    """The last step's reward, and whether it ended the episode."""
    return played_in_both({"suite": suite, **settings}, {"options": {"task_index": task}}, actions)[-1][1:3]


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_the_gymnasium_env_gives_what_the_text_env_gives(sample_shop, cart_shop, suite):
    task = task_with_options(sample_shop) if suite == "classic" else next(ordering_tasks(cart_shop))
    actions = ["click[nothing]", *(purchase(sample_shop, task) if suite == "classic" else cart_shop.oracle(task))]
    assert ending_in_both(suite, task, actions, progress=True) == (1.0, True)


def test_the_gymnasium_env_follows_a_protocol_a_filter_and_a_rule_for_thoughts():
    settings = {"protocol": "agentgym", "allow_other_pack": True, "kinds": "garden", "thoughts": "free"}
    settings["shaping_discount"] = 0.9
    actions = ["think[a mug]", "search[mug]", "think[none]", *["click[nothing]"] * 9, "think[late]"]
    steps = played_in_both(settings, {"seed": 3}, actions)
    assert [truncated for *_, truncated, _ in steps[-3:]] == [False, True, True]


def test_the_gymnasium_env_refuses_a_view_that_no_browser_shows():
    settings = {"protocol": "react", "allow_other_pack": True, "goals": "synthetic"}
    with pytest.raises(UsageError, match="The react protocol has the view react"):
        gymnasium.make("shopfloor:WebShopBrowser-v0", **settings)
    with gymnasium.make("shopfloor:WebShopBrowser-v0", observation_mode="html", **settings) as env:
        assert (env.reset(seed=0)[0].startswith("<!DOCTYPE"), env.unwrapped.max_steps) == (True, 15)


class NoField(shopfloor.Shop):
    def page(self, state):
        return shopfloor.TextPage("Choose.", super().page(state).clickables)


class DeadEnd(shopfloor.Shop):
    def page(self, state):
        page = super().page(state)
        return page if page.has_search_bar else shopfloor.TextPage(page.text, kind="bare")


class Consent(shopfloor.Suite):
    state_type = shopfloor.SuiteState
    tasks = [SimpleNamespace(instruction="Agree.")]  # noqa: RUF012

    def reset(self, task, *, session=None):
        return shopfloor.SuiteState(task)

    def step(self, state, action):
        has_agreed = action.lower() in ("click[yes]", "click[search]")
        return state.replace(valid=has_agreed, done=has_agreed, reward=float(has_agreed))

    def page(self, state):
        return shopfloor.TextPage("Thanks.") if state.done else shopfloor.TextPage("Agree.", ["Yes", "Search", "No"])

    def result(self, state):
        return shopfloor.Result(reward=state.reward, success=state.done)

    def oracle(self, task):
        return ["click[Yes]"]


class LateSearch(Consent):
    def oracle(self, task):
        return ["click[No]", "search[yes]"]


@pytest.mark.parametrize("button", ["yes", "Search"])
def test_the_buttons_of_a_new_suite_work_in_the_gymnasium_env(button):
    assert ending_in_both(Consent, 0, ["click[no]", f"click[{button}]"]) == (1.0, True)


def test_the_buttons_of_a_shops_text_page_work_in_the_gymnasium_env(sample_shop):
    task = task_with_options(sample_shop)
    search, *clicks, buy = purchase(sample_shop, task)
    actions = [search, "click[back to search]", search, *clicks, "click[features]", "click[< prev]", buy]
    assert ending_in_both(Retold, task, actions) == (1.0, True)


def test_the_gymnasium_env_takes_the_steps_of_a_subclass(sample_shop):
    task = task_with_options(sample_shop)
    search, product, *rest = purchase(sample_shop, task)
    reward, has_ended = ending_in_both(OwnSteps, task, ["click[search]", search, product, *rest])
    assert 0 < reward < 0.5
    assert has_ended
    assert ending_in_both(OwnSteps, task, [search, product, "click[description]"]) == (0.25, True)


@pytest.mark.parametrize(("suite", "action"), [("errands", 1), (NoField, 1), (LateSearch, 2)])
def test_the_gymnasium_env_refuses_a_suite_whose_actions_have_no_controls(suite, action):
    with pytest.raises(UsageError, match=rf"cannot be played in a browser: .* action {action}\. Use WebShop-v0"):
        gymnasium.make("shopfloor:WebShopBrowser-v0", suite=suite)


def test_the_gymnasium_env_stops_at_a_page_with_nothing_to_click():
    with gymnasium.make("shopfloor:WebShopBrowser-v0", suite=DeadEnd) as env:
        env.reset(seed=0)
        with pytest.raises(UsageError, match="its bare page has nothing to click"):
            env.step("search[mug]")


def test_the_drop_in_serves_the_goals_of_its_protocol(home, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setattr(web_agent_site_env, "_USUAL_SITE", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.warns(UserWarning, match="not comparable"):
            env = WebAgentSiteEnv(session="fixed_0", protocol="agentbench")
    env.close()
    assert env.instruction_text.endswith(shopfloor.load("sample", goals="human").tasks[0].instruction)


def test_screenshots_and_actions_on_the_page():
    def type_a_search(page):
        page.keyboard.type("mug")
        page.keyboard.press("Enter")

    with gymnasium.make("shopfloor:WebShopBrowser-v0", observation_mode="screenshot", viewport=(640, 480)) as env:
        before, _ = env.reset(seed=1)
        after, *_, info = env.step(type_a_search)
        assert before in env.observation_space
        assert after.shape == (480, 640, 3)
        assert (before != after).any()
        assert "next >" in info["available_actions"]["clickables"]
    with pytest.raises(BrowserError, match="closed"):
        env.unwrapped.reset()


@pytest.mark.parametrize("is_served", [True, False])
def test_the_drop_in(http, sample_shop, monkeypatch, is_served):
    task = task_with_options(sample_shop)
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "sample")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        usual = http.url if is_served else f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setattr(web_agent_site_env, "_USUAL_SITE", usual)
        env = WebAgentSiteEnv(observation_mode="text", session=f"fixed_{task}")
    try:
        assert env.state["url"].startswith(usual) == is_served
        assert env.get_available_actions() == {"has_search_bar": True, "clickables": ["Search"]}
        assert env.step("end")[1:] == (0.0, True, None)
        actions = purchase(sample_shop, task)
        last = sample_shop.page(reduce(sample_shop.step, actions, sample_shop.reset(task)))
        assert list(map(env.step, actions))[-1] == (last.text, 1.0, True, None)
    finally:
        env.close()


def test_a_missing_browser_is_named(http, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOPFLOOR_CHROMIUM", str(tmp_path / "nothing"))
    with pytest.raises(BrowserError, match="Install Chromium"):
        WebAgentSiteEnv(url=http.url)
