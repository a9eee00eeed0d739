"""A server's protocol, levels and kinds, and a user's subclass of the shop, on every route."""

import re

import pytest
from bs4 import BeautifulSoup

import shopfloor
from shopfloor import Episode, Rules, ShopSpec
from shopfloor.core import server_hooks
from shopfloor.evaluation.episode_config import EpisodeConfig
from tests.server.serving import command, connect, play, purchase, served, start, step
from tests.server.test_protocols import ask, open_socket
from tests.suites.changed_shops import OwnSteps, Retold
from tests.support import run_cli

FILTERS = {"classic": {"kinds": "beauty"}, "cart": {"levels": "2"}, "errands": {"levels": "2"}}
BROWSER = {"accept": "text/html"}


def under_protocol(name):
    return ShopSpec(goals="synthetic", protocol=name, allow_other_pack=True).open()


def text_of(reply):
    return " ".join(BeautifulSoup(reply.raise_for_status().text, "html.parser").get_text(" ").split())


def start_as_person(http, **form):
    return http.post("/app/start", data=form).headers["location"]


def listed_on(page):
    return [int(task) for task in re.findall(r'aria-label="Start task (\d+)"', page.text)]


@pytest.fixture(scope="module", params=FILTERS)
def filtered(request, home, tmp_path_factory):
    """A server with a filter: its client, its shop, its tasks, and a task that it does not serve."""
    shop = ShopSpec(request.param, **FILTERS[request.param]).open()
    tasks = list(shop.split("all"))
    outside = next(task for task in range(len(shop.tasks)) if task not in tasks)
    with served(shop, tmp_path_factory.mktemp("filtered")) as http:
        yield http, shop, tasks, outside


def test_a_drawn_task_comes_from_the_filter(filtered):
    http, shop, tasks, _ = filtered
    for _ in range(6):
        assert start(http, None)["task_index"] in tasks
        assert start(http, None, split="test")["task_index"] in shop.split("test")
        assert int(start_as_person(http).rpartition("_")[2]) in tasks
        with open_socket(http) as socket:
            assert ask(socket, {"type": "reset"})["observation"]["task_index"] in tasks


def test_agentgym_and_a_session_without_a_number_draw_from_the_filter(home, tmp_path):
    shop = ShopSpec(kinds="beauty").open()
    instructions = {shop.tasks[task].instruction for task in shop.split("all")}
    with served(shop, tmp_path) as http:
        for number in range(8):
            env = {"env_idx": http.post("/create").json()}
            assert http.get("/instruction_text", params=env).json().removeprefix("Instruction: ") in instructions
            page = text_of(http.get(f"/visitor{number}"))
            assert any(instruction in page for instruction in instructions)


def test_a_named_task_outside_the_filter_is_refused(filtered):
    http, _, tasks, outside = filtered
    env = {"env_idx": http.post("/create").json()}

    def requests(task):
        yield http.post("/api/episodes", json={"task_index": task})
        yield http.get("/api/tasks", params={"task_index": task})
        yield http.post("/reset", json=env | {"session_id": task})
        yield http.get(f"/fixed_{task}")
        yield http.post("/app/start", data={"task": task})

    assert [reply.status_code for reply in requests(tasks[0])] == [201, 200, 200, 200, 303]
    for reply in [*requests(outside), http.get(f"/search_results/fixed_{outside}/mug/1")]:
        assert reply.status_code == 422
        assert f"Task {outside} is not of the" in reply.json()["error"]
    with open_socket(http) as socket:
        assert ask(socket, {"type": "reset", "data": {"task_index": outside}})["code"] == "VALIDATION_ERROR"


def test_lists_and_health_hold_only_the_filters_tasks(filtered):
    http, shop, tasks, _ = filtered
    listed = http.get("/api/tasks", params={"offset": 2, "limit": 3}).json()
    assert (listed["total"], [task["index"] for task in listed["tasks"]]) == (len(tasks), tasks[2:5])
    health = http.get("/api/health").json()
    assert (health["tasks"], health["levels"], health["kinds"]) == (len(tasks), shop.spec.levels, shop.spec.kinds)
    front_page = http.get("/")
    assert listed_on(front_page) == tasks[:10]
    assert f"{len(tasks):,} tasks." in front_page.text


def test_links_lead_only_to_tasks_that_are_served(home, tmp_path):
    shop = ShopSpec(kinds="beauty").open()
    first, second, *_, last = shop.split("all")
    with served(shop, tmp_path) as http:
        for task, following in ((first, second), (last, first)):
            session = start_as_person(http, task=task)
            for action in purchase(shop, task):
                http.post(session, data={"action": action})
            assert f'value="{following}">Next task' in http.get(f"/app/result{session}").text
    with served(shop, tmp_path, front_page=False) as http:
        assert f'href="/fixed_{first}">The first task' in http.get("/", headers=BROWSER).text


def test_a_named_task_outside_a_named_split_is_refused(http):
    reply = http.post("/api/episodes", json={"task_index": 500, "split": "test"})
    assert (reply.status_code, "from 0 to 499" in reply.json()["error"]) == (422, True)


def test_a_protocol_gives_its_splits(home, tmp_path):
    shop = under_protocol("holdout")
    held_out = list(shop.split("test"))
    assert held_out != list(range(len(held_out)))
    with served(shop, tmp_path) as http:
        listed = http.get("/api/tasks", params={"split": "test", "limit": 1000}).json()["tasks"]
        assert [task["index"] for task in listed] == held_out
        assert listed_on(http.get("/?split=test")) == held_out[:10]
        assert {start(http, None, split="test")["task_index"] for _ in range(20)} <= set(held_out)


def test_a_protocol_gives_its_view_and_its_step_limit(home, tmp_path):
    shop = under_protocol("react")
    local = Episode(shop, 3, Rules(14, "react", "counted"))
    start_page = local.observation.text
    actions = ["search[mug]", *["think[more]"] * 13]
    expected = [(local.step(action).observation.text, local.over) for action in actions]
    with served(shop, tmp_path) as http, open_socket(http) as socket:
        health = http.get("/api/health").json()
        assert (health["max_steps"], health["protocol"]) == (14, {"name": "react", "view": "react", "step_limit": 15})
        assert [(each["observation"], each["truncated"]) for each in play(http, 3, actions)[1:]] == expected

        env = {"env_idx": http.post("/create").json()}
        assert http.post("/reset", json=env | {"session_id": 3}).json()[0] == start_page
        assert http.get("/observation", params=env).json() == start_page
        replies = [http.post("/step", json=env | {"action": action}).json() for action in actions]
        assert [(reply["state"], reply["done"]) for reply in replies] == expected

        ask(socket, {"type": "reset", "data": {"task_index": 3}})
        replies = [ask(socket, {"type": "step", "data": {"action": action}}) for action in actions]
        assert [(reply["observation"]["text"], reply["done"]) for reply in replies] == expected

        assert "15 steps left" in text_of(http.get(start_as_person(http, task=3)))
        assert start(http, 3, observation_mode="text")["observation"] == shop.page(shop.reset(3)).text


def test_only_a_protocol_limits_the_steps_on_webshops_own_routes(http, tmp_path):
    pages = ["/fixed_3", *(f"/search_results/fixed_3/mug {number}/1" for number in range(10))]
    reload, one_more = pages[-1], "/search_results/fixed_3/cup/1"
    with served(under_protocol("agentgym"), tmp_path) as limited:
        assert {limited.get(page).status_code for page in [*pages, reload]} == {200}
        refused = limited.get(one_more)
        assert (refused.status_code, "10 steps of the agentgym protocol" in refused.json()["error"]) == (409, True)
        assert [limited.get(page).status_code for page in ("/fixed_3", one_more)] == [200, 200]
    assert {http.get(page).status_code for page in [*pages, one_more]} == {200}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--kinds tools", "Unknown kind 'tools'"),
        ("--levels 1", "state no level"),
        ("--suite errands --levels 9", "Unknown level '9'"),
        ("--protocol mine", "Unknown protocol 'mine'"),
        ("--protocol paper", "--allow-other-pack"),
        ("--suite cart --protocol paper", "has no protocols"),
    ],
)
def test_a_bad_setting_stops_the_server_before_it_makes_a_file(home, tmp_path, flags, cause):
    files = ("--store", tmp_path / "store.sqlite", "--log", tmp_path / "log")
    assert cause in run_cli("serve", "--port", 0, *files, *flags.split(), status=2).stderr
    assert list(tmp_path.iterdir()) == []


class Noisy(shopfloor.Shop):
    """Changes the instruction in its first state, and the query on each page of results."""

    def reset(self, task, *, session=None):
        return super().reset(task, session=session)._replace(instruction="Buy anything.")

    def page(self, state):
        return super().page(state._replace(query="lantern"))


def test_every_worker_serves_a_subclass_as_it_is_written_under_the_flags(sample_shop, tmp_path):
    flags = ("--suite", f"{__name__}:Noisy", "--kinds", "beauty", "--protocol", "holdout", "--allow-other-pack")
    lantern = sample_shop.search("lantern")[0].asin
    assert lantern not in [product.asin for product in sample_shop.search("mug")]
    with command(tmp_path, *flags, "--workers", 2) as server, connect(server.url) as http:
        assert http.get("/fixed_0").status_code == 422
        assert http.get("/api/health").json()["max_steps"] == 15
        session = start_as_person(http, task=1)
        pages = [
            play(http, 1, ["search[mug]"])[-1]["observation"],
            text_of(http.get("/search_results/fixed_1/mug/1")),
            text_of(http.post(session, data={"search_query": "mug"}, follow_redirects=True)),
        ]
    assert [("Buy anything." in page, lantern in page) for page in pages] == [(True, True)] * 3


def test_a_subclass_with_its_own_step_has_no_address_that_passes_it_over(tmp_path):
    shop = ShopSpec.from_settings(suite=OwnSteps, profile="sample").open()
    with served(shop, tmp_path) as http:
        refused = http.get(f"/done/fixed_0/{shop.tasks[0].asin}/{{}}")
        session = start_as_person(http, task=0)
        for action in [*shop.oracle(0)[:2], "click[description]"]:
            last_page = text_of(http.post(session, data={"action": action}, follow_redirects=True))
    assert (refused.status_code, "Use the forms" in refused.text) == (404, True)
    assert ("0.25" in last_page, "You bought" in last_page) == (True, False)


def test_a_person_is_not_told_that_a_text_page_of_results_is_empty(sample_shop, tmp_path):
    with served(ShopSpec.from_settings(suite=Retold, profile="sample").open(), tmp_path) as http:
        session = start_as_person(http, task=0)
        page = text_of(http.post(session, data={"search_query": "lantern"}, follow_redirects=True))
    assert (sample_shop.search("lantern")[0].asin in page, "No products" in page) == (True, False)


def test_no_request_resolves_settings_or_hooks_again(home, tmp_path, monkeypatch):
    def visit(http):
        step(http, start(http, 1), "search[mug]").raise_for_status()
        http.post("/create").raise_for_status()
        http.get("/search_results/anyone/mug/1").raise_for_status()
        http.post(start_as_person(http), data={"search_query": "mug"}, follow_redirects=True).raise_for_status()

    calls = []
    shop = ShopSpec(kinds="beauty", protocol="holdout", allow_other_pack=True).open()
    assert isinstance(shop, server_hooks.HasServerHooks)
    with served(shop, tmp_path) as http:
        visit(http)
        monkeypatch.setattr(EpisodeConfig, "from_suite", lambda *_, **__: calls.append("config"))
        monkeypatch.setattr(type(shop), "server_hooks", lambda _: calls.append("hooks"))
        visit(http)
    assert calls == []
