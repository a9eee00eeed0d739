"""The report, in a real browser."""

import pytest

from shopfloor.evaluation.report import write_report
from tests.agents.services import Says, error
from tests.catalogues import make_pack, record
from tests.evaluation.runs import play, play_model
from tests.support import needs, needs_program

MARKUP = "</script><!--<img src=x onerror=document.title=1><b>bold</b>&amp;"


@pytest.fixture(scope="module")
def browser():
    launch = {"executable_path": needs_program("chromium"), "args": ["--host-resolver-rules=MAP * ~NOTFOUND"]}
    with needs("playwright.sync_api").sync_playwright() as driver, driver.chromium.launch(**launch) as launched:
        yield launched


@pytest.fixture
def open_report(browser):
    page, complaints = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))

    def open_report(run, most=5000, place=""):
        page.goto(write_report(run, None, most).as_uri() + place)
        return page

    yield open_report
    page.close()
    assert complaints == []


def test_five_hundred_episodes_can_be_browsed(tmp_path, open_report):
    run = play(tmp_path, agent="mock", split="all", max_tasks=500)
    page = open_report(run, place=f"#{run.trajectories[77].task_id}/1")
    assert page.locator(".headline strong").first.inner_text() == f"{run.metrics['average_reward']:.4f}"
    assert "not WebShop scores" in page.inner_text("header")
    assert sum(map(int, page.locator("figure").first.locator("b").all_inner_texts())) == 500
    assert (page.locator(".row").count(), page.inner_text(".instruction")) == (500, run.trajectories[77].instruction)

    failed = [episode for episode in run.trajectories if episode.result.reason == "wrong_product"]
    page.select_option("#outcome", "wrong product")
    assert page.inner_text("#count") == f"{len(failed)} of 500"
    page.locator(".row").first.click()
    page.keyboard.press("ArrowDown")
    assert page.locator(".missed li").all_inner_texts() == [miss.text for miss in failed[1].result.failures]
    assert page.locator(".steps code").all_inner_texts() == [step.action for step in failed[1].steps]
    page.click("text=Open all pages")
    assert "Buy Now" in page.inner_text("#episode")
    page.fill("#words", "nothing-has-this")
    assert page.inner_text("#episode") == "No episode matches."


def test_markup_shows_as_text(tmp_path, service, open_report):
    needs("openai")
    pack = make_pack(tmp_path, [record(name=f"Mug {MARKUP}", category=MARKUP)])
    service.script.append(Says(f"{MARKUP} \ud800 search[mug]"))
    run = play(tmp_path / "run", profile=str(pack.path), model=MARKUP, base_url=service.address, system_prompt=MARKUP)
    assert run.metrics["complete"]
    page = open_report(run)
    page.click("text=Open all pages")
    for place in ("h1", "#metrics", ".reply", ".steps .page", "#episode > pre", "#setup pre"):
        assert MARKUP in page.locator(place).first.inner_text(), place
    assert (page.locator("img").count(), page.locator("b", has_text="bold").count()) == (0, 0)
    assert page.title().startswith(MARKUP)


def test_a_run_with_nothing_scored_and_a_list_that_is_cut(tmp_path, service, open_report):
    needs("openai")
    service.policy = lambda _: error(500)
    page = open_report(play_model(tmp_path, service, retries=0), most=2)
    assert "Interrupted and not scored: 3 of 3" in page.inner_text("header")
    assert "2 of 3 episodes are listed" in page.inner_text("#episodes")
    assert "HTTP 500" in page.inner_text("#episode")


def test_the_address_holds_the_filters_and_the_open_episode(tmp_path, open_report):
    run = play(tmp_path, agent="mock", max_tasks=210, trials=2)
    page, failed = open_report(run), [episode for episode in run.trajectories if not episode.result.success]
    page.select_option("#outcome", "any failure")
    assert page.inner_text("#count") == f"{len(failed)} of 420"
    page.select_option("#outcome", "wrong product")
    page.select_option("#order", "worst")
    page.locator(".row").nth(3).click()
    view, place = page.inner_text("#episodes"), page.evaluate("location.hash")
    page.goto("about:blank")
    assert open_report(run, place=place).inner_text("#episodes") == view
    assert page.input_value("#outcome") == "wrong product"

    page.select_option("#outcome", "")
    page.fill("#words", "Task 20")
    assert page.locator(".row b").all_inner_texts() == ["Task 20, trial 1", "Task 20, trial 2"]
    page.fill("#words", "")
    page.focus("#order")
    for _ in range(5):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.matches('#episode summary')"):
            break
    page.keyboard.press("Enter")
    assert page.locator("#episode details[open]").count() == 1


def test_an_errand_reads_as_a_conversation(tmp_path, open_report):
    shown = open_report(play(tmp_path, suite="errands", agent="oracle", max_tasks=1)).inner_text("#episode")
    for part in ("The customer writes:", '"ask_customer"', 'customer: {"customer":', "Order ord_", "No leak: passed"):
        assert part in shown


def test_a_failed_errand_shows_its_level_its_request_and_a_table_of_its_needs(tmp_path, open_report):
    run = play(tmp_path, suite="errands", agent="random", max_tasks=20, max_turns=2)
    page = open_report(run)
    page.select_option("#level", "4")
    assert (page.inner_text("#count"), "level=4" in page.evaluate("location.hash")) == ("4 of 20", True)
    episode = next(episode for episode in run.trajectories if episode.level == 4)
    title, request = page.locator(".row").first.locator("> span:not(.tag)").all_text_contents()
    assert ("level 4" in title, "level 4" in page.inner_text("#episode")) == (True, True)
    assert request == episode.instruction.partition("The customer writes:\n")[2]
    assert page.locator("#episode th").all_inner_texts() == episode.result.table.columns
    rows = page.locator("#episode tbody tr:not(.note)").all()
    assert [row.locator("td").all_inner_texts() for row in rows] == [row.cells for row in episode.result.table.rows]
    assert len(rows) > 30


def test_a_suite_without_levels_has_no_filter_for_them(tmp_path, open_report):
    assert not open_report(play(tmp_path, agent="mock", max_tasks=2)).is_visible("#level")
