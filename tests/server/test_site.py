"""The site over plain HTTP."""

from urllib.parse import quote

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from shopfloor import load
from shopfloor.server.database import default_store
from shopfloor.server.site.addresses import read_address
from shopfloor.storefront.state import DONE, ITEM, RESULTS, State
from shopfloor.storefront.urls import site_path
from tests.server.serving import ordering_tasks, served, task_with_options

AWKWARD = st.text(st.sampled_from("#/?%'\"\\{}[],: +&.é\ud800") | st.characters(), max_size=12)


def soup(reply):
    return BeautifulSoup(reply.raise_for_status().text, "html.parser")


def done_path(shop, task, session):
    goal = shop.tasks[task]
    options = tuple(zip(goal.option_names, goal.options, strict=True))
    return site_path(State(task, session, DONE, asin=goal.asin, options=options))


@given(AWKWARD, st.dictionaries(AWKWARD, AWKWARD, max_size=3), st.sampled_from([ITEM, "features"]))
def test_our_addresses_carry_any_query_and_options(query, options, view):
    state = State(0, "a b/c", view, query.lower().replace("\n", " "), 2, "A/1", tuple(options.items()))
    assert read_address(site_path(state), "") == state


@given(st.sampled_from(["search_results/s", "item_page/s/A", "done/s", "app/picture", "app/static", "api"]), st.data())
def test_no_address_is_a_server_error(http, route, data):
    parts = data.draw(st.lists(AWKWARD | st.sampled_from(["1", "{}", "{'a': 'b'}", "['\\U99999999']"]), max_size=4))
    path = "/".join(quote(part, errors="surrogatepass") for part in parts)
    assert http.get(f"/{route}/{path}").status_code < 500


@pytest.mark.parametrize(
    ("path", "query"), [("red mug/1", "red mug"), ("['Red', 'mug']/1", "red mug"), ("1/2 cup?/1", "1/2 cup?")]
)
def test_a_query_is_plain_text_or_a_printed_list(http, sample_shop, path, query):
    assert http.get(f"/search_results/fixed_0/{path}").text == (
        sample_shop.page(State(0, "fixed_0", RESULTS, query)).html
    )


def test_address_parts_are_never_evaluated(http, sample_shop, tmp_path):
    code = quote(f"open({str(tmp_path / 'ran')!r}, 'w')", safe="")
    assert http.get(f"/done/s/{sample_shop.tasks[0].asin}/{{'a': {code}}}").status_code == 400
    assert http.get(f"/search_results/s/[{code}]/1").status_code == 200
    assert not (tmp_path / "ran").exists()


def test_text_from_an_address_stays_text(http, sample_shop):
    markup = '"><script>alert(1)</script>'
    state = State(0, markup, ITEM, markup, 1, sample_shop.tasks[0].asin, ((markup, markup),))
    paths = [site_path(state), site_path(state._replace(view=DONE)), site_path(state._replace(asin=markup))]
    for path in paths:
        assert "<script>alert" not in http.get(path, headers={"Accept": "text/html"}).text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/fixed_99999999", 422, "no task 99999999"),
        ("/" + "s" * 201, 422, "200 printable"),
        ("/search_results/s/mug", 404, "SESSION/QUERY/PAGE"),
        (f"/search_results/s/{'a' * 4001}/1", 422, "4,000 characters"),
        ("/item_page/s/NOTHING/mug/1/{}", 404, "no product"),
        ("/item_sub_page/s/A/mug/1/Secrets/{}", 404, "Description, Features"),
        ("/done/s/A/{'size': 7}", 400, "dict of strings"),
        ("/%ff", 400, "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_is_told_the_cause(http, path, status, cause):
    reply = http.get(path)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_what_clients_look_for(http, sample_shop):
    task = task_with_options(sample_shop)
    goal, session = sample_shop.tasks[task], f"fixed_{task}"
    first = soup(http.get(f"/{session}"))
    assert goal.instruction in first.select_one("#instruction-text h4").text
    assert first.select_one("form:has(#search_input[name=search_query])")["action"] == f"/{session}"
    results = soup(http.post(f"/{session}", data={"search_query": goal.instruction}, follow_redirects=True))
    item = soup(http.get(results.find(class_="product-link", string=goal.asin)["href"]))
    assert http.get(item.select_one("#product-image")["src"]).headers["content-type"] == "image/svg+xml"
    assert set(goal.options) <= {radio["value"] for radio in item.select("input[type=radio][name]")}
    scores = {soup(http.get(done_path(sample_shop, task, session))).select_one("#reward pre").text for _ in range(2)}
    assert scores == {str(sample_shop.match(task, goal.asin, goal.options).reward)}


def test_a_named_session_keeps_its_task_and_named_routes_win(http):
    instructions = [soup(http.get(f"/{name}")).h4.text for name in ("abc", "abc", "abd")]
    assert instructions[0] == instructions[1] != instructions[2]
    assert http.get("/create").status_code == 405
    assert isinstance(http.get("/list_envs").json(), list)


def test_only_a_person_is_shown_the_target(http, sample_shop):
    goal = sample_shop.tasks[0]
    target, other = sample_shop.pack.product(goal.asin), next(p for p in sample_shop.pack if p.asin != goal.asin)
    person = http.post("/app/start", data={"task": 0}).headers["location"].strip("/")
    assert http.get(f"/app/result/{person}").status_code == 404
    for session in ("fixed_0", person):
        for path in (
            f"/{session}",
            f"/item_page/{session}/{other.asin}/a/1/{{}}",
            f"/done/{session}/{other.asin}/{{}}",
        ):
            html = http.get(path).raise_for_status().text
            assert goal.asin not in html
            assert target.title not in html
    assert http.get("/app/result/fixed_0").status_code == 404
    assert f"Target: {goal.asin}" in soup(http.get(f"/app/result/{person}")).text


def test_the_front_page_can_be_turned_off(sample_shop, tmp_path):
    with served(sample_shop, tmp_path, front_page=False) as http:
        assert {http.get("/").status_code, http.post("/app/start", data={"task": 0}).status_code} == {404}


def test_a_form_sent_twice_counts_once(cart_http, cart_shop):
    task = next(ordering_tasks(cart_shop))
    for steps, action in enumerate(cart_shop.oracle(task)):
        for _ in range(2):
            page = cart_http.post(
                f"/twice_fixed_{task}", data={"action": action, "steps": steps}, follow_redirects=True
            )
    assert soup(page).select_one("#reward pre").text == "1.0"


@pytest.mark.parametrize(("session", "task"), [("fixed_1001_0", 0), ("a_fixed_7", 7), ("fixed3_x_12", 12), ("5", 5)])
def test_a_fixed_session_names_the_task_after_its_last_underscore(http, sample_shop, session, task):
    assert sample_shop.tasks[task].instruction in soup(http.get(f"/{session}")).h4.text


@pytest.mark.parametrize("number", [0, -1, -4, -9])
def test_a_page_below_1_is_a_slice_from_the_end(http, sample_shop, number):
    found = [product.asin for product in sample_shop.search("<r>")]
    page = soup(http.get(f"/search_results/fixed_0/<r>/{number}"))
    assert [link.text for link in page.select(".product-link")] == found[(number - 1) * 10 : number * 10]
    assert [button.text for button in page.select("button")] == ["Back to Search", "Next >"]
    assert f"Page {number} (Total results: 50)" in page.text


def test_strict_counts_an_option_only_in_a_group_that_offers_it(small, tmp_path):
    with served(load(small, goals="human", reward="strict"), tmp_path) as http:
        replies = [http.get(f"/done/fixed_1/B003I567W4/{{'{group}':'pecan'}}") for group in ("size", "flavor name")]
    assert [soup(reply).select_one("#reward pre").text for reply in replies] == ["0.0", "1.0"]


def test_the_default_store_goes_to_the_user_s_folder_when_the_home_is_read_only(sample_shop, tmp_path, monkeypatch):
    shared = default_store(sample_shop)
    monkeypatch.setattr("shopfloor.server.database.writable_home", lambda: tmp_path)
    assert default_store(sample_shop) == tmp_path / "server" / shared.name
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    (existing := tmp_path / "home" / "server" / shared.name).parent.mkdir(parents=True)
    existing.touch()
    assert default_store(sample_shop) == existing
