"""The site as people really browse it, in Chromium."""

import re
import time
from contextlib import ExitStack, contextmanager

import pytest

from shopfloor import ShopSpec, load
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.suites.cart.suite import load_cart
from tests.exports import imported
from tests.server.person import DESKTOP, PHONE, Person, logged
from tests.server.serving import purchase, served, task_with_options, wait_until

NOTE_THE_CACHE = "addEventListener('pageshow', (event) => event.persisted && sessionStorage.setItem('cached', 'yes'))"
TEES = """Handle,Title,Type,Option1 Name,Option1 Value,Variant Price,Variant Inventory Tracker,Variant Inventory Qty
tee,Men's <Tee>,Shirts,Size,Men's S,10,shopify,2
tee,,,,M,12.5,shopify,0
tee,,,,L,15,shopify,4
cap,Cap,Hats,,,5,shopify,0
"""


@pytest.fixture
def visit(browser, tmp_path):
    """Serves a shop with a log, and gives a person who has started a task from the front page."""
    with ExitStack() as stack:

        def visit(shop, task, viewport=DESKTOP, scripts=True, touch=False, **settings):
            http = stack.enter_context(served(shop, tmp_path, log=RunLog(tmp_path / "log", shop), **settings))
            context = browser.new_context(viewport=viewport, java_script_enabled=scripts, has_touch=touch)
            stack.enter_context(context)
            context.add_init_script(NOTE_THE_CACHE)
            person = Person(context, http.url)
            person.http = http
            time.sleep(0 if scripts else 0.6)
            return person if task is None else person.start(task)

        yield visit


def up_to(actions, name):
    return actions[: actions.index(f"click[{name}]")]


@contextmanager
def latency(person, milliseconds):
    session = person.page.context.new_cdp_session(person.page)
    session.send("Network.enable")
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions | {"latency": milliseconds})
    yield
    session.send("Network.emulateNetworkConditions", conditions | {"latency": 0})


@pytest.mark.parametrize(
    ("viewport", "gap_ms", "scripts"), [(DESKTOP, 120, True), (PHONE, 350, True), (DESKTOP, 250, False)]
)
def test_a_double_click_places_one_order(visit, cart_shop, tmp_path, viewport, gap_ms, scripts):
    actions = cart_shop.oracle(8)
    person = visit(cart_shop, 8, viewport, scripts).play(up_to(actions, "place order"))
    person.double_click("Place Order", gap_ms).click("Finish")
    (episode,) = logged(tmp_path / "log")
    assert (episode.reward, episode.actions.count("click[place order]")) == (1, 1)


@pytest.mark.parametrize("lag_ms", [0, 700], ids=["idle computer", "busy computer"])
def test_a_double_click_removes_or_decreases_once(visit, cart_shop, lag_ms):
    adding = up_to(cart_shop.oracle(8), "add to cart")
    person = visit(cart_shop, 8).play([*adding, "click[qty 3]", "click[add to cart]"])
    assert "now holds 2 of" in person.double_click("Decrease Item 1", 200, lag_ms).notice
    other = next(product for product in cart_shop.pack if not product.options)
    person.play([f"search[{other.title}]", f"click[{other.asin}]", "click[add to cart]"])
    lines = person.page.locator(".line").count()
    assert person.double_click("Remove Item 1", 200, lag_ms).page.locator(".line").count() == lines - 1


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
    person.aim("Add to Cart")
    places = [person.aim("Qty 5"), person.aim("Add to Cart")]
    with latency(person, 400):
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
    for move in ("back", "back", "forward"):
        assert "You bought" in person.go(move).text
    person.go("forward")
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
    person.click(first).go("back")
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
    assert "was not carried out" in person.notice
    assert "This task has expired" in person.go("reload").text
    assert "not carried out" not in person.text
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
        with person.leaving():
            dots.nth(number).click()
    person.go("back")
    (shown,) = person.texts(".choice > :checked + *")
    assert shown == person.texts(".choice button")[0]
    assert shown in person.click("Buy Now").page.text_content(".receipt")
    assert shown in logged(tmp_path / "log")[0].state


def test_back_leads_to_the_page_before_in_the_cart_suite(visit, cart_shop):
    person = visit(cart_shop, 8).play(cart_shop.oracle(8)[:2])
    person.click("Cart").go("back")
    assert "Add to Cart" in person.text
    person.go("back")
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


@pytest.mark.parametrize("scripts", [True, False])
def test_a_choice_that_back_undid_is_not_bought(visit, small, tmp_path, scripts):
    shop = load(small)
    person = visit(shop, 78, scripts=scripts).search(shop.pack.product("B07WMMYB6G").title)
    person.press("B07WMMYB6G").press("30").press("32")
    if scripts:
        assert person.go("back").run("() => sessionStorage.cached") == "yes"
    else:
        person.page.go_back(wait_until="commit")
    assert person.texts(".choice > :checked + button") == ["30"]
    assert "size: 30" in person.press("Buy Now").text
    (episode,) = logged(tmp_path / "log")
    assert shop.state_from_json(episode.state).options == (("size", "30"),)
    assert [step.action for step in episode.steps[2:] if not step.inferred] == [
        "click[30]",
        "click[32]",
        "click[buy now]",
    ]


def test_a_form_buys_its_own_choices_whatever_else_was_sent_from_its_page(visit, small):
    person = visit(load(small), 78).search("magcomsen gym workout shorts").press("B07WMMYB6G").press("30")
    form = person.run("() => Object.fromEntries(new FormData(document.forms.clicks))")
    person.press("32")
    reply = person.http.post(person.page.url, data={**form, "action": "click[buy now]"}, follow_redirects=True)
    assert "size: 30" in reply.text


def with_two_lines(visit, cart_shop, **settings):
    other = next(product for product in cart_shop.pack if not product.options)
    person = visit(cart_shop, 8, **settings).play(up_to(cart_shop.oracle(8), "add to cart")).press("Add to Cart")
    return person.search(other.title).press(other.asin).press("Add to Cart")


def test_enter_twice_makes_one_change(visit, cart_shop):
    person = with_two_lines(visit, cart_shop)
    lines = len(person.texts(".line"))
    person.press("Remove Item 1").page.keyboard.press("Enter")
    assert len(person.press("Cart").texts(".line")) == lines - 1
    person.press("Place Order").page.keyboard.press("Enter")
    person.press("< Prev").press("Add to Cart").press("Increase Item 1")
    person.press("Decrease Item 1").page.keyboard.press("Enter")
    assert "Quantity: 1" in person.press("Cart").text
    person.press("Place Order")
    newest = person.texts(".order button")[0]
    person.press(newest).page.keyboard.press("Enter")
    assert person.press("Orders").texts(".order .status")[:2] == ["Status: cancelled", "Status: placed"]


def test_every_tap_on_increase_counts(visit, cart_shop):
    person = with_two_lines(visit, cart_shop, viewport=PHONE, touch=True)
    before = int(person.texts(".line > .text")[1].removeprefix("Quantity: "))
    place = person.aim("Increase Item 1")
    for _ in range(6):
        with person.leaving():
            person.page.touchscreen.tap(*place)
    assert f"Your cart now holds {before + 6} of" in person.notice
    # These taps all come before the next page.
    with latency(person, 800):
        for _ in range(3):
            person.page.touchscreen.tap(*place)
            time.sleep(0.2)
    person.page.get_by_text(f"Your cart now holds {before + 9} of").wait_for()


def press_before_the_next_page(person, names):
    press_all = """async names => {
        for (const name of names) {
            document.querySelector(`[value="click[${name}]"]`).click();
            await new Promise(resume => setTimeout(resume, 50));
        }
    }"""
    with person.leaving(), latency(person, 2000):
        person.run(press_all, names)


def test_presses_on_several_lines_all_count_before_the_next_page(visit, cart_shop):
    def quantities():
        return [int(each) for each in re.findall(r"Quantity: (\d+)", person.text)]

    person = with_two_lines(visit, cart_shop)
    first, second, *others = quantities()
    press_before_the_next_page(person, ["increase item 1", "increase item 2", "increase item 1"])
    assert quantities() == [first + 2, second + 1, *others]


def test_quick_presses_on_next_stop_at_the_last_page(visit, small):
    person = visit(load(small), 0).search("black cotton set")
    press_before_the_next_page(person, ["next >"] * 6)
    assert "Page 5 (Total results: 50)" in person.text
    assert "Page 4 " in person.press("< Prev").text


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_next_and_prev_keep_the_focus_for_another_enter(visit, small, suite):
    person = visit(ShopSpec(suite, profile=small).open(), 0).search("black cotton set")
    for name, page in (("Next >", 3), ("Next >", 5), ("< Prev", 3)):
        person.press(name)
        with person.leaving():
            person.page.keyboard.press("Enter")
        assert f"Page {page} " in person.text


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_no_button_takes_the_place_of_one_that_is_pressed_again(visit, cart_shop, viewport):
    def place(name):
        button = person.page.get_by_role("button", name=name, exact=True)
        return button.evaluate("each => [each.offsetLeft, each.offsetTop - each.parentElement.firstChild.offsetTop]")

    person = with_two_lines(visit, cart_shop, viewport=viewport).press("Increase Item 2")
    beside_decrease = place("Remove Item 2")
    person.press("Decrease Item 2")
    assert ("Decrease Item 2" in person.text, place("Remove Item 2")) == (False, beside_decrease)
    person.search("home garden kitchen set")
    on_first_page = place("Next >")
    person.press("Next >")
    assert place("Next >") == on_first_page


def test_a_notice_hides_no_control_and_a_warning_is_in_view(visit, cart_shop):
    overlapped = """() => {
        const notice = document.querySelector(".notice").getBoundingClientRect();
        return [...document.querySelectorAll("a, button")].filter((control) => {
            const box = control.getBoundingClientRect();
            return box.top < notice.bottom && box.bottom > notice.top;
        }).length;
    }"""
    person = visit(cart_shop, 8, PHONE).play(cart_shop.oracle(8)[:2]).click("Add to Cart")
    assert "Please choose" in person.notice
    assert is_in_view(person, ".notice")
    assert person.run(overlapped) == 0
    person.play(up_to(cart_shop.oracle(8), "add to cart")[2:]).click("Add to Cart").click("Increase Item 1")
    for top in (0, 150, 10_000):
        person.run("top => scrollTo(0, top)", top)
        assert person.run(overlapped) == 0


def is_in_view(person, selector):
    box = person.page.locator(selector).bounding_box()
    return 0 <= box["y"] <= person.page.viewport_size["height"] - box["height"]


def test_an_imported_shop_says_why_it_sells_nothing_and_says_it_once(visit, tmp_path):
    pack, _ = imported(tmp_path, TEES)
    person = visit(load(pack.path), 0, PHONE).search("cap").press("cap").press("Buy Now")
    assert person.notice == "Nothing was bought. This product is sold out."
    assert person.search("tee").press("tee").press("Buy Now").notice == "Nothing was bought. Please choose: size."
    assert is_in_view(person, ".notice")
    assert person.press("m").press("Buy Now").notice == "Nothing was bought. This combination is sold out."
    assert [person.go(move).notice for move in ("reload", "back", "back", "forward")] == [""] * 4
    receipt = person.press("men's s").press("Buy Now").texts(".receipt :is(.title, .text, .price)")
    assert receipt == ["You bought", "Men's <Tee>", "size: men's s", "$10.00"]


def test_without_a_script_an_old_refusal_is_not_told_after_a_later_click(visit, cart_shop):
    person = visit(cart_shop, 8, scripts=False).play(cart_shop.oracle(8)[:2]).press("Add to Cart")
    refused = person.page.url
    assert "Please choose" in person.http.get(refused).text
    person.press("Qty 2")
    assert 'class="notice' not in person.http.get(refused).text


def test_the_receipt_has_the_title_the_price_and_a_verdict(visit, small):
    shop = load(small)
    title = shop.pack.product("B07WMMYB6G").title
    person = visit(shop, 78, PHONE).search(title).press("B07WMMYB6G").press("30").press("Buy Now")
    assert person.texts("#reward :is(.title, pre)") == ["Task partly solved", "0.8333"]
    price = f"${shop.price('B07WMMYB6G'):.2f}"
    assert person.texts(".line :is(.title, .text, .price)") == [title, "size: 30", price]
    assert person.run("() => document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_cart_s_receipt_lists_the_orders_and_has_no_buttons(visit, cart_shop):
    person = visit(cart_shop, 8).play(cart_shop.oracle(8))
    assert person.texts("#reward .title") == ["Task solved"]
    assert person.texts(".order .line > .title")
    assert not person.texts("button")


@pytest.mark.parametrize("suite", ["sample_shop", "cart_shop"])
def test_next_is_offered_only_where_more_results_follow(visit, request, suite):
    person = visit(request.getfixturevalue(suite), 0).search("zzzzqq")
    assert "No products were found" in person.text
    assert "Next >" not in person.texts("button")
    person.search("<r>")
    for _ in range(4):
        person.press("Next >")
    assert (len(person.texts(".listing")), "Next >" in person.texts("button")) == (10, False)


def test_a_suite_without_a_receipt_still_ends_with_a_verdict(tmp_path):
    errands = ShopSpec("errands").open()
    with served(errands, tmp_path) as http:
        address = http.post("/app/start", data={"task": 0}).headers["location"]
        pages = [http.post(address, data={"typed": call}, follow_redirects=True).text for call in errands.oracle(0)]
    assert ["Task solved" in page for page in pages[-2:]] == [False, True]
