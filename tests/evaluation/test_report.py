"""The report, in a real browser."""

import shutil
from itertools import count
from pathlib import Path

import pytest

import shopfloor
from shopfloor.agents import Decision, OpenAIBackend, SamplingParams
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.report import write_report
from shopfloor.evaluation.run import open_run
from tests.agents.services import Says, error
from tests.catalogues import make_pack, record
from tests.evaluation.runs import edit_first_episode, keep_episodes, play, play_model
from tests.server import serving
from tests.server.conftest import LOOPBACK_ONLY
from tests.server.person import DESKTOP, PHONE, Person
from tests.support import needs, needs_program, run_cli

MARKUP = "</script><!--<img src=x onerror=document.title=1><b>bold</b>&amp;"


@pytest.fixture(scope="module")
def browser():
    launch = {
        "executable_path": needs_program("chromium"),
        "args": LOOPBACK_ONLY,
        "ignore_default_args": ["--disable-back-forward-cache"],
    }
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
    for place in ("h1", "#metrics", ".reply", ".steps .page", ".explanation", "#setup pre"):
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


def filters_of(page):
    return [page.input_value(f"#{name}") for name in ("words", "outcome", "category", "order")]


def is_in_sight(page, place):
    return page.locator(place).evaluate("(e) => Math.abs(e.getBoundingClientRect().top) < innerHeight / 2")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
@pytest.mark.parametrize(("suite", "agent"), [("classic", "rule"), ("cart", "random"), ("errands", "random")])
def test_the_reward_is_a_table_that_fits_the_screen(tmp_path, open_report, suite, agent, viewport):
    run = play(tmp_path, suite=suite, agent=agent, max_tasks=10)
    episode = next(episode for episode in run.trajectories if episode.result.table)
    page = open_report(run, place=f"#{episode.task_id}/1")
    page.set_viewport_size(viewport)
    table = episode.result.table
    assert page.locator(".checks th").all_text_contents() == table.columns
    rows = page.locator(".checks tbody tr:not(.note)").all()
    assert [row.locator("td").all_text_contents() for row in rows] == [row.cells for row in table.rows]
    assert page.locator(".checks .note").all_inner_texts() == [row.note for row in table.rows if row.note]
    assert page.locator(".explanation li").all_inner_texts() == [line.strip() for line in episode.result.explanation]
    too_wide = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.innerText)"
    assert page.locator("html, .card").evaluate_all(too_wide) == []


def test_a_run_that_was_stored_without_tables_shows_its_lines(tmp_path, open_report):
    run = open_run(shutil.copytree(Path(__file__).parent / "version1", tmp_path / "run"))
    page = open_report(run)
    lines = [line.strip() for line in run.trajectories[0].result.explanation]
    assert (page.locator(".explanation li").all_inner_texts(), page.locator(".checks").count()) == (lines, 0)
    assert "missed  option: black" in page.locator(".explanation .padded").all_inner_texts()


@pytest.mark.parametrize(("link", "section"), [("Metrics", "metrics"), ("Episodes", "episodes"), ("Set-up", "setup")])
def test_a_link_keeps_the_filters_and_the_open_episode_in_the_address(tmp_path, open_report, link, section):
    run = play(tmp_path, agent="mock", max_tasks=60)
    page = open_report(run)
    page.select_option("#outcome", "any failure")
    page.select_option("#order", "worst")
    page.fill("#words", "price")
    page.locator(".row").nth(2).click()
    view = (filters_of(page), page.inner_text("#episodes"))
    page.click("text=Open all pages")
    for _ in range(2):
        page.click(f"nav >> text={link}")
        page.wait_for_function("(id) => document.activeElement.id === id", arg=section)
        assert is_in_sight(page, f"#{section}")
        assert page.locator("#episode details:not([open])").count() == 0
    place = page.evaluate("location.hash")
    page.go_back()
    page.wait_for_function("() => document.activeElement.id === 'episodes'")
    assert filters_of(page) == view[0]

    page.goto("about:blank")
    open_report(run, place=place)
    assert (filters_of(page), page.inner_text("#episodes")) == view
    assert page.evaluate("document.activeElement.id") == section


@pytest.mark.parametrize("key", ["webshop_999999_NONE/1", "nonsense", "cut%E2%8", "a+b&c/1?order=worst"])
def test_an_address_that_names_no_episode_says_so(tmp_path, open_report, key):
    page = open_report(play(tmp_path, agent="mock"), place=f"#{key}")
    named = key.partition("?")[0].partition("%")[0]
    assert page.inner_text("#episode").startswith(f"The address names {named}")
    assert page.inner_text("#episode").endswith("which is not listed. This run has no such episode.")
    assert (page.locator(".row").count(), page.locator("[aria-current]").count()) == (3, 0)
    page.focus("#order")
    page.keyboard.press("Tab")
    assert page.inner_text("#episode h3").startswith("Task 0")


def test_an_address_opens_no_other_episode_than_the_one_it_names(tmp_path, open_report):
    run = play(tmp_path, agent="mock", max_tasks=8)
    page = open_report(run, most=4)
    listed = page.locator(".row b").all_inner_texts()
    for episode in run.trajectories:
        page.goto("about:blank")
        shown = open_report(run, most=4, place=f"#{episode.task_id}/1?category=none").inner_text("#episode")
        assert (page.input_value("#category"), page.inner_text("#count")) == ("none", "0 of 4")
        if f"Task {episode.task}" in listed:
            assert episode.instruction in shown
        else:
            assert shown.endswith("It may be among those left out, and --max-episodes lists more.")


def test_a_log_tells_people_apart(tmp_path, browser, sample_shop, open_report):
    with serving.served(sample_shop, tmp_path, log=RunLog(tmp_path / "log", sample_shop)) as http:
        for tasks in ([0, 1], [0]):
            with browser.new_context() as context:
                for task in tasks:
                    Person(context, http.url).start(task).play(serving.purchase(sample_shop, task))
        serving.play(http, 2, serving.purchase(sample_shop, 2))
    run = open_run(tmp_path / "log")
    first, second, again, agent = (episode.session for episode in run.trajectories)
    first_id, second_id = (session.split("-")[1] for session in (first, second))
    page = open_report(run)
    rows = page.locator(".card", has_text="By person").locator("tbody tr").all()
    counts = dict(row.locator("td").all_inner_texts()[:2] for row in rows)
    assert counts == {first_id: "2", second_id: "1", "(others)": "1"}
    assert page.locator(".row code").all_inner_texts() == [first_id, second_id, first_id]
    page.locator(".row").last.click()
    assert f"session {agent}" in page.inner_text("#episode")
    page.select_option("#person", second_id)
    assert (page.inner_text("#count"), f"person {second_id}" in page.inner_text("#episode")) == ("1 of 4", True)
    assert f"person={second_id}" in page.evaluate("location.hash")
    assert not any(session.split(":")[1] in page.content() for session in (first, second, again))

    edit_first_episode(tmp_path / "log", lambda episode: episode.update(ended="stopped"))
    page.goto("about:blank")
    assert "By person, of the ended episodes only" in open_report(open_run(tmp_path / "log")).inner_text("#metrics")


def test_a_run_of_an_agent_has_nothing_about_people(tmp_path, open_report):
    page = open_report(play(tmp_path, agent="mock"))
    assert (page.is_visible("#person"), "By person" in page.inner_text("#metrics")) == (False, False)


def test_an_incomplete_run_shows_bounds(tmp_path, open_report):
    play(tmp_path, agent="mock", max_tasks=10)
    run = keep_episodes(tmp_path, 6)
    page = open_report(run)
    low, high = run.metrics["bounds"]["average_reward"]
    assert page.locator(".headline strong").first.inner_text() == f"{low:.4f} to {high:.4f}"
    assert all("scored episodes only" in caption for caption in page.locator("figcaption").all_inner_texts())
    assert "None" not in page.inner_text("#metrics")


@pytest.mark.parametrize("suite", ["classic", "errands"])
def test_crashed_episodes_can_be_found_and_have_no_verdict(tmp_path, open_report, suite):
    class CrashesTwice:
        calls = count()

        def act(self, observation):
            if next(self.calls) in (0, 3):
                raise RuntimeError("no credit")
            return "search[mug]"

    page = open_report(play(tmp_path, suite=suite, agent=CrashesTwice(), max_tasks=4, max_turns=2))
    assert page.locator(".headline strong").first.inner_text() == "0.0000 to 0.5000"
    page.select_option("#order", "worst")
    assert page.locator(".row .tag").all_inner_texts() == ["0.00", "0.00", "–", "–"]
    page.select_option("#outcome", "not scored: crashed")
    assert (page.inner_text("#count"), "no credit" in page.inner_text("#episode")) == ("2 of 4", True)
    assert page.locator(".missed, .checks, .explanation").count() == 0


def test_a_run_without_episodes_has_a_report(tmp_path, open_report):
    play(tmp_path, agent="mock")
    page = open_report(keep_episodes(tmp_path, 0))
    assert page.locator(".headline strong").all_inner_texts() == ["none"] * 3
    assert page.inner_text("#count") == "0 of 0"


def test_the_commonest_invalid_actions_are_ranked(tmp_path, open_report):
    with shopfloor.record(tmp_path) as recorder:
        for task in range(3):
            episode = recorder.start(task)
            wrong = [MARKUP] * 2 if task else [f"click[{number}]" for number in range(12)]
            for action in ["click[buy]", "search[lamp]", *wrong]:
                episode.step(action)
            recorder.add(episode)
    page = open_report(recorder.run)
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#invalid tbody tr").all()]
    assert page.inner_text("#invalid h3") == "The commonest invalid actions, of 19"
    assert rows[:2] == [[MARKUP, "results", "4", "21.1%", "2"], ["click[buy]", "start", "3", "15.8%", "3"]]
    assert len(rows) == 10
    assert open_report(play(tmp_path / "valid")).locator("#invalid").count() == 0


def test_a_step_shows_its_notes_and_each_model_call(tmp_path, open_report, service):
    service.policy = lambda request: Says(f"{MARKUP} {len(service.requests)}")
    model = OpenAIBackend("tiny", base_url=f"{service.address}/v1")

    class Sampling:
        def act(self, observation):
            messages = [{"role": "user", "content": f"{'long ' * 500}{MARKUP}"}]
            replies = [model.complete(messages, SamplingParams()) for _ in range(2)]
            return Decision("search[lamp]", replies[1], notes={"plan": MARKUP})

    page = open_report(play(tmp_path, agent=Sampling, max_tasks=1, max_turns=1))
    assert page.inner_text(".notes") == f'Notes: {{"plan": "{MARKUP}"}}'
    page.click("text=2 model calls")
    assert page.locator(".calls .reply").all_inner_texts() == [f"{MARKUP} 1", f"{MARKUP} 2"]
    page.locator("text=end of the request").first.click()
    request = page.locator(".calls .page").first.inner_text()
    assert (len(request), request.endswith(MARKUP)) == (1001, True)


def milestone_chart(page):
    chart = page.locator("figure", has_text="Milestones reached")
    counts = zip(chart.locator(".bars > span").all_inner_texts(), chart.locator("b").all_inner_texts(), strict=True)
    return chart.locator("figcaption span").inner_text(), {name: int(count) for name, count in counts}


def test_milestones_are_counted_in_all_episodes_and_the_first_loss_is_marked(tmp_path, open_report, sample_shop):
    task = serving.task_with_options(sample_shop)
    search, product, *options, buy = sample_shop.oracle(task)
    log = RunLog(tmp_path, sample_shop)
    hasty = log.record(task, [search, product, buy])
    for actions in ([search, product, *options, buy], [search], []):
        log.record(task, actions)
    counts = ("episodes, of 4", {"listed": 3, "open": 2, "configured": 1, "bought": 1})
    page = open_report(open_run(tmp_path))
    assert milestone_chart(page) == counts
    assert page.locator(".steps > li:has(.loss) code").all_inner_texts() == [buy]
    assert page.inner_text(".loss") == f"first loss: best reward 1 → {round(hasty.reward, 3)}"
    page.locator(".row").nth(1).click()
    assert page.locator(".loss").count() == 0
    page.goto("about:blank")
    assert milestone_chart(open_report(open_run(tmp_path), most=1)) == counts


def test_a_long_run_s_milestones_are_of_a_stated_sample(tmp_path, open_report, monkeypatch):
    monkeypatch.setattr("shopfloor.evaluation.report.sampling._MOST_COUNTED", 4)
    monkeypatch.setattr("shopfloor.evaluation.report.sampling._MOST_FURTHER_FAILURES", 2)
    run = play(tmp_path, agent="random", max_tasks=9, max_turns=3)
    page = open_report(run)
    assert milestone_chart(page)[0] == "episodes, of 4 drawn at random from 9"
    facts = []
    for row in page.locator(".row").all():
        row.click()
        facts.append(page.inner_text("#episode > .quiet"))
    assert sum("not searched for lost reward" in each for each in facts) == 9 - 4 - 2
    page.goto("about:blank")
    page.goto(write_report(run, None, progress=True).as_uri())
    assert milestone_chart(page)[0] == "episodes, of 9"


def test_without_the_pack_the_report_says_what_is_missing(tmp_path, open_report):
    pack = make_pack(tmp_path, [record("B000000001"), record("B000000002")])
    shop = shopfloor.load(pack.path)
    RunLog(tmp_path / "log", shop).record(0, shop.oracle(0))
    copy = shutil.move(pack.path, tmp_path / "moved.pack")
    run = open_run(tmp_path / "log")
    page = open_report(run)
    assert "are not shown. This run or shop was made on a pack with digest" in page.inner_text("#no-progress")
    assert (page.locator(".row").count(), page.locator("text=Milestones reached").count()) == (1, 0)
    with pytest.raises(shopfloor.ShopfloorError, match="name a copy"):
        write_report(run, None, progress=True)
    assert "Milestones reached" in write_report(run, None, profile=str(copy)).read_text()
    assert "Milestones" not in write_report(run, None, progress=False).read_text()


def test_a_report_runs_no_suite_of_a_user_s_unless_it_is_asked_to(tmp_path):
    marker = tmp_path / "imported"
    source = f"import shopfloor\nopen({str(marker)!r}, 'w').close()\nclass Mine(shopfloor.Shop): pass\n"
    (tmp_path / "mine.py").write_text(source)
    run = play(tmp_path / "run", agent="oracle", suite=f"{tmp_path / 'mine.py'}:Mine")
    marker.unlink()
    for flags, text in (([], "which --progress runs"), (["--progress"], "Milestones reached")):
        run_cli("report", run.path, *flags)
        assert (text in (run.path / "report.html").read_text(), marker.exists()) == (True, bool(flags))
