"""The site as people really browse it, in Chromium."""

import time
from contextlib import ExitStack

import pytest

from shopfloor import load
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.suites.cart.suite import load_cart
from tests.server.person import DESKTOP, PHONE, Person, logged
from tests.server.serving import purchase, served, task_with_options, wait_until


@pytest.fixture
def visit(browser, tmp_path):
    """Serves a shop with a log, and gives a person who has started a task from the front page."""
    with ExitStack() as stack:

        def visit(shop, task, viewport=DESKTOP, scripts=True, **settings):
            http = stack.enter_context(served(shop, tmp_path, log=RunLog(tmp_path / "log", shop), **settings))
            context = stack.enter_context(browser.new_context(viewport=viewport, java_script_enabled=scripts))
            person = Person(context, http.url)
            person.http = http
            time.sleep(0 if scripts else 0.6)
            return person if task is None else person.start(task)

        yield visit


def up_to(actions, name):
    return actions[: actions.index(f"click[{name}]")]


def with_latency(person, milliseconds):
    session = person.page.context.new_cdp_session(person.page)
    session.send("Network.enable")
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions)


@pytest.mark.parametrize(
    ("viewport", "gap_ms", "scripts"), [(DESKTOP, 120, True), (PHONE, 350, True), (DESKTOP, 250, False)]
)
def test_a_double_click_places_one_order(visit, cart_shop, tmp_path, viewport, gap_ms, scripts):
    actions = cart_shop.oracle(8)
    person = visit(cart_shop, 8, viewport, scripts).play(up_to(actions, "place order"))
    person.double_click("Place Order", gap_ms).click("Finish")
    (episode,) = logged(tmp_path / "log")
    assert (episode.reward, episode.actions.count("click[place order]")) == (1, 1)


def test_a_double_click_removes_or_decreases_once(visit, cart_shop):
    adding = up_to(cart_shop.oracle(8), "add to cart")
    person = visit(cart_shop, 8).play([*adding, "click[qty 3]", "click[add to cart]"])
    assert "now holds 2 of" in person.double_click("Decrease Item 1", 200).notice
    other = next(product for product in cart_shop.pack if not product.options)
    person.play([f"search[{other.title}]", f"click[{other.asin}]", "click[add to cart]"])
    lines = person.page.locator(".line").count()
    assert person.double_click("Remove Item 1", 200).page.locator(".line").count() == lines - 1


def test_a_click_in_an_older_tab_is_done_or_refused_in_words(visit, cart_shop):
    person = visit(cart_shop, 8).play(up_to(cart_shop.oracle(8), "add to cart"))
    title, older = person.page.inner_text(".details .title"), person.new_tab()
    stale_cart = person.click("Add to Cart").new_tab()
    person.click("Remove Item 1")
    assert older.click("Add to Cart").notice.startswith("Added to your cart: ")
    assert title in older.notice
    older.click("Increase Item 1")
    assert "was not carried out" in stale_cart.click("Place Order").notice
    assert "You have no orders" in stale_cart.click("Orders").text


def test_a_quick_second_click_builds_on_the_first(visit, cart_shop):
    person = visit(cart_shop, 8).play(up_to(cart_shop.oracle(8), "add to cart"))
    with_latency(person, 400)
    person.aim("Add to Cart")
    places = [person.aim("Qty 5"), person.aim("Add to Cart")]
    for place in places:
        person.page.mouse.click(*place)
        time.sleep(0.15)
    assert "Added to your cart: 5 of" in person.page.inner_text(".notice")


def test_a_finished_episode_is_final_and_a_retry_is_marked(visit, small, tmp_path):
    shop = load(small)
    actions = purchase(shop, 78)
    person = visit(shop, 78).play(actions[:-1])
    other = person.new_tab()
    verdict = person.click("Buy Now").click("See the reward explained").text
    for move in ("go_back", "go_back", "go_forward", "go_forward"):
        assert getattr(person.page, move)().ok
    assert person.text == verdict
    assert "already over" in other.click("Buy Now").notice
    assert "a retry" in person.click("Try again").text
    person.play(actions)
    first, second = logged(tmp_path / "log")
    assert (first.retry, second.retry, first.reward) == (False, True, second.reward)
    assert "retry" in second.result.notices[0]


def test_the_log_has_the_typed_words_and_marks_inferred_steps(visit, small, tmp_path):
    shop = load(small)
    first, second = (product.asin for product in shop.search("pillow 28 x 28")[:2])
    person = visit(shop, 0).search("Pillow [28 x 28]")
    assert person.page.inner_text("#searched q") == "Pillow [28 x 28]"
    person.click(first).page.go_back()
    person.click(second).click("Buy Now")
    (episode,) = logged(tmp_path / "log")
    assert episode.steps[0].typed == "Pillow [28 x 28]"
    marks = [(step.action[6:-1].upper(), step.inferred) for step in episode.steps[1:]]
    assert marks == [(first, False), ("< PREV", True), (second, False), ("BUY NOW", False)]


def test_a_pasted_title_with_brackets_finds_its_product(visit, small):
    shop = load_cart(small)
    title = next(product.title for product in shop.pack if product.title.startswith("[Herbloom]"))
    assert title in visit(shop, 310).search(title).page.locator(".listing .title").first.text_content()


def test_an_expired_task_says_so_and_a_verdict_stays(visit, cart_shop, tmp_path):
    finished = visit(cart_shop, 7, idle_seconds=3).click("Cannot Be Done")
    verdict = finished.text
    person = Person(finished.page.context, finished.http.url).start(8).search("mug")
    wait_until(lambda: finished.http.get("/api/metrics").json()["episodes_expired"] == 2)
    assert "This task has expired" in person.click("Cart").text
    finished.page.reload()
    assert finished.text == verdict
    assert "Reward: 1" in finished.click("See the reward explained").text
    assert [(episode.task, episode.ended) for episode in logged(tmp_path / "log")] == [(7, "done"), (8, "left")]
    assert "50 steps left" in person.click("Start it again").text


def test_the_end_of_the_steps_is_explained_and_every_error_page_leads_on(visit, cart_shop):
    person = visit(cart_shop, None)
    for _ in range(50):
        person.http.post("/mine_fixed_8", data={"action": "click[cart]"})
    person.page.goto(f"{person.http.url}/mine_fixed_8")
    assert "all of its 50 steps were used" in person.click("Finish").text
    assert cart_shop.tasks[8].instruction in person.click("Start the task again").page.text_content("body")
    for path in ("/api/nothing", "/api/episodes/none", "/a/b", "/app/result/none", "/app/?split=none", "/create"):
        reply = person.page.goto(person.http.url + path)
        assert (reply.ok, reply.headers["content-type"].startswith("text/html")) == (False, True)
        assert person.page.get_by_role("link", name="All tasks").count() == 1


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_scroll_and_focus_stay_after_a_choice(visit, cart_shop, by_keyboard):
    actions = up_to(cart_shop.oracle(8), "add to cart")
    person = visit(cart_shop, 8, PHONE).play(actions[:2])
    for name in (person.page.locator(".choice button").last.inner_text(), "Qty 4"):
        before = person.aim(name)
        if by_keyboard:
            with person.page.expect_navigation():
                person.page.get_by_role("button", name=name, exact=True).press("Enter")
        else:
            person.click(name)
        focused = person.page.locator(":focus")
        box = focused.bounding_box()
        assert (focused.inner_text(), focused.get_attribute("aria-pressed")) == (name, "true")
        assert box["y"] + box["height"] / 2 == pytest.approx(before[1], abs=2)
    assert person.page.evaluate("scrollY") > 0


@pytest.mark.parametrize("from_front_page", [True, False])
def test_after_back_the_dots_show_what_is_bought(visit, sample_shop, tmp_path, from_front_page):
    task = task_with_options(sample_shop)
    person = visit(sample_shop, task if from_front_page else None)
    if not from_front_page:
        person.page.goto(f"{person.http.url}/fixed_{task}")
    person.play(purchase(sample_shop, task)[:2])
    dots = person.page.locator(".options").first.locator("input[type=radio]")
    for number in (0, 1):
        with person.page.expect_navigation():
            dots.nth(number).click()
    person.page.go_back()
    shown = person.page.locator("input[type=radio]:checked").get_attribute("value")
    assert shown == dots.first.get_attribute("value")
    assert f'"{shown}"' in person.click("Buy Now").page.text_content(".receipt")
    assert shown in logged(tmp_path / "log")[0].state


def test_back_leads_to_the_page_before_in_the_cart_suite(visit, cart_shop):
    person = visit(cart_shop, 8).play(cart_shop.oracle(8)[:2])
    person.click("Cart").page.go_back()
    assert "Add to Cart" in person.text
    person.page.go_back()
    assert "Total results" in person.text


def test_one_table_gives_both_verdicts_and_why_they_differ(visit, sample_shop):
    actions = [action.replace("click[pack of 12]", "click[pack of 2]") for action in purchase(sample_shop, 1)]
    person = visit(sample_shop, 1).play(actions).click("See the reward explained")
    row = person.page.locator(".checks tbody", has_text="pack of 12")
    assert [cell.strip() for cell in row.locator("td").all_text_contents()][-4:-1] == ["pack of 2", "met", "missed"]
    assert row.locator(".note").inner_text()


def test_a_task_that_could_not_be_done_says_why(visit, cart_shop):
    person = visit(cart_shop, 7).click("Finish").click("See the reward explained")
    assert "could not be done" in person.text
    assert "wrong ending in episode" not in person.text
